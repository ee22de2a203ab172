#include "data/load/loading.h"

#include "data/io/read_group.h"
#include "data/load/cache.h"
#include "data/load/row_weights.h"
#include "data/load/sample.h"
#include "data/load/totals.h"
#include "data/table/table.h"

typedef struct filling {
    ls_chunks *chunks;
    ls_writer room;
    ls_row_origin first;
    ls_totals_search totals;
    bool ended;
} filling;

static ls_status take_parsed(void *context, ls_table *chunk, ls_error *err)
{
    filling *in = context;
    if (!in->first.file && ls_table_has_files(chunk)) in->first.file = ls_table_name(chunk);
    LS_TRY(ls_check_totals(&in->totals, chunk, in->ended, err));
    LS_TRY(ls_chunks_add(in->chunks, chunk, &in->room, err));
    return ls_tell_progress(in->chunks->progress, LS_STAGE_READING, in->chunks->rows, 0, err);
}

/* The reader's table, once it has passed on its last rows, becomes the chunks' metadata. */
static ls_status parse(const ls_data *data, ls_text_filter filter, ls_chunks *chunks, ls_error *err)
{
    filling in = {.chunks = chunks, .totals = {chunks->options, chunks}};
    const ls_sink sink = {.take = take_parsed, .context = &in, .group = data->group};
    ls_table *table = &chunks->metadata;
    *table = (ls_table){.missing = chunks->missing, .sink = &sink};
    ls_status status = ls_data_read(data, chunks->options, filter, table, err);
    in.ended = true;
    if (status == LS_OK) status = ls_table_pass_on(table, err);
    ls_buffer_release(&in.room.bytes);
    table->sink = NULL;
    table->first_row = table->origins.size = 0;
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        ls_column_release(ls_table_column_at(table, i));
    LS_TRY(status);
    return ls_table_add_origin(table, in.first) ? LS_OK : ls_fail_memory(err);
}

/* Unless it is `needed`, it parses only for a cache that the options ask for. */
static ls_status find_or_parse(const ls_data *data, ls_text_filter filter, bool needed,
                               ls_chunks *chunks, ls_error *err)
{
    const ls_data_options *options = chunks->options;
    const ls_cache_key key = ls_cache_key_of(data, options);
    LS_TRY(ls_cache_find(&key, chunks, err));
    chunks->progress = data->progress;
    const bool kept = key.usable && options->budget.cache_dir;
    if (chunks->reused || !(needed || kept)) return LS_OK;
    /* Whoever writes to a pipe may be waiting for the very worker that this one would wait for. */
    if (!key.usable) LS_TRY(ls_read_group_leave(data->group, err));
    chunks->spill.keeps_name = key.usable;
    if (kept) LS_TRY(ls_spill_file_open(&chunks->spill, err));
    LS_TRY(parse(data, filter, chunks, err));
    if (!key.usable || !chunks->spill.path || chunks->count == 0) return LS_OK;
    const bool unchanged = strcmp(key.state.hex, ls_cache_key_of(data, options).state.hex) == 0;
    return unchanged ? ls_cache_keep(&key, chunks, err) : LS_OK;
}

typedef struct filtering {
    ls_row_filter row_filter;
    ls_chunks kept;
    ls_writer room;
} filtering;

/* With no guide, it leaves out only the rows of weight 0. */
static ls_status filter_chunk(void *context, ls_table *chunk, ls_error *err)
{
    filtering *in = context;
    chunk->skipped_rows = 0;
    chunk->first_skipped = NULL;
    LS_TRY(in->row_filter.guide ? ls_filter_rows(chunk, &in->row_filter, err)
                                : ls_drop_weightless_rows(chunk, in->row_filter.weighed, err));
    LS_TRY(
        ls_table_count_skipped(&in->kept.metadata, chunk->skipped_rows, chunk->first_skipped, err));
    return ls_chunks_add(&in->kept, chunk, &in->room, err);
}

