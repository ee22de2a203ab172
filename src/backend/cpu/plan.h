/* The CPU back end: a program, planned once for a pool of threads. Running it allocates nothing. */
#ifndef LS_BACKEND_CPU_PLAN_H
#define LS_BACKEND_CPU_PLAN_H

#include "backend/cpu/kernels/kernels.h"
#include "backend/executable.h"
#include "base/os/pool.h"

/* The pool, and all that the program points to, must outlive the plan. */
ls_status ls_plan_create(const ls_program *program, const ls_kernels *kernels, ls_pool *pool,
                         ls_executable **out, ls_error *err);

#endif
