/* A value has many spellings, and one canonical text by which they find each other. */
#ifndef LS_DATA_VALUES_CANONICAL_H
#define LS_DATA_VALUES_CANONICAL_H

#include "base/buffer.h"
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

#endif
