/* Wraps a plan whose weights are in a parameter store. Before each step it pulls what the batch
 * needs, and afterwards it pushes any writes. */
#ifndef LS_BACKEND_PULL_PUSH_H
#define LS_BACKEND_PULL_PUSH_H

#include "backend/executable.h"
#include "base/os/pool.h"

/* Takes the program's plan over, even if it fails. If the store applies the writes, each step's
 * variables are pulled while the step before it runs, and so lack that one's update. The first step
 * of a call lacks none of this task's. */
ls_status ls_pull_push_create(const ls_program *program, ls_executable *plan, ls_pool *pool,
                              ls_executable **out, ls_error *err);

#endif
