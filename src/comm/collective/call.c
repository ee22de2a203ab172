#include "comm/collective/call.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>

#include "base/checksum.h"
#include "base/os/clock.h"

/* Creates, fails and leaves a communicator, whatever its transport. */

ls_status ls_comm_create(const ls_member *members, size_t count, size_t rank, double timeout,
                         ls_comm **out, ls_error *err)
{
    *out = NULL;
    if (rank >= count || count > LS_MOST_TASKS)
        return ls_refuse(err, "there is no rank %zu among %zu tasks; a job has 1 to %d tasks", rank,
                         count, LS_MOST_TASKS);
    ls_arena arena = {0};
    ls_comm *comm = LS_NEW(&arena, ls_comm, 1);
    ls_comm made = {.rank = rank, .size = count, .timeout = timeout};
    made.names = LS_NEW(&arena, const char *, count);
    made.hosts = LS_NEW(&arena, size_t, count);
    made.transfers = LS_NEW(&arena, ls_transfer, LS_TRANSFERS_A_PEER * count);
    made.lengths = LS_NEW(&arena, uint64_t, count);
    for (size_t i = 0; i < count && made.names; i++)
        made.names[i] = members && members[i].name ? ls_arena_format(&arena, "%s", members[i].name)
                                                   : ls_arena_format(&arena, "rank %zu", i);
    if (!comm || arena.failed) {
        ls_arena_release(&arena);
        return ls_fail_memory(err);
    }
    made.arena = arena;
    *comm = made;
    *out = comm;
    return LS_OK;
}

ls_status ls_comm_fail_with(ls_comm *comm, const ls_error *why, ls_error *err)
{
    if (comm->failure.status != LS_OK) return ls_error_pass(err, &comm->failure);
    comm->failure = *why;
    if (why->status == LS_OK) comm->failure.status = LS_IO_ERROR;
    if (comm->transport) comm->transport->fail(comm->self, &comm->failure);

    while (comm->open) {
        ls_call *call = comm->open;
        comm->open = call->next;
        call->comm = NULL;
        ls_arena orphaned = call->orphaned;
        ls_arena_release(&orphaned);
    }
    return ls_error_pass(err, &comm->failure);
}

ls_status ls_comm_fail(ls_comm *comm, ls_error *err, ls_status status, const char *format, ...)
{
    ls_error why;
    va_list values;
    va_start(values, format);
    ls_error_vset(&why, status, format, values);
    va_end(values);
    return ls_comm_fail_with(comm, &why, err);
}

void ls_comm_leave(ls_comm *comm, const ls_error *why)
{
    if (!comm) return;
    const char *name = comm->names[comm->rank];
    if (why) {
        ls_error named = *why;
        ls_error_prefix(&named, "{peer:%s}", name);
        (void)ls_comm_fail_with(comm, &named, NULL);
    } else if (comm->open) {
        (void)ls_comm_fail(comm, NULL, LS_CONFLICT, "{peer:%s} left in the middle of an all-reduce",
                           name);
    }
    if (comm->transport) comm->transport->leave(comm->self, comm->finished);
    ls_arena arena = comm->arena;
    ls_arena_release(&arena);
}

size_t ls_comm_rank(const ls_comm *comm)
{
    return comm->rank;
}

size_t ls_comm_size(const ls_comm *comm)
{
    return comm->size;
}

const char *ls_comm_name(const ls_comm *comm, size_t rank)
{
    return comm->names[rank];
}

const ls_member *ls_comm_member(const ls_comm *comm, size_t rank)
{
    return &comm->members[rank];
}

uint64_t ls_comm_bytes_sent(const ls_comm *comm)
{
    return comm->bytes_sent;
}

/* A tag is a one, the hash, the low bits of the call's number, and the slot. Signatures use 0. */
enum { SLOT_BITS = 19, NUMBER_BITS = 8, HASH_BITS = LS_TAG_BITS - 1 - NUMBER_BITS - SLOT_BITS };

/* A wait spins, then yields, then sleeps. Yielding at once would hand another program a whole time
 * slice for every message, and with more tasks than cores any spinning holds up the peer. */
static const double spin_seconds = 100e-6, yield_seconds = 200e-6, sleep_seconds = 0.1;

static uint64_t low_bits(uint64_t value, unsigned count)
{
    return value & ((UINT64_C(1) << count) - 1);
}

static void post(ls_comm *comm, ls_transfer *transfer, bool sending, size_t peer, uint64_t tag,
                 void *bytes, size_t size)
{
    *transfer = (ls_transfer){.peer = peer,
                              .tag = tag,
                              .bytes = bytes,
                              .size = size,
                              .sending = sending,
                              .done = size == 0};
    if (size == 0) return;
    if (sending) comm->bytes_sent += size;
    comm->transport->post(comm->self, transfer);
}

void ls_call_send(ls_call *call, ls_transfer *transfer, size_t peer, size_t slot, void *bytes,
                  size_t size)
{
    post(call->comm, transfer, true, peer, call->tag | low_bits(slot, SLOT_BITS), bytes, size);
}

void ls_call_receive(ls_call *call, ls_transfer *transfer, size_t peer, size_t slot, void *bytes,
                     size_t size)
{
    post(call->comm, transfer, false, peer, call->tag | low_bits(slot, SLOT_BITS), bytes, size);
}

typedef struct description {
    char text[256];
} description;

