/* The transport between threads. Whoever posts second copies the bytes, once. */
#include "base/os/cores.h"
#include "base/os/thread.h"
#include "comm/collective/call.h"

typedef struct hub hub;

typedef struct mailbox {
    hub *hub;
    size_t rank;
    const char *name;
    ls_transfer_list sends, receives; /* those to this rank that have no partner yet */
    pthread_cond_t changed;
    atomic_uint events;
    unsigned seen;
} mailbox;

struct hub {
    pthread_mutex_t lock;
    mailbox *boxes;
    size_t count, present, copying;
    double timeout;
    atomic_bool troubled; /* there is a failure or a leaver */
    ls_error failure;
    size_t leaver;
    uint64_t last_call;
    ls_arena arena;
};

static void notify(mailbox *box)
{
    box->events++;
    (void)pthread_cond_signal(&box->changed);
}

static void alert_all(hub *comm)
{
    comm->troubled = true;
    for (size_t rank = 0; rank < comm->count; rank++)
        notify(&comm->boxes[rank]);
}

static void record(hub *comm, const ls_error *failure)
{
    if (comm->failure.status == LS_OK) comm->failure = *failure;
    alert_all(comm);
}

static void deliver(hub *comm, ls_transfer *send, ls_transfer *receive)
{
    mailbox *sender = &comm->boxes[receive->peer], *receiver = &comm->boxes[send->peer];
    if (send->size != receive->size) {
        ls_error why;
        (void)ls_fail_size(&why, sender->name, receiver->name, receive->size);
        record(comm, &why);
        return;
    }
    comm->copying++;
    (void)pthread_mutex_unlock(&comm->lock);
    memcpy(receive->bytes, send->bytes, send->size);
    (void)pthread_mutex_lock(&comm->lock);
    comm->copying--;
    send->done = true;
    receive->done = true;
    notify(sender);
    notify(receiver);
    if (comm->failure.status != LS_OK) alert_all(comm); /* they wait for the copying to end */
}

static void pair_up(mailbox *own, ls_transfer *transfer)
{
    const bool sending = transfer->sending;
    mailbox *peer = &own->hub->boxes[transfer->peer], *box = sending ? peer : own;
    ls_transfer_list *partners = sending ? &box->receives : &box->sends;
    ls_transfer *partner = partners->first;
    while (partner &&
           (partner->owner != peer || partner->peer != own->rank || partner->tag != transfer->tag))
        partner = partner->next;
    if (partner) {
        ls_transfer_list_remove(partners, partner);
        deliver(own->hub, sending ? transfer : partner, sending ? partner : transfer);
    } else {
        transfer->owner = own;
        ls_transfer_list_add(sending ? &box->sends : &box->receives, transfer);
    }
}

static void post(void *self, ls_transfer *transfer)
{
    mailbox *own = self;
    (void)pthread_mutex_lock(&own->hub->lock);
    /* After a failure the lists point to memory that may be gone. */
    if (own->hub->failure.status == LS_OK) pair_up(own, transfer);
    (void)pthread_mutex_unlock(&own->hub->lock);
}

static bool progress(void *self)
{
    mailbox *own = self;
    const unsigned seen = own->seen;
    own->seen = own->events;
    return own->seen != seen;
}

static void doze(void *self, double seconds)
{
    mailbox *own = self;
    (void)pthread_mutex_lock(&own->hub->lock);
    if (own->events == own->seen) ls_condition_wait(&own->changed, &own->hub->lock, seconds);
    (void)pthread_mutex_unlock(&own->hub->lock);
}

static ls_status check(void *self, uint64_t calls, ls_error *err)
{
    hub *comm = ((mailbox *)self)->hub;
    if (!comm->troubled) return LS_OK;
    (void)pthread_mutex_lock(&comm->lock);
    *err = comm->failure;
    if (err->status == LS_OK && calls > comm->last_call)
        (void)ls_fail_left(err, comm->boxes[comm->leaver].name);
    (void)pthread_mutex_unlock(&comm->lock);
    return err->status;
}

