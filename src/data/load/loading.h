/* Gets data as parts: from memory, from the cache, or by parsing it. */
#ifndef LS_DATA_LOAD_LOADING_H
#define LS_DATA_LOAD_LOADING_H

#include "data/load/bad_rows.h"
#include "data/load/chunks.h"
#include "data/load/data.h"

/* Gives at least one row, and none that --on-bad-row skip leaves out. The parts borrow from the
 * data and the sieve's settings. Release them after a failure too. */
ls_status ls_load_parts(const ls_data *data, ls_sieve how, ls_parts *parts, ls_error *err);

#endif
