/* Explains a chunk's rows a stretch at a time, just before they are scored. */
#ifndef LS_SCORE_EXPLAINING_H
#define LS_SCORE_EXPLAINING_H

#include "score/scoring.h"
#include "score/shapley.h"

/* Starts as {0}, and must not move. Release it after a failure too, and before the threads. */
typedef struct ls_explaining {
    ls_shapley shapley;
    const ls_table *chunk;
    const ls_bound_chunk *bound;
    ls_pool *pool;
    ls_range stretch; /* of the chunk's rows */
    ls_buffer records, values;
    atomic_size_t next;
} ls_explaining;

/* Starts the threads, which a few rows are worth. `rows` is 0 if it is not known. */
ls_status ls_explaining_start_threads(ls_shared_pool *shared, size_t rows, ls_error *err);

/* Borrows the chunk until the next call. */
ls_status ls_explaining_begin(ls_explaining *self, const ls_scoring *scoring, const ls_table *chunk,
                              const ls_bound_chunk *bound, ls_error *err);

/* Moves the stretch on to the chunk's next rows, of which there must be some, and explains them. */
ls_status ls_explaining_advance(ls_explaining *self, ls_error *err);

/* The values of a row of the chunk that is in the stretch, as score/shapley.h has them. */
static inline const double *ls_explanation_at(const ls_explaining *self, size_t row)
{
    return (const double *)self->values.data +
           (row - self->stretch.first) * ls_shapley_width(&self->shapley);
}

void ls_explaining_release(ls_explaining *self);

#endif
