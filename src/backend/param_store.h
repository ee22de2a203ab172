/* A parameter store has the variables that this process does not hold whole: in a file, on the
 * other workers, or on parameter servers. It has every table, and perhaps every variable. A step
 * pulls what it needs. */
#ifndef LS_BACKEND_PARAM_STORE_H
#define LS_BACKEND_PARAM_STORE_H

#include "backend/gathered_rows.h"
#include "base/os/pool.h"

/* What one step pulls of a variable. The values of a dense one go to its buffer in the weights. */
typedef struct ls_pulled_var {
    const ls_variable_buffer *buffer;
    ls_gathered_rows *gathered; /* of a table */
    bool written;               /* the parameter store is to apply this step's write */
    float *write;               /* if so, and it is dense: its gradient or new value, row-major */
    float squared_norm;         /* of all the step's gradients, if they are clipped */
} ls_pulled_var;

typedef struct ls_pulled_vars {
    ls_pulled_var *list;
    size_t count;
    ls_pulled_var **by_tensor; /* NULL for all others */
    bool serving;              /* as in a program */
    bool collective;           /* every worker is pulling for the same step */
    bool tables_only;          /* the dense values that are here will do */
} ls_pulled_vars;

typedef struct ls_param_store ls_param_store;

/* Threads may call `get` together. Other calls come one at a time, but `push` and `request` may
 * come from another thread while a plan runs on other pulled variables, so they must touch only
 * those that they are given. After any failure, a store may fail every call. */
typedef struct ls_param_store_calls {
    /* Takes over those of the graph's new variables that belong in this store, and fills in where
     * they are. */
    ls_status (*add)(ls_param_store *self, const ls_graph *graph, ls_variable_buffer *added,
                     size_t count, ls_error *err);
    ls_status (*get)(ls_param_store *self, const ls_variable_buffer *buffer, size_t part,
                     ls_range rows, float *values, ls_error *err);

    /* Pull the variables, whose ids are collected. Only `push` may come between `receive` and
     * `request`. */
    ls_status (*request)(ls_param_store *self, const ls_pulled_vars *pulled_vars, ls_error *err);
    ls_status (*receive)(ls_param_store *self, const ls_pulled_vars *pulled_vars, ls_error *err);

    /* These are NULL if it cannot be written. The first is for the variables added since it was
     * last called. */
    ls_status (*initialize)(ls_param_store *self, uint64_t seed, ls_pool *pool, ls_error *err);
    ls_status (*put)(ls_param_store *self, const ls_variable_buffer *buffer, size_t part,
                     ls_range rows, const float *values, bool adds, ls_error *err);
    ls_status (*push)(ls_param_store *self, const ls_pulled_vars *pulled_vars,
                      const ls_batch *batch, ls_error *err);
    ls_status (*settle)(ls_param_store *self, ls_error *err);
} ls_param_store_calls;

struct ls_param_store {
    const ls_param_store_calls *calls;
    /* It then applies every write. Otherwise each worker writes the rows that it holds. */
    bool holds_all;
};

/* Copy rows of one part to and from row-major values, wherever they are. */
ls_status ls_variable_buffer_get(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                                 float *values, ls_error *err);
ls_status ls_variable_buffer_put(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                                 const float *values, ls_error *err);

/* The rows that a put from this process changes. Workers that share a table all make the same puts.
 */
static inline ls_range ls_variable_buffer_owned_rows(const ls_variable_buffer *buffer)
{
    return buffer->store && !buffer->store->holds_all ? buffer->held
                                                      : (ls_range){0, buffer->variable->rows};
}

/* Waits until every task can read what was written. Among synchronous workers, it is collective. */
ls_status ls_weights_settle(const ls_weights *weights, ls_error *err);

/* Some rows of one part of a variable, in memory that ls_visit_blocks owns. */
typedef struct ls_variable_block {
    const ls_variable_buffer *buffer;
    size_t part;
    ls_range rows;
    float *values; /* room for `count`, which it does not fill */
    size_t count;
} ls_variable_block;

/* Goes through the rows in order, a little at a time, so that a large table is never copied whole.
 */
typedef ls_status ls_block_visitor(void *context, const ls_variable_block *block, ls_error *err);
ls_status ls_visit_blocks(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                          ls_block_visitor *visit, void *context, ls_error *err);

static inline ls_status ls_variable_block_get(const ls_variable_block *block, ls_error *err)
{
    return ls_variable_buffer_get(block->buffer, block->part, block->rows, block->values, err);
}

static inline ls_status ls_variable_block_put(const ls_variable_block *block, ls_error *err)
{
    return ls_variable_buffer_put(block->buffer, block->part, block->rows, block->values, err);
}

/* Wraps a plan whose weights are in a parameter store. Before each step it pulls what the batch
 * needs, and afterwards it pushes any writes. */

/* Takes the program's plan over, even if it fails. If the store applies the writes, each step's
 * variables are pulled while the step before it runs, and so lack that one's update. The first step
 * of a call lacks none of this task's. */
ls_status ls_pull_push_create(const ls_program *program, ls_executable *plan, ls_pool *pool,
                              ls_executable **out, ls_error *err);

#endif
