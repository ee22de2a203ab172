/* Describes this task's role in its cluster. */
#include "job/resolve/resolve.h"
#include "lockstep/cluster.h"

static json_t *describe(const ls_placement *placement, bool bf16)
{
    const ls_cluster *cluster = &placement->cluster;
    const char *role = ls_is_evaluator(placement) ? "evaluator"
                       : ls_is_server(placement)  ? "server"
                       : ls_is_chief(placement)   ? "chief"
                                                  : "worker";
    return json_pack(
        "{ss ss ss sI sI sI so* sI ss sb so so ss* ss* so*}", "strategy", placement->strategy,
        "task", cluster->source ? cluster->self->name : "/job:localhost/task:0", "role", role,
        "rank", (json_int_t)(placement->uses_servers ? cluster->rank : placement->worker),
        "workers", (json_int_t)ls_placement_workers(placement), "servers",
        (json_int_t)(placement->uses_servers ? cluster->server_count : 0), "replicas",
        placement->replica_count > 0 ? ls_json_count(ls_placement_replicas(placement)) : NULL,
        "threads", (json_int_t)placement->threads, "input_mode",
        ls_input_mode_names[placement->training_input], "reads_data", ls_reads_data(placement),
        "warnings", ls_placement_warnings(placement), "training_warnings",
        ls_placement_training_warnings(placement, bf16), "model_dir", cluster->model_dir,
        "tpu_source", placement->tpu.source, "min_workers",
        placement->min_workers > 0 ? ls_json_count(placement->min_workers) : NULL);
}

ls_status ls_task_describe(const ls_settings *settings, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    const ls_job *job = NULL;
    LS_TRY(ls_job_resolve(&(ls_job_inputs){.settings = settings}, &job, err));
    ls_placement placement;
    ls_status status = ls_placement_resolve(&job->placement, &placement, err);
    if (status == LS_OK) status = ls_report_give(describe(&placement, job->run.bf16), out, err);
    ls_placement_release(&placement);
    ls_job_destroy(job);
    return status;
}
