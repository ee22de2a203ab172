#include "distribute/ps/protocol.h"

#include <stdlib.h>

#include "base/os/clock.h"
#include "base/os/thread.h"

static const double look_seconds = 0.02;

/* A short job can end before a worker has started, which would then wait for it in vain. */
static const double seconds_for_latecomers = 10;

typedef struct worker_record {
    bool seen;
    uint64_t steps;
} worker_record;

struct ls_coordinator {
    const ls_placement *placement;
    ls_endpoint *endpoint;
    const char *activity;
    uint64_t job;
    pthread_t accept_thread;
    bool has_accept_thread;
    atomic_bool closing;
    ls_conn_threads conn_threads; /* the accept thread's, while it runs */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    ls_lease_table leases;
    worker_record *workers; /* by rank */
    size_t waiting;         /* async workers, for steps */
    bool chief_was_last;    /* to get any */
    ls_writer job_config;   /* as JSON; empty until there is one */
    size_t result_size;
    char *results; /* a ring, as long as the lease table's lead */
    json_t *warnings;

    atomic_bool ended; /* and then one of these two says how */
    ls_writer final_report;
    ls_error failure;
    ls_arena arena;
};

static void lock(ls_coordinator *coordinator)
{
    (void)pthread_mutex_lock(&coordinator->lock);
}

static void unlock(ls_coordinator *coordinator)
{
    (void)pthread_mutex_unlock(&coordinator->lock);
}

/* With the lock. It does not wait for long. */
static void await_change(ls_coordinator *coordinator)
{
    ls_condition_wait(&coordinator->changed, &coordinator->lock, look_seconds);
}

static void unlock_changed(ls_coordinator *coordinator)
{
    (void)pthread_cond_broadcast(&coordinator->changed);
    unlock(coordinator);
}

static char *result_of(const ls_coordinator *coordinator, uint64_t step)
{
    return coordinator->results + step % coordinator->leases.lead * coordinator->result_size;
}

/* With the lock, as is the next. */
static void record_results(ls_coordinator *coordinator, size_t rank, ls_range steps, size_t done,
                           const char *results)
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

static ls_range grant(ls_coordinator *coordinator, const void *lessee, ls_claim claim)
{
    /* A bound on staleness is a promise to wait for the slowest. */
    if (coordinator->leases.staleness != UINT64_MAX) claim.patience = (double)INFINITY;
    const ls_range steps = ls_lease_table_grant(&coordinator->leases, lessee, claim, ls_now());
    if (steps.count > 0) coordinator->chief_was_last = lessee == coordinator;
    return steps;
}

/* The serving of one async worker, on a thread of its own. */
typedef struct session {
    ls_rpc_server rpc;
    ls_coordinator *coordinator;
    size_t rank;
    bool works;
    ls_range steps; /* of its lease */
} session;

/* With the lock. False once the job or the connection has ended. */
static bool wait_a_little(const session *self)
{
    if (self->coordinator->ended) return false;
    await_change(self->coordinator);
    return ls_connection_check(self->rpc.conn, NULL) == LS_OK;
}

static ls_status dismiss(ls_rpc_server *rpc, ls_error *err)
{
    const ls_coordinator *coordinator = ((session *)rpc)->coordinator;
    LS_TRY(ls_connection_check(rpc->conn, err));
    LS_TRY(ls_error_pass(err, &coordinator->failure));
    rpc->ended = true;
    rpc->reply->failed |= coordinator->final_report.failed;
    ls_write_word(rpc->reply, true);
    ls_write_bytes(rpc->reply, coordinator->final_report.bytes.data,
                   coordinator->final_report.bytes.size);
    return LS_OK;
}

static ls_status go_on(ls_rpc_server *rpc, const void *results, size_t size, ls_work_request next)
{
    rpc->first_kind = rpc->last_kind = next;
    ls_write_word(rpc->reply, false);
    ls_write_bytes(rpc->reply, results, size);
    return LS_OK;
}

