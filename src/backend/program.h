/* What a back end is asked to run, and the batches that it runs on. */
#ifndef LS_BACKEND_PROGRAM_H
#define LS_BACKEND_PROGRAM_H

#include <stdint.h>

#include "backend/arithmetic.h"
#include "backend/weights.h"
#include "base/json.h"
#include "comm/collective/all_reduce.h"
#include "graph/feed.h"

/* Where the time of a step goes on the CPU. */

typedef enum ls_activity {
    LS_GATHERING,
    LS_FORWARD_PRODUCTS,
    LS_BACKWARD_PRODUCTS,
    LS_WEIGHT_GRADIENTS,
    LS_OPTIMIZER,
    LS_TABLE_UPDATES,
    LS_OTHER_OPS
} ls_activity;

enum { LS_ACTIVITY_COUNT = LS_OTHER_OPS + 1 };

/* Summed over the threads. Starts as {0}. */
typedef struct ls_step_times {
    double seconds[LS_ACTIVITY_COUNT];
} ls_step_times;

/* `op` may be NULL, for the copying of an output. */
ls_activity ls_activity_of(const ls_tensor *op);

/* Each activity's share of the `total`, and the rest as `waiting`. NULL when out of memory. */
json_t *ls_step_times_describe(const ls_step_times *profile, double total);

/* A step computes the outputs and performs every write in the graph. All is borrowed. */
typedef struct ls_program {
    const ls_graph *graph;
    ls_tensor *const *outputs;
    size_t output_count;
    ls_weights *weights; /* matched to the graph's variables by name */
    bool serving;        /* read each variable's moving average where it has one, and no mirror */
    size_t batch_size;   /* fixes the grain */
    size_t most_rows;    /* that any batch will have */
    uint64_t seed;
    size_t cores_per_replica; /* above 1, they split each matrix product's outputs */
    bool deferred_writes;     /* the writes wait, with the clipping, in last phases of their own */

    /* With a communicator, each rank takes its own share of the rows, and gives outputs only for
     * those. */
    ls_comm *comm;
    ls_reduce_options reduce;

    bool bf16;              /* matrix products round their operands to it */
    size_t loop_steps;      /* the most batches that one run is likely to get; 0 is as 1 */
    ls_step_times *profile; /* unless NULL, each run on the CPU adds to it */
} ls_program;

/* The floats of an output for the largest batch. */
static inline size_t ls_program_output_size(const ls_program *program, size_t output)
{
    const ls_tensor *tensor = program->outputs[output];
    return (tensor->rows == LS_BATCH ? program->most_rows : tensor->rows) * tensor->columns;
}

/* By tensor: whether it is a write, or an output or a write needs it. NULL when out of memory. */
const bool *ls_program_needs(const ls_program *program, ls_arena *arena);

/* The input for each feed, or NULL where no output or write needs it. NULL when out of memory. */
const ls_tensor **ls_program_inputs(const ls_program *program, ls_arena *arena);

/* The coordinates of this worker, with all its replicas counted as one. */
ls_replica_coord ls_program_coord(const ls_program *program);

/* Each rank's grains. NULL when out of memory. */
const ls_range *ls_program_runs(const ls_program *program, ls_arena *arena);

/* Cuts this rank's run of grains into aligned blocks, and counts them. */
size_t ls_program_blocks(const ls_program *program, ls_range blocks[LS_MOST_BLOCKS]);

ls_status ls_program_check_outputs(const ls_program *program, ls_error *err);

typedef struct ls_batch {
    const ls_feed *feeds;
    const uint32_t *rows;               /* which stored rows make up the batch, in order */
    size_t row_count;                   /* at least 1 */
    uint64_t step;                      /* steps taken before this one */
    float *const *outputs;              /* where each output goes, row-major */
    const double *learning_rate;        /* in place of the optimizer's, unless NULL */
    struct ls_pulled_vars *pulled_vars; /* if the weights have a parameter store */
} ls_batch;

static inline const void *ls_batch_row(const ls_batch *batch, const ls_tensor *input, size_t row)
{
    return ls_feed_row(&batch->feeds[input->index], batch->rows[row]);
}

/* Some of the batch's rows of an input, one after another, as floats or ids. */
void ls_batch_copy_rows(const ls_batch *batch, const ls_tensor *input, ls_range rows, void *to);

#endif
