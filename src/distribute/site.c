#include "distribute/site.h"

#include "backend/cpu/isa.h"

ls_status ls_site_start(const ls_placement *placement, size_t most_threads, ls_site *site,
                        ls_error *err)
{
    *site = (ls_site){placement};
    LS_TRY(ls_kernels_choose(&site->kernels, err));
    return ls_pool_create(ls_min(placement->threads, most_threads), &site->pool, err);
}

void ls_site_release(ls_site *site)
{
    ls_pool_destroy(site->pool);
    *site = (ls_site){0};
}

json_t *ls_site_describe(const ls_site *site)
{
    return json_pack("{ss sI sI ss}", "strategy", site->placement->strategy, "replicas",
                     (json_int_t)ls_placement_replicas(site->placement), "threads",
                     (json_int_t)ls_pool_threads(site->pool), "isa", site->kernels->isa);
}

ls_status ls_site_plan(const ls_site *site, ls_program program, ls_plan **out, ls_error *err)
{
    program.cores_per_replica = site->placement->cores_per_replica;
    return ls_plan_create(&program, site->kernels, site->pool, out, err);
}
