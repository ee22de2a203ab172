#include "data/encode/queries.h"

#include <stdlib.h>

#include "base/radix_sort.h"
#include "data/table/convert.h"
#include "data/values/hash.h"
#include "data/values/spellings.h"

enum { FLOAT_BITS = 24, FLOAT_MASK = (1 << FLOAT_BITS) - 1 };

/* The order of training follows these hashes, so changing them changes the weights. */
static bool hash_words(const ls_dictionary *words, uint64_t *hashes)
{
    ls_buffer room = {0};
    bool whole = true;
    for (size_t i = 0; whole && i < ls_dictionary_size(words); i++) {
        ls_text text = ls_dictionary_at(words, i);
        if (ls_spells_missing(text)) continue;
        whole = ls_make_canonical(&text, LS_FOLD_FORM, &room);
        hashes[i] = ls_max(ls_hash_text(text), 1);
    }
    ls_buffer_release(&room);
    return whole;
}

ls_status ls_queries_read(ls_table *table, const char *name, uint64_t **out, ls_error *err)
{
    ls_column *column = NULL;
    const ls_column *words = NULL;
    LS_TRY(ls_table_require_option(table, name, "query", LS_BAD_DATA, &column, err));
    if (column->width != 1)
        return ls_fail(err, LS_BAD_DATA,
                       "column '{column:%s}' is the query, and must have one value a row",
                       column->name);
    LS_TRY(ls_as_categories(table, column, &words, err));
    uint64_t *by_word = LS_NEW(&table->arena, uint64_t, ls_dictionary_size(&words->words) + 1);
    uint64_t *by_row = *out = LS_NEW(&table->arena, uint64_t, table->rows);
    LS_TRY(ls_arena_check(&table->arena, err));
    if (!hash_words(&words->words, by_word + 1)) return ls_fail_memory(err);
    for (size_t row = 0; row < table->rows; row++)
        by_row[row] = by_word[ls_word_at(words, row) + 1];
    return LS_OK;
}

void ls_query_write(uint64_t query, float *feed)
{
    feed[0] = query == LS_NO_QUERY ? 0 : (float)((query & FLOAT_MASK) + 1);
    feed[1] = (float)(query >> FLOAT_BITS & FLOAT_MASK);
}

typedef struct listing {
    const ls_examples *layout;
    size_t feed, row;
    uint64_t *keys;
} listing;

/* Rows with no query are scattered among the others. */
static void list_records(void *context, const char *records, size_t count)
{
    listing *in = context;
    for (size_t i = 0; i < count; i++, in->row++) {
        float feed[LS_QUERY_FEED_WIDTH];
        memcpy(feed, records + i * in->layout->record_size + in->layout->offsets[in->feed],
               sizeof feed);
        const uint64_t hash = feed[0] == 0 ? ls_hash_join(0, in->row)
                                           : (uint64_t)feed[0] << FLOAT_BITS | (uint64_t)feed[1];
        in->keys[in->row] = hash << 32 | in->row;
    }
}

ls_status ls_sort_by_query(const ls_examples *examples, size_t feed, const ls_budget *budget,
                           uint64_t **out, ls_error *err)
{
    /* It takes the room that the parsed rows have left, or some of what reading them needed. */
    enum { LEAST_ROOM = 64 << 20 };
    const size_t bytes = examples->rows * sizeof **out;
    *out = NULL;
    if (bytes > LEAST_ROOM && !ls_fits_in_memory(budget, bytes))
        return ls_refuse(
            err,
            "a ranking loss needs %zu MiB to keep the order of these %zu rows, which "
            "is more than a quarter of --memory allows; raise that, or leave out --loss",
            bytes >> 20, examples->rows);
    listing in = {.layout = examples, .feed = feed, .keys = *out = malloc(bytes)};
    if (!in.keys) return ls_fail_memory(err);
    LS_TRY(ls_examples_visit(examples, list_records, &in, err));
    ls_radix_sort(in.keys, examples->rows, 64, 0);
    return LS_OK;
}
