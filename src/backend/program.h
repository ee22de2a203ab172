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

/* The row that an op takes from its first operand before it multiplies, or NULL. */
static inline const float *ls_baseline_of(const ls_program *program, const ls_tensor *op)
{
    const bool multiplies = op->op == LS_OP_MATMUL || op->op == LS_OP_OUTER_SUM;
    return multiplies && !program->bf16 && !ls_has_positions(op->operands[0])
               ? op->operands[0]->baseline
               : NULL;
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

/* A program that a back end has made ready to run. */

/* A program with deferred writes can stop before them, and make them in a later call. */
typedef enum ls_step_mode { LS_WHOLE_STEP, LS_BEFORE_WRITES, LS_WRITES } ls_step_mode;

typedef struct ls_executable ls_executable;

/* Each back end's executables start with a pointer to its table. */
struct ls_executable {
    const struct ls_backend *backend;
};

typedef struct ls_backend {
    /* Takes a step for each batch in turn, and counts those that it finished. A peer, a
     * parameter store or a plugin can make it fail. The weights are then those after the last of
     * them, unless a device has lost them. */
    ls_status (*run)(ls_executable *self, ls_step_mode mode, const ls_batch *batches, size_t count,
                     size_t *done, ls_error *err);

    /* Copy the row-major values of a tensor that is marked as stored. */
    ls_status (*read_stored)(ls_executable *self, const ls_tensor *tensor, float *values,
                             ls_error *err);
    ls_status (*write_stored)(ls_executable *self, const ls_tensor *tensor, const float *values,
                              ls_error *err);

    void (*destroy)(ls_executable *self);

    /* NULL, or names the batches that will probably follow those of the next run, so that it can
     * get them ready meanwhile. They must last until that run ends. */
    void (*expect)(ls_executable *self, const ls_batch *batches, size_t count);
} ls_backend;

static inline void ls_executable_destroy(ls_executable *executable)
{
    if (executable) executable->backend->destroy(executable);
}

/* Ends a constructor: hands it over if it was built, and otherwise destroys it. */
static inline ls_status ls_executable_finish(ls_executable *executable, ls_status built,
                                             ls_executable **out)
{
    if (built != LS_OK) ls_executable_destroy(executable);
    *out = built == LS_OK ? executable : NULL;
    return built;
}

/* The order in which the workers exchange a step's sums. The CPU's planner sets it, and other back
 * ends follow, so that workers on CPUs and on accelerators can train together. A sum's round is
 * the CPU's phase for it, which depends on fusing and on every barrier, so only those passes know
 * it. */

typedef struct ls_scheduled_sum {
    const ls_tensor *tensor;
    size_t round;  /* all tables have the same */
    size_t stride; /* between the panels that a dense one travels in */
} ls_scheduled_sum;

/* A round has one all-reduce, of its dense sums in this order. */
typedef struct ls_reduce_schedule {
    ls_scheduled_sum *sums;
    size_t count, round_count;
} ls_reduce_schedule;

/* For a program with a communicator. A failure is left in the arena. */
ls_reduce_schedule ls_reduce_schedule_of(const ls_program *program, ls_arena *arena);

#endif
