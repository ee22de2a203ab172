#include <stdlib.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "distribute/ps/coordinator_state.h"

static const double look_seconds = 0.02;

/* A short job can end before a worker has started, which would then wait for it in vain. */
static const double seconds_for_latecomers = 10;

void ls_desk_lock(ls_dispatch *desk)
{
    (void)pthread_mutex_lock(&desk->lock);
}

void ls_desk_unlock(ls_dispatch *desk)
{
    (void)pthread_mutex_unlock(&desk->lock);
}

void ls_desk_wait(ls_dispatch *desk)
{
    const double until = ls_now() + look_seconds;
    const struct timespec when = {(time_t)until, (long)(1e9 * (until - floor(until)))};
    (void)pthread_cond_timedwait(&desk->changed, &desk->lock, &when);
}

static void unlock_changed(ls_dispatch *desk)
{
    (void)pthread_cond_broadcast(&desk->changed);
    ls_desk_unlock(desk);
}

static char *result_of(const ls_dispatch *desk, uint64_t step)
{
    return desk->results + step % desk->ledger.lead * desk->result_size;
}

void ls_desk_settle(ls_dispatch *desk, size_t rank, ls_range steps, size_t done,
                    const char *results)
{
    ls_ledger *ledger = &desk->ledger;
    for (size_t i = 0; i < done; i++) {
        if (!ls_ledger_finish(ledger, steps.first + i)) continue;
        desk->workers[rank].steps++;
        if (desk->result_size > 0)
            memcpy(result_of(desk, steps.first + i), results + i * desk->result_size,
                   desk->result_size);
    }
    if (done < steps.count)
        ledger->end = ls_min(ledger->end, ls_max(steps.first + done, ledger->unfinished));
    if (desk->result_size == 0) ledger->read = ledger->unfinished;
    (void)pthread_cond_broadcast(&desk->changed);
}

ls_range ls_desk_lend(ls_dispatch *desk, const void *borrower, ls_claim claim)
{
    /* A bound on staleness is a promise to wait for the slowest. */
    if (desk->ledger.staleness != UINT64_MAX) claim.patience = (double)INFINITY;
    const ls_range steps = ls_ledger_lend(&desk->ledger, borrower, claim, ls_now());
    if (steps.count > 0) desk->chief_was_last = borrower == desk;
    return steps;
}

static void *let_in(void *context)
{
    ls_dispatch *desk = context;
    while (!desk->closing) {
        ls_link *link = NULL;
        /* A worker that is turned away has been told why. */
        (void)ls_node_accept(desk->node, LS_WORK_PURPOSE, look_seconds, &link, NULL);
        if (link) (void)ls_attendants_add(&desk->attendants, link, ls_desk_attend, desk, NULL);
        (void)ls_attendants_busy(&desk->attendants);
    }
    return NULL;
}

ls_status ls_dispatch_open(const ls_placement *placement, ls_node *node, const char *purpose,
                           uint64_t job, ls_dispatch **out, ls_error *err)
{
    ls_dispatch *desk = *out = calloc(1, sizeof *desk);
    if (!desk) return ls_fail_memory(err);
    desk->placement = placement;
    desk->node = node;
    desk->purpose = purpose;
    desk->job = job;
    desk->ledger.staleness = placement->staleness;
    desk->ledger.workers = 1;
    desk->ledger.end = UINT64_MAX;
    desk->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ls_condition_init(&desk->changed);
    desk->workers = LS_NEW(&desk->arena, ls_worker_record, placement->cluster.trainer_count);
    if (!desk->workers) return ls_fail_memory(err);
    LS_TRY(ls_thread_start(&desk->doorman, let_in, desk, err));
    desk->has_doorman = true;
    return LS_OK;
}

static void await_latecomers(ls_dispatch *desk)
{
    const double end = ls_now() + fmin(seconds_for_latecomers, desk->placement->timeout);
    ls_desk_lock(desk);
    for (size_t rank = 1; rank < desk->placement->cluster.trainer_count; rank++)
        while (!desk->workers[rank].seen && ls_now() < end)
            ls_desk_wait(desk);
    ls_desk_unlock(desk);
}

void ls_dispatch_close(ls_dispatch *dispatch, json_t *report, const ls_error *why)
{
    if (!dispatch) return;
    if (dispatch->has_doorman) {
        await_latecomers(dispatch);
        dispatch->closing = true;
        (void)pthread_join(dispatch->doorman, NULL);
    }
    /* Those who go on to score together wait for this task's next node. */
    ls_node_offer(dispatch->node, LS_TEAM_PURPOSE);
    ls_desk_lock(dispatch);
    dispatch->ended = true;
    ls_write_word(&dispatch->farewell, LS_ORDER_FAREWELL);
    ls_write_json(&dispatch->farewell, report ? report : json_null());
    if (why) dispatch->failure = *why;
    if (why)
        ls_error_prefix(&dispatch->failure, why->status == LS_INTERRUPTED ? "%s" : "%s failed",
                        dispatch->placement->cluster.self->name);
    unlock_changed(dispatch);
    ls_attendants_dismiss(&dispatch->attendants, 1, why ? &dispatch->failure : NULL);
    (void)pthread_cond_destroy(&dispatch->changed);
    json_decref(dispatch->warnings);
    ls_buffer_release(&dispatch->briefing.bytes);
    ls_buffer_release(&dispatch->farewell.bytes);
    ls_arena_release(&dispatch->arena);
    free(dispatch);
}

