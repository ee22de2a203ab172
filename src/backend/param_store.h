/* A keeper has variables that this process does not hold whole: in a file, on the other workers, or
 * on parameter servers. It keeps every table, and perhaps everything. A step borrows what it needs.
 */
#ifndef LS_BACKEND_PARAM_STORE_H
#define LS_BACKEND_PARAM_STORE_H

#include "backend/gathered_rows.h"
#include "backend/program.h"

/* What one step borrows of a variable. The values of a dense one go to its memory in the weights.
 */
typedef struct ls_loan {
    const ls_stored *stored;
    ls_window *window;  /* of a table */
    bool written;       /* the keeper is to apply this step's write */
    float *write;       /* if so, and it is dense: its gradient or new value, row-major */
    float squared_norm; /* of all the step's gradients, if they are clipped */
} ls_loan;

typedef struct ls_loans {
    ls_loan *list;
    size_t count;
    ls_loan **by_tensor; /* NULL for all others */
    bool serving;        /* as in a program */
    bool in_team;        /* every worker is borrowing for the same step */
    bool tables_only;    /* the dense values that are here will do */
} ls_loans;

typedef struct ls_keeper ls_keeper;

/* Threads may call `get` together. Other calls come one at a time, but `push` and `request` may
 * come from another thread while a plan runs on other loans, so they must touch only the loans that
 * they are given. After any failure, a keeper may fail every call. */
typedef struct ls_keeper_calls {
    /* Takes those of the graph's new variables that name it, and fills in where they are. */
    ls_status (*add)(ls_keeper *self, const ls_graph *graph, ls_stored *added, size_t count,
                     ls_error *err);
    ls_status (*get)(ls_keeper *self, const ls_stored *stored, size_t part, ls_range rows,
                     float *values, ls_error *err);

    /* Fill the loans, whose ids are collected. Only `push` may come between `receive` and
     * `request`. */
    ls_status (*request)(ls_keeper *self, const ls_loans *loans, ls_error *err);
    ls_status (*receive)(ls_keeper *self, const ls_loans *loans, ls_error *err);

    /* These are NULL if it cannot be written. The first is for the variables added since it was
     * last called. */
    ls_status (*initialize)(ls_keeper *self, uint64_t seed, ls_pool *pool, ls_error *err);
    ls_status (*put)(ls_keeper *self, const ls_stored *stored, size_t part, ls_range rows,
                     const float *values, bool adds, ls_error *err);
    ls_status (*push)(ls_keeper *self, const ls_loans *loans, const ls_batch *batch, ls_error *err);
    ls_status (*settle)(ls_keeper *self, ls_error *err);
} ls_keeper_calls;

struct ls_keeper {
    const ls_keeper_calls *calls;
    /* It then applies every write. Otherwise each worker writes the rows that it holds. */
    bool keeps_all;
};

/* Copy rows of one part to and from row-major values, wherever they are. */
ls_status ls_stored_get(const ls_stored *stored, size_t part, ls_range rows, float *values,
                        ls_error *err);
ls_status ls_stored_put(const ls_stored *stored, size_t part, ls_range rows, const float *values,
                        ls_error *err);

/* The rows that a put from this process changes. Workers that share a table all make the same puts.
 */
static inline ls_range ls_stored_duty(const ls_stored *stored)
{
    return stored->keeper && !stored->keeper->keeps_all ? stored->held
                                                        : (ls_range){0, stored->variable->rows};
}

/* Waits until every task can read what was written. In a team, it is collective. */
ls_status ls_weights_settle(const ls_weights *weights, ls_error *err);

/* Some rows of one part, in memory that the walk owns. */
typedef struct ls_chunk {
    const ls_stored *stored;
    size_t part;
    ls_range rows;
    float *values; /* room for `count`, which it does not fill */
    size_t count;
} ls_chunk;

/* Goes through the rows in order, a little at a time, so that a large table is never copied whole.
 */
typedef ls_status ls_chunk_visitor(void *context, const ls_chunk *chunk, ls_error *err);
ls_status ls_visit_chunks(const ls_stored *stored, size_t part, ls_range rows,
                          ls_chunk_visitor *visit, void *context, ls_error *err);

static inline ls_status ls_chunk_get(const ls_chunk *chunk, ls_error *err)
{
    return ls_stored_get(chunk->stored, chunk->part, chunk->rows, chunk->values, err);
}

static inline ls_status ls_chunk_put(const ls_chunk *chunk, ls_error *err)
{
    return ls_stored_put(chunk->stored, chunk->part, chunk->rows, chunk->values, err);
}

#endif
