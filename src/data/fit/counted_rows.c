#include "data/fit/counted_rows.h"

#include <stdlib.h>

#include "base/os/parallel.h"
#include "base/text/unicode.h"
#include "data/fit/fit_label_means.h"
#include "data/holdout/row_keys.h"
#include "data/io/budget.h"
#include "data/load/sample.h"
#include "data/values/hash.h"

/* A sample finds an overlap of a few in a hundred of its run's rows. */
enum { SAMPLED_ROWS = 256, MOST_SAMPLES = 8 };

enum { BYTES_PER_THREAD = 32 << 20 };

/* Any reader of JSON keeps so many. */
static const uint64_t hash_bits = ((uint64_t)1 << 48) - 1;

static const uint32_t every_fold = UINT32_MAX;
_Static_assert(LS_MOST_FOLDS <= 32, "each fold has a bit in a mask");

/* The hash comes first, for the search. */
typedef struct hashed_row {
    uint64_t hash;
    uint32_t row, folds;
} hashed_row;

typedef struct hashing {
    const ls_chunks *chunks;
    const json_t *names;
    hashed_row *list; /* in the order of the rows, until it is sorted */
    size_t count;
} hashing;

static size_t count_before(const hashing *in, size_t row)
{
    size_t low = 0;
    for (size_t high = in->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (in->list[middle].row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static ls_status hash_within(const hashing *in, ls_table *chunk, ls_error *err)
{
    const size_t first = count_before(in, chunk->first_row),
                 count = count_before(in, chunk->first_row + chunk->rows) - first;
    hashed_row *own = in->list + first;
    uint32_t *rows = LS_NEW(&chunk->arena, uint32_t, count);
    uint64_t *cells = LS_NEW(&chunk->arena, uint64_t, count);
    LS_TRY(ls_arena_check(&chunk->arena, err));
    for (size_t i = 0; i < count; i++)
        rows[i] = (uint32_t)(own[i].row - chunk->first_row);
    for (size_t n = 0; n < json_array_size(in->names); n++) {
        const ls_column *column =
            ls_table_find(chunk, json_string_value(json_array_get(in->names, n)));
        if (!column || column->unreadable) continue; /* which encoding will refuse */
        LS_TRY(ls_hash_cells(chunk, column, (ls_rows){.list = rows, .count = count}, cells, err));
        for (size_t i = 0; i < count; i++)
            own[i].hash = ls_hash_join(own[i].hash, cells[i]) & hash_bits;
    }
    return LS_OK;
}

static ls_status hash_chunk(void *context, size_t index, ls_error *err)
{
    const hashing *in = context;
    ls_table chunk;
    ls_status status = ls_chunks_load(in->chunks, index, NULL, (ls_text_filter){0}, &chunk, err);
    if (status == LS_OK) status = hash_within(in, &chunk, err);
    ls_table_release(&chunk);
    return status;
}

static ls_status hash_rows(hashing *in, const ls_budget *budget, ls_error *err)
{
    return ls_parallel_for(ls_encoding_threads(budget, BYTES_PER_THREAD),
                           (ls_range){0, in->chunks->count}, hash_chunk, in, err);
}

/* The chance that a row has a copy among the others, of the sorted hashes. It is never quite 0. */
static double share_of_copies(const hashing *in)
{
    const hashed_row *list = in->list;
    size_t copies = 0;
    for (size_t i = 0; i < in->count; i++)
        copies += (i > 0 && list[i].hash == list[i - 1].hash) ||
                  (i + 1 < in->count && list[i].hash == list[i + 1].hash);
    return (double)(copies + 2) / (double)(in->count + 2);
}

/* New rows repeat old ones by chance about as often as they repeat each other. */
static double most_by_chance(const json_t *sample, double chance)
{
    const double expected = chance * (double)json_array_size(sample);
    return expected + 4 * sqrt(expected * (1 - chance)) + 1;
}

/* A row with folds counts only if one of them trained on it. */
static size_t count_found(const hashing *in, const json_t *sample)
{
    size_t found = 0;
    for (size_t i = 0; i < json_array_size(sample); i++) {
        const json_t *entry = json_array_get(sample, i);
        const uint64_t hash =
            (uint64_t)json_integer_value(json_is_array(entry) ? json_array_get(entry, 0) : entry);
        const uint32_t spared = (uint32_t)json_integer_value(json_array_get(entry, 1));
        const hashed_row *same =
            bsearch(&hash, in->list, in->count, sizeof *same, ls_compare_uint64);
        found += same && (same->folds == 0 || (same->folds & ~spared) != 0);
    }
    return found;
}

/* Where nearly every row has a copy, not even a whole sample would stand out. */
static ls_novelty judge(const hashing *in, const json_t *samples)
{
    const double chance = share_of_copies(in);
    ls_novelty novelty = LS_NEW_ROWS;
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i);
        const double most = most_by_chance(sample, chance);
        if ((double)count_found(in, sample) > most) return LS_COUNTED_ROWS;
        if (most >= (double)json_array_size(sample)) novelty = LS_CANNOT_TELL;
    }
    return novelty;
}

/* The new model's columns may differ, as long as the rows still have the old one's. */
static bool can_tell(const ls_chunks *chunks, const json_t *earlier)
{
    const json_t *names = json_object_get(earlier, "columns");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name || !ls_table_find(ls_chunks_metadata(chunks), name)) return false;
    }
    return json_array_size(json_object_get(earlier, "samples")) > 0;
}

static uint32_t folds_that(bool (*takes)(const ls_folds *, size_t, size_t), const ls_folds *folds,
                           size_t row)
{
    uint32_t mask = 0;
    for (size_t fold = 0; fold < folds->count; fold++)
        mask |= (uint32_t)takes(folds, fold, folds->parts[row]) << fold;
    return mask;
}