ls_status ls_dispatch_brief(ls_dispatch *dispatch, json_t *briefing, size_t result_size,
                            ls_error *err)
{
    enum { RING_BYTES = 32 << 20 };
    ls_writer order = {0};
    ls_write_word(&order, LS_ORDER_BRIEFING);
    ls_write_json(&order, briefing);
    json_decref(briefing);
    const size_t lead = ls_max(ls_min(RING_BYTES / ls_max(result_size, 1), LS_MOST_LEAD), 1);
    char *results = ls_arena_alloc(&dispatch->arena, lead, result_size);
    if (order.failed || !results) {
        ls_buffer_release(&order.bytes);
        return ls_fail_memory(err);
    }
    ls_desk_lock(dispatch);
    dispatch->briefing = order;
    dispatch->ledger.lead = lead;
    dispatch->result_size = result_size;
    dispatch->results = results;
    unlock_changed(dispatch);
    return LS_OK;
}

void ls_dispatch_offer(ls_dispatch *dispatch, uint64_t first, uint64_t horizon)
{
    ls_desk_lock(dispatch);
    ls_ledger_skip_to(&dispatch->ledger, first);
    dispatch->ledger.horizon = horizon;
    unlock_changed(dispatch);
}

uint64_t ls_dispatch_pause(ls_dispatch *dispatch)
{
    ls_desk_lock(dispatch);
    const uint64_t rest = dispatch->ledger.horizon = ls_ledger_rest(&dispatch->ledger);
    ls_desk_unlock(dispatch);
    return rest;
}

ls_dispatch_state ls_dispatch_state_of(ls_dispatch *dispatch)
{
    const ls_ledger *ledger = &dispatch->ledger;
    ls_desk_lock(dispatch);
    const ls_dispatch_state state = {ledger->unfinished, ls_ledger_rest(ledger), ledger->horizon,
                                     ledger->end};
    ls_desk_unlock(dispatch);
    return state;
}

void ls_dispatch_return(ls_dispatch *dispatch, ls_errand *errand)
{
    ls_desk_lock(dispatch);
    ls_desk_settle(dispatch, 0, errand->steps, errand->done, errand->results.data);
    ls_desk_unlock(dispatch);
    errand->steps.count = errand->done = errand->results.size = 0;
}

ls_range ls_dispatch_lend(ls_dispatch *dispatch, ls_claim claim)
{
    const ls_ledger *ledger = &dispatch->ledger;
    ls_desk_lock(dispatch);
    /* Where steps are scarce, the chief would otherwise always get there first. */
    if (dispatch->waiting > 0 && dispatch->chief_was_last) {
        dispatch->chief_was_last = false;
        ls_desk_wait(dispatch);
    }
    const ls_range steps = ls_desk_lend(dispatch, dispatch, claim);
    if (steps.count == 0 && ledger->read == ledger->unfinished &&
        ledger->unfinished < ls_ledger_rest(ledger))
        ls_desk_wait(dispatch);
    ls_desk_unlock(dispatch);
    return steps;
}

bool ls_dispatch_read(ls_dispatch *dispatch, void *result)
{
    ls_ledger *ledger = &dispatch->ledger;
    ls_desk_lock(dispatch);
    const bool finished = ledger->read < ls_min(ledger->unfinished, ledger->end);
    if (finished) memcpy(result, result_of(dispatch, ledger->read++), dispatch->result_size);
    ls_desk_unlock(dispatch);
    return finished;
}

json_t *ls_dispatch_take_warnings(ls_dispatch *dispatch)
{
    ls_desk_lock(dispatch);
    json_t *warnings = dispatch->warnings;
    dispatch->warnings = NULL;
    ls_desk_unlock(dispatch);
    return warnings;
}

json_t *ls_dispatch_describe(ls_dispatch *dispatch)
{
    const ls_cluster *cluster = &dispatch->placement->cluster;
    json_t *counts = json_object();
    ls_desk_lock(dispatch);
    for (size_t rank = 0; rank < cluster->trainer_count; rank++)
        counts = ls_json_put(counts, cluster->trainers[rank].name,
                             ls_json_count(dispatch->workers[rank].steps));
    ls_desk_unlock(dispatch);
    return counts;
}
