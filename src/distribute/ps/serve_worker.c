/* The chief's side of the talk with one follower. */
#include "distribute/ps/coordinator_state.h"

typedef struct visit {
    ls_dispatch *desk;
    ls_link *link;
    size_t rank;
    bool works;
    ls_range steps; /* of its errand */
    ls_buffer message;
    ls_writer order;
} visit;

/* A wait that the job's end cuts short gives this, with no message. */
#define ENDED LS_INTERRUPTED

static bool has_ended(ls_dispatch *desk)
{
    ls_desk_lock(desk);
    const bool ended = desk->ended;
    ls_desk_unlock(desk);
    return ended;
}

static ls_status hear(visit *self, ls_error *err)
{
    while (!ls_link_poll(self->link, 0.02))
        if (has_ended(self->desk)) return ENDED;
    return ls_link_receive(self->link, LS_LONGEST_ORDER, &self->message, err);
}

/* With the lock. */
static ls_status wait_a_little(const visit *self, ls_error *err)
{
    if (self->desk->ended) return ENDED;
    ls_desk_wait(self->desk);
    return ls_link_check(self->link, err);
}

static ls_status give_order(visit *self, ls_order order, const uint64_t *words, size_t count,
                            ls_error *err)
{
    ls_writer_clear(&self->order);
    ls_write_word(&self->order, order);
    ls_write_bytes(&self->order, words, count * sizeof *words);
    return ls_link_send_written(self->link, &self->order, err);
}

static ls_status welcome(visit *self, ls_error *err)
{
    const ls_dispatch *desk = self->desk;
    const ls_cluster *cluster = &desk->placement->cluster;
    const char *name = ls_link_peer(self->link);
    LS_TRY(hear(self, err));
    ls_reader reader = ls_reader_of(&self->message);
    const ls_text purpose = ls_read_text(&reader);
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
    if (!ls_text_equal(purpose, ls_text_of(desk->purpose)))
        return ls_fail(err, LS_CONFLICT,
                       "%s runs %.*s, and the chief runs %s; give every task the same command",
                       name, LS_QUOTED(purpose), desk->purpose);
    return give_order(self, LS_ORDER_WELCOME, &desk->job, 1, err);
}

static ls_status brief(visit *self, ls_error *err)
{
    ls_dispatch *desk = self->desk;
    ls_status status = LS_OK;
    LS_TRY(hear(self, err));
    ls_desk_lock(desk);
    desk->workers[self->rank].seen = true;
    (void)pthread_cond_broadcast(&desk->changed);
    while (status == LS_OK && desk->briefing.bytes.size == 0)
        status = wait_a_little(self, err);
    ls_desk_unlock(desk);
    return status == LS_OK ? ls_link_send_written(self->link, &desk->briefing, err) : status;
}

/* With the lock. */
static ls_status find_steps(visit *self, ls_claim claim, ls_error *err)
{
    ls_dispatch *desk = self->desk;
    ls_status status = LS_OK;
    desk->ledger.workers += !self->works;
    self->works = true;
    self->steps.count = 0;
    desk->waiting++;
    while (status == LS_OK && claim.steps > 0 && desk->ledger.unfinished < claim.before &&
           (self->steps = ls_desk_lend(desk, self, claim)).count == 0)
        status = wait_a_little(self, err);
    desk->waiting--;
    (void)pthread_cond_broadcast(&desk->changed);
    return status;
}

static ls_status trade_errands(visit *self, ls_error *err)
{
    ls_dispatch *desk = self->desk;
    LS_TRY(hear(self, err));
    ls_reader reader = ls_reader_of(&self->message);
    const size_t done = ls_read_word(&reader, self->steps.count);
    const char *results = ls_read_bytes(&reader, done, desk->result_size);
    ls_claim claim = {ls_read_word(&reader, SIZE_MAX)};
    claim.before = ls_read_word(&reader, UINT64_MAX);
    claim.patience = 1e-3 * (double)ls_read_word(&reader, UINT64_MAX);
    LS_TRY(ls_reader_finish(&reader, ls_link_peer(self->link), err));
    ls_desk_lock(desk);
    ls_desk_settle(desk, self->rank, self->steps, done, results);
    const ls_status status = find_steps(self, claim, err);
    ls_desk_unlock(desk);
    LS_TRY(status);
    return give_order(self, LS_ORDER_STEPS, (uint64_t[]){self->steps.first, self->steps.count}, 2,
                      err);
}

static void see_off(visit *self, ls_error *why)
{
    ls_dispatch *desk = self->desk;
    ls_desk_lock(desk);
    ls_ledger_recall(&desk->ledger, self);
    desk->ledger.workers -= self->works;
    const bool ended = desk->ended;
    if (!ended) {
        ls_error warning = *why;
        if (why->status == LS_INTERRUPTED)
            ls_error_set(&warning, LS_OK, "%s was stopped", ls_link_peer(self->link));
        ls_error_append(&warning, "; training goes on without it, and it may join again");
        desk->warnings = ls_json_push(desk->warnings ? desk->warnings : json_array(),
                                      json_string(warning.message));
    }
    (void)pthread_cond_broadcast(&desk->changed);
    ls_desk_unlock(desk);
    if (ended) *why = desk->failure;
    if (why->status == LS_OK)
        (void)ls_link_send_written(self->link, &desk->farewell, NULL);
    else
        ls_link_hang_up(self->link, why, 1);
}

void ls_desk_attend(void *context, ls_link *link)
{
    visit self = {context, link};
    ls_error why = {0};
    ls_status status = welcome(&self, &why);
    if (status == LS_OK) status = brief(&self, &why);
    while (status == LS_OK)
        status = trade_errands(&self, &why);
    see_off(&self, &why);
    ls_buffer_release(&self.message);
    ls_buffer_release(&self.order.bytes);
}
