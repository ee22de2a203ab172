/* A plan for weights that have a keeper. Around each step, it borrows what the batch needs and
 * gives back any writes. */
#ifndef LS_BACKEND_CPU_BORROWER_H
#define LS_BACKEND_CPU_BORROWER_H

#include "backend/cpu/plan.h"

/* As ls_plan_create. If the keeper applies the writes, each step's loans are fetched while the step
 * before it runs, and so lack that one's update. The first step of a call lacks none of this
 * task's. */
ls_status ls_borrower_create(const ls_program *program, const ls_kernels *kernels, ls_pool *pool,
                             ls_executable **out, ls_error *err);

#endif
