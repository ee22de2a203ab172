/* The steps of a custom loop. */
#include <inttypes.h>

#include "strategy/strategy.h"

static ls_status take_as_chief(ls_strategy *strategy, uint64_t first, ls_claim claim, ls_error *err)
{
    const ls_cluster_context *cluster_ctx = &strategy->cluster_ctx;
    LS_TRY(ls_shard_client_publish(cluster_ctx->shard_client, err));
    ls_coordinator_return(cluster_ctx->coordinator, &strategy->lease);
    ls_coordinator_offer(cluster_ctx->coordinator, first, claim.before);
    /* A custom loop has no listener. */
    json_decref(ls_coordinator_take_warnings(cluster_ctx->coordinator));
    while (strategy->lease.steps.count == 0 &&
           ls_coordinator_state_of(cluster_ctx->coordinator).unfinished < claim.before) {
        LS_TRY(ls_shard_client_check(cluster_ctx->shard_client, err));
        const char *stopper = ls_shard_client_stopper(cluster_ctx->shard_client);
        if (stopper) return ls_fail(err, LS_INTERRUPTED, "%s was asked to stop", stopper);
        strategy->lease.steps = ls_coordinator_grant(cluster_ctx->coordinator, claim);
    }
    return LS_OK;
}

/* A slow worker's step is not repeated, since a program's step may do more than write variables. */
static ls_status take_with_servers(ls_strategy *strategy, uint64_t first, uint64_t end,
                                   uint64_t *step, ls_error *err)
{
    ls_cluster_context *cluster_ctx = &strategy->cluster_ctx;
    ls_lease *lease = &strategy->lease;
    const ls_claim claim = {.steps = 1, .before = end, .patience = (double)INFINITY};
    if (!cluster_ctx->shard_client) return LS_OK; /* the job was over when it came */
    ls_shard_client_end_step(cluster_ctx->shard_client);
    lease->done = lease->steps.count;
    LS_TRY(cluster_ctx->coordinator
               ? take_as_chief(strategy, first, claim, err)
               : ls_async_worker_renew_lease(&cluster_ctx->async_worker, lease, claim, NULL, err));
    if (lease->steps.count == 0) return LS_OK;
    *step = lease->steps.first;
    ls_shard_client_begin_step(cluster_ctx->shard_client, *step);
    return LS_OK;
}

ls_status ls_strategy_require_rest(const ls_strategy *strategy, const char *call, ls_error *err)
{
    if (!strategy->cluster_ctx.coordinator) return LS_OK;
    const ls_coordinator_state state = ls_coordinator_state_of(strategy->cluster_ctx.coordinator);
    if (state.unfinished >= state.horizon) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "%s: workers may be taking any step before %" PRIu64 "; call it once "
                   "ls_strategy_next_step has given its end, and then go on with a later end",
                   call, state.horizon);
}

ls_status ls_strategy_next_step(ls_strategy *strategy, uint64_t first, uint64_t end, uint64_t *step,
                                ls_error *err)
{
    if (!step) return ls_fail_null(err, "the step");
    *step = end;
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (strategy->group)
        return ls_fail(err, LS_INVALID_ARGUMENT, "%s is not for a merge function", __func__);
    if (first > INT64_MAX)
        return ls_fail(err, LS_INVALID_ARGUMENT, "%s: a step must be below 2^63", __func__);
    if (strategy->placement.uses_servers) return take_with_servers(strategy, first, end, step, err);
    strategy->next_step = ls_max(strategy->next_step, first);
    if (strategy->next_step < end) *step = strategy->next_step++;
    return LS_OK;
}
