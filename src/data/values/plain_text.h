/* The feature columns of format 1 have their words, and their hashes, in this form. */
#ifndef LS_DATA_VALUES_PLAIN_TEXT_H
#define LS_DATA_VALUES_PLAIN_TEXT_H

#include "base/buffer.h"
#include "base/text/text.h"

/* Gives the text plain spaces for no-break ones, and joins accents to the letters of Europe's Latin
 * alphabets. It may then point into `room`. False when out of memory. */
bool ls_make_plain(ls_text *text, ls_buffer *room);

#endif