/* The list has room for `most`. */
static void list_rows(ls_run_rows rows, bool held_out, size_t most, hashing *in)
{
    ls_split_walk walk = {rows.split};
    for (uint32_t row = 0; row < rows.chunks->rows && in->count < most; row++) {
        uint32_t folds = 0;
        if (held_out && rows.folds->count > 0)
            folds = folds_that(ls_fold_validates, rows.folds, row);
        else if (held_out && ls_is_held_out(&walk, row))
            folds = every_fold;
        if (!held_out || folds != 0)
            in->list[in->count++] = (hashed_row){.row = row, .folds = folds};
    }
}

static ls_status find_repeats(ls_run_rows rows, bool held_out, const json_t *earlier,
                              ls_novelty *out, ls_error *err)
{
    *out = LS_CANNOT_TELL;
    const size_t most =
        ls_min(held_out && rows.folds->count == 0 ? rows.split->count : rows.chunks->rows,
               LS_MOST_ROWS_IN_FOLDS);
    if (most == 0 || !can_tell(rows.chunks, earlier)) return LS_OK;
    hashing in = {.chunks = rows.chunks,
                  .names = json_object_get(earlier, "columns"),
                  .list = calloc(most, sizeof *in.list)};
    if (!in.list) return ls_fail_memory(err);
    list_rows(rows, held_out, most, &in);
    const ls_status status = hash_rows(&in, rows.budget, err);
    qsort(in.list, in.count, sizeof *in.list, ls_compare_uint64);
    *out = judge(&in, json_object_get(earlier, "samples"));
    free(in.list);
    return status;
}

ls_status ls_judge_rows(ls_run_rows rows, const json_t *earlier, ls_novelty *out, ls_error *err)
{
    return find_repeats(rows, false, earlier, out, err);
}

ls_status ls_holds_out_learnt_rows(ls_run_rows rows, const json_t *earlier, bool *out,
                                   ls_error *err)
{
    ls_novelty novelty = LS_CANNOT_TELL;
    const ls_status status = find_repeats(rows, true, earlier, &novelty, err);
    *out = novelty == LS_COUNTED_ROWS;
    return status;
}

/* Each format has its own form for lists and arrays, and a checkpoint should not show which it was.
 */
static bool has_single_values(const ls_features *features, size_t key)
{
    const char *separator = ls_use_at(features, key)->list.separator;
    for (size_t i = 0; i < features->transform_count; i++)
        if (features->transforms[i].key_number == key &&
            features->transforms[i].type == LS_NUMERIC_COLUMN && features->transforms[i].width > 1)
            return false;
    return !separator || strcmp(separator, LS_WORDS) == 0;
}

/* Sorted, so that the order of the columns means nothing. NULL when out of memory. */
static json_t *list_names(const ls_features *features, const char *label)
{
    const char **keys = calloc(ls_dictionary_size(&features->keys) + 1, sizeof *keys);
    if (!keys) return NULL;
    /* A repeat that label means missed would spoil the model, so they take every column. */
    const bool takes_all = ls_has_label_means(features);
    size_t count = 0;
    for (size_t i = 0; i < ls_dictionary_size(&features->keys); i++)
        if (takes_all || has_single_values(features, i))
            keys[count++] = ls_dictionary_at(&features->keys, i).bytes;
    ls_sort_names(keys, count);
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++)
        names = ls_json_push(names, json_string(keys[i]));
    free((void *)keys);
    return label ? ls_json_push(names, json_string(label)) : names;
}

static json_t *describe_sample(ls_run_rows rows, const hashing *in)
{
    json_t *sample = json_array();
    ls_split_walk walk = {rows.split};
    for (const hashed_row *each = in->list; each < in->list + in->count; each++) {
        uint32_t spared = ls_is_held_out(&walk, each->row) ? every_fold : 0;
        if (rows.folds->count > 0)
            spared = ~folds_that(ls_fold_trains, rows.folds, each->row) &
                     every_fold >> (32 - rows.folds->count);
        json_t *hash = ls_json_count(each->hash);
        sample = ls_json_push(sample, spared ? json_pack("[oI]", hash, (json_int_t)spared) : hash);
    }
    return sample;
}

/* Hashes of other columns are of no use. */
static json_t *list_earlier_samples(const json_t *earlier, const json_t *names)
{
    const json_t *before = json_equal(names, json_object_get(earlier, "columns"))
                               ? json_object_get(earlier, "samples")
                               : NULL;
    const size_t count = json_array_size(before);
    json_t *samples = json_array();
    for (size_t i = count - ls_min(count, MOST_SAMPLES - 1); i < count; i++)
        samples = ls_json_push(samples, json_incref(json_array_get(before, i)));
    return samples;
}

ls_status ls_record_counted_rows(ls_run_rows rows, const ls_features *features, const char *label,
                                 const json_t *earlier, json_t **out, ls_error *err)
{
    *out = NULL;
    json_t *names = list_names(features, label);
    hashed_row list[SAMPLED_ROWS] = {0};
    hashing in = {.chunks = rows.chunks,
                  .names = names,
                  .list = list,
                  .count = ls_min(rows.chunks->rows, SAMPLED_ROWS)};
    for (size_t i = 0; i < in.count; i++)
        list[i].row = (uint32_t)ls_draw_evenly(rows.chunks->rows, in.count, i);
    const ls_status status = names ? hash_rows(&in, rows.budget, err) : ls_fail_memory(err);
    if (status == LS_OK)
        *out = json_pack(
            "{sO so}", "columns", names, "samples",
            ls_json_push(list_earlier_samples(earlier, names), describe_sample(rows, &in)));
    json_decref(names);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
