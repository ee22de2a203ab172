#include "comm/transport/failure_detector.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "comm/collective/call.h"
#include "comm/connection/endpoint.h"

typedef enum note_kind {
    FAILED,  /* to the leader, a report; from it, the root cause */
    LEAVING, /* `rank` leaves after `calls`; the leader passes on the first */
    SETTLED, /* to the leader: this task has finished those calls; from it: all have */
    STALLED  /* to the leader: this task waits in vain for `rank` */
} note_kind;

typedef struct note {
    uint64_t kind, rank, calls;
    ls_error failure;
} note;

typedef struct task {
    ls_failure_detector *detector;
    size_t rank;
    ls_connection *conn;
    size_t awaited; /* the rest is what the leader knows */
    bool leaving, settled;
} task;

/* The endpoint's lock guards it. The atomics let a healthy communicator go without. */
struct ls_failure_detector {
    ls_endpoint *endpoint;
    const ls_comm *comm;
    int alarm;
    size_t conns;
    _Atomic uint64_t finished, last_call;
    size_t leaver;
    bool settled;
    atomic_bool ended;
    ls_error root_cause; /* LS_OK if it ended well */
    task tasks[];
};

static void send_note(ls_connection *conn, const note *news)
{
    ls_connection_put(conn, LS_FRAME_NOTE, news, sizeof *news);
}

/* Takes in what the leader has decided, and passes it on if this is the leader. */
static void learn(ls_failure_detector *detector, const note *news)
{
    if (detector->ended) return;
    const bool leads = detector->comm->rank == 0;
    if (news->kind == LEAVING) {
        detector->leaver = news->rank;
        detector->last_call = news->calls;
    } else {
        if (news->kind == FAILED) detector->root_cause = ls_error_from_wire(&news->failure);
        detector->ended = true;
        if (leads) ls_pending_refuse(detector->endpoint, NULL);
    }
    for (size_t rank = 1; leads && rank < detector->comm->size; rank++)
        if (detector->tasks[rank].conn) send_note(detector->tasks[rank].conn, news);
    (void)eventfd_write(detector->alarm, 1);
}

static void decide(ls_failure_detector *detector, const ls_error *failure)
{
    learn(detector, &(note){.kind = FAILED, .failure = ls_error_clean_copy(failure)});
}

/* While any task is busy the others may wait for ever. When none is, nothing will ever move. */
static void look_for_deadlock(ls_failure_detector *detector)
{
    const task *tasks = detector->tasks;
    const size_t size = detector->comm->size;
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
    ls_error_set(
        &why, LS_IO_ERROR,
        "no data has moved for %g s though every task is alive: {peer:%s} waits for {peer:%s}; "
        "check the network between those two",
        detector->comm->timeout, detector->comm->names[waiter],
        detector->comm->names[tasks[waiter].awaited]);
    decide(detector, &why);
}

static void count_settled(ls_failure_detector *detector, task *from)
{
    from->settled = true;
    for (size_t rank = 0; rank < detector->comm->size; rank++)
        if (!detector->tasks[rank].settled) return;
    learn(detector, &(note){.kind = SETTLED});
}

static void settle_if_due(ls_failure_detector *detector)
{
    if (detector->settled || detector->finished < detector->last_call) return;
    detector->settled = true;
    if (detector->comm->rank == 0)
        count_settled(detector, &detector->tasks[0]);
    else
        send_note(detector->tasks[0].conn, &(note){.kind = SETTLED});
}

static void lead(ls_failure_detector *detector, task *from, const note *news)
{
    if (news->kind == FAILED) learn(detector, news);
    if (news->kind == SETTLED) count_settled(detector, from);
    if (news->kind == STALLED) from->awaited = news->rank;
    if (news->kind == LEAVING) {
        from->leaving = true;
        if (detector->last_call == UINT64_MAX) learn(detector, news);
        if (news->calls != detector->last_call) {
            const size_t early = news->calls < detector->last_call ? from->rank : detector->leaver;
            ls_error why;
            (void)ls_fail_left(&why, detector->comm->names[early]);
            decide(detector, &why);
        }
        settle_if_due(detector);
    }
    look_for_deadlock(detector);
}

static bool is_sound(const ls_failure_detector *detector, const note *news)
{
    if (news->kind == STALLED && detector->comm->rank != 0) return false;
    if (news->kind == STALLED && news->rank == LS_NOBODY) return true;
    return news->kind <= STALLED && news->rank < detector->comm->size;
}

static void hear(void *context, const void *bytes, size_t size)
{
    task *from = context;
    ls_failure_detector *detector = from->detector;
    note news = {0};
    if (!bytes) {
        decide(detector, &from->conn->end);
        return;
    }
    if (size == sizeof news) memcpy(&news, bytes, size);
    if (size != sizeof news || !is_sound(detector, &news)) {
        ls_connection_break(from->conn, LS_IO_ERROR, "{peer:%s} broke the protocol between workers",
                            ls_connection_peer(from->conn));
    } else if (detector->comm->rank == 0) {
        lead(detector, from, &news);
    } else {
        learn(detector, &news);
        settle_if_due(detector);
    }
}

