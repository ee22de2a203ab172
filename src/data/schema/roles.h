/* Checks the options that name columns against the data, and against each other. */
#ifndef LS_DATA_SCHEMA_ROLES_H
#define LS_DATA_SCHEMA_ROLES_H

#include "data/schema/schema.h"

/* Every column that an option names must exist, and be given one type. */
ls_status ls_check_named_columns(const ls_schema *schema, ls_error *err);

/* Refuses a field that has two roles which exclude each other, such as label and group. */
ls_status ls_check_roles(const ls_schema *schema, const ls_field *field, ls_error *err);

#endif
