/* A value has many spellings, and one canonical text that they share. By that, a word of a
 * vocabulary or a class is found however the data spells it. */
#ifndef LS_DATA_VALUES_SPELLINGS_H
#define LS_DATA_VALUES_SPELLINGS_H

#include "base/buffer.h"
#include "base/dictionary.h"
#include "base/text/text.h"

/* Each joins all that the one before it does. */
typedef enum ls_folding {
    /* What cannot be two values: 3, 3.0 and 03; True and 1; the forms of an ISO date; composed and
     * decomposed letters. */
    LS_FOLD_FORM,
    /* What seldom is: upper and lower case; wide and narrow letters; 1.5 and 1.50; a duration and
       its seconds. */
    LS_FOLD_CASE,
    /* Only to find a known word: spaces, and a full stop at the end. */
    LS_FOLD_PUNCTUATION,
    LS_FOLDING_COUNT
} ls_folding;

/* Points the text into `room`, unless it is canonical already. Stored models hash the result, so it
 * may not change. False when out of memory. */
bool ls_make_canonical(ls_text *text, ls_folding folding, ls_buffer *room);

/* The form in which the feature columns of format 1 have their words and hashes. It gives the text
 * plain spaces for no-break ones, and joins accents to the letters of Europe's Latin alphabets. It
 * may then point into `room`. False when out of memory. */
bool ls_make_plain(ls_text *text, ls_buffer *room);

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
