/* Leaves out the columns that a model cannot learn from, each with its reason. */
#ifndef LS_DATA_FIT_COLUMN_FILTER_H
#define LS_DATA_FIT_COLUMN_FILTER_H

#include "data/schema/schema.h"

void ls_filter_columns(ls_schema *schema);

#endif
