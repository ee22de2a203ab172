#include <stdlib.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "distribute/ps/coordinator_state.h"

static const double look_seconds = 0.02;

/* A short job can end before a worker has started, which would then wait for it in vain. */
static const double seconds_for_latecomers = 10;

void ls_coordinator_lock(ls_coordinator *coordinator)
{
    (void)pthread_mutex_lock(&coordinator->lock);
}

void ls_coordinator_unlock(ls_coordinator *coordinator)
{
    (void)pthread_mutex_unlock(&coordinator->lock);
}

void ls_coordinator_wait(ls_coordinator *coordinator)
{
    const double until = ls_now() + look_seconds;
    const struct timespec when = {(time_t)until, (long)(1e9 * (until - floor(until)))};
    (void)pthread_cond_timedwait(&coordinator->changed, &coordinator->lock, &when);
}

static void unlock_changed(ls_coordinator *coordinator)
{
    (void)pthread_cond_broadcast(&coordinator->changed);
    ls_coordinator_unlock(coordinator);
}

static char *result_of(const ls_coordinator *coordinator, uint64_t step)
{
    return coordinator->results + step % coordinator->leases.lead * coordinator->result_size;
}

void ls_coordinator_record_results(ls_coordinator *coordinator, size_t rank, ls_range steps,
                                   size_t done, const char *results)
{
    ls_lease_table *leases = &coordinator->leases;
    for (size_t i = 0; i < done; i++) {
        if (!ls_lease_table_finish(leases, steps.first + i)) continue;
        coordinator->workers[rank].steps++;
        if (coordinator->result_size > 0)
            memcpy(result_of(coordinator, steps.first + i), results + i * coordinator->result_size,
                   coordinator->result_size);
    }
    if (done < steps.count)
        leases->end = ls_min(leases->end, ls_max(steps.first + done, leases->unfinished));
    if (coordinator->result_size == 0) leases->read = leases->unfinished;
    (void)pthread_cond_broadcast(&coordinator->changed);
}

ls_range ls_coordinator_grant_locked(ls_coordinator *coordinator, const void *lessee,
                                     ls_claim claim)
{
    /* A bound on staleness is a promise to wait for the slowest. */
    if (coordinator->leases.staleness != UINT64_MAX) claim.patience = (double)INFINITY;
    const ls_range steps = ls_lease_table_grant(&coordinator->leases, lessee, claim, ls_now());
    if (steps.count > 0) coordinator->chief_was_last = lessee == coordinator;
    return steps;
}

static void *let_in(void *context)
{
    ls_coordinator *coordinator = context;
    while (!coordinator->closing) {
        ls_connection *conn = NULL;
        /* A worker that is turned away has been told why. */
        (void)ls_endpoint_accept(coordinator->endpoint, LS_WORK_SERVICE, look_seconds, &conn, NULL);
        if (conn)
            (void)ls_conn_threads_add(&coordinator->conn_threads, conn, ls_coordinator_serve_worker,
                                      coordinator, NULL);
        (void)ls_conn_threads_busy(&coordinator->conn_threads);
    }
    return NULL;
}

ls_status ls_coordinator_open(const ls_placement *placement, ls_endpoint *endpoint,
                              const char *activity, uint64_t job, ls_coordinator **out,
                              ls_error *err)
{
    ls_coordinator *coordinator = *out = calloc(1, sizeof *coordinator);
    if (!coordinator) return ls_fail_memory(err);
    coordinator->placement = placement;
    coordinator->endpoint = endpoint;
    coordinator->activity = activity;
    coordinator->job = job;
    coordinator->leases.staleness = placement->staleness;
    coordinator->leases.workers = 1;
    coordinator->leases.end = UINT64_MAX;
    coordinator->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ls_condition_init(&coordinator->changed);
    coordinator->workers =
        LS_NEW(&coordinator->arena, ls_worker_record, placement->cluster.trainer_count);
    if (!coordinator->workers) return ls_fail_memory(err);
    LS_TRY(ls_thread_start(&coordinator->accept_thread, let_in, coordinator, err));
    coordinator->has_accept_thread = true;
    return LS_OK;
}

static void await_latecomers(ls_coordinator *coordinator)
{
    const double end = ls_now() + fmin(seconds_for_latecomers, coordinator->placement->timeout);
    ls_coordinator_lock(coordinator);
    for (size_t rank = 1; rank < coordinator->placement->cluster.trainer_count; rank++)
        while (!coordinator->workers[rank].seen && ls_now() < end)
            ls_coordinator_wait(coordinator);
    ls_coordinator_unlock(coordinator);
}

