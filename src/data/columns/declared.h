/* Completes feature columns with what is declared outside them: by --inputs, by --list-separator
 * and in vocabulary files. */
#ifndef LS_DATA_COLUMNS_DECLARED_H
#define LS_DATA_COLUMNS_DECLARED_H

#include "base/json.h"
#include "data/columns/options.h"

typedef enum ls_value_type { LS_UNDECLARED, LS_FLOATS, LS_INTEGERS, LS_STRINGS } ls_value_type;

typedef struct ls_declared {
    ls_value_type type;
    bool is_list;
    bool may_be_list; /* nothing is declared, but a separator is given */
} ls_declared;

ls_status ls_check_declared(const ls_data_options *options, ls_error *err);
ls_declared ls_declared_for(const ls_data_options *options, const char *column);

/* Writes into the feature columns of the setting `name` all that they take from other options and
 * from vocabulary files, so that a model needs nothing but its description. */
ls_status ls_complete_columns(const ls_data_options *options, const char *name, json_t *columns,
                              ls_error *err);

/* Replaces a column's `vocabulary_file` and `vocabulary_size`, if it has them, by the `vocabulary`
 * that they stand for: a word on each line. */
ls_status ls_inline_vocabulary(json_t *column, ls_error *err);

#endif
