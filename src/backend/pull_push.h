/* A plan for weights that have a keeper. Around each step, it borrows what the batch needs and
 * gives back any writes. */
#ifndef LS_BACKEND_PULL_PUSH_H
#define LS_BACKEND_PULL_PUSH_H

#include "backend/executable.h"
#include "base/os/pool.h"

/* Takes the program's plan over, even if it fails. If the keeper applies the writes, each step's
 * loans are fetched while the step before it runs, and so lack that one's update. The first step of
 * a call lacks none of this task's. */
ls_status ls_borrower_create(const ls_program *program, ls_executable *plan, ls_pool *pool,
                             ls_executable **out, ls_error *err);

#endif