static ls_status hello(ls_rpc_server *rpc, ls_error *err)
{
    session *self = (session *)rpc;
    const ls_coordinator *coordinator = self->coordinator;
    const ls_cluster *cluster = &coordinator->placement->cluster;
    const ls_text activity = ls_read_text(&rpc->request);
    const size_t servers = ls_read_word(&rpc->request, SIZE_MAX);
    LS_TRY(ls_rpc_check(rpc, err));
    for (self->rank = 1; self->rank < cluster->trainer_count &&
                         strcmp(cluster->trainers[self->rank].name, rpc->client) != 0;)
        self->rank++;
    if (self->rank >= cluster->trainer_count || servers != cluster->server_count)
        return ls_fail(err, LS_CONFLICT,
                       "{peer:%s} has another cluster than the chief, which lists %zu workers and "
                       "%zu servers; give every task the same",
                       rpc->client, cluster->trainer_count, cluster->server_count);
    if (!ls_text_equal(activity, ls_text_of(coordinator->activity)))
        return ls_fail(
            err, LS_CONFLICT,
            "{peer:%s} runs %.*s, and the chief runs %s; give every task the same command",
            rpc->client, LS_QUOTED(activity), coordinator->activity);
    return go_on(rpc, &coordinator->job, sizeof coordinator->job, LS_WORK_CONFIG);
}

static ls_status config(ls_rpc_server *rpc, ls_error *err)
{
    const session *self = (session *)rpc;
    ls_coordinator *coordinator = self->coordinator;
    lock(coordinator);
    coordinator->workers[self->rank].seen = true;
    (void)pthread_cond_broadcast(&coordinator->changed);
    while (coordinator->job_config.bytes.size == 0 && wait_a_little(self)) {
    }
    const ls_buffer made = coordinator->job_config.bytes;
    unlock(coordinator);
    return made.size > 0 ? go_on(rpc, made.data, made.size, LS_WORK_RENEW) : dismiss(rpc, err);
}

static ls_status renew(ls_rpc_server *rpc, ls_error *err)
{
    session *self = (session *)rpc;
    ls_coordinator *coordinator = self->coordinator;
    const size_t done = ls_read_word(&rpc->request, self->steps.count);
    const char *results = ls_read_bytes(&rpc->request, done, coordinator->result_size);
    ls_claim claim = {.steps = ls_read_word(&rpc->request, SIZE_MAX)};
    claim.before = ls_read_word(&rpc->request, UINT64_MAX);
    claim.patience = 1e-3 * (double)ls_read_word(&rpc->request, UINT64_MAX);
    LS_TRY(ls_rpc_check(rpc, err));
    lock(coordinator);
    record_results(coordinator, self->rank, self->steps, done, results);
    coordinator->leases.workers += !self->works;
    self->works = true;
    self->steps.count = 0;
    coordinator->waiting++;
    bool alive = true;
    while (alive && claim.steps > 0 && coordinator->leases.unfinished < claim.before &&
           (self->steps = grant(coordinator, self, claim)).count == 0)
        alive = wait_a_little(self);
    coordinator->waiting--;
    unlock_changed(coordinator);
    const uint64_t lease[] = {self->steps.first, self->steps.count};
    return alive ? go_on(rpc, lease, sizeof lease, LS_WORK_RENEW) : dismiss(rpc, err);
}

static void serve_worker(void *context, ls_connection *conn)
{
    static ls_rpc_handler *const handlers[] = {
        [LS_WORK_HELLO] = hello, [LS_WORK_CONFIG] = config, [LS_WORK_RENEW] = renew};
    ls_coordinator *coordinator = context;
    session self = {.rpc = {.handlers = handlers,
                            .longest = LS_LONGEST_WORK_MESSAGE,
                            .failure_is_final = true,
                            .stopping = &coordinator->ended,
                            .on_stop = dismiss},
                    .coordinator = coordinator};
    ls_error why;
    const ls_status status = ls_rpc_serve(&self.rpc, conn, &why);
    lock(coordinator);
    ls_lease_table_revoke(&coordinator->leases, &self);
    coordinator->leases.workers -= self.works;
    if (!coordinator->ended) {
        ls_error warning = why;
        if (status == LS_INTERRUPTED)
            ls_error_set(&warning, LS_OK, "{peer:%s} was stopped", self.rpc.client);
        ls_error_append(&warning, "; training goes on without it, and it may join again");
        coordinator->warnings =
            ls_json_push(coordinator->warnings ? coordinator->warnings : json_array(),
                         json_string(warning.message));
    }
    unlock_changed(coordinator);
    if (status != LS_OK) ls_connection_hang_up(conn, &why, 1);
}

static void *let_in(void *context)
{
    ls_coordinator *coordinator = context;
    /* A worker that is turned away has been told why. */
    while (!coordinator->closing)
        (void)ls_conn_threads_accept(&coordinator->conn_threads, coordinator->endpoint,
                                     LS_WORK_SERVICE, look_seconds, serve_worker, coordinator,
                                     NULL);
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
    coordinator->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    coordinator->workers =
        LS_NEW(&coordinator->arena, worker_record, placement->cluster.trainer_count);
    if (!coordinator->workers) return ls_fail_memory(err);
    LS_TRY(ls_thread_start(&coordinator->accept_thread, let_in, coordinator, err));
    coordinator->has_accept_thread = true;
    return LS_OK;
}

