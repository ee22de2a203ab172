/* Finds a word of a vocabulary, or a class, however the data spells it. */
#ifndef LS_DATA_VALUES_SPELLINGS_H
#define LS_DATA_VALUES_SPELLINGS_H

#include "base/dictionary.h"
#include "data/values/canonical.h"

/* For each folding, the canonical texts that are not the words themselves. Starts as {0}, which
 * finds only exact matches. */
typedef struct ls_spellings {
    size_t foldings;
    ls_dictionary texts[LS_FOLDING_COUNT];
    ls_buffer words[LS_FOLDING_COUNT]; /* of int32_t, by text; -1 if several words have it */
} ls_spellings;

/* Release it after a failure too. All of these give false when out of memory. */
bool ls_spellings_index(const ls_dictionary *words, ls_folding loosest, ls_spellings *index);
void ls_spellings_release(ls_spellings *index);

/* The very word, or else the only one that the least folding finds, or else -1. */
bool ls_spellings_find(const ls_spellings *index, const ls_dictionary *words, ls_text text,
                       ls_buffer *room, int32_t *out);

/* Gives each word the number of one that has the same canonical text, the same for all of those. */
bool ls_group_spellings(const ls_dictionary *words, ls_folding folding, int32_t *groups);

/* Whether a value's second spelling is too common to be a slip, as in AA and Aa. */
static inline bool ls_is_common_spelling(size_t count, size_t count_of_all)
{
    return count >= 200 || (count >= 3 && 10 * count >= count_of_all);
}

#endif
