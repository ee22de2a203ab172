/* Unicode's forms, cases and classes of character, from utf8proc. */
#ifndef LS_BASE_TEXT_UNICODE_H
#define LS_BASE_TEXT_UNICODE_H

#include "base/buffer.h"
#include "base/text/text.h"

/* Takes a character off text that is not empty. A byte that starts none is U+FFFD. */
int32_t ls_take_character(ls_text *text);

/* The bytes of the last character of such text. */
ls_text ls_last_character(ls_text text);

/* Appends the text in its composed form, NFC, with plain spaces for no-break ones. To fold its
 * case also makes it NFKC. False when out of memory. */
bool ls_append_composed(ls_buffer *to, ls_text text, bool fold_case);

/* Without spaces of any kind, or tabs, at its ends. */
ls_text ls_trim_spaces(ls_text text);

/* An order of names that their case and spacing decide only between those that are alike. */
int ls_compare_names(const char *a, const char *b);
void ls_sort_names(const char **names, size_t count);

/* The one text for all the names that are ls_text_alike, terminated. NULL when out of memory. */
const char *ls_folded_name(const char *name, ls_buffer *room);

#endif
