/* A message is a header and then its bytes, which are decrypted into the transfer that awaits them.
 *
 * A stream is read only while a receive is posted on it, so TCP holds back a sender that is ahead.
 * A message that lies in the way of an awaited one is set aside until its own receive is posted. */
#include "comm/transport/mesh.h"

#include <stdlib.h>

#include "comm/collective/call.h"

typedef struct header {
    uint64_t tag, size;
} header;

typedef struct stream {
    size_t peer;
    ls_tls *tls;

    ls_transfer_list sends;
    size_t written; /* of the first send, with its header */
    /* Encrypted, but not all with the system yet. Each one's mark is where it ends in the batch. */
    ls_transfer_list sealed;
    size_t batch;

    ls_transfer_list receives, set_aside;
    header arriving;
    size_t heard;        /* of that header, and then of its bytes */
    ls_transfer *target; /* in one of those lists, once the header is whole */
} stream;

typedef struct mesh {
    ls_carrier carrier;
    const ls_comm *comm;
    stream *streams; /* by rank */
    stream **open;
    struct pollfd *entries; /* for each that is open */
    size_t count;
    ls_arena arena;
} mesh;

static bool is_troubled(const mesh *self)
{
    return self->carrier.trouble.status != LS_OK;
}

static void check_stream(mesh *self, const stream *line)
{
    const char **names = self->comm->names;
    if (!is_troubled(self))
        (void)ls_tls_check(line->tls, names[self->comm->rank], names[line->peer],
                           &self->carrier.trouble);
}

static void finish(ls_transfer_list *list, ls_transfer *transfer)
{
    ls_transfer_list_remove(list, transfer);
    atomic_store_explicit(&transfer->done, true, memory_order_release);
}

/* Encrypts a batch of the sends. */
static void seal(stream *line)
{
    for (ls_transfer *send = NULL; (send = line->sends.first);) {
        const header head = {send->tag, send->size};
        if (line->written == 0) line->written = ls_tls_write(line->tls, &head, sizeof head);
        if (line->written == 0) break; /* so few bytes go whole or not at all */
        const size_t at = line->written - sizeof head;
        line->written += ls_tls_write(line->tls, (char *)send->bytes + at, send->size - at);
        if (line->written < sizeof head + send->size) break;
        line->written = 0;
        send->mark = ls_tls_unsent(line->tls);
        ls_transfer_list_remove(&line->sends, send);
        ls_transfer_list_add(&line->sealed, send);
    }
    line->batch = ls_tls_unsent(line->tls);
}

/* A send is done only when the system has it all, as the caller may then stop making progress. */
static void send_more(mesh *self, stream *line)
{
    for (;;) {
        const bool empty = ls_tls_flush(line->tls);
        const size_t sent = line->batch - ls_tls_unsent(line->tls);
        while (line->sealed.first && line->sealed.first->mark <= sent)
            finish(&line->sealed, line->sealed.first);
        if (!empty || !line->sends.first) return;
        seal(line);
        check_stream(self, line);
        if (is_troubled(self)) return;
    }
}

static ls_transfer *first_tagged(const ls_transfer_list *list, uint64_t tag)
{
    ls_transfer *each = list->first;
    while (each && each->tag != tag)
        each = each->next;
    return each;
}

static bool sizes_agree(mesh *self, const ls_transfer *receive, size_t sent)
{
    const char **names = self->comm->names;
    if (sent != receive->size)
        (void)ls_fail_size(&self->carrier.trouble, names[receive->peer], names[self->comm->rank],
                           receive->size);
    return sent == receive->size;
}

/* Where the arriving message goes. NULL after a failure. */
static ls_transfer *choose_target(mesh *self, stream *line)
{
    const header head = line->arriving;
    ls_transfer *receive = first_tagged(&line->receives, head.tag);
    if (receive) return sizes_agree(self, receive, head.size) ? receive : NULL;
    ls_transfer *early = head.size < PTRDIFF_MAX / 2 ? malloc(sizeof *early + head.size) : NULL;
    if (!early) {
        ls_error_set(&self->carrier.trouble, LS_OUT_OF_MEMORY,
                     "{peer:%s} has no memory for %zu bytes from {peer:%s}",
                     self->comm->names[self->comm->rank], (size_t)head.size,
                     self->comm->names[line->peer]);
        return NULL;
    }
    *early = (ls_transfer){.tag = head.tag, .bytes = early + 1, .size = head.size, .owner = line};
    ls_transfer_list_add(&line->set_aside, early);
    return early;
}

