/* Tells dates from categories, and which way round they are. */
#ifndef LS_DATA_SCHEMA_DATE_GUESS_H
#define LS_DATA_SCHEMA_DATE_GUESS_H

#include "data/schema/schema.h"

/* Makes a categorical field a datetime if all its values are dates. Its order comes in as the user
 * gave it, and is settled from the dates if they need it. It fails if some file cannot settle it,
 * or if a few cells are no date. */
ls_status ls_guess_dates(const ls_table *table, ls_field *field, ls_error *err);

/* For a model that knows no order: the one that the column's dates show, or none if they need none.
 * A file that needs one must show it. */
ls_status ls_find_date_order(const ls_chunks *chunks, const char *name, ls_date_order *out,
                             ls_error *err);

#endif
