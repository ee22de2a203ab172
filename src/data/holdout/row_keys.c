#include "data/holdout/row_keys.h"

#include <stdlib.h>

#include "base/checksum.h"
#include "base/os/parallel.h"
#include "base/text/unicode.h"
#include "data/io/budget.h"
#include "data/table/convert.h"
#include "data/values/hash.h"
#include "data/values/spellings.h"

enum { BYTES_PER_THREAD = 32 << 20 };

ls_status ls_split_plan_parse(json_t *setting, ls_split_plan *plan, ls_error *err)
{
    *plan = (ls_split_plan){0};
    const char *order = NULL;
    json_t *equal = NULL;
    bool valid = !setting || json_unpack(setting, "{s?s s?s s?o s?s s?s !}", "stratify",
                                         &plan->stratify, "group", &plan->group, "equal", &equal,
                                         "time", &plan->time, "date_order", &order) == 0;
    plan->equal = equal;
    for (ls_date_order each = 0; order && each < LS_DATE_ORDER_COUNT; each++) {
        if (strcmp(order, ls_date_order_names[each]) != 0) continue;
        plan->time_is_date = true;
        plan->date_order = each;
    }
    valid &=
        !order == !plan->time_is_date && (!equal || (json_array_size(equal) > 0 && !plan->group));
    for (size_t i = 0; i < json_array_size(equal); i++)
        valid &= json_is_string(json_array_get(equal, i));
    if (valid) return LS_OK;
    return ls_refuse(
        err,
        "--holdout may name a column as 'stratify', one as 'group' or a list as 'equal', and one "
        "as 'time', with a 'date_order' of unknown, dmy, mdy or ymd for dates");
}

json_t *ls_split_plan_describe(const ls_split_plan *plan)
{
    json_t *description =
        json_pack("{ss* ss* ss* ss*}", "stratify", plan->stratify, "group", plan->group, "time",
                  plan->time, "date_order",
                  plan->time && plan->time_is_date ? ls_date_order_names[plan->date_order] : NULL);
    return plan->equal ? ls_json_put(description, "equal", json_deep_copy(plan->equal))
                       : description;
}

static uint64_t hash_number(double value)
{
    value += 0.0; /* -0 is 0 */
    return isnan(value) ? 0 : ls_hash((ls_text){(const char *)&value, sizeof value});
}

/* One chunk may hold a column as numbers where another has words, so numbers go by their value. A
 * group is always text, and keeps all its digits. */
static bool hash_word(const ls_table *table, ls_text text, bool as_text, ls_buffer *room,
                      uint64_t *out)
{
    double value = 0;
    text = ls_trim_spaces(text);
    if (ls_cell_number(table, text, &value) && (!as_text || isnan(value))) {
        *out = hash_number(value);
        return true;
    }
    const bool whole = ls_make_canonical(&text, LS_FOLD_CASE, room);
    *out = ls_hash(text);
    return whole;
}

static ls_status hash_cells(ls_table *table, const ls_column *column, bool as_text, ls_rows rows,
                            uint64_t *hashes, ls_error *err)
{
    const size_t width = column->width, size = width * ls_cell_size(column->type);
    if (column->type != LS_CELL_WORD) {
        for (size_t i = 0; i < rows.count; i++) {
            const size_t row = ls_rows_at(rows, i);
            hashes[i] =
                width == 1
                    ? hash_number(ls_number_at(column, row))
                    : ls_hash((ls_text){(const char *)column->cells.data + row * size, size});
        }
        return LS_OK;
    }
    ls_buffer room = {0};
    /* Filled on demand, as a few rows may be wanted of a column with many words. */
    uint64_t *by_word = calloc(ls_dictionary_size(&column->words) + 1, sizeof *by_word);
    bool whole = by_word != NULL;
    for (size_t i = 0; whole && i < rows.count; i++)
        for (size_t item = 0; whole && item < width; item++) {
            const int32_t word = ls_word_at(column, ls_rows_at(rows, i) * width + item);
            uint64_t *hash = &by_word[word + 1];
            if (word >= 0 && *hash == 0)
                whole = hash_word(table, ls_dictionary_at(&column->words, (size_t)word), as_text,
                                  &room, hash);
            hashes[i] = item == 0 ? *hash : ls_hash_join(hashes[i], *hash);
        }
    free(by_word);
    ls_buffer_release(&room);
    return whole ? LS_OK : ls_fail_memory(err);
}

ls_status ls_hash_cells(ls_table *table, const ls_column *column, ls_rows rows, uint64_t *hashes,
                        ls_error *err)
{
    return hash_cells(table, column, false, rows, hashes, err);
}