static void stalled(void *self, size_t peer)
{
    if (peer == LS_NOBODY) return;
    const mailbox *own = self;
    hub *comm = own->hub;
    ls_error why;
    ls_error_set(&why, LS_IO_ERROR,
                 "{peer:%s} has waited %g s for {peer:%s}; if it is only slow, raise --timeout",
                 own->name, comm->timeout, comm->boxes[peer].name);
    (void)pthread_mutex_lock(&comm->lock);
    record(comm, &why);
    (void)pthread_mutex_unlock(&comm->lock);
}

/* A send is done only when it has been received, so no leaver has to wait for this. */
static void finished(void *self, uint64_t calls)
{
    (void)self, (void)calls;
}

static void fail(void *self, ls_error *failure)
{
    mailbox *own = self;
    hub *comm = own->hub;
    (void)pthread_mutex_lock(&comm->lock);
    record(comm, failure);
    *failure = comm->failure;
    while (comm->copying > 0)
        (void)pthread_cond_wait(&own->changed, &comm->lock);
    (void)pthread_mutex_unlock(&comm->lock);
}

static void destroy_hub(hub *comm)
{
    for (size_t rank = 0; rank < comm->count; rank++)
        (void)pthread_cond_destroy(&comm->boxes[rank].changed);
    (void)pthread_mutex_destroy(&comm->lock);
    ls_arena arena = comm->arena;
    ls_arena_release(&arena);
}

static void leave(void *self, uint64_t calls)
{
    const mailbox *own = self;
    hub *comm = own->hub;
    (void)pthread_mutex_lock(&comm->lock);
    if (calls < comm->last_call) {
        comm->last_call = calls;
        comm->leaver = own->rank;
        alert_all(comm);
    }
    const bool last = --comm->present == 0;
    (void)pthread_mutex_unlock(&comm->lock);
    if (last) destroy_hub(comm);
}

static const ls_transport transport = {.post = post,
                                       .progress = progress,
                                       .sleep = doze,
                                       .check = check,
                                       .stalled = stalled,
                                       .finished = finished,
                                       .fail = fail,
                                       .leave = leave};

static hub *create_hub(ls_comm *const *comms, size_t count)
{
    ls_arena arena = {0};
    hub *comm = LS_NEW(&arena, hub, 1);
    mailbox *boxes = LS_NEW(&arena, mailbox, count);
    for (size_t rank = 0; rank < count && boxes; rank++)
        boxes[rank] = (mailbox){.hub = comm,
                                .rank = rank,
                                .changed = PTHREAD_COND_INITIALIZER,
                                .name = ls_arena_format(&arena, "%s", comms[0]->names[rank])};
    if (!comm || !boxes || arena.failed) {
        ls_arena_release(&arena);
        return NULL;
    }
    *comm = (hub){.boxes = boxes, .count = count, .present = count, .arena = arena};
    comm->timeout = comms[0]->timeout;
    comm->last_call = UINT64_MAX;
    (void)pthread_mutex_init(&comm->lock, NULL);
    return comm;
}

ls_status ls_comm_create_local(size_t count, double timeout, ls_comm **out, ls_error *err)
{
    for (size_t rank = 0; rank < count; rank++)
        out[rank] = NULL;
    if (count == 0 || !(timeout > 0))
        return ls_refuse(err, "a communicator needs a task, and a timeout above 0");
    ls_status status = LS_OK;
    for (size_t rank = 0; rank < count && status == LS_OK; rank++)
        status = ls_comm_create(NULL, count, rank, timeout, &out[rank], err);
    hub *comm = status == LS_OK ? create_hub(out, count) : NULL;
    if (status == LS_OK && !comm) status = ls_fail_memory(err);
    const bool crowded = count > ls_usable_cores();
    for (size_t rank = 0; rank < count; rank++) {
        if (comm) {
            out[rank]->crowded = crowded;
            out[rank]->transport = &transport;
            out[rank]->self = &comm->boxes[rank];
        } else {
            ls_comm_leave(out[rank], NULL);
            out[rank] = NULL;
        }
    }
    return status;
}
