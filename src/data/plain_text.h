/* Text that looks the same can differ in its bytes, which would split a category invisibly. */
#ifndef LS_DATA_PLAIN_TEXT_H
#define LS_DATA_PLAIN_TEXT_H

#include "base/buffer.h"
#include "base/text.h"

/* Whether ls_make_plain would surely leave it as it is. */
bool ls_is_plain(ls_text text);

/* Makes no-break spaces plain, trims spaces, and joins each European letter with an accent that
 * follows it, as macOS writes them. `copy` may hold the result. False when out of memory. */
bool ls_make_plain(ls_text *text, ls_buffer *copy);

#endif
