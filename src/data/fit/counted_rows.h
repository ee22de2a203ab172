/* Tells whether rows are among those that a model's label means have counted. Counted twice, a row
 * would see its own label in training.
 *
 * The record has the `columns` that rows are known by, and for each of the latest runs one of its
 * `samples` of hashed rows. */
#ifndef LS_DATA_FIT_COUNTED_ROWS_H
#define LS_DATA_FIT_COUNTED_ROWS_H

#include "data/columns/features.h"
#include "data/load/chunks.h"

typedef enum ls_novelty { LS_NEW_ROWS, LS_COUNTED_ROWS, LS_CANNOT_TELL } ls_novelty;

/* Judges the rows by the `earlier` record, which may be NULL, and gives one that has them too. */
ls_status ls_record_counted_rows(const ls_chunks *chunks, const ls_features *features,
                                 const char *label, const json_t *earlier, ls_novelty *novelty,
                                 json_t **out, ls_error *err);

#endif
