/* Summaries of a column over some rows, which do not depend on their order. */
#ifndef LS_DATA_SCHEMA_STATISTICS_H
#define LS_DATA_SCHEMA_STATISTICS_H

#include "data/schema/schema.h"

/* Of the numbers that are present. */
typedef struct ls_moments {
    size_t count;
    double mean, deviation, largest_size;
    bool constant;
} ls_moments;

/* A deviation too small to divide by is given as 1. The second is over all the training rows, and
 * weighs those of a label as its loss does. */
ls_moments ls_column_moments(const ls_column *numbers, ls_rows rows);
ls_status ls_field_moments(const ls_schema *schema, const ls_field *field, ls_moments *out,
                           ls_error *err);

#endif
