/* The collectives that wait for their own end. */
#include <stdio.h>
#include <stdlib.h>

#include "comm/collective/call.h"
#include "comm/collective/small_collectives.h"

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

ls_status ls_comm_broadcast_json(ls_comm *comm, json_t **tree, ls_error *err)
{
    if (!comm) return LS_OK;
    ls_writer message = {0};
    if (ls_comm_is_leader(comm) && *tree) ls_write_json(&message, *tree);
    ls_status status =
        message.failed
            ? ls_fail_memory(err)
            : ls_comm_broadcast_buffer(comm, 0, LS_LONGEST_CONTROL_MESSAGE, &message.bytes, err);
    if (status == LS_OK && !ls_comm_is_leader(comm)) {
        ls_reader reader = ls_reader_of(&message.bytes);
        json_decref(*tree);
        *tree = reader.left > 0 ? ls_read_json(&reader) : NULL;
        status = ls_reader_finish(&reader, ls_comm_name(comm, 0), err);
    }
    ls_buffer_release(&message.bytes);
    return status;
}

typedef struct value_text {
    char text[160];
} value_text;

static value_text spell(const json_t *value)
{
    value_text spelled = {"absent"};
    if (json_is_real(value))
        ls_format_number(json_real_value(value), spelled.text);
    else if (value)
        (void)ls_report_json(ls_report_view(value), spelled.text, sizeof spelled.text);
    return spelled;
}

static const char *first_difference(json_t *a, const json_t *b)
{
    for (void *each = json_object_iter(a); each; each = json_object_iter_next(a, each))
        if (!json_equal(json_object_iter_value(each),
                        json_object_get(b, json_object_iter_key(each))))
            return json_object_iter_key(each);
    return NULL;
}

/* Starts the message with the key, and marks an option that comes before any quoted name. */
static ls_status name_fact(const char *key, ls_error *err)
{
    char option[64] = "";
    const size_t start = strcspn(key, "-'");
    if (sscanf(key + start, "--%63[a-z0-9-]", option) != 1)
        return ls_fail(err, LS_CONFLICT, "%s", key);
    ls_error_set(err, LS_CONFLICT, "%.*s", (int)start, key);
    ls_error_append(err, "--%s", option);
    ls_error_append(err, "%s", key + start + strlen("--") + strlen(option));
    return LS_CONFLICT;
}

ls_status ls_facts_agree(json_t *ours, const char *name, json_t *theirs, const char *peer,
                         ls_error *err)
{
    const char *key = first_difference(theirs, ours);
    if (!key) key = first_difference(ours, theirs);
    if (!key) return LS_OK;
    const ls_status status = name_fact(key, err);
    ls_error_append(err,
                    " is %s on {peer:%s}, and %s on {peer:%s}; every task must run the same "
                    "job on the same data",
                    spell(json_object_get(ours, key)).text, name,
                    spell(json_object_get(theirs, key)).text, peer);
    return status;
}

ls_status ls_comm_agree(ls_comm *comm, json_t *facts, ls_error *err)
{
    json_t *leaders = json_incref(facts);
    ls_status status = facts ? ls_comm_broadcast_json(comm, &leaders, err) : ls_fail_memory(err);
    if (status == LS_OK && comm)
        status = ls_facts_agree(facts, ls_comm_name(comm, ls_comm_rank(comm)), leaders,
                                ls_comm_name(comm, 0), err);
    json_decref(leaders);
    json_decref(facts);
    return status == LS_OK && comm ? ls_comm_barrier(comm, err) : status;
}

ls_status ls_comm_all_gather_bytes(ls_comm *comm, ls_writer *own, size_t most,
                                   ls_rank_messages *received, ls_error *err)
{
    const size_t count = comm ? ls_comm_size(comm) : 1;
    *received =
        (ls_rank_messages){own->failed ? NULL : calloc(count, sizeof *received->by_rank), count};
    if (!received->by_rank) {
        ls_buffer_release(&own->bytes);
        return ls_fail_memory(err);
    }
    received->by_rank[comm ? ls_comm_rank(comm) : 0] = own->bytes;
    *own = (ls_writer){0};
    return comm ? ls_comm_all_gather(comm, most, received->by_rank, err) : LS_OK;
}

void ls_rank_messages_release(ls_rank_messages *received)
{
    for (size_t i = 0; received->by_rank && i < received->count; i++)
        ls_buffer_release(&received->by_rank[i]);
    free(received->by_rank);
    *received = (ls_rank_messages){0};
}
