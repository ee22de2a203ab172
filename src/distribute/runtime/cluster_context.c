#include "distribute/runtime/cluster_context.h"

#include <stdio.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "comm/connection/endpoint.h"
#include "distribute/remote/protocol.h"

json_t *ls_cluster_facts(const ls_placement *placement, json_t *shared, const char *activity)
{
    json_t *facts = json_pack("{ss sI ss}", "the command", activity, "the count of replicas",
                              (json_int_t)placement->replica_count, "the kind of device",
                              ls_device_type_name(placement->device_request.type));
    if (json_object_update(facts, shared) == 0) return facts;
    json_decref(facts);
    return NULL;
}

/* `gathering` is the service by which the other workers come to the chief. */
static ls_status open_endpoint(const ls_placement *placement, const char *activity, bool listens,
                               const char *gathering, ls_endpoint **endpoint, ls_error *err)
{
    const ls_cluster *cluster = &placement->cluster;
    LS_TRY(ls_endpoint_open(cluster->self, cluster->trainers, placement->timeout, endpoint, err));
    const bool is_client = placement->remote_count > 0,
               leads = placement->worker == 0 && !ls_is_async_worker(placement);
    if (is_client) ls_endpoint_offer(*endpoint, LS_OWN_DEVICE_SERVICE);
    if (leads && placement->worker_count > 1) ls_endpoint_offer(*endpoint, gathering);
    if (leads && ls_devices_share_keys(placement)) ls_endpoint_offer(*endpoint, LS_KEYS_SERVICE);
    if (leads && listens) ls_endpoint_offer(*endpoint, LS_EVALUATOR_SERVICE);
    /* Even while it scores, so that a worker that is early for the next run waits. */
    if (leads && cluster->server_count > 0) ls_endpoint_offer(*endpoint, LS_WORK_SERVICE);
    char role[80];
    (void)snprintf(role, sizeof role, "runs %s as rank %zu of %zu", activity,
                   placement->uses_servers ? cluster->rank : placement->worker,
                   ls_placement_workers(placement));
    ls_endpoint_set_role(*endpoint, is_client ? "is a client" : role);
    return LS_OK;
}

static ls_status lead_with_servers(ls_cluster_context *cluster_ctx, const char *activity,
                                   ls_error *err)
{
    const uint64_t job = (uint64_t)(1e9 * ls_now()) ^ (uint64_t)getpid() << 40;
    LS_TRY(ls_shard_client_open_servers(cluster_ctx->placement, cluster_ctx->endpoint, job,
                                        &cluster_ctx->shard_client, err));
    return ls_coordinator_open(cluster_ctx->placement, cluster_ctx->endpoint, activity, job,
                               &cluster_ctx->coordinator, err);
}

static ls_status join_as_async_worker(ls_cluster_context *cluster_ctx, const char *activity,
                                      ls_error *err)
{
    ls_async_worker *async_worker = &cluster_ctx->async_worker;
    LS_TRY(ls_async_worker_open(cluster_ctx->placement, cluster_ctx->endpoint, activity,
                                async_worker, err));
    if (async_worker->final_report) return LS_OK;
    const ls_status status =
        ls_shard_client_open_servers(cluster_ctx->placement, cluster_ctx->endpoint,
                                     async_worker->job, &cluster_ctx->shard_client, err);
    return status == LS_OK ? ls_async_worker_await_config(async_worker, err)
                           : ls_async_worker_explain(async_worker, status, err);
}

static ls_status open_shards(ls_cluster_context *cluster_ctx, ls_error *err)
{
    if (!cluster_ctx->placement->shards_tables) return LS_OK;
    return ls_shard_client_open_peers(cluster_ctx->placement, cluster_ctx->endpoint,
                                      cluster_ctx->comm, &cluster_ctx->shard_client, err);
}

static ls_status join_cluster(json_t *shared, const char *activity, bool listens,
                              ls_cluster_context *cluster_ctx, ls_error *err)
{
    const ls_placement *placement = cluster_ctx->placement;
    const ls_cluster *cluster = &placement->cluster;
    const bool reachable = cluster->source && cluster->trainers[0].host;
    if (placement->worker_count > 1 || placement->remote_count > 0 || placement->uses_servers ||
        (listens && reachable))
        LS_TRY(open_endpoint(placement, activity, listens, LS_COMM_SERVICE, &cluster_ctx->endpoint,
                             err));
    if (placement->remote_count > 0) return LS_OK;
    if (placement->uses_servers)
        return (ls_is_async_worker(placement) ? join_as_async_worker
                                              : lead_with_servers)(cluster_ctx, activity, err);
    if (placement->worker_count == 1) return LS_OK;
    LS_TRY(ls_comm_join(cluster_ctx->endpoint, cluster->trainers, placement->worker_count,
                        placement->worker, &cluster_ctx->comm, err));
    LS_TRY(ls_comm_agree(cluster_ctx->comm, ls_cluster_facts(placement, shared, activity), err));
    return open_shards(cluster_ctx, err);
}

