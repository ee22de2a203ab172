/* A table of bounded size that stands for all the rows. Small data is its own sample. Of large data
 * it has rows drawn evenly, and pinned rows: those that first show something which a rare row can
 * decide, such as a class or a word among numbers. It depends on the rows alone. */
#ifndef LS_DATA_LOAD_SAMPLE_H
#define LS_DATA_LOAD_SAMPLE_H

#include "data/load/chunks.h"

typedef struct ls_sample_row {
    uint32_t row; /* of the data */
    bool drawn;   /* or else it is only pinned */
} ls_sample_row;

typedef struct ls_sample {
    ls_table table;
    const ls_sample_row *rows; /* in the table's arena; NULL if it has them all */
} ls_sample;

/* `targets`, of data/columns/targets.h, may be NULL. Release the table after a failure too. */
ls_status ls_take_sample(const ls_chunks *chunks, const ls_data_options *options,
                         ls_text_filter filter, const json_t *targets, ls_sample *sample,
                         ls_error *err);

/* Copies at most so many of these rows, drawn evenly, into a table that borrows nothing but the
 * options' text. Release it after a failure too. */
ls_status ls_copy_some_rows(const ls_chunks *chunks, const ls_data_options *options,
                            ls_text_filter filter, ls_rows among, size_t most, ls_table *table,
                            ls_error *err);

/* One of `count` rows out of `total`: each from a stretch of its own, at a random place, since an
 * even stride could fall in step with the data. */
size_t ls_draw_evenly(size_t total, size_t count, size_t index);

#endif
