/* Decides from all its rows what each column of a table is. */
#ifndef LS_DATA_SCHEMA_H
#define LS_DATA_SCHEMA_H

#include "base/settings.h"
#include "data/data.h"
#include "data/features.h"

typedef enum ls_kind { LS_NUMERIC, LS_CATEGORICAL, LS_DATETIME, LS_IGNORED } ls_kind;

/* Up to this many whole numbers in a label are classes, unless its task says otherwise. */
enum { LS_FEW_CLASSES = 20 };

typedef struct ls_field {
    const char *name;
    ls_kind kind;
    const ls_column *values; /* as numbers, or else as categories; NULL if ignored */
    const char *reason;      /* why it is ignored */
    const char *warning;     /* about what it will do to the model */
    ls_date_order date_order;
    const char *separator; /* if its cells hold lists */
    size_t missing;
    const json_t *target; /* the head that it is the label of, or NULL */
    bool is_weight;
} ls_field;

typedef struct ls_schema {
    ls_table table;
    ls_field *fields; /* one for each column */
    size_t count;
    json_t *targets;             /* of data/targets.h */
    ls_features given;           /* none, unless the settings list columns */
    const ls_settings *settings; /* borrowed */
} ls_schema;

/* Reads the data, obeying the settings of the group "data". Release it after a failure too. */
ls_status ls_schema_infer(const ls_data *data, const ls_settings *settings, ls_schema *schema,
                          ls_error *err);
void ls_schema_release(ls_schema *schema);

/* Whether the name is one like id, user_id or userId. */
bool ls_is_id_name(const char *name);

/* NULL if there is none. */
const ls_field *ls_schema_field(const ls_schema *schema, const char *name);

/* A list with each column's `name`, `type`, `missing` and more. NULL when out of memory. */
json_t *ls_schema_describe(const ls_schema *schema);

#endif