static void await_latecomers(ls_coordinator *coordinator)
{
    const double end = ls_now() + fmin(seconds_for_latecomers, coordinator->placement->timeout);
    lock(coordinator);
    for (size_t rank = 1; rank < coordinator->placement->cluster.trainer_count; rank++)
        while (!coordinator->workers[rank].seen && ls_now() < end)
            await_change(coordinator);
    unlock(coordinator);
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
    lock(coordinator);
    ls_write_json(&coordinator->final_report, report ? report : json_null());
    if (why) coordinator->failure = *why;
    if (why)
        ls_error_prefix(&coordinator->failure,
                        why->status == LS_INTERRUPTED ? "{peer:%s}" : "{peer:%s} failed",
                        coordinator->placement->cluster.self->name);
    coordinator->ended = true;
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
    ls_writer written = {0};
    ls_write_json(&written, job_config);
    json_decref(job_config);
    const size_t lead = ls_max(ls_min(RING_BYTES / ls_max(result_size, 1), LS_MOST_LEAD), 1);
    char *results = ls_arena_alloc(&coordinator->arena, lead, result_size);
    if (written.failed || !results) {
        ls_buffer_release(&written.bytes);
        return ls_fail_memory(err);
    }
    lock(coordinator);
    coordinator->job_config = written;
    coordinator->leases.lead = lead;
    coordinator->result_size = result_size;
    coordinator->results = results;
    unlock_changed(coordinator);
    return LS_OK;
}

void ls_coordinator_offer(ls_coordinator *coordinator, uint64_t first, uint64_t horizon)
{
    lock(coordinator);
    ls_lease_table_skip_to(&coordinator->leases, first);
    coordinator->leases.horizon = horizon;
    unlock_changed(coordinator);
}

uint64_t ls_coordinator_pause(ls_coordinator *coordinator)
{
    lock(coordinator);
    const uint64_t rest = coordinator->leases.horizon =
        ls_lease_table_idle_step(&coordinator->leases);
    unlock(coordinator);
    return rest;
}

ls_coordinator_state ls_coordinator_state_of(ls_coordinator *coordinator)
{
    const ls_lease_table *leases = &coordinator->leases;
    lock(coordinator);
    const ls_coordinator_state state = {.unfinished = leases->unfinished,
                                        .rest = ls_lease_table_idle_step(leases),
                                        .horizon = leases->horizon,
                                        .end = leases->end};
    unlock(coordinator);
    return state;
}

void ls_coordinator_return(ls_coordinator *coordinator, ls_lease *lease)
{
    lock(coordinator);
    record_results(coordinator, 0, lease->steps, lease->done, lease->results.data);
    unlock(coordinator);
    lease->steps.count = lease->done = lease->results.size = 0;
}

ls_range ls_coordinator_grant(ls_coordinator *coordinator, ls_claim claim)
{
    const ls_lease_table *leases = &coordinator->leases;
    lock(coordinator);
    /* Where steps are scarce, the chief would otherwise always get there first. */
    if (coordinator->waiting > 0 && coordinator->chief_was_last) {
        coordinator->chief_was_last = false;
        await_change(coordinator);
    }
    const ls_range steps = grant(coordinator, coordinator, claim);
    if (steps.count == 0 && leases->read == leases->unfinished &&
        leases->unfinished < ls_lease_table_idle_step(leases))
        await_change(coordinator);
    unlock(coordinator);
    return steps;
}

bool ls_coordinator_read(ls_coordinator *coordinator, void *result)
{
    ls_lease_table *leases = &coordinator->leases;
    lock(coordinator);
    const bool finished = leases->read < ls_min(leases->unfinished, leases->end);
    if (finished) memcpy(result, result_of(coordinator, leases->read++), coordinator->result_size);
    unlock(coordinator);
    return finished;
}

json_t *ls_coordinator_take_warnings(ls_coordinator *coordinator)
{
    lock(coordinator);
    json_t *warnings = coordinator->warnings;
    coordinator->warnings = NULL;
    unlock(coordinator);
    return warnings;
}

json_t *ls_coordinator_describe(ls_coordinator *coordinator)
{
    const ls_cluster *cluster = &coordinator->placement->cluster;
    json_t *counts = json_object();
    lock(coordinator);
    for (size_t rank = 0; rank < cluster->trainer_count; rank++)
        counts = ls_json_put(counts, cluster->trainers[rank].name,
                             ls_json_count(coordinator->workers[rank].steps));
    unlock(coordinator);
    return counts;
}
