/* The one loop of steps, for training and scoring alike. The threads take steps from the infeed and
 * leave outputs in the outfeed, and the caller gets its turn when the loop ends. */
#ifndef LS_DISTRIBUTE_RUNTIME_LOOP_H
#define LS_DISTRIBUTE_RUNTIME_LOOP_H

#include "backend/program.h"
#include "data/encode/examples.h"
#include "data/encode/row_order.h"
#include "distribute/placement/placement.h"
#include "distribute/runtime/exec_context.h"
#include "distribute/runtime/input.h"
#include "lockstep/outfeed.h"

/* Gets each step's batch with its outputs, in order, on the caller's thread. A failure ends the
 * loop early, but steps that had already begun still come. */
typedef ls_status ls_drain(void *context, const ls_batch *batch, ls_error *err);

/* All is borrowed. */
typedef struct ls_loop_ends {
    const ls_examples *examples;
    const ls_row_order *order; /* of stored rows; or NULL, and then */
    ls_infeed *infeed;         /* fills the examples as the loop goes */
    bool slow_drain;           /* the drain should run beside the steps, as an input_fn does */
    uint64_t first_step;       /* the one that takes the order's first batch */
} ls_loop_ends;

/* How many batches of this size a queue should hold. */
size_t ls_queue_slots(size_t batch_bytes);

typedef struct ls_loop ls_loop;

/* The program's batch sizes come from the order or the infeed. Its communicator is as for
 * ls_exec_context_plan. */
ls_status ls_loop_create(const ls_exec_context *exec, ls_program program, ls_loop_ends ends,
                         ls_loop **out, ls_error *err);
void ls_loop_destroy(ls_loop *loop);

/* The steps from `first` to before `end`. Input may be fetched for later ones, before `horizon`. */
typedef struct ls_step_range {
    uint64_t first, end, horizon;

    /* For an async loop: other workers may run ahead, to before `stop`. Once it has made a step, it
     * may end early after so many `seconds`, unless that is 0. */
    uint64_t stop;
    double seconds;
} ls_step_range;

/* Ends early if the input does. Stored rows need no allocation. The drain may be NULL. */
ls_status ls_loop_run(ls_loop *loop, ls_step_range range, ls_drain *drain, void *context,
                      ls_error *err);

const ls_program *ls_loop_program(const ls_loop *loop);
bool ls_loop_is_streamed(const ls_loop *loop); /* from an infeed */

/* Seconds, since the loop was made. */
typedef struct ls_loop_times {
    double input_wait; /* in which the steps stood still for want of their batches */
    double compute;    /* in the steps, with their exchanges between workers */
} ls_loop_times;

ls_loop_times ls_loop_times_of(const ls_loop *loop);

/* Adds the `profile` of its steps to a report, if its program has one. As ls_json_put. */
json_t *ls_loop_add_profile(const ls_loop *loop, json_t *report);

/* Whether every batch of the input has had its step. Stored rows never end. */
bool ls_loop_exhausted(const ls_loop *loop);

/* A loop whose steps are shared out among the workers of a job with parameter servers. */

typedef struct ls_async_loop ls_async_loop;

/* Borrows both. The chief must then send the others the job config, with this size for results. */
ls_status ls_async_loop_create(ls_cluster_context *cluster_ctx, ls_loop *loop, ls_async_loop **out,
                               ls_error *err);
void ls_async_loop_destroy(ls_async_loop *async);
size_t ls_async_loop_result_size(const ls_async_loop *async);

/* On the chief, as ls_loop_run. The drain gets each step in order, whoever took it. Steps before
 * the stop may go on after it returns. */
ls_status ls_async_loop_run_chief(ls_async_loop *async, ls_step_range range, ls_drain *drain,
                                  void *context, ls_error *err);

/* On the others: takes steps until the chief sends the shutdown, or until `stopping` is set, if it
 * is not NULL. */
ls_status ls_async_loop_run_worker(ls_async_loop *async, const atomic_bool *stopping,
                                   ls_error *err);

/* A step's outputs by name and by replica. All is borrowed. */
struct ls_outfeed {
    const ls_placement *placement;
    size_t batch_size;
    const char *const *names;
    ls_tensor *const *tensors;
    size_t count;
    const ls_batch *batch;
};

#endif
