/* The addresses and the environment of a local cluster. */
#ifndef CLI_LAUNCH_CLUSTER_H
#define CLI_LAUNCH_CLUSTER_H

#include "launch.h"

/* Starts as {0}. */
typedef struct local_cluster {
    unsigned ports[MOST_TASKS];
    int claims[MOST_TASKS];
    size_t count;
} local_cluster;

/* Finds free ports, none of them one of the cluster's last. Release them after a failure too. */
ls_status claim_ports(local_cluster *cluster, size_t count, ls_error *err);
void release_ports(local_cluster *cluster);

/* These set a variable in this process, for the next task to inherit. */
ls_status export_job_token(ls_error *err);
ls_status export_tf_config(const launch_plan *plan, const local_cluster *cluster, size_t number,
                           ls_error *err);

#endif
