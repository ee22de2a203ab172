/* The client of other tasks' devices. All its programs must share one set of weights. */
#ifndef LS_DISTRIBUTE_REMOTE_REMOTE_H
#define LS_DISTRIBUTE_REMOTE_REMOTE_H

#include "backend/executable.h"
#include "distribute/placement/placement.h"

typedef struct ls_remote ls_remote;

/* Close it after a failure too, and after its executables. Its first failure is final. */
ls_status ls_remote_open(const ls_placement *placement, ls_endpoint *endpoint, ls_remote **out,
                         ls_error *err);
void ls_remote_close(ls_remote *remote, const ls_error *why); /* any `why` is for the tasks' logs */

/* As its task described it, for the first that has one; or NULL. */
json_t *ls_remote_describe_accelerator(const ls_remote *remote);

ls_status ls_remote_plan(ls_remote *remote, const ls_program *program, ls_executable **out,
                         ls_error *err);

/* Threads may call this one at once. */
ls_status ls_remote_fetch(ls_remote *remote, const ls_variable_buffer *buffer, ls_error *err);

#endif
