/* A program, planned once for a pool of threads. Running it allocates nothing. */
#ifndef LS_BACKEND_CPU_PLAN_H
#define LS_BACKEND_CPU_PLAN_H

#include "backend/cpu/kernels/kernels.h"
#include "backend/program.h"
#include "base/pool.h"

typedef struct ls_plan ls_plan;

/* The pool, and all that the program points to, must outlive the plan. */
ls_status ls_plan_create(const ls_program *program, const ls_kernels *kernels, ls_pool *pool,
                         ls_plan **out, ls_error *err);
void ls_plan_destroy(ls_plan *plan);

/* Takes a step for each batch in turn, without coming back to the caller between them. */
void ls_plan_run(ls_plan *plan, const ls_batch *batches, size_t count);

/* With deferred writes, a step in two halves: all but the writes, and then they. */
void ls_plan_compute(ls_plan *plan, const ls_batch *batch);
void ls_plan_write(ls_plan *plan, const ls_batch *batch);

/* The values of a tensor that is marked as stored. */
ls_view ls_plan_stored(const ls_plan *plan, const ls_tensor *tensor);

/* How many barriers a step has. */
size_t ls_plan_phase_count(const ls_plan *plan);

#endif
