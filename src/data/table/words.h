/* The words of free text, in any script. A word is a run of letters and digits, with any
 * apostrophes inside it. In scripts that use no spaces each character is one, and so is an emoji.
 * Stored models depend on these rules. */
#ifndef LS_DATA_TABLE_WORDS_H
#define LS_DATA_TABLE_WORDS_H

#include "base/buffer.h"
#include "base/text/text.h"

/* About how many words a reader would count: an address or a code with no space in it is one. */
double ls_count_spoken_words(ls_text text);

typedef struct ls_term_visitor {
    bool (*visit)(void *context, ls_text term); /* false when out of memory */
    void *context;
} ls_term_visitor;

/* Gives the words, then each two neighbours with a space between, and then the pieces of each word:
 * every four characters of "<word>". False when out of memory. */
bool ls_visit_terms(ls_text text, bool only_words, ls_buffer *room, ls_term_visitor visitor);

#endif
