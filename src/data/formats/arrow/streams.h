/* Arrow streams that the user has handed over. A stream can be read only once, so its batches are
 * held, uncopied, for each call that takes the data. */
#ifndef LS_DATA_FORMATS_ARROW_STREAMS_H
#define LS_DATA_FORMATS_ARROW_STREAMS_H

#include "data/formats/readers.h"
#include "lockstep/arrow.h"

/* Adds the schema and every batch of a stream to `held`, which starts as {0}. */
ls_status ls_hold_arrow(ls_buffer *held, struct ArrowArrayStream *stream, ls_error *err);

ls_status ls_read_held_arrow(const ls_buffer *held, const ls_data_options *options,
                             ls_text_filter filter, ls_table *table, ls_error *err);

void ls_release_held_arrow(ls_buffer *held);

#endif
