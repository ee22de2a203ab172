#include "data/table/identities.h"

#include "base/checksum.h"
#include "data/table/convert.h"
#include "data/values/hash.h"
#include "data/values/spellings.h"

/* By word from -1, which is missing and has the hash 0. NULL when out of memory. */
static const uint64_t *hash_words(const ls_dictionary *words, ls_arena *arena)
{
    uint64_t *hashes = LS_NEW(arena, uint64_t, ls_dictionary_size(words) + 1);
    ls_buffer room = {0};
    bool whole = hashes != NULL;
    for (size_t i = 0; whole && i < ls_dictionary_size(words); i++) {
        ls_text word = ls_dictionary_at(words, i);
        whole = ls_make_canonical(&word, LS_FOLD_FORM, &room);
        hashes[i + 1] = ls_hash(word);
    }
    ls_buffer_release(&room);
    return whole ? hashes + 1 : NULL;
}

/* What pads a list to the longest of its chunk does not count. */
static ls_status add_column(ls_table *table, ls_column *column, uint64_t *hashes, ls_error *err)
{
    const ls_column *values = NULL;
    LS_TRY(ls_as_categories(table, column, &values, err));
    const uint64_t *by_word = hash_words(&values->words, &table->arena);
    if (!by_word) return ls_fail_memory(err);
    for (size_t row = 0, cell = 0; row < table->rows; row++)
        for (size_t i = 0; i < values->width; i++, cell++)
            if (i == 0 || ls_word_at(values, cell) >= 0)
                hashes[row] = ls_hash_join(hashes[row], by_word[ls_word_at(values, cell)]);
    return LS_OK;
}

ls_status ls_identify_rows(ls_table *table, const json_t *columns, const char *role, uint64_t **out,
                           ls_error *err)
{
    *out = LS_NEW(&table->arena, uint64_t, table->rows);
    if (!*out) return ls_fail_memory(err);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        ls_column *column = NULL;
        LS_TRY(ls_table_require(table, json_string_value(json_array_get(columns, i)), role,
                                LS_BAD_DATA, &column, err));
        LS_TRY(add_column(table, column, *out, err));
    }
    return LS_OK;
}
