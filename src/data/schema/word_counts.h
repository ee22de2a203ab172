/* Counts a column's words in the training rows, a chunk at a time and in bounded memory. */
#ifndef LS_DATA_SCHEMA_WORD_COUNTS_H
#define LS_DATA_SCHEMA_WORD_COUNTS_H

#include "data/load/split.h"
#include "data/table/table.h"

/* What one thread may need to count a column. */
enum { LS_BYTES_TO_COUNT_WORDS = 80 << 20 };

/* Starts as {0}. */
typedef struct ls_word_counts {
    ls_dictionary words;
    ls_buffer counts; /* of uint32_t, for each of those */
    bool has_more;    /* there was no room for some words */
} ls_word_counts;

/* By the number of a word in `values`: how often the chunk's training rows have it. NULL when out
 * of memory. */
const uint32_t *ls_tally_words(const ls_table *chunk, const ls_column *values,
                               const ls_split *split, ls_arena *arena);

/* False when out of memory. */
bool ls_word_counts_add(ls_word_counts *all, const ls_text *words, const uint32_t *tally,
                        size_t count);
void ls_word_counts_release(ls_word_counts *all);

#endif
