/* Counts what each field holds in all the rows, a column at a time and in bounded memory. */
#ifndef LS_DATA_SCHEMA_PROFILE_H
#define LS_DATA_SCHEMA_PROFILE_H

#include "data/schema/schema.h"

/* Fills the profile of each field that is not ignored. A cell that does not fit its field's kind is
 * an error. */
ls_status ls_profile_fields(ls_schema *schema, ls_error *err);

#endif
