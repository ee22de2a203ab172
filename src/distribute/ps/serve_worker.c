/* The coordinator's side of the protocol with one async worker. */
#include "distribute/ps/coordinator_state.h"

typedef struct worker_session {
    ls_coordinator *coordinator;
    ls_connection *conn;
    size_t rank;
    bool works;
    ls_range steps; /* of its lease */
    ls_buffer message;
    ls_writer order;
} worker_session;

/* A wait that the job's end cuts short gives this, with no message. */
#define ENDED LS_INTERRUPTED

static bool has_ended(ls_coordinator *coordinator)
{
    ls_coordinator_lock(coordinator);
    const bool ended = coordinator->ended;
    ls_coordinator_unlock(coordinator);
    return ended;
}

static ls_status hear(worker_session *self, ls_error *err)
{
    while (!ls_connection_poll(self->conn, 0.02))
        if (has_ended(self->coordinator)) return ENDED;
    return ls_connection_receive(self->conn, LS_LONGEST_ORDER, &self->message, err);
}

/* With the lock. */
static ls_status wait_a_little(const worker_session *self, ls_error *err)
{
    if (self->coordinator->ended) return ENDED;
    ls_coordinator_wait(self->coordinator);
    return ls_connection_check(self->conn, err);
}

static ls_status give_order(worker_session *self, ls_order order, const uint64_t *words,
                            size_t count, ls_error *err)
{
    ls_writer_clear(&self->order);
    ls_write_word(&self->order, order);
    ls_write_bytes(&self->order, words, count * sizeof *words);
    return ls_connection_send_written(self->conn, &self->order, err);
}

static ls_status welcome(worker_session *self, ls_error *err)
{
    const ls_coordinator *coordinator = self->coordinator;
    const ls_cluster *cluster = &coordinator->placement->cluster;
    const char *name = ls_connection_peer(self->conn);
    LS_TRY(hear(self, err));
    ls_reader reader = ls_reader_of(&self->message);
    const ls_text activity = ls_read_text(&reader);
    const size_t servers = ls_read_word(&reader, SIZE_MAX);
    LS_TRY(ls_reader_finish(&reader, name, err));
    for (self->rank = 1; self->rank < cluster->trainer_count &&
                         strcmp(cluster->trainers[self->rank].name, name) != 0;)
        self->rank++;
    if (self->rank >= cluster->trainer_count || servers != cluster->server_count)
        return ls_fail(err, LS_CONFLICT,
                       "%s has another cluster than the chief, which lists %zu workers and %zu "
                       "servers; give every task the same",
                       name, cluster->trainer_count, cluster->server_count);
    if (!ls_text_equal(activity, ls_text_of(coordinator->activity)))
        return ls_fail(err, LS_CONFLICT,
                       "%s runs %.*s, and the chief runs %s; give every task the same command",
                       name, LS_QUOTED(activity), coordinator->activity);
    return give_order(self, LS_ORDER_WELCOME, &coordinator->job, 1, err);
}

static ls_status send_config(worker_session *self, ls_error *err)
{
    ls_coordinator *coordinator = self->coordinator;
    ls_status status = LS_OK;
    LS_TRY(hear(self, err));
    ls_coordinator_lock(coordinator);
    coordinator->workers[self->rank].seen = true;
    (void)pthread_cond_broadcast(&coordinator->changed);
    while (status == LS_OK && coordinator->job_config.bytes.size == 0)
        status = wait_a_little(self, err);
    ls_coordinator_unlock(coordinator);
    return status == LS_OK ? ls_connection_send_written(self->conn, &coordinator->job_config, err)
                           : status;
}

/* With the lock. */
static ls_status find_steps(worker_session *self, ls_claim claim, ls_error *err)
{
    ls_coordinator *coordinator = self->coordinator;
    ls_status status = LS_OK;
    coordinator->leases.workers += !self->works;
    self->works = true;
    self->steps.count = 0;
    coordinator->waiting++;
    while (status == LS_OK && claim.steps > 0 && coordinator->leases.unfinished < claim.before &&
           (self->steps = ls_coordinator_grant_locked(coordinator, self, claim)).count == 0)
        status = wait_a_little(self, err);
    coordinator->waiting--;
    (void)pthread_cond_broadcast(&coordinator->changed);
    return status;
}

static ls_status renew_leases(worker_session *self, ls_error *err)
{
    ls_coordinator *coordinator = self->coordinator;
    LS_TRY(hear(self, err));
    ls_reader reader = ls_reader_of(&self->message);
    const size_t done = ls_read_word(&reader, self->steps.count);
    const char *results = ls_read_bytes(&reader, done, coordinator->result_size);
    ls_claim claim = {.steps = ls_read_word(&reader, SIZE_MAX)};
    claim.before = ls_read_word(&reader, UINT64_MAX);
    claim.patience = 1e-3 * (double)ls_read_word(&reader, UINT64_MAX);
    LS_TRY(ls_reader_finish(&reader, ls_connection_peer(self->conn), err));
    ls_coordinator_lock(coordinator);
    ls_coordinator_record_results(coordinator, self->rank, self->steps, done, results);
    const ls_status status = find_steps(self, claim, err);
    ls_coordinator_unlock(coordinator);
    LS_TRY(status);
    return give_order(self, LS_ORDER_STEPS, (uint64_t[]){self->steps.first, self->steps.count}, 2,
                      err);
}

static void see_off(worker_session *self, ls_error *why)
{
    ls_coordinator *coordinator = self->coordinator;
    ls_coordinator_lock(coordinator);
    ls_lease_table_revoke(&coordinator->leases, self);
    coordinator->leases.workers -= self->works;
    const bool ended = coordinator->ended;
    if (!ended) {
        ls_error warning = *why;
        if (why->status == LS_INTERRUPTED)
            ls_error_set(&warning, LS_OK, "%s was stopped", ls_connection_peer(self->conn));
        ls_error_append(&warning, "; training goes on without it, and it may join again");
        coordinator->warnings =
            ls_json_push(coordinator->warnings ? coordinator->warnings : json_array(),
                         json_string(warning.message));
    }
    (void)pthread_cond_broadcast(&coordinator->changed);
    ls_coordinator_unlock(coordinator);
    if (ended) *why = coordinator->failure;
    if (why->status == LS_OK)
        (void)ls_connection_send_written(self->conn, &coordinator->final_report, NULL);
    else
        ls_connection_hang_up(self->conn, why, 1);
}

void ls_coordinator_serve_worker(void *context, ls_connection *conn)
{
    worker_session self = {.coordinator = context, .conn = conn};
    ls_error why = {0};
    ls_status status = welcome(&self, &why);
    if (status == LS_OK) status = send_config(&self, &why);
    while (status == LS_OK)
        status = renew_leases(&self, &why);
    see_off(&self, &why);
    ls_buffer_release(&self.message);
    ls_buffer_release(&self.order.bytes);
}
