/* Tells lists and free text from categories, by a column's distinct cells. */
#ifndef LS_DATA_SCHEMA_LIST_GUESS_H
#define LS_DATA_SCHEMA_LIST_GUESS_H

#include "data/table/table.h"

/* Gives the separator if the cells combine the same items in many ways, LS_WORDS if they are
 * sentences, and otherwise NULL. */
ls_status ls_guess_separator(const ls_table *table, const ls_column *column, const char *separator,
                             const char **out, ls_error *err);

/* Whether the cells are lists of one length that hold mostly fractions, as embeddings do. */
ls_status ls_guess_vectors(const ls_column *column, const char *separator, bool *out,
                           ls_error *err);

/* For an inferred column with a separator. Every list takes the room of the longest, so one that is
 * far longer than the rest is cut. */
ls_status ls_complete_list_form(const ls_column *column, ls_list_form *form, ls_error *err);

#endif
