/* Numbers as people and spreadsheets dress them. They are only recognised, and never read, because
 * 1,234 and 12% each have two meanings. */
#ifndef LS_DATA_FORMATTED_H
#define LS_DATA_FORMATTED_H

#include "base/text.h"

/* True of "$1,200.50", "12%", "1 234,5" and "(45)", and of a plain number too. */
bool ls_looks_like_number(ls_text text);

#endif
