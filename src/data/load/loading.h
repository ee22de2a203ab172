/* Gets data as chunks: from memory, from the cache, or by parsing it. */
#ifndef LS_DATA_LOAD_LOADING_H
#define LS_DATA_LOAD_LOADING_H

#include "data/load/bad_rows.h"
#include "data/load/chunks.h"
#include "data/load/data.h"

/* Gives at least one row, and none that --on-bad-row skip leaves out. The chunks borrow from the
 * data and the row filter's options. Release them after a failure too. */
ls_status ls_load_chunks(const ls_data *data, ls_row_filter how, ls_chunks *chunks, ls_error *err);

/* The same for data that is in memory or in the cache, or that the options put there. Any other
 * gives no chunks. No row is left out. */
ls_status ls_load_stored_chunks(const ls_data *data, const ls_data_options *options,
                                ls_text_filter filter, ls_chunks *chunks, ls_error *err);

#endif
