#include "comm/transport/failure_detector.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "comm/collective/call.h"
#include "comm/connection/endpoint.h"

typedef enum note_kind {
    FAILED,  /* to the leader, an offer; from it, the verdict */
    LEAVING, /* `rank` leaves after `calls`; the leader passes on the first */
    SETTLED, /* to the leader: this task has finished those calls; from it: all have */
    STALLED  /* to the leader: this task waits in vain for `rank` */
} note_kind;

typedef struct note {
    uint64_t kind, rank, calls;
    ls_error failure;
} note;

typedef struct task {
    ls_watch *watch;
    size_t rank;
    ls_link *link;
    size_t awaited; /* the rest is what the leader knows */
    bool leaving, settled;
} task;

/* The node's lock guards it. The atomics let a healthy team go without. */
struct ls_watch {
    ls_node *node;
    const ls_team *team;
    int alarm;
    size_t links;
    _Atomic uint64_t finished, last_call;
    size_t leaver;
    bool settled;
    atomic_bool ended;
    ls_error verdict; /* LS_OK if it ended well */
    task tasks[];
};

static void send_note(ls_link *link, const note *news)
{
    ls_link_put(link, LS_FRAME_NOTE, news, sizeof *news);
}

/* Takes in what the leader has decided, and passes it on if this is the leader. */
static void learn(ls_watch *watch, const note *news)
{
    if (watch->ended) return;
    const bool leads = watch->team->rank == 0;
    if (news->kind == LEAVING) {
        watch->leaver = news->rank;
        watch->last_call = news->calls;
    } else {
        if (news->kind == FAILED) watch->verdict = ls_error_from_wire(&news->failure);
        watch->ended = true;
        if (leads) ls_lobby_refuse(watch->node, NULL);
    }
    for (size_t rank = 1; leads && rank < watch->team->size; rank++)
        if (watch->tasks[rank].link) send_note(watch->tasks[rank].link, news);
    (void)eventfd_write(watch->alarm, 1);
}

static void decide(ls_watch *watch, const ls_error *failure)
{
    learn(watch, &(note){FAILED, .failure = ls_error_for_wire(failure)});
}

/* While any task is busy the others may wait for ever. When none is, nothing will ever move. */
static void look_for_deadlock(ls_watch *watch)
{
    const task *tasks = watch->tasks;
    const size_t size = watch->team->size;
    size_t waiter = LS_NOBODY;
    for (size_t rank = 0; rank < size; rank++) {
        if (tasks[rank].awaited != LS_NOBODY)
            waiter = rank;
        else if (!tasks[rank].leaving)
            return;
    }
    if (waiter == LS_NOBODY) return;
    /* Following the waits leads from the bystanders to those who are cut off. */
    for (size_t hops = 0; hops < size && tasks[tasks[waiter].awaited].awaited != LS_NOBODY; hops++)
        waiter = tasks[waiter].awaited;
    ls_error why;
    ls_error_set(&why, LS_IO_ERROR,
                 "no data has moved for %g s though every task is alive: %s waits for %s; tasks "
                 "must reach each other directly, on the ports of UCX_TCP_PORT_RANGE",
                 watch->team->timeout, watch->team->names[waiter],
                 watch->team->names[tasks[waiter].awaited]);
    decide(watch, &why);
}

static void count_settled(ls_watch *watch, task *from)
{
    from->settled = true;
    for (size_t rank = 0; rank < watch->team->size; rank++)
        if (!watch->tasks[rank].settled) return;
    learn(watch, &(note){SETTLED});
}

static void settle_if_due(ls_watch *watch)
{
    if (watch->settled || watch->finished < watch->last_call) return;
    watch->settled = true;
    if (watch->team->rank == 0)
        count_settled(watch, &watch->tasks[0]);
    else
        send_note(watch->tasks[0].link, &(note){SETTLED});
}

static void lead(ls_watch *watch, task *from, const note *news)
{
    if (news->kind == FAILED) learn(watch, news);
    if (news->kind == SETTLED) count_settled(watch, from);
    if (news->kind == STALLED) from->awaited = news->rank;
    if (news->kind == LEAVING) {
        from->leaving = true;
        if (watch->last_call == UINT64_MAX) learn(watch, news);
        if (news->calls != watch->last_call) {
            const size_t early = news->calls < watch->last_call ? from->rank : watch->leaver;
            ls_error why;
            (void)ls_fail_left(&why, watch->team->names[early]);
            decide(watch, &why);
        }
        settle_if_due(watch);
    }
    look_for_deadlock(watch);
}