void ls_coordinator_close(ls_coordinator *coordinator, json_t *report, const ls_error *why)
{
    if (!coordinator) return;
    if (coordinator->has_accept_thread) {
        await_latecomers(coordinator);
        coordinator->closing = true;
        (void)pthread_join(coordinator->accept_thread, NULL);
    }
    /* Those who go on to score together wait for this task's next endpoint. */
    ls_endpoint_offer(coordinator->endpoint, LS_COMM_SERVICE);
    ls_coordinator_lock(coordinator);
    coordinator->ended = true;
    ls_write_word(&coordinator->final_report, LS_ORDER_SHUTDOWN);
    ls_write_json(&coordinator->final_report, report ? report : json_null());
    if (why) coordinator->failure = *why;
    if (why)
        ls_error_prefix(&coordinator->failure, why->status == LS_INTERRUPTED ? "%s" : "%s failed",
                        coordinator->placement->cluster.self->name);
    unlock_changed(coordinator);
    ls_conn_threads_stop(&coordinator->conn_threads, 1, why ? &coordinator->failure : NULL);
    (void)pthread_cond_destroy(&coordinator->changed);
    json_decref(coordinator->warnings);
    ls_buffer_release(&coordinator->job_config.bytes);
    ls_buffer_release(&coordinator->final_report.bytes);
    ls_arena_release(&coordinator->arena);
    free(coordinator);
}

ls_status ls_coordinator_send_config(ls_coordinator *coordinator, json_t *job_config,
                                     size_t result_size, ls_error *err)
{
    enum { RING_BYTES = 32 << 20 };
    ls_writer order = {0};
    ls_write_word(&order, LS_ORDER_JOB_CONFIG);
    ls_write_json(&order, job_config);
    json_decref(job_config);
    const size_t lead = ls_max(ls_min(RING_BYTES / ls_max(result_size, 1), LS_MOST_LEAD), 1);
    char *results = ls_arena_alloc(&coordinator->arena, lead, result_size);
    if (order.failed || !results) {
        ls_buffer_release(&order.bytes);
        return ls_fail_memory(err);
    }
    ls_coordinator_lock(coordinator);
    coordinator->job_config = order;
    coordinator->leases.lead = lead;
    coordinator->result_size = result_size;
    coordinator->results = results;
    unlock_changed(coordinator);
    return LS_OK;
}

void ls_coordinator_offer(ls_coordinator *coordinator, uint64_t first, uint64_t horizon)
{
    ls_coordinator_lock(coordinator);
    ls_lease_table_skip_to(&coordinator->leases, first);
    coordinator->leases.horizon = horizon;
    unlock_changed(coordinator);
}

uint64_t ls_coordinator_pause(ls_coordinator *coordinator)
{
    ls_coordinator_lock(coordinator);
    const uint64_t rest = coordinator->leases.horizon =
        ls_lease_table_idle_step(&coordinator->leases);
    ls_coordinator_unlock(coordinator);
    return rest;
}

ls_coordinator_state ls_coordinator_state_of(ls_coordinator *coordinator)
{
    const ls_lease_table *leases = &coordinator->leases;
    ls_coordinator_lock(coordinator);
    const ls_coordinator_state state = {.unfinished = leases->unfinished,
                                        .rest = ls_lease_table_idle_step(leases),
                                        .horizon = leases->horizon,
                                        .end = leases->end};
    ls_coordinator_unlock(coordinator);
    return state;
}

void ls_coordinator_return(ls_coordinator *coordinator, ls_lease *lease)
{
    ls_coordinator_lock(coordinator);
    ls_coordinator_record_results(coordinator, 0, lease->steps, lease->done, lease->results.data);
    ls_coordinator_unlock(coordinator);
    lease->steps.count = lease->done = lease->results.size = 0;
}

ls_range ls_coordinator_grant(ls_coordinator *coordinator, ls_claim claim)
{
    const ls_lease_table *leases = &coordinator->leases;
    ls_coordinator_lock(coordinator);
    /* Where steps are scarce, the chief would otherwise always get there first. */
    if (coordinator->waiting > 0 && coordinator->chief_was_last) {
        coordinator->chief_was_last = false;
        ls_coordinator_wait(coordinator);
    }
    const ls_range steps = ls_coordinator_grant_locked(coordinator, coordinator, claim);
    if (steps.count == 0 && leases->read == leases->unfinished &&
        leases->unfinished < ls_lease_table_idle_step(leases))
        ls_coordinator_wait(coordinator);
    ls_coordinator_unlock(coordinator);
    return steps;
}

bool ls_coordinator_read(ls_coordinator *coordinator, void *result)
{
    ls_lease_table *leases = &coordinator->leases;
    ls_coordinator_lock(coordinator);
    const bool finished = leases->read < ls_min(leases->unfinished, leases->end);
    if (finished) memcpy(result, result_of(coordinator, leases->read++), coordinator->result_size);
    ls_coordinator_unlock(coordinator);
    return finished;
}

json_t *ls_coordinator_take_warnings(ls_coordinator *coordinator)
{
    ls_coordinator_lock(coordinator);
    json_t *warnings = coordinator->warnings;
    coordinator->warnings = NULL;
    ls_coordinator_unlock(coordinator);
    return warnings;
}

json_t *ls_coordinator_describe(ls_coordinator *coordinator)
{
    const ls_cluster *cluster = &coordinator->placement->cluster;
    json_t *counts = json_object();
    ls_coordinator_lock(coordinator);
    for (size_t rank = 0; rank < cluster->trainer_count; rank++)
        counts = ls_json_put(counts, cluster->trainers[rank].name,
                             ls_json_count(coordinator->workers[rank].steps));
    ls_coordinator_unlock(coordinator);
    return counts;
}
