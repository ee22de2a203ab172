#include "data/load/loading.h"

#include "data/load/cache.h"
#include "data/load/row_weights.h"
#include "data/load/sample.h"
#include "data/table/sink.h"

typedef struct filling {
    ls_parts *parts;
    ls_writer room;
    ls_row_origin first;
    size_t rows_in_file; /* that earlier parts have, of the file being read */
    bool ended;
} filling;

/* A reader notes a new file before it makes room for its rows. */
static bool is_inside_file(const ls_table *part)
{
    return part->rows > 0 &&
           ls_table_origin(part, part->rows).line > ls_table_origin(part, part->rows - 1).line &&
           ls_table_origin(part, part->rows).file == ls_table_origin(part, part->rows - 1).file;
}

static size_t rows_of_last_file(const ls_table *part)
{
    size_t first = 0;
    while (ls_table_file_end(part, first) < part->rows)
        first = ls_table_file_end(part, first);
    return part->rows - first;
}

static ls_status take_parsed(void *context, ls_table *part, ls_error *err)
{
    filling *in = context;
    if (!in->first.file && ls_table_has_files(part)) in->first.file = ls_table_name(part);
    const ls_part_ends ends = {in->parts, in->rows_in_file, !in->ended && is_inside_file(part)};
    LS_TRY(ls_check_totals(part, ends, in->parts->shelf.settings, err));
    const size_t last = ends.goes_on ? rows_of_last_file(part) : 0;
    in->rows_in_file = last + (last == part->rows ? in->rows_in_file : 0);
    return ls_parts_add(in->parts, part, &in->room, err);
}

/* The reader's table, once it has passed on its last rows, is the outline. */
static ls_status parse(const ls_data *data, ls_text_filter filter, ls_parts *parts, ls_error *err)
{
    filling in = {parts};
    const ls_sink sink = {take_parsed, &in};
    ls_table *table = &parts->outline;
    *table = (ls_table){.missing = parts->missing, .sink = &sink};
    ls_status status = ls_data_read(data, parts->shelf.settings, filter, table, err);
    in.ended = true;
    if (status == LS_OK) status = ls_table_pass_on(table, err);
    ls_buffer_release(&in.room.bytes);
    table->sink = NULL;
    table->first_row = table->origins.size = 0;
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        ls_buffer_release(&ls_table_column_at(table, i)->cells);
        ls_buffer_release(&ls_table_column_at(table, i)->spellings);
        ls_dictionary_release(&ls_table_column_at(table, i)->words);
    }
    LS_TRY(status);
    return ls_table_add_origin(table, in.first) ? LS_OK : ls_fail_memory(err);
}

static ls_status find_or_parse(const ls_data *data, ls_text_filter filter, ls_parts *parts,
                               ls_error *err)
{
    const ls_settings *settings = parts->shelf.settings;
    const ls_cache_key key = ls_cache_key_of(data, settings);
    LS_TRY(ls_cache_find(&key, parts, err));
    if (parts->reused) return LS_OK;
    parts->shelf.keeps_name = key.usable;
    if (key.usable && ls_settings_given(settings, "cache_dir"))
        LS_TRY(ls_shelf_open(&parts->shelf, err));
    LS_TRY(parse(data, filter, parts, err));
    if (!key.usable || !parts->shelf.path || parts->count == 0) return LS_OK;
    const bool unchanged = strcmp(key.state.hex, ls_cache_key_of(data, settings).state.hex) == 0;
    return unchanged ? ls_cache_keep(&key, parts, err) : LS_OK;
}

typedef struct sifting {
    ls_sieve sieve;
    ls_parts kept;
    ls_writer room;
} sifting;

