/* Tells the format of each file by its content, and reads it. */
#ifndef LS_DATA_FORMATS_FORMATS_H
#define LS_DATA_FORMATS_FORMATS_H

#include "data/formats/readers.h"

/* Reads files of one format into an empty table, and gives it at least one row. `labels` is NULL or
 * has a path for each file. The table borrows the paths. */
ls_status ls_read_files(const char *const *paths, const char *const *labels, size_t count,
                        const ls_data_options *options, ls_text_filter filter, ls_table *table,
                        ls_error *err);

#endif
