/* The collectives that wait for their own end. */
#include "comm/collective/call.h"

enum { LENGTH_SLOT, BYTES_SLOT };

static size_t rank_after(const ls_team *team, size_t distance)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a team has a member
    return (team->rank + distance) % team->size;
}

static ls_status begin_rooted(ls_team *team, ls_signature signature, ls_call *call, ls_error *err)
{
    if (signature.root < team->size) return ls_call_begin(team, signature, call, err);
    return ls_team_fail(team, err, LS_INVALID_ARGUMENT,
                        "%s named rank %zu as the root, in a team of %zu", team->names[team->rank],
                        (size_t)signature.root, team->size);
}

static ls_status check_length(ls_team *team, size_t giver, uint64_t length, size_t most,
                              ls_error *err)
{
    if (length <= most) return LS_OK;
    return ls_team_fail(team, err, LS_IO_ERROR, "%s gave %zu bytes, but %s takes at most %zu",
                        team->names[giver], (size_t)length, team->names[team->rank], most);
}

static ls_status make_room(ls_team *team, size_t giver, uint64_t length, size_t most,
                           ls_buffer *buffer, ls_error *err)
{
    LS_TRY(check_length(team, giver, length, most, err));
    buffer->size = 0;
    if (length > 0 && !ls_buffer_reserve(buffer, length))
        return ls_team_fail(team, err, LS_OUT_OF_MEMORY, "%s has no memory for %zu bytes from %s",
                            team->names[team->rank], (size_t)length, team->names[giver]);
    buffer->size = length;
    return LS_OK;
}

/* After the round at distance d, a task has heard, through others, from the 2d before it. */
ls_status ls_team_barrier(ls_team *team, ls_error *err)
{
    ls_call call;
    LS_TRY(ls_call_begin(team, (ls_signature){LS_CALL_BARRIER}, &call, err));
    ls_transfer *pair = team->transfers;
    for (size_t distance = 1; distance < team->size; distance *= 2) {
        const size_t from = rank_after(team, team->size - distance);
        ls_call_receive(&call, &pair[0], from, 0, &team->lengths[0], 1);
        ls_call_send(&call, &pair[1], rank_after(team, distance), 0, &team->lengths[1], 1);
        LS_TRY(ls_call_wait(&call, pair, 2, err));
    }
    return ls_call_end(&call, err);
}

/* A binomial tree: counting from the root, a task's parent is its place without its lowest one. */
static ls_status spread(ls_team *team, ls_call *call, size_t root, void *bytes, size_t size,
                        ls_error *err)
{
    const size_t place = rank_after(team, team->size - root);
    size_t bit = 1, count = 0;
    while (bit < team->size && !(place & bit))
        bit *= 2;
    if (place > 0) {
        ls_call_receive(call, team->transfers, rank_after(team, team->size - bit), 0, bytes, size);
        LS_TRY(ls_call_wait(call, team->transfers, 1, err));
    }
    for (bit /= 2; bit > 0; bit /= 2)
        if (place + bit < team->size)
            ls_call_send(call, &team->transfers[count++], rank_after(team, bit), 0, bytes, size);
    return ls_call_wait(call, team->transfers, count, err);
}

ls_status ls_team_broadcast(ls_team *team, size_t root, void *bytes, size_t size, ls_error *err)
{
    ls_call call;
    LS_TRY(begin_rooted(team, (ls_signature){LS_CALL_BROADCAST, root, size}, &call, err));
    LS_TRY(spread(team, &call, root, bytes, size, err));
    return ls_call_end(&call, err);
}

ls_status ls_team_broadcast_buffer(ls_team *team, size_t root, size_t most, ls_buffer *buffer,
                                   ls_error *err)
{
    ls_call call;
    LS_TRY(begin_rooted(team, (ls_signature){LS_CALL_BROADCAST_BUFFER, root}, &call, err));
    uint64_t length = buffer->size;
    if (team->rank == root) LS_TRY(check_length(team, root, length, most, err));
    LS_TRY(spread(team, &call, root, &length, sizeof length, err));
    if (team->rank != root) LS_TRY(make_room(team, root, length, most, buffer, err));
    LS_TRY(spread(team, &call, root, buffer->data, buffer->size, err));
    return ls_call_end(&call, err);
}

/* Sends everyone our part, or each its own `outgoing` unless that is NULL. Each task starts with
 * the rank after its own, so that they do not all crowd one. */
static ls_status collect(ls_team *team, ls_call *call, size_t most, ls_buffer *outgoing,
                         ls_buffer *parts, ls_error *err)
{
    const size_t rank = team->rank, others = team->size - 1;
    ls_transfer *lengths = team->transfers, *rest = lengths + others;
    size_t count = 0;

    _Static_assert(sizeof parts->size == sizeof *team->lengths, "a size is sent as it is");
    for (size_t peer = 0; peer < team->size; peer++)
        LS_TRY(check_length(team, rank, (outgoing ? outgoing[peer] : parts[rank]).size, most, err));
    for (size_t i = 0; i < others; i++) {
        const size_t peer = rank_after(team, others - i);
        ls_call_receive(call, &lengths[i], peer, LENGTH_SLOT, &team->lengths[peer],
                        sizeof(uint64_t));
    }
    for (size_t i = 0; i < others; i++) {
        const size_t peer = rank_after(team, i + 1);
        ls_buffer *own = outgoing ? &outgoing[peer] : &parts[rank];
        ls_call_send(call, &rest[count++], peer, LENGTH_SLOT, &own->size, sizeof own->size);
        ls_call_send(call, &rest[count++], peer, BYTES_SLOT, own->data, own->size);
    }
    for (size_t i = 0; i < others; i++) {
        const size_t peer = lengths[i].peer;
        LS_TRY(ls_call_wait(call, &lengths[i], 1, err));
        LS_TRY(make_room(team, peer, team->lengths[peer], most, &parts[peer], err));
        ls_call_receive(call, &rest[count++], peer, BYTES_SLOT, parts[peer].data, parts[peer].size);
    }
    LS_TRY(ls_call_wait(call, rest, count, err));
    return ls_call_end(call, err);
}

ls_status ls_team_all_gather(ls_team *team, size_t most, ls_buffer *parts, ls_error *err)
{
    ls_call call;
    LS_TRY(ls_call_begin(team, (ls_signature){LS_CALL_ALL_GATHER}, &call, err));
    return collect(team, &call, most, NULL, parts, err);
}

ls_status ls_team_all_to_all(ls_team *team, size_t most, ls_buffer *outgoing, ls_buffer *incoming,
                             ls_error *err)
{
    ls_call call;
    LS_TRY(ls_call_begin(team, (ls_signature){LS_CALL_ALL_TO_ALL}, &call, err));
    return collect(team, &call, most, outgoing, incoming, err);
}

ls_status ls_team_meet(ls_team *team, ls_error *err)
{
    ls_call call;
    LS_TRY(ls_call_begin(team, (ls_signature){LS_CALL_MEET}, &call, err));
    size_t count = 0;
    for (size_t distance = 1; distance < team->size; distance++) {
        const size_t peer = rank_after(team, distance);
        ls_call_receive(&call, &team->transfers[count++], peer, 0, &team->lengths[peer], 1);
        ls_call_send(&call, &team->transfers[count++], peer, 0, &team->lengths[team->rank], 1);
    }
    LS_TRY(ls_call_wait(&call, team->transfers, count, err));
    LS_TRY(ls_call_end(&call, err));
    /* Those whose own routes work wait too, since a stall is only known when all are in it. */
    return ls_team_barrier(team, err);
}
