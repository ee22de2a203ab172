/* The collectives that wait for their own end. */
#include "comm/collective/call.h"

enum { LENGTH_SLOT, BYTES_SLOT };

static size_t rank_after(const ls_comm *comm, size_t distance)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a communicator has a member
    return (comm->rank + distance) % comm->size;
}

static ls_status begin_rooted(ls_comm *comm, ls_signature signature, ls_call *call, ls_error *err)
{
    if (signature.root < comm->size) return ls_call_begin(comm, signature, call, err);
    return ls_comm_fail(comm, err, LS_INVALID_ARGUMENT,
                        "{peer:%s} named rank %zu as the root, among %zu tasks",
                        comm->names[comm->rank], (size_t)signature.root, comm->size);
}

static ls_status check_length(ls_comm *comm, size_t giver, uint64_t length, size_t most,
                              ls_error *err)
{
    if (length <= most) return LS_OK;
    return ls_comm_fail(comm, err, LS_IO_ERROR,
                        "{peer:%s} gave %zu bytes, but {peer:%s} takes at most %zu",
                        comm->names[giver], (size_t)length, comm->names[comm->rank], most);
}

static ls_status make_room(ls_comm *comm, size_t giver, uint64_t length, size_t most,
                           ls_buffer *buffer, ls_error *err)
{
    LS_TRY(check_length(comm, giver, length, most, err));
    buffer->size = 0;
    if (length > 0 && !ls_buffer_reserve(buffer, length))
        return ls_comm_fail(comm, err, LS_OUT_OF_MEMORY,
                            "{peer:%s} has no memory for %zu bytes from {peer:%s}",
                            comm->names[comm->rank], (size_t)length, comm->names[giver]);
    buffer->size = length;
    return LS_OK;
}

/* After the round at distance d, a task has heard, through others, from the 2d before it. */
ls_status ls_comm_barrier(ls_comm *comm, ls_error *err)
{
    ls_call call;
    LS_TRY(ls_call_begin(comm, (ls_signature){.kind = LS_CALL_BARRIER}, &call, err));
    ls_transfer *pair = comm->transfers;
    for (size_t distance = 1; distance < comm->size; distance *= 2) {
        const size_t from = rank_after(comm, comm->size - distance);
        ls_call_receive(&call, &pair[0], from, 0, &comm->lengths[0], 1);
        ls_call_send(&call, &pair[1], rank_after(comm, distance), 0, &comm->lengths[1], 1);
        LS_TRY(ls_call_wait(&call, pair, 2, err));
    }
    return ls_call_end(&call, err);
}

/* A binomial tree: counting from the root, a task's parent is its place without its lowest one. */
static ls_status spread(ls_comm *comm, ls_call *call, size_t root, void *bytes, size_t size,
                        ls_error *err)
{
    const size_t place = rank_after(comm, comm->size - root);
    size_t bit = 1, count = 0;
    while (bit < comm->size && !(place & bit))
        bit *= 2;
    if (place > 0) {
        ls_call_receive(call, comm->transfers, rank_after(comm, comm->size - bit), 0, bytes, size);
        LS_TRY(ls_call_wait(call, comm->transfers, 1, err));
    }
    for (bit /= 2; bit > 0; bit /= 2)
        if (place + bit < comm->size)
            ls_call_send(call, &comm->transfers[count++], rank_after(comm, bit), 0, bytes, size);
    return ls_call_wait(call, comm->transfers, count, err);
}

ls_status ls_comm_broadcast(ls_comm *comm, size_t root, void *bytes, size_t size, ls_error *err)
{
    ls_call call;
    LS_TRY(begin_rooted(comm, (ls_signature){.kind = LS_CALL_BROADCAST, .root = root, .size = size},
                        &call, err));
    LS_TRY(spread(comm, &call, root, bytes, size, err));
    return ls_call_end(&call, err);
}

