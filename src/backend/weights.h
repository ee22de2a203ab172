/* The memory of a graph's variables, with their optimizer state. A matrix lies in panels. A table
 * lies row by row, each row followed by its state, so that an update misses the cache once. */
#ifndef LS_BACKEND_WEIGHTS_H
#define LS_BACKEND_WEIGHTS_H

#include "backend/cpu/kernels/kernels.h"
#include "base/os/pool.h"
#include "base/partition.h"
#include "graph/graph.h"

/* Which is the newer, where another task or an accelerator holds a variable too. */
typedef enum ls_freshness { LS_NEWER_HERE, LS_SAME_ON_DEVICE, LS_NEWER_ON_DEVICE } ls_freshness;

struct ls_variable_buffer;

/* What an accelerator has of a variable starts with this. */
typedef struct ls_device_copy {
    ls_status (*fetch)(struct ls_device_copy *self, const struct ls_variable_buffer *buffer,
                       ls_error *err);
    void (*destroy)(struct ls_device_copy *self);
} ls_device_copy;

typedef struct ls_variable_buffer {
    const ls_variable_spec *variable;
    float *data;
    /* Replica i + 1 reads mirrors[i], which holds the value alone. Every write goes to all. */
    const struct ls_variable_buffer *mirrors;
    size_t mirror_count;
    ls_freshness *freshness; /* ls_variable_buffer_write makes it newer here */
    ls_range held; /* the rows that `data` has: all, unless it is a table in a parameter store */

    struct ls_param_store *store; /* of backend/param_store.h; or NULL, and the rest is unused */
    ls_partition partition;
    size_t number, first_owner; /* its number in the store, and the task that has its first slice */

    ls_device_copy **device_copy; /* holds NULL until an accelerator uses it */
} ls_variable_buffer;

typedef struct ls_weights {
    ls_variable_buffer *variables; /* in the order in which they were added */
    size_t count, capacity;
    size_t copies;                /* of each variable: 1 if packed, or one for each replica */
    struct ls_param_store *store; /* borrowed, or NULL */
    ls_dictionary names, part_names;
    ls_arena arena;
} ls_weights;

/* All zero. The graph and the parameter store, which may be NULL, must outlive the weights' use. */
ls_status ls_weights_create(const ls_graph *graph, size_t copies, struct ls_param_store *store,
                            ls_weights **out, ls_error *err);
void ls_weights_destroy(ls_weights *weights);

/* Adds the graph's variables whose names are new. Earlier pointers to buffers stay good. */
ls_status ls_weights_extend(ls_weights *weights, const ls_graph *graph, ls_error *err);

/* Refuses more than the machine has, since the kernel would grant it, and kill the process that
 * then touched it. */
ls_status ls_weights_check_fit(double bytes, const char *advice, ls_error *err);

/* NULL if there is no such variable. */
const ls_variable_buffer *ls_weights_find(const ls_weights *weights, const char *name);

/* The memory of another graph's variable, which must have the same name, kind and shape. */
ls_status ls_weights_match(const ls_weights *weights, const ls_variable_spec *variable,
                           const ls_variable_buffer **out, ls_error *err);

/* The same for a program, which may write only the variables that its graph made. */
ls_status ls_weights_bind(const ls_weights *weights, const ls_variable_spec *variable,
                          const ls_variable_buffer **out, ls_error *err);

/* Brings it up to date, if an accelerator has newer values. Threads may call it at once. */
static inline ls_status ls_variable_buffer_fetch(const ls_variable_buffer *buffer, ls_error *err)
{
    ls_device_copy *copy = *buffer->device_copy;
    return copy ? copy->fetch(copy, buffer, err) : LS_OK;
}

/* Copy held rows of one part to and from row-major values. backend/param_store.h reaches any row.
 */
void ls_variable_buffer_read(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                             float *values);
void ls_variable_buffer_write(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                              const float *values);

/* The copy that a replica reads. */
static inline const ls_variable_buffer *ls_variable_buffer_copy(const ls_variable_buffer *buffer,
                                                                size_t replica)
{
    return replica == 0 || buffer->mirror_count == 0 ? buffer : &buffer->mirrors[replica - 1];
}

/* Where one value is, in this copy. */
float *ls_variable_buffer_at(const ls_variable_buffer *buffer, size_t part, size_t row,
                             size_t column);

static inline ls_view ls_variable_buffer_view(const ls_variable_buffer *matrix, size_t part)
{
    const size_t stride = ls_panel_stride(matrix->variable->rows);
    return (ls_view){matrix->data + part * ls_panel_count(matrix->variable->columns) * stride,
                     stride};
}

static inline float *ls_variable_buffer_row(const ls_variable_buffer *table, size_t part,
                                            size_t row)
{
    return table->data + ((row - table->held.first) * table->variable->part_count + part) *
                             table->variable->columns;
}

/* A variable's first values. Each is a function of the seed, its variable's name and its place. */

/* Gives every part its initial value, in the variables from `first` on. */
ls_status ls_weights_initialize(ls_weights *weights, size_t first, uint64_t seed,
                                const ls_kernels *kernels, ls_pool *pool, ls_error *err);

/* The same for memory that holds one slice of a variable. */
void ls_variable_buffer_initialize(const ls_variable_buffer *buffer, ls_partition partition,
                                   size_t slice, uint64_t seed, const ls_kernels *kernels,
                                   ls_pool *pool);

#endif
