/* The slices of variables that one task holds. Each lies as a table does, whatever its kind, and
 * has a lock of its own. Any thread may make these calls. */
#ifndef LS_DISTRIBUTE_SHARDS_SLICES_H
#define LS_DISTRIBUTE_SHARDS_SLICES_H

#include <pthread.h>
#include <stdatomic.h>

#include "backend/cpu/row_update.h"
#include "graph/optimizer.h"

typedef struct ls_slice {
    ls_variable_buffer buffer;
    ls_variable_spec shape;
    pthread_mutex_t lock;
    bool *in_batch; /* scratch by row, for an optimizer that moves the others too; or NULL */
} ls_slice;

/* Slice i is on task (first_owner + i) mod the count of owners. */
typedef struct ls_slicing {
    const char *name;
    ls_partition partition;
    size_t first_owner;
} ls_slicing;

typedef struct ls_sliced_variable {
    ls_slicing slicing;
    size_t number, columns, part_count;
    bool dense, written;
    const ls_optimizer *optimizer; /* NULL if its write is an assignment */
    ls_slice **slices;             /* NULL for those of other tasks */
} ls_sliced_variable;

typedef struct ls_slices ls_slices;

/* `name`, this task's, is borrowed. */
ls_status ls_slices_create(const char *name, size_t rank, size_t owners, ls_slices **out,
                           ls_error *err);
void ls_slices_destroy(ls_slices *slices);

/* Frees every variable. No request may be under way. */
void ls_slices_clear(ls_slices *slices);

const char *ls_slices_owner(const ls_slices *slices); /* that name */
const ls_kernels *ls_slices_kernels(const ls_slices *slices);

/* Adds some of the graph's variables, numbered on from the last. If they will not fit, or one is
 * not valid, it adds none. */
ls_status ls_slices_add(ls_slices *slices, const ls_graph *graph, const ls_slicing *wanted,
                        size_t count, ls_error *err);

/* Gives initial values to those that have none yet. */
void ls_slices_initialize(ls_slices *slices, uint64_t seed, ls_pool *pool);

/* NULL if there is none. A variable lasts as long as the slices. */
const ls_sliced_variable *ls_slices_find(ls_slices *slices, size_t number);

/* Lets `await` find every variable so far. After the `last` time, it no longer waits. */
void ls_slices_publish(ls_slices *slices, bool last);
const ls_sliced_variable *ls_slices_await(ls_slices *slices, ls_text name);

/* Orders this thread's use of their memory against that of others who call it. */
void ls_slices_synchronize(ls_slices *slices);

/* Gradients or new values, for rows that are known to be in the slice. */
typedef struct ls_slice_write {
    const int32_t *rows; /* NULL for all, in order */
    size_t count;
    const float *values;
} ls_slice_write;

/* These two need the slice's lock. `room` is as wide as the slice. */
void ls_slice_apply(const ls_slice *slice, const ls_optimizer *optimizer, const ls_update *update,
                    ls_slice_write write, const ls_kernels *kernels, const ls_row_room *room);

/* Sets one part of the rows from `first` on, or adds to it. */
void ls_slice_assign(const ls_slice *slice, size_t part, ls_range rows, const float *values,
                     bool adds);

/* A step is taken twice if its first worker is lost or late, and its writes must count once. */
typedef struct ls_idempotency_key {
    uint64_t step;    /* from 1; 0 if it cannot be repeated */
    uint64_t ordinal; /* among the step's writes to this task */
} ls_idempotency_key;

/* No step starts this many after one that is unfinished. */
enum { LS_MOST_LEAD = 4096 };

/* False if the write has been applied already. Or else the caller applies it, and then calls `end`.
 */
bool ls_slices_begin_write(ls_slices *slices, ls_idempotency_key idempotency_key);
void ls_slices_end_write(ls_slices *slices, ls_idempotency_key idempotency_key);

#endif
