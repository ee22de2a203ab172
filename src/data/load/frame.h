/* Rows that stay in the caller's memory: Arrow streams and arrays of numbers, side by side. */
#ifndef LS_DATA_LOAD_FRAME_H
#define LS_DATA_LOAD_FRAME_H

#include "base/progress_hook.h"
#include "data/formats/formats.h"
#include "data/table/borrowed_numbers.h"
#include "lockstep/arrow.h"

/* Starts as {0}. */
typedef struct ls_frame {
    ls_buffer parts;
    ls_arena arena;
} ls_frame;

static inline bool ls_frame_is_empty(const ls_frame *frame)
{
    return frame->parts.size == 0;
}

/* A stream can be read only once, so the frame holds its schema and its batches, uncopied. They are
 * record batches if `name` is NULL, and otherwise that column's arrays. */
ls_status ls_frame_add_stream(ls_frame *frame, const char *name, struct ArrowArrayStream *stream,
                              ls_progress_hook progress, ls_error *err);

ls_status ls_frame_add_numbers(ls_frame *frame, const char *name, ls_number_type type, size_t width,
                               ls_number_run run, ls_error *err);

/* As ls_data_read. If the table has a sink, columns of numbers get a `source` in place of cells. */
ls_status ls_frame_read(const ls_frame *frame, const ls_data_options *options,
                        ls_text_filter filter, ls_table *table, ls_error *err);

size_t ls_frame_rows(const ls_frame *frame);
void ls_frame_release(ls_frame *frame);

#endif
