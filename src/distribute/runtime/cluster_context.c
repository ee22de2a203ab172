#include "distribute/runtime/cluster_context.h"

#include <stdio.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "distribute/remote/remote.h"
#include <stdlib.h>

static json_t *describe_job(const ls_placement *placement, const ls_settings *settings,
                            const char *purpose)
{
    json_t *facts = json_pack("{ss sI ss}", "the command", purpose, "the count of replicas",
                              (json_int_t)placement->replica_count, "the kind of device",
                              ls_device_type_name(placement->wish.type));
    for (size_t i = 0; ls_setting_at(i); i++) {
        const ls_setting *setting = ls_setting_at(i);
        json_t *value = ls_settings_value(settings, setting->name);
        if (value && (setting->defines_job || setting->shared))
            facts = ls_json_put(facts, ls_option_for(setting->name).text, json_incref(value));
    }
    return facts;
}

static bool shares_keys(const ls_placement *placement)
{
    return placement->worker_count > 1 && ls_wishes_accelerator(&placement->wish);
}

static ls_status open_node(const ls_placement *placement, const char *purpose, bool listens,
                           ls_node **node, ls_error *err)
{
    const ls_cluster *cluster = &placement->cluster;
    LS_TRY(ls_node_open(cluster->self, cluster->trainers, placement->timeout, node, err));
    const bool is_client = placement->remote_count > 0,
               leads = placement->worker == 0 && !ls_is_follower(placement);
    if (is_client) ls_node_offer(*node, LS_OWN_DEVICE_PURPOSE);
    if (leads && placement->worker_count > 1) ls_node_offer(*node, LS_TEAM_PURPOSE);
    if (leads && shares_keys(placement)) ls_node_offer(*node, LS_KEYS_PURPOSE);
    if (leads && listens) ls_node_offer(*node, LS_EVALUATOR_PURPOSE);
    /* Even while it scores, so that a worker that is early for the next run waits. */
    if (leads && cluster->server_count > 0) ls_node_offer(*node, LS_WORK_PURPOSE);
    char occupation[80];
    (void)snprintf(occupation, sizeof occupation, "runs %s as rank %zu of %zu", purpose,
                   placement->uses_servers ? cluster->rank : placement->worker,
                   ls_placement_workers(placement));
    ls_node_declare(*node, is_client ? "is a client" : occupation);
    return LS_OK;
}

static ls_status lead_with_servers(ls_presence *presence, const char *purpose, ls_error *err)
{
    const uint64_t job = (uint64_t)(1e9 * ls_now()) ^ (uint64_t)getpid() << 40;
    LS_TRY(
        ls_holders_open_servers(presence->placement, presence->node, job, &presence->holders, err));
    return ls_dispatch_open(presence->placement, presence->node, purpose, job, &presence->dispatch,
                            err);
}

static ls_status follow_with_servers(ls_presence *presence, const char *purpose, ls_error *err)
{
    ls_follower *follower = &presence->follower;
    LS_TRY(ls_follower_open(presence->placement, presence->node, purpose, follower, err));
    if (follower->farewell) return LS_OK;
    const ls_status status = ls_holders_open_servers(presence->placement, presence->node,
                                                     follower->job, &presence->holders, err);
    return status == LS_OK ? ls_follower_await_briefing(follower, err)
                           : ls_follower_explain(follower, status, err);
}

static ls_status meet_others(const ls_settings *settings, const char *purpose, bool listens,
                             ls_presence *presence, ls_error *err)
{
    const ls_placement *placement = presence->placement;
    const ls_cluster *cluster = &placement->cluster;
    const bool reachable = cluster->source && cluster->trainers[0].host;
    if (placement->worker_count > 1 || placement->remote_count > 0 || placement->uses_servers ||
        (listens && reachable))
        LS_TRY(open_node(placement, purpose, listens, &presence->node, err));
    if (placement->remote_count > 0)
        return ls_remote_open(placement, presence->node, &presence->remote, err);
    if (placement->uses_servers)
        return (ls_is_follower(placement) ? follow_with_servers : lead_with_servers)(presence,
                                                                                     purpose, err);
    if (placement->worker_count == 1) return LS_OK;
    LS_TRY(ls_team_join(presence->node, cluster->trainers, placement->worker_count,
                        placement->worker, &presence->team, err));
    LS_TRY(ls_team_agree(presence->team, describe_job(placement, settings, purpose), err));
    return placement->shards_tables ? ls_holders_open_team(placement, presence->node,
                                                           presence->team, &presence->holders, err)
                                    : LS_OK;
}

