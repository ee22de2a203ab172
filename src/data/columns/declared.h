/* What the settings `inputs` and `list_separator` say about the columns of the data. */
#ifndef LS_DATA_COLUMNS_DECLARED_H
#define LS_DATA_COLUMNS_DECLARED_H

#include "settings/settings.h"

typedef enum ls_value_type { LS_UNDECLARED, LS_FLOATS, LS_INTEGERS, LS_STRINGS } ls_value_type;

typedef struct ls_declared {
    ls_value_type type;
    bool is_list;
    bool may_be_list; /* nothing is declared, but a separator is given */
} ls_declared;

ls_status ls_check_declared(const ls_settings *settings, ls_error *err);
ls_declared ls_declared_for(const ls_settings *settings, const char *column);
const char *ls_list_separator(const ls_settings *settings);

/* Writes into the feature columns of the setting `name` all that they take from other settings and
 * from vocabulary files, so that a model needs nothing but its description. */
ls_status ls_complete_columns(const ls_settings *settings, const char *name, json_t *columns,
                              ls_error *err);

#endif
