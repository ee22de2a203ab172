/* Runs a program on an accelerator and the CPU together. They are two ranks of a communicator
 * within the process: each takes half of the rows, they sum on the host, and both make every write.
 */
#ifndef LS_BACKEND_MIXED_H
#define LS_BACKEND_MIXED_H

#include "backend/cpu/plan.h"
#include "backend/pjrt/accelerator.h"

/* The accelerator follows the host. Neither side waits for the other longer than `timeout`. */
ls_status ls_mixed_plan(const ls_accelerator *accelerator, const ls_program *program,
                        const ls_kernels *kernels, ls_pool *pool, double timeout,
                        ls_executable **out, ls_error *err);

#endif