static ls_status connect_own(ls_placement *placement, const ls_presence *presence, ls_error *err)
{
    ls_acceleration *all = presence->acceleration;
    if (shares_keys(placement)) {
        LS_TRY(ls_keys_open(presence->node, placement->cluster.trainers, placement->worker,
                            placement->worker_count, placement->timeout, &all->keys, err));
        ls_clients_lend_keys(all->keys);
    }
    LS_TRY(ls_accelerator_open(&placement->plugin, &placement->wish, presence->team, all->keys,
                               &all->arena, &all->own, err));
    const ls_client *client = all->own.client;
    if (placement->tpu.source && client->count_on_all_hosts > client->count &&
        placement->cluster.trainer_count == 1)
        return ls_fail(
            err, LS_INVALID_ARGUMENT,
            "this TPU has %zu devices, and only %zu are on this host; give --tpu its name, or "
            "the list of its hosts",
            client->count_on_all_hosts, client->count);
    if (placement->wish.indices) return LS_OK;
    return ls_placement_take_devices(placement, all->own.devices, all->own.layout.replicas, err);
}

ls_status ls_presence_open(ls_placement *placement, const ls_settings *settings,
                           const char *purpose, bool listens, ls_presence *presence, ls_error *err)
{
    *presence = (ls_presence){placement};
    LS_TRY(meet_others(settings, purpose, listens, presence, err));
    const bool scores_apart = placement->scoring && ls_wishes_accelerator(placement->scoring);
    if (!ls_wishes_accelerator(&placement->wish) && !scores_apart) return LS_OK;
    ls_acceleration *all = presence->acceleration = calloc(1, sizeof *all);
    if (!all) return ls_fail_memory(err);
    if (ls_wishes_accelerator(&placement->wish)) LS_TRY(connect_own(placement, presence, err));
    if (!scores_apart) return LS_OK;
    LS_TRY(ls_accelerator_open(&placement->plugin, placement->scoring, NULL, NULL, &all->arena,
                               &all->scoring, err));
    all->scoring.visits = true;
    return LS_OK;
}

static void close_keys(ls_acceleration *all, const ls_error *why)
{
    if (!all || !all->keys) return;
    ls_clients_take_keys_back(all->keys);
    ls_keys_close(all->keys, why);
    all->keys = NULL;
}

void ls_presence_dismiss_followers(ls_presence *presence, json_t *report, const ls_error *why)
{
    ls_dispatch_close(presence->dispatch, report, why && why->status != LS_OK ? why : NULL);
    presence->dispatch = NULL;
}

void ls_presence_leave(ls_presence *presence, const ls_error *why)
{
    if (!presence->node) return;
    if (why && why->status == LS_OK) why = NULL;
    ls_remote_close(presence->remote, why);
    ls_team_leave(presence->team, why);
    close_keys(presence->acceleration, why);
    ls_presence_dismiss_followers(presence, NULL, why);
    ls_error excuse = why ? *why : (ls_error){0};
    ls_error_prefix(&excuse, "%s has left", presence->placement->cluster.self->name);
    ls_follower_close(&presence->follower, why ? &excuse : NULL);
    ls_holders_leave(presence->holders, why, presence->servers_linger);
    ls_node_close(presence->node);
    *presence = (ls_presence){presence->placement, .holders = presence->holders,
                              .acceleration = presence->acceleration};
}

void ls_presence_close(ls_presence *presence, const ls_error *why)
{
    ls_presence_leave(presence, why);
    ls_holders_destroy(presence->holders);
    if (presence->acceleration) ls_arena_release(&presence->acceleration->arena);
    free(presence->acceleration);
    *presence = (ls_presence){0};
}

uint64_t ls_presence_bytes_sent(const ls_presence *presence)
{
    return presence->team ? ls_team_bytes_sent(presence->team)
                          : ls_holders_bytes_sent(presence->holders);
}
