/* The words of free text, in any script. */
#ifndef LS_DATA_VALUES_WORDS_H
#define LS_DATA_VALUES_WORDS_H

#include "base/text/text.h"

/* Takes the next word off the text; it is empty at the end. A word is a run of letters and digits,
 * with any apostrophes inside it. In scripts that use no spaces each character is one, and so is an
 * emoji. Stored models depend on this. */
ls_text ls_take_word(ls_text *text);

/* About how many words a reader would count: an address or a code with no space in it is one. */
double ls_count_spoken_words(ls_text text);

#endif
