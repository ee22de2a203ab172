/* Turns a column's words and their counts into its values: each once, however it is spelled. */
#ifndef LS_DATA_SCHEMA_VOCABULARY_H
#define LS_DATA_SCHEMA_VOCABULARY_H

#include "base/dictionary.h"
#include "base/json.h"

typedef struct ls_merged_spellings {
    size_t values;
    bool case_matters; /* some spellings stayed apart */
} ls_merged_spellings;

/* Moves the counts of a value's spellings to the commonest of them. False when out of memory. */
bool ls_merge_counts(const ls_dictionary *words, uint32_t *counts, ls_merged_spellings *out);

/* Lists the words with at least that count, in the order of their canonical texts, which does not
 * depend on their spelling. NULL when out of memory. */
json_t *ls_list_words(const ls_dictionary *words, const uint32_t *counts, size_t least);

#endif