ls_status ls_comm_broadcast_buffer(ls_comm *comm, size_t root, size_t most, ls_buffer *buffer,
                                   ls_error *err)
{
    ls_call call;
    LS_TRY(begin_rooted(comm, (ls_signature){.kind = LS_CALL_BROADCAST_BUFFER, .root = root}, &call,
                        err));
    uint64_t length = buffer->size;
    if (comm->rank == root) LS_TRY(check_length(comm, root, length, most, err));
    LS_TRY(spread(comm, &call, root, &length, sizeof length, err));
    if (comm->rank != root) LS_TRY(make_room(comm, root, length, most, buffer, err));
    LS_TRY(spread(comm, &call, root, buffer->data, buffer->size, err));
    return ls_call_end(&call, err);
}

/* Sends everyone our message, or each its own `outgoing` unless that is NULL. Each task starts with
 * the rank after its own, so that they do not all crowd one. */
static ls_status collect(ls_comm *comm, ls_call *call, size_t most, ls_buffer *outgoing,
                         ls_buffer *messages, ls_error *err)
{
    const size_t rank = comm->rank, others = comm->size - 1;
    ls_transfer *lengths = comm->transfers, *rest = lengths + others;
    size_t count = 0;

    _Static_assert(sizeof messages->size == sizeof *comm->lengths, "a size is sent as it is");
    for (size_t peer = 0; peer < comm->size; peer++)
        LS_TRY(
            check_length(comm, rank, (outgoing ? outgoing[peer] : messages[rank]).size, most, err));
    for (size_t i = 0; i < others; i++) {
        const size_t peer = rank_after(comm, others - i);
        ls_call_receive(call, &lengths[i], peer, LENGTH_SLOT, &comm->lengths[peer],
                        sizeof(uint64_t));
    }
    for (size_t i = 0; i < others; i++) {
        const size_t peer = rank_after(comm, i + 1);
        ls_buffer *own = outgoing ? &outgoing[peer] : &messages[rank];
        ls_call_send(call, &rest[count++], peer, LENGTH_SLOT, &own->size, sizeof own->size);
        ls_call_send(call, &rest[count++], peer, BYTES_SLOT, own->data, own->size);
    }
    for (size_t i = 0; i < others; i++) {
        const size_t peer = lengths[i].peer;
        LS_TRY(ls_call_wait(call, &lengths[i], 1, err));
        LS_TRY(make_room(comm, peer, comm->lengths[peer], most, &messages[peer], err));
        ls_call_receive(call, &rest[count++], peer, BYTES_SLOT, messages[peer].data,
                        messages[peer].size);
    }
    LS_TRY(ls_call_wait(call, rest, count, err));
    return ls_call_end(call, err);
}

ls_status ls_comm_all_gather(ls_comm *comm, size_t most, ls_buffer *messages, ls_error *err)
{
    ls_call call;
    LS_TRY(ls_call_begin(comm, (ls_signature){.kind = LS_CALL_ALL_GATHER}, &call, err));
    return collect(comm, &call, most, NULL, messages, err);
}

ls_status ls_comm_all_to_all(ls_comm *comm, size_t most, ls_buffer *outgoing, ls_buffer *incoming,
                             ls_error *err)
{
    ls_call call;
    LS_TRY(ls_call_begin(comm, (ls_signature){.kind = LS_CALL_ALL_TO_ALL}, &call, err));
    return collect(comm, &call, most, outgoing, incoming, err);
}

ls_status ls_comm_check_routes(ls_comm *comm, ls_error *err)
{
    ls_call call;
    LS_TRY(ls_call_begin(comm, (ls_signature){.kind = LS_CALL_CHECK_ROUTES}, &call, err));
    size_t count = 0;
    for (size_t distance = 1; distance < comm->size; distance++) {
        const size_t peer = rank_after(comm, distance);
        ls_call_receive(&call, &comm->transfers[count++], peer, 0, &comm->lengths[peer], 1);
        ls_call_send(&call, &comm->transfers[count++], peer, 0, &comm->lengths[comm->rank], 1);
    }
    LS_TRY(ls_call_wait(&call, comm->transfers, count, err));
    LS_TRY(ls_call_end(&call, err));
    /* Those whose own routes work wait too, since a stall is only known when all are in it. */
    return ls_comm_barrier(comm, err);
}