static description describe(const ls_comm *comm, const ls_signature *call)
{
    description result;
    char *text = result.text;
    const size_t room = sizeof result.text, size = call->size;
    const char *root = call->root < comm->size ? comm->names[call->root] : "nobody";
    switch (call->kind) {
    case LS_CALL_BARRIER: return (description){"a barrier"};
    case LS_CALL_ALL_GATHER: return (description){"an all-gather"};
    case LS_CALL_ALL_TO_ALL: return (description){"an exchange of table rows"};
    case LS_CALL_BROADCAST_BUFFER: (void)snprintf(text, room, "a broadcast from %s", root); break;
    case LS_CALL_BROADCAST:
        (void)snprintf(text, room, "a broadcast of %zu bytes from %s", size, root);
        break;
    case LS_CALL_ALL_REDUCE:
        (void)snprintf(text, room, "an all-reduce of %zu values over %zu grains (plan %08x)", size,
                       (size_t)call->grains, (unsigned)call->plan);
        break;
    default: return (description){"another call"};
    }
    return result;
}

ls_status ls_comm_check(ls_comm *comm, ls_error *err)
{
    LS_TRY(ls_error_pass(err, &comm->failure));
    ls_error news;
    if (comm->transport && comm->transport->check(comm->self, comm->begun, &news) != LS_OK)
        return ls_comm_fail_with(comm, &news, err);

    for (const ls_call *call = comm->open; call; call = call->next) {
        if (!call->receiving.done || memcmp(&call->ours, &call->theirs, sizeof call->ours) == 0)
            continue;
        return ls_comm_fail(
            comm, err, LS_CONFLICT,
            "the tasks are out of step: {peer:%s} is in %s, but {peer:%s} is in %s; check that "
            "every task runs the same command with the same settings",
            comm->names[call->receiving.peer], describe(comm, &call->theirs).text,
            comm->names[comm->rank], describe(comm, &call->ours).text);
    }
    return LS_OK;
}

ls_status ls_call_begin(ls_comm *comm, ls_signature signature, ls_call *call, ls_error *err)
{
    for (const ls_call *open = comm->open; open; open = open->next)
        if (open->orphaned.blocks)
            return ls_comm_fail(comm, err, LS_CONFLICT,
                                "{peer:%s} dropped an all-reduce before its end",
                                comm->names[comm->rank]);
    signature.number = ++comm->begun;
    LS_TRY(ls_comm_check(comm, err));

    const uint64_t hash = ls_hash((ls_text){(const char *)&signature, sizeof signature});
    const uint64_t high = UINT64_C(1) << HASH_BITS | low_bits(hash, HASH_BITS);
    *call = (ls_call){.comm = comm, .next = comm->open, .ours = signature, .theirs = signature};
    call->tag = (high << NUMBER_BITS | low_bits(signature.number, NUMBER_BITS)) << SLOT_BITS;
    comm->open = call;

    const size_t size = comm->size > 1 ? sizeof signature : 0;
    const size_t before = (comm->rank + comm->size - 1) % comm->size;
    post(comm, &call->receiving, false, before, 0, &call->theirs, size);
    post(comm, &call->sending, true, (comm->rank + 1) % comm->size, 0, &call->ours, size);
    return LS_OK;
}

static void note_movement(ls_call *call)
{
    if (call->stalled) call->comm->transport->stalled(call->comm->self, LS_NOBODY);
    call->stalled = false;
    call->idle = call->moved_at = 0;
}

ls_status ls_call_idle(ls_call *call, size_t peer, ls_error *err)
{
    ls_comm *comm = call->comm;
    if (comm->transport->progress(comm->self)) {
        note_movement(call);
        return LS_OK;
    }
    LS_TRY(ls_comm_check(comm, err));
    const double now = ls_now();
    if (call->moved_at == 0) call->moved_at = call->looked_at = now;
    /* Time in which this process was itself stopped does not count. */
    call->idle += fmin(now - call->looked_at, 2 * sleep_seconds);
    call->looked_at = now;
    if (call->idle > comm->timeout && !call->stalled) {
        call->stalled = true;
        comm->transport->stalled(comm->self, peer);
    } else if (now - call->moved_at < yield_seconds) {
        if (comm->crowded || now - call->moved_at > spin_seconds) (void)sched_yield();
    } else {
        comm->transport->sleep(comm->self, sleep_seconds);
    }
    return LS_OK;
}

ls_status ls_call_wait(ls_call *call, const ls_transfer *transfers, size_t count, ls_error *err)
{
    for (size_t i = 0; i < count; i++)
        while (!transfers[i].done)
            LS_TRY(ls_call_idle(call, transfers[i].peer, err));
    return LS_OK;
}

ls_status ls_call_end(ls_call *call, ls_error *err)
{
    ls_comm *comm = call->comm;
    LS_TRY(ls_call_wait(call, &call->receiving, 1, err));
    LS_TRY(ls_call_wait(call, &call->sending, 1, err));
    if (memcmp(&call->ours, &call->theirs, sizeof call->ours) != 0) return ls_comm_check(comm, err);
    note_movement(call);
    ls_call **at = &comm->open;
    while (*at && *at != call)
        at = &(*at)->next;
    *at = call->next;
    call->comm = NULL;
    comm->finished++;
    if (comm->transport) comm->transport->finished(comm->self, comm->finished);
    return LS_OK;
}