/* Reads what has been received, for as long as any receive waits. True if there was any. */
static bool read_more(mesh *self, stream *line)
{
    bool moved = false;
    while (line->receives.first && !is_troubled(self)) {
        ls_transfer *target = line->target;
        char *into = target ? target->bytes : (char *)&line->arriving;
        const size_t size = target ? target->size : sizeof line->arriving;
        const size_t got = ls_tls_read(line->tls, into + line->heard, size - line->heard);
        moved |= got > 0;
        line->heard += got;
        if (line->heard < size) {
            check_stream(self, line);
            break;
        }
        line->heard = 0;
        line->target = target ? NULL : choose_target(self, line);
        if (target && !target->owner) finish(&line->receives, target);
    }
    return moved;
}

static void post_receive(mesh *self, stream *line, ls_transfer *receive)
{
    ls_transfer *early = first_tagged(&line->set_aside, receive->tag);
    ls_transfer_list_add(&line->receives, receive);
    if (!early || !sizes_agree(self, receive, early->size)) return;
    const bool whole = early != line->target;
    memcpy(receive->bytes, early->bytes, whole ? early->size : line->heard);
    if (whole)
        finish(&line->receives, receive);
    else
        line->target = receive;
    ls_transfer_list_remove(&line->set_aside, early);
    free(early);
}

/* A send waits for the next progress, so that a call's small messages share a packet. */
static void post(ls_carrier *carrier, ls_transfer *transfer)
{
    mesh *self = (mesh *)carrier;
    stream *line = &self->streams[transfer->peer];
    if (is_troubled(self)) return;
    if (transfer->sending)
        ls_transfer_list_add(&line->sends, transfer);
    else
        post_receive(self, line, transfer);
}

static struct pollfd entry_of(const stream *line)
{
    const int events =
        (line->receives.first ? POLLIN : 0) | (ls_tls_unsent(line->tls) > 0 ? POLLOUT : 0);
    return (struct pollfd){events ? ls_tls_socket(line->tls) : -1, (short)events};
}

static bool progress(ls_carrier *carrier)
{
    mesh *self = (mesh *)carrier;
    bool moved = false, waits = false;
    for (size_t i = 0; i < self->count && !is_troubled(self); i++) {
        stream *line = self->open[i];
        if (line->sends.first && ls_tls_unsent(line->tls) == 0) {
            send_more(self, line);
            moved = true;
        }
        moved |= read_more(self, line);
        self->entries[i] = entry_of(line);
        waits |= self->entries[i].events != 0;
    }
    if (is_troubled(self) || !waits || poll(self->entries, self->count, 0) <= 0) return moved;
    for (size_t i = 0; i < self->count && !is_troubled(self); i++) {
        const struct pollfd entry = self->entries[i];
        stream *line = self->open[i];
        if (entry.events & POLLOUT && entry.revents & ~POLLIN) send_more(self, line);
        if (entry.events & POLLIN && entry.revents & ~POLLOUT) {
            ls_tls_receive(line->tls);
            (void)read_more(self, line);
        }
    }
    return true;
}

static bool watch(ls_carrier *carrier, struct pollfd *entries, size_t *count)
{
    const mesh *self = (mesh *)carrier;
    for (size_t i = 0; i < self->count && !is_troubled(self); i++)
        entries[(*count)++] = entry_of(self->open[i]);
    return true;
}

static void destroy(ls_carrier *carrier)
{
    const mesh *self = (mesh *)carrier;
    for (size_t i = 0; i < self->count; i++) {
        ls_tls_destroy(self->open[i]->tls);
        for (ls_transfer *each = self->open[i]->set_aside.first, *next = NULL; each; each = next) {
            next = each->next;
            free(each);
        }
    }
    ls_arena arena = self->arena;
    ls_arena_release(&arena);
}

ls_carrier *ls_mesh_create(const ls_comm *comm)
{
    ls_arena arena = {0};
    mesh *self = LS_NEW(&arena, mesh, 1);
    stream *streams = LS_NEW(&arena, stream, comm->size);
    stream **open = LS_NEW(&arena, stream *, comm->size);
    struct pollfd *entries = LS_NEW(&arena, struct pollfd, comm->size);
    if (!self || arena.failed) {
        ls_arena_release(&arena);
        return NULL;
    }
    *self = (mesh){.carrier = {post, progress, watch, destroy},
                   .comm = comm,
                   .streams = streams,
                   .open = open,
                   .entries = entries,
                   .arena = arena};
    return &self->carrier;
}

void ls_mesh_connect(ls_carrier *carrier, size_t peer, ls_tls *tls)
{
    mesh *self = (mesh *)carrier;
    self->streams[peer] = (stream){.peer = peer, .tls = tls};
    self->open[self->count++] = &self->streams[peer];
}
