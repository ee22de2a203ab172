/* Files often spell one class in their own ways: "Yes", "yes" or "yes.". */
#ifndef LS_DATA_SPELLINGS_H
#define LS_DATA_SPELLINGS_H

#include "data/table.h"

/* Replaces the labels by a column, which the table owns, where each class has only its first
 * spelling. Two spellings in one file may be two classes, and are refused. */
ls_status ls_merge_spellings(ls_table *table, const ls_column **labels, ls_error *err);

/* The class of this name, or else the only one that is spelled alike, or else -1. */
int32_t ls_find_class(const ls_dictionary *classes, ls_text name);

#endif
