/* The CPU back end: a program, planned once for a pool of threads. Running it allocates nothing. */
#ifndef LS_BACKEND_CPU_PLAN_H
#define LS_BACKEND_CPU_PLAN_H

#include "backend/cpu/kernels/kernels.h"
#include "backend/program.h"
#include "base/os/pool.h"

/* The pool, and all that the program points to, must outlive the plan. */
ls_status ls_plan_create(const ls_program *program, const ls_kernels *kernels, ls_pool *pool,
                         ls_executable **out, ls_error *err);

/* Chooses the kernels for this CPU. */

/* Those that LOCKSTEP_ISA names, or else the fastest. */
ls_status ls_kernels_choose(const ls_kernels **out, ls_error *err);

/* The ones this CPU can run, fastest first; NULL after the last. */
const ls_kernels *ls_kernels_usable(size_t index);

typedef struct ls_products {
    void (*matmul)(const ls_matmul *job);
    void (*outer_sum)(const ls_outer_sum *job);
    bool imitated; /* bf16 without its instructions, which is slower than float32 */
} ls_products;

ls_products ls_products_of(const ls_kernels *kernels, bool bf16);

#endif
