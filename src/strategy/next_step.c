/* The steps of an own loop. */
#include <inttypes.h>

#include "strategy/strategy.h"

static ls_status take_as_chief(ls_strategy *strategy, uint64_t first, ls_claim claim, ls_error *err)
{
    const ls_presence *presence = &strategy->presence;
    LS_TRY(ls_holders_publish(presence->holders, err));
    ls_dispatch_return(presence->dispatch, &strategy->errand);
    ls_dispatch_offer(presence->dispatch, first, claim.before);
    /* An own loop has no listener. */
    json_decref(ls_dispatch_take_warnings(presence->dispatch));
    while (strategy->errand.steps.count == 0 &&
           ls_dispatch_state_of(presence->dispatch).unfinished < claim.before) {
        LS_TRY(ls_holders_check(presence->holders, err));
        const char *stopper = ls_holders_stopper(presence->holders);
        if (stopper) return ls_fail(err, LS_INTERRUPTED, "%s was asked to stop", stopper);
        strategy->errand.steps = ls_dispatch_lend(presence->dispatch, claim);
    }
    return LS_OK;
}

/* A slow worker's step is not repeated, since a program's step may do more than write variables. */
static ls_status take_with_servers(ls_strategy *strategy, uint64_t first, uint64_t end,
                                   uint64_t *step, ls_error *err)
{
    ls_presence *presence = &strategy->presence;
    ls_errand *errand = &strategy->errand;
    const ls_claim claim = {1, end, (double)INFINITY};
    if (!presence->holders) return LS_OK; /* the job was over when it came */
    ls_holders_end_step(presence->holders);
    errand->done = errand->steps.count;
    LS_TRY(presence->dispatch ? take_as_chief(strategy, first, claim, err)
                              : ls_follower_trade(&presence->follower, errand, claim, NULL, err));
    if (errand->steps.count == 0) return LS_OK;
    *step = errand->steps.first;
    ls_holders_begin_step(presence->holders, *step);
    return LS_OK;
}

ls_status ls_strategy_require_rest(const ls_strategy *strategy, const char *call, ls_error *err)
{
    if (!strategy->presence.dispatch) return LS_OK;
    const ls_dispatch_state state = ls_dispatch_state_of(strategy->presence.dispatch);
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
    if (strategy->crew)
        return ls_fail(err, LS_INVALID_ARGUMENT, "%s is not for a merge function", __func__);
    if (first > INT64_MAX)
        return ls_fail(err, LS_INVALID_ARGUMENT, "%s: a step must be below 2^63", __func__);
    if (strategy->placement.uses_servers) return take_with_servers(strategy, first, end, step, err);
    strategy->next_step = ls_max(strategy->next_step, first);
    if (strategy->next_step < end) *step = strategy->next_step++;
    return LS_OK;
}
