#include "cluster/cluster.h"

#include "cluster/resolvers.h"

static ls_status resolve(const char *coordinator, const char *tpu_job, ls_cluster *cluster,
                         ls_error *err)
{
    static const ls_member alone = {
        .job = "localhost", .index = 0, .name = "/job:localhost/task:0"};
    *cluster =
        (ls_cluster){.trainers = &alone, .trainer_count = 1, .self = &alone, .neighbour_count = 1};
    if (tpu_job) cluster->tpu_job = ls_arena_format(&cluster->arena, "%s", tpu_job);
    LS_TRY(ls_arena_check(&cluster->arena, err));

    /* Checked even where it is not needed, so that a mistake shows in a trial on one machine. */
    ls_member given = {0};
    const ls_status status =
        coordinator ? ls_address_parse(&cluster->arena, coordinator, &given, err) : LS_OK;
    if (status != LS_OK) {
        ls_error_prefix(err, "--coordinator");
        return status;
    }
    /* TF_CONFIG is written for this very process, whatever launcher runs around it. */
    LS_TRY(ls_resolve_tf_config(cluster, err));
    return cluster->source ? LS_OK : ls_resolve_launcher(&given, cluster, err);
}

ls_status ls_cluster_resolve(const char *coordinator, ls_cluster *cluster, ls_error *err)
{
    return resolve(coordinator, NULL, cluster, err);
}

ls_status ls_cluster_resolve_for_tpu(const char *coordinator, const char *job, ls_cluster *cluster,
                                     ls_error *err)
{
    LS_TRY(resolve(coordinator, job ? job : "", cluster, err));
    if (!*cluster->tpu_job) cluster->tpu_job = LS_USUAL_TPU_JOB;
    return LS_OK;
}

void ls_cluster_release(ls_cluster *cluster)
{
    if (!cluster) return;
    ls_arena_release(&cluster->arena);
    *cluster = (ls_cluster){0};
}