ls_status ls_cluster_context_open(ls_placement *placement, json_t *shared, const char *activity,
                                  bool listens, ls_cluster_context *cluster_ctx, ls_error *err)
{
    *cluster_ctx = (ls_cluster_context){.placement = placement};
    const ls_status joined =
        shared ? join_cluster(shared, activity, listens, cluster_ctx, err) : ls_fail_memory(err);
    json_decref(shared);
    LS_TRY(joined);
    ls_arena *arena = &cluster_ctx->arena;
    if (placement->remote_count > 0)
        return ls_remote_open(placement, cluster_ctx->endpoint, arena, &cluster_ctx->devices, err);
    const ls_device_opening own = {.request = &placement->device_request,
                                   .plugin = &placement->plugin,
                                   .arena = arena,
                                   .placement = placement,
                                   .endpoint = cluster_ctx->endpoint,
                                   .comm = cluster_ctx->comm};
    LS_TRY(ls_device_set_open(&own, &cluster_ctx->devices, err));
    const ls_device_opening scoring = {.request = placement->scoring,
                                       .plugin = &placement->plugin,
                                       .arena = arena,
                                       .copies_weights = true};
    return placement->scoring ? ls_device_set_open(&scoring, &cluster_ctx->scoring_devices, err)
                              : LS_OK;
}

ls_status ls_cluster_context_open_elastic(ls_elastic_task task, ls_cluster_context *cluster_ctx,
                                          ls_error *err)
{
    *cluster_ctx = (ls_cluster_context){.placement = &cluster_ctx->group, .group = *task.placement};
    LS_TRY(open_endpoint(task.placement, "train with --min-workers", true, LS_ROSTER_SERVICE,
                         &cluster_ctx->endpoint, err));
    task.endpoint = cluster_ctx->endpoint;
    task.endpoint->outlives_peers = true;
    if (ls_is_chief(task.placement)) return ls_roster_create(task, &cluster_ctx->roster, err);
    cluster_ctx->membership.task = task;
    return LS_OK;
}

ls_status ls_cluster_context_enter_group(ls_cluster_context *cluster_ctx, const ls_placement *whole,
                                         ls_comm *comm, ls_error *err)
{
    ls_shard_client_destroy(cluster_ctx->shard_client);
    cluster_ctx->shard_client = NULL;
    cluster_ctx->comm = comm;
    cluster_ctx->group.worker = comm ? ls_comm_rank(comm) : 0;
    cluster_ctx->group.worker_count = comm ? ls_comm_size(comm) : 1;
    cluster_ctx->group.shards_tables = comm && whole->shards_tables;
    return open_shards(cluster_ctx, err);
}

void ls_cluster_context_leave_group(ls_cluster_context *cluster_ctx, const ls_error *why)
{
    if (!cluster_ctx->comm) return;
    if (why && why->status == LS_OK) why = NULL;
    ls_comm_leave(cluster_ctx->comm, why);
    cluster_ctx->comm = NULL;
    ls_shard_client_leave(cluster_ctx->shard_client, why, false);
    /* Or the next group would accept those who came for this one. */
    ls_endpoint_withdraw(cluster_ctx->endpoint, LS_SHARDS_SERVICE);
}

ls_status ls_cluster_context_check_group(const ls_cluster_context *cluster_ctx, ls_error *err)
{
    if (!cluster_ctx->comm) return LS_OK;
    LS_TRY(ls_comm_check(cluster_ctx->comm, err));
    return cluster_ctx->shard_client ? ls_shard_client_check(cluster_ctx->shard_client, err)
                                     : LS_OK;
}

void ls_cluster_context_dismiss_workers(ls_cluster_context *cluster_ctx, json_t *report,
                                        const ls_error *why)
{
    if (why && why->status == LS_OK) why = NULL;
    ls_coordinator_close(cluster_ctx->coordinator, report, why);
    cluster_ctx->coordinator = NULL;
    ls_roster_close(cluster_ctx->roster, report, why);
    cluster_ctx->roster = NULL;
}

void ls_cluster_context_leave(ls_cluster_context *cluster_ctx, const ls_error *why)
{
    if (!cluster_ctx->endpoint) return;
    if (why && why->status == LS_OK) why = NULL;
    ls_comm_leave(cluster_ctx->comm, why);
    const ls_device_set devices = cluster_ctx->devices;
    if (devices.driver && devices.driver->close) devices.driver->close(devices.state, why);
    ls_cluster_context_dismiss_workers(cluster_ctx, NULL, why);
    ls_error excuse = why ? *why : (ls_error){0};
    ls_error_prefix(&excuse, "{peer:%s} has left", cluster_ctx->placement->cluster.self->name);
    ls_async_worker_close(&cluster_ctx->async_worker, why ? &excuse : NULL);
    ls_membership_close(&cluster_ctx->membership, why);
    ls_shard_client_leave(cluster_ctx->shard_client, why, cluster_ctx->servers_linger);
    ls_endpoint_close(cluster_ctx->endpoint);
    *cluster_ctx = (ls_cluster_context){.placement = cluster_ctx->placement,
                                        .shard_client = cluster_ctx->shard_client,
                                        .arena = cluster_ctx->arena,
                                        .group = cluster_ctx->group};
}

void ls_cluster_context_close(ls_cluster_context *cluster_ctx, const ls_error *why)
{
    ls_cluster_context_leave(cluster_ctx, why);
    ls_shard_client_destroy(cluster_ctx->shard_client);
    ls_arena_release(&cluster_ctx->arena);
    *cluster_ctx = (ls_cluster_context){0};
}

uint64_t ls_cluster_context_bytes_sent(const ls_cluster_context *cluster_ctx)
{
    return cluster_ctx->comm ? ls_comm_bytes_sent(cluster_ctx->comm)
                             : ls_shard_client_bytes_sent(cluster_ctx->shard_client);
}
