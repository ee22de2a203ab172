#include "distribute/presence.h"

#include <stdio.h>

#include "distribute/remote.h"

static json_t *describe_job(const ls_placement *placement, const ls_settings *settings,
                            const char *purpose)
{
    json_t *facts = json_pack("{ss sI}", "the command", purpose, "the count of replicas",
                              (json_int_t)placement->replica_count);
    for (size_t i = 0; ls_setting_at(i); i++) {
        const ls_setting *setting = ls_setting_at(i);
        json_t *value = ls_settings_value(settings, setting->name);
        if (value && (setting->defines_job || setting->shared))
            facts = ls_json_put(facts, ls_option_for(setting->name).text, json_incref(value));
    }
    return facts;
}

static ls_status open_node(const ls_placement *placement, const char *purpose, bool listens,
                           ls_node **node, ls_error *err)
{
    const ls_cluster *cluster = &placement->cluster;
    LS_TRY(ls_node_open(cluster->self, cluster->trainers, placement->timeout, node, err));
    const bool is_client = placement->remote_count > 0, leads = placement->worker == 0;
    if (is_client) ls_node_offer(*node, LS_OWN_DEVICE_PURPOSE);
    if (leads && placement->worker_count > 1) ls_node_offer(*node, LS_TEAM_PURPOSE);
    if (leads && listens) ls_node_offer(*node, LS_EVALUATOR_PURPOSE);
    char occupation[80];
    (void)snprintf(occupation, sizeof occupation, "runs %s as rank %zu of %zu", purpose,
                   placement->worker, placement->worker_count);
    ls_node_declare(*node, is_client ? "is a client" : occupation);
    return LS_OK;
}

ls_status ls_presence_open(const ls_placement *placement, const ls_settings *settings,
                           const char *purpose, bool listens, ls_presence *presence, ls_error *err)
{
    *presence = (ls_presence){placement};
    const ls_cluster *cluster = &placement->cluster;
    const bool reachable = cluster->source && cluster->trainers[0].host;
    if (placement->worker_count > 1 || placement->remote_count > 0 || (listens && reachable))
        LS_TRY(open_node(placement, purpose, listens, &presence->node, err));
    if (placement->remote_count > 0)
        return ls_remote_open(placement, presence->node, &presence->remote, err);
    if (placement->worker_count == 1) return LS_OK;
    LS_TRY(ls_team_join(presence->node, cluster->trainers, placement->worker_count,
                        placement->worker, &presence->team, err));
    return ls_team_agree(presence->team, describe_job(placement, settings, purpose), err);
}

void ls_presence_close(ls_presence *presence, const ls_error *why)
{
    if (why && why->status == LS_OK) why = NULL;
    ls_remote_close(presence->remote, why);
    ls_team_leave(presence->team, why);
    if (presence->node) ls_node_close(presence->node);
    *presence = (ls_presence){0};
}