static ls_status filter_chunks(ls_chunks *chunks, ls_row_filter row_filter, ls_error *err)
{
    filtering in = {.row_filter = row_filter,
                    .kept = {.large = chunks->large,
                             .spill = {.budget = &row_filter.options->budget},
                             .missing = chunks->missing,
                             .progress = chunks->progress}};
    ls_status status = ls_chunks_visit(chunks, NULL, row_filter.filter, filter_chunk, &in, err);
    ls_buffer_release(&in.room.bytes);
    if (status == LS_OK && chunks->whole &&
        !ls_table_borrow(chunks->whole, NULL, &chunks->metadata))
        status = ls_fail_memory(err);

    const ls_table skipped = in.kept.metadata;
    in.kept.metadata = chunks->metadata;
    for (size_t i = 0; i < ls_table_column_count(&in.kept.metadata); i++)
        ls_table_column_at(&in.kept.metadata, i)->source = NULL; /* its rows have moved */
    in.kept.cache = chunks->cache;
    in.kept.reused = chunks->reused;
    in.kept.weightless_rows =
        row_filter.guide ? chunks->weightless_rows : chunks->rows - in.kept.rows;
    chunks->metadata = skipped;
    if (status == LS_OK)
        status = ls_table_count_skipped(&in.kept.metadata, skipped.skipped_rows,
                                        skipped.first_skipped, err);
    ls_chunks_release(chunks);
    *chunks = in.kept;
    return status;
}

/* A sample says which columns are numbers, so that every chunk is judged alike. */
static ls_status skip_bad_rows(ls_chunks *chunks, ls_row_filter row_filter, ls_error *err)
{
    ls_sample guide;
    row_filter.guide = &guide.table;
    ls_status status =
        ls_take_sample(chunks, row_filter.options, row_filter.filter, NULL, &guide, err);
    if (status == LS_OK) status = filter_chunks(chunks, row_filter, err);
    ls_table_release(&guide.table);
    return status;
}

/* They go before anything has looked at them, so that they change nothing. */
static ls_status drop_weightless_rows(ls_chunks *chunks, ls_row_filter row_filter, ls_error *err)
{
    const char *column = NULL;
    for (size_t i = 0; i < json_array_size(row_filter.weighed); i++) {
        ls_weight_summary weights;
        column = ls_json_text(json_array_get(row_filter.weighed, i), "weight");
        LS_TRY(ls_summarize_weights(chunks, column, &weights, err));
        if (weights.zeros == 0) return LS_OK;
    }
    LS_TRY(filter_chunks(chunks, row_filter, err));
    if (chunks->rows > 0) return LS_OK;
    return ls_fail_table(ls_chunks_metadata(chunks), err, LS_BAD_DATA,
                         ": the weight '{column:%s}' is zero in every row", column);
}

static ls_status get_chunks(const ls_data *data, const ls_data_options *options,
                            ls_text_filter filter, bool needed, ls_chunks *chunks, ls_error *err)
{
    *chunks = (ls_chunks){
        .spill = {.budget = &options->budget}, .options = options, .missing = options->missing};
    LS_TRY(ls_data_check(data, err));
    if (ls_table_column_count(&data->memory) == 0)
        return find_or_parse(data, filter, needed, chunks, err);
    *chunks = ls_chunks_of(&data->memory, chunks->missing);
    chunks->progress = data->progress;
    return chunks->rows > 0 ? LS_OK : ls_fail(err, LS_BAD_DATA, "the data has no rows");
}

ls_status ls_load_stored_chunks(const ls_data *data, const ls_data_options *options,
                                ls_text_filter filter, ls_chunks *chunks, ls_error *err)
{
    return get_chunks(data, options, filter, false, chunks, err);
}

ls_status ls_load_chunks(const ls_data *data, ls_row_filter how, ls_chunks *chunks, ls_error *err)
{
    const ls_data_options *options = how.options;
    LS_TRY(get_chunks(data, options, how.filter, true, chunks, err));
    LS_TRY(ls_read_group_leave(data->group, err));
    if (chunks->rows > 0 && how.weighed) LS_TRY(drop_weightless_rows(chunks, how, err));
    /* Rows from memory stay, as an input_fn's batch must. */
    if (chunks->rows > 0 && ls_table_has_files(ls_chunks_metadata(chunks)) &&
        options->skips_bad_rows)
        LS_TRY(skip_bad_rows(chunks, how, err));
    if (chunks->rows > 0) return LS_OK;
    const char *reason = ls_chunks_metadata(chunks)->first_skipped;
    return reason ? ls_fail(err, LS_BAD_DATA, "every row is bad, such as %s", reason)
                  : ls_fail(err, LS_BAD_DATA, "the data has no rows");
}
