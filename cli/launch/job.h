/* One run of a job, from the start of its tasks until the last has gone. */
#ifndef LS_CLI_LAUNCH_JOB_H
#define LS_CLI_LAUNCH_JOB_H

#include "launch/cluster.h"
#include "launch/outcome.h"

/* Fails only if a task could not be started. With servers, it spends restarts on workers that are
 * killed. An elastic job's workers are started again without spending any. */
ls_status run_job(const launch_plan *plan, const ls_loopback *cluster, size_t *restarts_left,
                  job_outcome *out, ls_error *err);

#endif
