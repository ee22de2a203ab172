#include "cluster/cluster.h"

#include "cluster/address.h"
#include "cluster/resolvers.h"

ls_status ls_cluster_resolve(const char *coordinator, ls_cluster *cluster, ls_error *err)
{
    static const ls_member alone = {"localhost", 0, "/job:localhost/task:0"};
    *cluster =
        (ls_cluster){.trainers = &alone, .trainer_count = 1, .self = &alone, .neighbour_count = 1};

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

void ls_cluster_release(ls_cluster *cluster)
{
    if (!cluster) return;
    ls_arena_release(&cluster->arena);
    *cluster = (ls_cluster){0};
}
