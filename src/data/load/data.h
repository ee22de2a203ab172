/* What an ls_data holds, and the call that reads it into a table, whatever its source. */
#ifndef LS_DATA_LOAD_DATA_H
#define LS_DATA_LOAD_DATA_H

#include "data/columns/options.h"
#include "data/formats/formats.h"
#include "data/load/frame.h"
#include "lockstep/input.h"

/* Exactly one of the four sources is in use. */
struct ls_data {
    ls_buffer paths, label_paths; /* of strings in the arena of `memory` */
    ls_table memory;
    ls_frame frame;
    ls_input_fn *input_fn;
    void *input_context;
    ls_progress_hook progress;
    struct ls_read_group *group; /* workers that load these files now too, or NULL */
    ls_error mistake;
};

/* Reads at least one row into a table that has no more than its `missing` and its `sink` set. It
 * borrows from the data. */
ls_status ls_data_read(const ls_data *data, const ls_data_options *options, ls_text_filter filter,
                       ls_table *table, ls_error *err);

/* 0 if only reading it can tell. */
size_t ls_data_known_rows(const ls_data *data);

/* Reads the data once, into data in memory that borrows from it. The caller destroys that, after a
 * failure too. */
ls_status ls_data_hold(const ls_data *data, const ls_data_options *options, ls_data **out,
                       ls_error *err);

#endif
