#include "data/fit/counted_rows.h"

#include <stdlib.h>

#include "base/text/unicode.h"
#include "data/holdout/row_keys.h"
#include "data/load/sample.h"
#include "data/values/hash.h"

/* A sample finds an overlap of a few in a hundred of its run's rows. */
enum { SAMPLED_ROWS = 256, MOST_SAMPLES = 8 };

/* Any reader of JSON keeps so many. */
static const uint64_t hash_bits = ((uint64_t)1 << 48) - 1;

typedef struct hashing {
    const char **names;
    size_t name_count, rows;
    uint64_t *hashes; /* by row */
} hashing;

static ls_status hash_chunk(void *context, ls_table *chunk, ls_error *err)
{
    const hashing *in = context;
    uint64_t *cells = LS_NEW(&chunk->arena, uint64_t, chunk->rows),
             *hashes = in->hashes + chunk->first_row;
    LS_TRY(ls_arena_check(&chunk->arena, err));
    for (size_t i = 0; i < in->name_count; i++) {
        const ls_column *column = ls_table_find(chunk, in->names[i]);
        if (!column) continue; /* which encoding will refuse */
        LS_TRY(ls_hash_cells(chunk, column, cells, err));
        for (size_t row = 0; row < chunk->rows; row++)
            hashes[row] = ls_hash_join(hashes[row], cells[row]) & hash_bits;
    }
    return LS_OK;
}

/* The chance that a row has a copy among the others, of the sorted hashes. It is never quite 0. */
static double share_of_copies(const hashing *in)
{
    const uint64_t *hashes = in->hashes;
    size_t copies = 0;
    for (size_t i = 0; i < in->rows; i++)
        copies += (i > 0 && hashes[i] == hashes[i - 1]) ||
                  (i + 1 < in->rows && hashes[i] == hashes[i + 1]);
    return (double)(copies + 2) / (double)(in->rows + 2);
}

/* New rows repeat old ones by chance about as often as they repeat each other. */
static bool recurs(const hashing *in, const json_t *sample, double chance)
{
    size_t found = 0;
    for (size_t i = 0; i < json_array_size(sample); i++) {
        const uint64_t hash = (uint64_t)json_integer_value(json_array_get(sample, i));
        found += bsearch(&hash, in->hashes, in->rows, sizeof hash, ls_compare_uint64) != NULL;
    }
    const double expected = chance * (double)json_array_size(sample);
    return (double)found > expected + 4 * sqrt(expected * (1 - chance)) + 1;
}

static ls_novelty judge(const hashing *in, const json_t *samples)
{
    if (json_array_size(samples) == 0) return LS_CANNOT_TELL;
    qsort(in->hashes, in->rows, sizeof *in->hashes, ls_compare_uint64);
    const double chance = share_of_copies(in);
    for (size_t i = 0; i < json_array_size(samples); i++)
        if (recurs(in, json_array_get(samples, i), chance)) return LS_COUNTED_ROWS;
    return LS_NEW_ROWS;
}

static json_t *update(const hashing *in, const json_t *earlier, ls_novelty *novelty)
{
    json_t *names = json_array(), *own = json_array(), *samples = json_array();
    for (size_t i = 0; i < in->name_count; i++)
        names = ls_json_push(names, json_string(in->names[i]));
    for (size_t i = 0, count = ls_min(in->rows, SAMPLED_ROWS); i < count; i++)
        own = ls_json_push(own, ls_json_count(in->hashes[ls_draw_evenly(in->rows, count, i)]));
    const json_t *before = json_equal(names, json_object_get(earlier, "columns"))
                               ? json_object_get(earlier, "samples")
                               : NULL;
    *novelty = judge(in, before);
    const size_t count = json_array_size(before);
    for (size_t i = count - ls_min(count, MOST_SAMPLES - 1); i < count; i++)
        samples = ls_json_push(samples, json_incref(json_array_get(before, i)));
    return json_pack("{so so}", "columns", names, "samples", ls_json_push(samples, own));
}

ls_status ls_record_counted_rows(const ls_chunks *chunks, const ls_features *features,
                                 const char *label, const json_t *earlier, ls_novelty *novelty,
                                 json_t **out, ls_error *err)
{
    *out = NULL;
    ls_arena arena = {0};
    const size_t keys = ls_dictionary_size(&features->keys);
    hashing in = {.names = LS_NEW(&arena, const char *, keys + 1),
                  .name_count = keys + 1,
                  .rows = chunks->rows,
                  .hashes = LS_NEW(&arena, uint64_t, chunks->rows)};
    ls_status status = ls_arena_check(&arena, err);
    for (size_t i = 0; status == LS_OK && i <= keys; i++)
        in.names[i] = i < keys ? ls_dictionary_at(&features->keys, i).bytes : label;
    if (status == LS_OK) {
        ls_sort_names(in.names, keys);
        status = ls_chunks_visit(chunks, NULL, (ls_text_filter){0}, hash_chunk, &in, err);
    }
    if (status == LS_OK) *out = update(&in, earlier, novelty);
    ls_arena_release(&arena);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