/* With no guide, it leaves out only the rows of weight 0. */
static ls_status sift_part(void *context, ls_table *part, ls_error *err)
{
    sifting *in = context;
    part->skipped_rows = 0;
    part->first_skipped = NULL;
    LS_TRY(in->sieve.guide ? ls_sift_rows(part, &in->sieve, err)
                           : ls_drop_weightless_rows(part, in->sieve.weighed, err));
    LS_TRY(ls_table_count_skipped(&in->kept.outline, part->skipped_rows, part->first_skipped, err));
    return ls_parts_add(&in->kept, part, &in->room, err);
}

static ls_status sift_parts(ls_parts *parts, ls_sieve sieve, ls_error *err)
{
    sifting in = {sieve,
                  {.large = parts->large, .shelf = {sieve.settings}, .missing = parts->missing}};
    ls_status status = ls_parts_visit(parts, NULL, sieve.filter, sift_part, &in, err);
    ls_buffer_release(&in.room.bytes);
    if (status == LS_OK && parts->whole && !ls_table_borrow(parts->whole, NULL, &parts->outline))
        status = ls_fail_memory(err);

    const ls_table skipped = in.kept.outline;
    in.kept.outline = parts->outline;
    in.kept.cache = parts->cache;
    in.kept.reused = parts->reused;
    in.kept.weightless_rows = sieve.guide ? parts->weightless_rows : parts->rows - in.kept.rows;
    parts->outline = skipped;
    if (status == LS_OK)
        status = ls_table_count_skipped(&in.kept.outline, skipped.skipped_rows,
                                        skipped.first_skipped, err);
    ls_parts_release(parts);
    *parts = in.kept;
    return status;
}

/* An excerpt says which columns are numbers, so that every part is judged alike. */
static ls_status skip_bad_rows(ls_parts *parts, ls_sieve sieve, ls_error *err)
{
    ls_excerpt guide;
    sieve.guide = &guide.table;
    ls_status status = ls_take_excerpt(parts, sieve.settings, sieve.filter, NULL, &guide, err);
    if (status == LS_OK) status = sift_parts(parts, sieve, err);
    ls_table_release(&guide.table);
    return status;
}

/* They go before anything has looked at them, so that they change nothing. */
static ls_status drop_weightless_rows(ls_parts *parts, ls_sieve sieve, ls_error *err)
{
    const char *column = NULL;
    for (size_t i = 0; i < json_array_size(sieve.weighed); i++) {
        ls_weight_summary weights;
        column = ls_json_text(json_array_get(sieve.weighed, i), "weight");
        LS_TRY(ls_summarize_weights(parts, column, &weights, err));
        if (weights.zeros == 0) return LS_OK;
    }
    LS_TRY(sift_parts(parts, sieve, err));
    if (parts->rows > 0) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "%s: the weight '%s' is 0 in every row",
                   ls_table_name(ls_parts_outline(parts)), column);
}

ls_status ls_load_parts(const ls_data *data, ls_sieve how, ls_parts *parts, ls_error *err)
{
    const ls_settings *settings = how.settings;
    *parts = (ls_parts){.shelf = {settings}, .missing = ls_settings_text(settings, "missing")};
    LS_TRY(ls_data_check(data, err));
    if (ls_table_column_count(&data->memory) > 0)
        *parts = ls_parts_of(&data->memory, parts->missing);
    else
        LS_TRY(find_or_parse(data, how.filter, parts, err));
    if (parts->rows > 0 && how.weighed) LS_TRY(drop_weightless_rows(parts, how, err));
    /* Rows from memory stay, as an input_fn's batch must. */
    if (parts->rows > 0 && ls_table_has_files(ls_parts_outline(parts)) &&
        ls_settings_is(settings, "on_bad_row", "skip"))
        LS_TRY(skip_bad_rows(parts, how, err));
    if (parts->rows > 0) return LS_OK;
    const char *reason = ls_parts_outline(parts)->first_skipped;
    return reason ? ls_fail(err, LS_BAD_DATA, "every row is bad, such as %s", reason)
                  : ls_fail(err, LS_BAD_DATA, "the data has no rows");
}