static bool is_sound(const ls_watch *watch, const note *news)
{
    if (news->kind == STALLED && watch->team->rank != 0) return false;
    if (news->kind == STALLED && news->rank == LS_NOBODY) return true;
    return news->kind <= STALLED && news->rank < watch->team->size;
}

static void hear(void *context, const void *bytes, size_t size)
{
    task *from = context;
    ls_watch *watch = from->watch;
    note news = {0};
    if (!bytes) {
        decide(watch, &from->link->end);
        return;
    }
    if (size == sizeof news) memcpy(&news, bytes, size);
    if (size != sizeof news || !is_sound(watch, &news)) {
        ls_link_break(from->link, LS_IO_ERROR, "%s broke the protocol of its team",
                      ls_link_peer(from->link));
    } else if (watch->team->rank == 0) {
        lead(watch, from, &news);
    } else {
        learn(watch, &news);
        settle_if_due(watch);
    }
}

static void tell_leader(ls_watch *watch, const note *news)
{
    ls_node_lock(watch->node);
    if (watch->team->rank == 0)
        lead(watch, &watch->tasks[0], news);
    else
        send_note(watch->tasks[0].link, news);
    ls_node_unlock(watch->node);
}

ls_status ls_watch_create(ls_node *node, const ls_team *team, ls_watch **out, ls_error *err)
{
    ls_watch *watch = *out = calloc(1, sizeof *watch + team->size * sizeof(task));
    if (!watch) return ls_fail_memory(err);
    watch->node = node;
    watch->team = team;
    watch->last_call = UINT64_MAX;
    for (size_t rank = 0; rank < team->size; rank++)
        watch->tasks[rank] = (task){watch, rank, .awaited = LS_NOBODY};
    watch->alarm = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (watch->alarm >= 0) return LS_OK;
    ls_error_set(err, LS_IO_ERROR, "cannot make an eventfd: %s; see ulimit -n", strerror(errno));
    free(watch);
    *out = NULL;
    return LS_IO_ERROR;
}

void ls_watch_destroy(ls_watch *watch)
{
    if (!watch) return;
    /* The team has ended by now, so the links that are still open use none of the others. */
    for (size_t rank = 0; rank < watch->team->size; rank++)
        ls_link_close(watch->tasks[rank].link, watch->verdict.status ? &watch->verdict : NULL);
    (void)close(watch->alarm);
    free(watch);
}

void ls_watch_add(ls_watch *watch, size_t peer, ls_link *link)
{
    ls_node_lock(watch->node);
    watch->tasks[peer].link = link;
    link->watcher = hear;
    link->context = &watch->tasks[peer];
    if (link->ending) decide(watch, &link->end);
    if (watch->team->rank == 0 && ++watch->links == watch->team->size - 1 && !watch->ended)
        ls_lobby_refuse(watch->node, LS_TEAM_PURPOSE);
    ls_node_unlock(watch->node);
}

int ls_watch_alarm(const ls_watch *watch)
{
    return watch->alarm;
}

ls_status ls_watch_check(ls_watch *watch, uint64_t calls, ls_error *err)
{
    if (!watch->ended && calls <= watch->last_call) return LS_OK;
    ls_node_lock(watch->node);
    *err = watch->verdict;
    if (err->status == LS_OK && calls > watch->last_call)
        (void)ls_fail_left(err, watch->team->names[watch->leaver]);
    ls_node_unlock(watch->node);
    return err->status;
}

void ls_watch_stalled(ls_watch *watch, size_t peer)
{
    tell_leader(watch, &(note){STALLED, peer});
}

void ls_watch_finished(ls_watch *watch, uint64_t calls)
{
    watch->finished = calls;
    if (calls < watch->last_call) return;
    ls_node_lock(watch->node);
    settle_if_due(watch);
    ls_node_unlock(watch->node);
}

void ls_watch_fail(ls_watch *watch, ls_error *failure)
{
    tell_leader(watch, &(note){FAILED, .failure = ls_error_for_wire(failure)});
    ls_node_lock(watch->node);
    while (!watch->ended)
        (void)ls_node_wait(watch->node, INFINITY); /* a silent leader is itself the verdict */
    if (watch->verdict.status != LS_OK) *failure = watch->verdict;
    ls_node_unlock(watch->node);
}

void ls_watch_leave(ls_watch *watch, uint64_t calls)
{
    tell_leader(watch, &(note){LEAVING, watch->team->rank, calls});
}

bool ls_watch_has_ended(const ls_watch *watch)
{
    return watch->ended;
}
