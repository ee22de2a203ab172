#include "distribute/runtime/exec_context.h"

#include "backend/cpu/isa.h"
#include "backend/mixed.h"
#include "backend/pull_push.h"
#include "distribute/remote/remote.h"
#include "graph/describe.h"

static const ls_accelerator *if_open(const ls_accelerator *accelerator)
{
    return accelerator->client ? accelerator : NULL;
}

ls_status ls_site_start(const ls_presence *presence, size_t most_threads, ls_site *site,
                        ls_error *err)
{
    *site = (ls_site){presence->placement, presence->team, presence->remote};
    if (presence->acceleration) site->accelerator = if_open(&presence->acceleration->own);
    LS_TRY(ls_kernels_choose(&site->kernels, err));
    LS_TRY(ls_pool_create(ls_min(site->placement->threads, most_threads), &site->pool, err));
    if (site->placement->uses_servers || presence->acceleration) ls_pool_make_modest(site->pool);
    return LS_OK;
}

void ls_site_release(ls_site *site)
{
    ls_pool_destroy(site->pool);
    *site = (ls_site){0};
}

ls_site ls_site_for_scoring(const ls_site *site, const ls_presence *presence)
{
    ls_site other = *site;
    if (!site->placement->scoring) return other;
    other.accelerator = presence->acceleration ? if_open(&presence->acceleration->scoring) : NULL;
    other.visits = true;
    return other;
}

static json_t *describe_accelerator(const ls_site *site)
{
    if (site->remote) return ls_remote_describe_accelerator(site->remote);
    return site->accelerator ? ls_accelerator_describe(site->accelerator) : NULL;
}

json_t *ls_site_describe(const ls_site *site)
{
    const ls_placement *placement = site->placement;
    return json_pack("{ss sI so* sI sI ss so*}", "strategy", placement->strategy, "workers",
                     (json_int_t)ls_placement_workers(placement), "servers",
                     placement->uses_servers ? ls_json_count(placement->cluster.server_count)
                                             : NULL,
                     "replicas", (json_int_t)ls_placement_replicas(placement), "threads",
                     (json_int_t)ls_pool_threads(site->pool), "isa", site->kernels->isa,
                     "accelerator", describe_accelerator(site));
}

static ls_status plan_here(const ls_site *site, const ls_program *program, ls_executable **out,
                           ls_error *err)
{
    if (!site->accelerator) return ls_plan_create(program, site->kernels, site->pool, out, err);
    if (!site->accelerator->follows_host)
        return ls_accelerator_plan(site->accelerator, program, site->pool, out, err);
    return ls_mixed_plan(site->accelerator, program, site->kernels, site->pool,
                         site->placement->timeout, out, err);
}

ls_status ls_site_plan(const ls_site *site, ls_program program, ls_executable **out, ls_error *err)
{
    program.cores_per_replica = site->placement->cores_per_replica;
    program.reduce = site->placement->reduce;
    if (site->remote) return ls_remote_plan(site->remote, &program, out, err);
    if (site->visits) LS_TRY(ls_site_fetch_all(site, program.weights, err));
    LS_TRY(plan_here(site, &program, out, err));
    return program.weights->keeper ? ls_borrower_create(&program, *out, site->pool, out, err)
                                   : LS_OK;
}

ls_status ls_site_fetch(const ls_site *site, const ls_stored *stored, ls_error *err)
{
    return site->remote ? ls_remote_fetch(site->remote, stored, err) : ls_stored_fetch(stored, err);
}

ls_status ls_site_fetch_all(const ls_site *site, const ls_weights *weights, ls_error *err)
{
    for (size_t i = 0; i < weights->count; i++)
        LS_TRY(ls_site_fetch(site, &weights->variables[i], err));
    return LS_OK;
}

ls_status ls_site_agree_on_graph(const ls_site *site, const ls_graph *graph, ls_error *err)
{
    if (!site->team) return LS_OK;
    json_t *facts = json_pack("{so}", "the hash of the model's graph", ls_graph_digest(graph));
    return ls_team_agree(site->team, facts, err);
}