typedef struct making {
    const ls_chunks *chunks;
    const ls_split_plan *plan;
    const char *label;
    const ls_examples *keys;
} making;

static ls_status find(const ls_table *chunk, const char *name, ls_column **out, ls_error *err)
{
    LS_TRY(ls_table_require(chunk, name, "for the validation split", LS_BAD_DATA, out, err));
    return ls_check_readable(chunk, *out, err);
}

static ls_status hash_named(ls_table *chunk, const char *name, bool as_text, uint64_t *hashes,
                            ls_error *err)
{
    ls_column *column = NULL;
    LS_TRY(find(chunk, name, &column, err));
    return hash_cells(chunk, column, as_text, (ls_rows){.count = chunk->rows}, hashes, err);
}

static ls_status read_times(const ls_split_plan *plan, ls_table *chunk, const ls_column **out,
                            ls_error *err)
{
    ls_column *column = NULL;
    LS_TRY(find(chunk, plan->time, &column, err));
    if (column->width > 1)
        return ls_fail(err, LS_BAD_DATA,
                       "column '{column:%s}' is the time, and must have one value a row",
                       column->name);
    if (!plan->time_is_date) return ls_as_numbers(chunk, column, out, err);
    LS_TRY(ls_as_categories(chunk, column, out, err));
    return ls_date_numbers(chunk, *out, LS_DATE_TIME, (ls_date_style){.order = plan->date_order},
                           &chunk->arena, out, err);
}

static ls_status hash_groups(const ls_split_plan *plan, ls_table *chunk, uint64_t *groups,
                             uint64_t *scratch, ls_error *err)
{
    if (plan->group) LS_TRY(hash_named(chunk, plan->group, true, groups, err));
    /* A row without a group is one by itself. */
    for (size_t row = 0; plan->group && row < chunk->rows; row++)
        if (groups[row] == 0) groups[row] = hash_number((double)(chunk->first_row + row));
    for (size_t i = 0; i < json_array_size(plan->equal); i++) {
        LS_TRY(hash_named(chunk, json_string_value(json_array_get(plan->equal, i)), false, scratch,
                          err));
        for (size_t row = 0; row < chunk->rows; row++)
            groups[row] = ls_hash_join(groups[row], scratch[row]);
    }
    return LS_OK;
}

static ls_status write_keys(const making *in, ls_table *chunk, ls_record_writer *writer,
                            ls_error *err)
{
    uint64_t *groups = LS_NEW(&chunk->arena, uint64_t, chunk->rows),
             *labels = LS_NEW(&chunk->arena, uint64_t, chunk->rows);
    LS_TRY(ls_arena_check(&chunk->arena, err));
    LS_TRY(hash_groups(in->plan, chunk, groups, labels, err));
    if (in->label) LS_TRY(hash_named(chunk, in->label, false, labels, err));
    const ls_column *times = NULL;
    if (in->plan->time) LS_TRY(read_times(in->plan, chunk, &times, err));
    for (size_t row = 0; row < chunk->rows; row++) {
        const ls_row_key key = {.group = groups[row],
                                .label = in->label ? labels[row] : 0,
                                .time = times ? ls_number_at(times, row) + 0.0 : (double)NAN};
        char *record = NULL;
        LS_TRY(ls_records_add(writer, &record, err));
        memcpy(record, &key, sizeof key);
    }
    return ls_records_flush(writer, err);
}

static bool is_group(const void *plan, const char *column)
{
    const char *group = ((const ls_split_plan *)plan)->group;
    return group && ls_text_alike(ls_text_of(group), ls_text_of(column));
}

static ls_status key_chunk(void *context, size_t index, ls_error *err)
{
    const making *in = context;
    ls_table chunk;
    ls_status status =
        ls_chunks_load(in->chunks, index, NULL, (ls_text_filter){is_group, in->plan}, &chunk, err);
    ls_record_writer writer = {.examples = in->keys, .next = chunk.first_row};
    if (status == LS_OK) status = write_keys(in, &chunk, &writer, err);
    ls_buffer_release(&writer.unwritten);
    ls_table_release(&chunk);
    return status;
}

ls_status ls_row_keys_make(const ls_chunks *chunks, const ls_budget *budget,
                           const ls_split_plan *plan, const char *label, ls_examples *keys,
                           ls_error *err)
{
    *keys = (ls_examples){.record_size = sizeof(ls_row_key)};
    LS_TRY(ls_examples_reserve(keys, chunks->rows, budget, err));
    making in = {.chunks = chunks, .plan = plan, .label = label, .keys = keys};
    return ls_parallel_for(ls_encoding_threads(budget, BYTES_PER_THREAD),
                           (ls_range){0, chunks->count}, key_chunk, &in, err);
}
