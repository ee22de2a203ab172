#include "launch/cluster.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)MOST_TASKS <= (int)LS_LOOPBACK_MOST_TASKS, "every task needs a port");

ls_status claim_ports(ls_loopback *cluster, size_t count, ls_error *err)
{
    if (ls_loopback_claim(cluster, count)) return LS_OK;
    return fail(err, LS_IO_ERROR, "cannot find %zu free ports from %d to %d on 127.0.0.1: %s",
                count, LS_LOOPBACK_FIRST_PORT, LS_LOOPBACK_FIRST_PORT + LS_LOOPBACK_PORTS - 1,
                strerror(errno));
}

ls_status export_job_token(ls_error *err)
{
    const char *given = getenv("LOCKSTEP_JOB_TOKEN");
    if (given && *given) return LS_OK;
    ls_loopback_token token;
    if (!ls_loopback_make_token(&token))
        return fail(err, LS_IO_ERROR, "cannot make a job token: %s; set LOCKSTEP_JOB_TOKEN",
                    strerror(errno));
    if (setenv("LOCKSTEP_JOB_TOKEN", token.text, 1) == 0) return LS_OK;
    return fail(err, LS_OUT_OF_MEMORY, "out of memory");
}

ls_status export_tf_config(const launch_plan *plan, const ls_loopback *cluster, size_t number,
                           ls_error *err)
{
    ls_loopback_job jobs[TASK_KINDS + 1] = {{0}};
    for (task_kind kind = TASK_CHIEF; kind < TASK_KINDS; kind++)
        jobs[kind] = (ls_loopback_job){job_name(kind), plan->counts[kind]};
    if (ls_loopback_export(cluster, jobs, number)) return LS_OK;
    return fail(err, LS_OUT_OF_MEMORY, "out of memory");
}
