#ifndef LS_DATA_COLUMNS_VOCABULARY_FILE_H
#define LS_DATA_COLUMNS_VOCABULARY_FILE_H

#include "base/json.h"

/* Replaces a column's `vocabulary_file` and `vocabulary_size`, if it has them, by the `vocabulary`
 * that they stand for: a word on each line. */
ls_status ls_inline_vocabulary(json_t *column, ls_error *err);

#endif
