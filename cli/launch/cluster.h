/* The addresses and the environment of a local cluster. */
#ifndef LS_CLI_LAUNCH_CLUSTER_H
#define LS_CLI_LAUNCH_CLUSTER_H

#include "launch/launch.h"
#include "loopback.h"

/* As ls_loopback_claim. */
ls_status claim_ports(ls_loopback *cluster, size_t count, ls_error *err);

/* These set a variable in this process, for the next task to inherit. */
ls_status export_job_token(ls_error *err);
ls_status export_tf_config(const launch_plan *plan, const ls_loopback *cluster, size_t number,
                           ls_error *err);

#endif