static void send_to_leader(ls_failure_detector *detector, const note *news)
{
    ls_endpoint_lock(detector->endpoint);
    if (detector->comm->rank == 0)
        lead(detector, &detector->tasks[0], news);
    else
        send_note(detector->tasks[0].conn, news);
    ls_endpoint_unlock(detector->endpoint);
}

ls_status ls_failure_detector_create(ls_endpoint *endpoint, const ls_comm *comm,
                                     ls_failure_detector **out, ls_error *err)
{
    ls_failure_detector *detector = *out = calloc(1, sizeof *detector + comm->size * sizeof(task));
    if (!detector) return ls_fail_memory(err);
    detector->endpoint = endpoint;
    detector->comm = comm;
    detector->last_call = UINT64_MAX;
    for (size_t rank = 0; rank < comm->size; rank++)
        detector->tasks[rank] = (task){.detector = detector, .rank = rank, .awaited = LS_NOBODY};
    detector->alarm = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (detector->alarm >= 0) return LS_OK;
    ls_error_set(err, LS_IO_ERROR, "cannot make an eventfd: %s; see ulimit -n", strerror(errno));
    free(detector);
    *out = NULL;
    return LS_IO_ERROR;
}

void ls_failure_detector_destroy(ls_failure_detector *detector)
{
    if (!detector) return;
    /* The communicator has ended by now, so the connections that are still open use none of the
     * others. After a failure, a frozen peer must not keep the rest from forming another. */
    const ls_error *why = detector->root_cause.status ? &detector->root_cause : NULL;
    const double deadline = ls_now() + LS_PARTING_SECONDS;
    for (size_t rank = 0; rank < detector->comm->size; rank++) {
        ls_connection *conn = detector->tasks[rank].conn;
        if (conn && why) ls_connection_hang_up(conn, why, deadline - ls_now());
        ls_connection_close(conn, why);
    }
    (void)close(detector->alarm);
    free(detector);
}

void ls_failure_detector_add(ls_failure_detector *detector, size_t peer, ls_connection *conn)
{
    ls_endpoint_lock(detector->endpoint);
    detector->tasks[peer].conn = conn;
    conn->on_note = hear;
    conn->context = &detector->tasks[peer];
    if (conn->ending) decide(detector, &conn->end);
    if (detector->comm->rank == 0 && ++detector->conns == detector->comm->size - 1 &&
        !detector->ended)
        ls_pending_refuse(detector->endpoint, LS_COMM_SERVICE);
    ls_endpoint_unlock(detector->endpoint);
}

int ls_failure_detector_alarm(const ls_failure_detector *detector)
{
    return detector->alarm;
}

ls_status ls_failure_detector_check(ls_failure_detector *detector, uint64_t calls, ls_error *err)
{
    if (!detector->ended && calls <= detector->last_call) return LS_OK;
    ls_endpoint_lock(detector->endpoint);
    *err = detector->root_cause;
    if (err->status == LS_OK && calls > detector->last_call)
        (void)ls_fail_left(err, detector->comm->names[detector->leaver]);
    ls_endpoint_unlock(detector->endpoint);
    return err->status;
}

void ls_failure_detector_stalled(ls_failure_detector *detector, size_t peer)
{
    send_to_leader(detector, &(note){.kind = STALLED, .rank = peer});
}

void ls_failure_detector_finished(ls_failure_detector *detector, uint64_t calls)
{
    detector->finished = calls;
    if (calls < detector->last_call) return;
    ls_endpoint_lock(detector->endpoint);
    settle_if_due(detector);
    ls_endpoint_unlock(detector->endpoint);
}

void ls_failure_detector_fail(ls_failure_detector *detector, ls_error *failure)
{
    send_to_leader(detector, &(note){.kind = FAILED, .failure = ls_error_clean_copy(failure)});
    ls_endpoint_lock(detector->endpoint);
    while (!detector->ended)
        (void)ls_endpoint_wait(detector->endpoint,
                               INFINITY); /* a silent leader is itself the root cause */
    if (detector->root_cause.status != LS_OK) *failure = detector->root_cause;
    ls_endpoint_unlock(detector->endpoint);
}

void ls_failure_detector_leave(ls_failure_detector *detector, uint64_t calls)
{
    send_to_leader(detector,
                   &(note){.kind = LEAVING, .rank = detector->comm->rank, .calls = calls});
}

bool ls_failure_detector_has_ended(const ls_failure_detector *detector)
{
    return detector->ended;
}
