/* Forms a communicator of processes. Each rank sends its address and its card to rank 0, the
 * leader, which sends the whole list back once it has them all. Addresses thus only ever come from
 * authenticated tasks. */
#include <math.h>

#include "base/os/clock.h"
#include "comm/collective/call.h"
#include "comm/transport/fabric.h"

enum { MOST_PEER_INFO = 33 << 10, MOST_NAMED = 8 };

typedef struct peer_info {
    size_t count, rank, port;
    ls_text host; /* empty from a task that listens on every interface */
    ls_fabric_card card;
} peer_info;

typedef struct join_state {
    ls_endpoint *endpoint;
    const char *service;
    ls_canceller canceller;
    ls_comm *comm;
    ls_fabric *fabric;
    uint64_t group;
    ls_connection **conns; /* by rank, until the failure detector has them */
    ls_writer *peer_infos; /* by rank */
    ls_fabric_card *cards;
    ls_text *hosts;
    ls_buffer message;
    ls_arena arena;
} join_state;

static ls_status keep_peer_info(join_state *join, const peer_info *info, ls_error *err)
{
    ls_writer *writer = &join->peer_infos[info->rank];
    ls_write_word(writer, info->count);
    ls_write_word(writer, info->rank);
    ls_write_word(writer, info->port);
    ls_write_text(writer, info->host);
    ls_fabric_card_write(writer, &info->card);
    return writer->failed ? ls_fail_memory(err) : LS_OK;
}

static peer_info read_peer_info(ls_reader *reader)
{
    peer_info info = {.count = ls_read_word(reader, SIZE_MAX)};
    info.rank = ls_read_word(reader, SIZE_MAX);
    info.port = ls_read_word(reader, LS_LAST_PORT);
    info.host = ls_read_text(reader);
    info.card = ls_fabric_card_read(reader);
    reader->failed |= info.rank >= info.count;
    return info;
}

static ls_status write_own_peer_info(join_state *join, ls_error *err)
{
    ls_comm *comm = join->comm;
    const ls_status status = ls_fabric_create(join->endpoint, comm, &join->fabric, err);
    if (status != LS_OK) {
        ls_error_prefix(err, "{peer:%s}", comm->names[comm->rank]);
        return status;
    }
    const ls_address *own = &join->endpoint->address;
    const ls_address_text number = ls_address_host(own);
    const char *loopback = own->any.sa_family == AF_INET ? "127.0.0.1" : "::1";
    const char *host = !ls_address_is_wide(own) ? number.text : comm->rank == 0 ? loopback : "";
    return keep_peer_info(join,
                          &(peer_info){.count = comm->size,
                                       .rank = comm->rank,
                                       .port = ls_address_port(own),
                                       .host = ls_text_of(host),
                                       .card = *ls_fabric_own_card(join->fabric)},
                          err);
}

static ls_status refuse_peer_info(const char *giver, ls_error *err)
{
    return ls_fail(err, LS_IO_ERROR, "{peer:%s} broke the protocol of joining the workers", giver);
}

static ls_status judge_peer_info(const join_state *join, const ls_connection *conn,
                                 peer_info *theirs, ls_error *err)
{
    const ls_comm *comm = join->comm;
    const char *name = ls_connection_peer(conn), *leader = comm->names[0];
    const char *advice = "give every task the same cluster, and an index of its own";
    ls_reader reader = ls_reader_of(&join->message);
    *theirs = read_peer_info(&reader);
    if (reader.failed || reader.left > 0) return refuse_peer_info(name, err);
    if (theirs->count != comm->size)
        return ls_fail(err, LS_CONFLICT,
                       "{peer:%s} counts %zu tasks in the job, but {peer:%s} counts %zu; %s", name,
                       theirs->count, leader, comm->size, advice);
    const ls_connection *rival = join->conns[theirs->rank];
    if (rival)
        return ls_fail(err, LS_CONFLICT,
                       "both {peer:%s} at %s and {peer:%s} at %s claim rank %zu; %s",
                       ls_connection_peer(rival), ls_address_host(&rival->from).text, name,
                       ls_address_host(&conn->from).text, theirs->rank, advice);
    if (theirs->rank == 0 || strcmp(name, comm->names[theirs->rank]) != 0)
        return ls_fail(err, LS_CONFLICT,
                       "{peer:%s} claims rank %zu, which belongs to {peer:%s}; %s", name,
                       theirs->rank, comm->names[theirs->rank], advice);
    return ls_fabric_admit(join->fabric, name, &theirs->card, err);
}

static ls_status receive_peer_info(join_state *join, ls_connection *conn, ls_error *err)
{
    const double deadline = ls_now() + join->comm->timeout;
    while (!ls_connection_poll(conn, LS_CANCEL_POLL_SECONDS)) {
        LS_TRY(ls_canceller_check(join->canceller, err));
        if (ls_now() >= deadline)
            return ls_fail(err, LS_IO_ERROR,
                           "{peer:%s} came, but did not get ready within %g s; see its log",
                           ls_connection_peer(conn), join->comm->timeout);
    }
    return ls_connection_receive(conn, MOST_PEER_INFO, &join->message, err);
}

static ls_status admit(join_state *join, ls_connection *conn, ls_error *err)
{
    peer_info theirs;
    const ls_status received = receive_peer_info(join, conn, err);
    /* One that was gone before we began may have been started again since. */
    if (ls_connection_ending_of(conn) == LS_CONNECTION_LOST) {
        ls_connection_close(conn, NULL);
        return LS_OK;
    }
    const ls_status status =
        received == LS_OK ? judge_peer_info(join, conn, &theirs, err) : received;
    if (status != LS_OK) {
        ls_connection_close(conn, err);
        return status;
    }
    join->conns[theirs.rank] = conn;
    const ls_address_text seen = ls_address_host(&conn->from);
    if (theirs.host.length == 0) theirs.host = ls_text_of(seen.text);
    return keep_peer_info(join, &theirs, err);
}

static ls_status name_the_absent(join_state *join, size_t absent, ls_error *err)
{
    const ls_comm *comm = join->comm;
    ls_error_set(err, LS_IO_ERROR, "%s", "");
    for (size_t rank = 1, named = 0; rank < comm->size && named < MOST_NAMED; rank++)
        if (!join->conns[rank])
            ls_error_append(err, "%s{peer:%s}", named++ ? ", " : "", comm->names[rank]);
    if (absent > MOST_NAMED) ls_error_append(err, " and %zu more", absent - MOST_NAMED);
    ls_error_append(err,
                    " did not join within %g s; check that every task has started and can reach "
                    "{peer:%s} at %s, port %u, or raise --timeout",
                    comm->timeout, comm->names[0], ls_address_host(&join->endpoint->address).text,
                    ls_endpoint_port(join->endpoint));
    ls_endpoint_mention_refusals(join->endpoint, err);
    return LS_IO_ERROR;
}

/* Ranks that wait for the list send nothing, so anything from one means that it has gone. */
static ls_status count_absent(join_state *join, size_t *absent, ls_error *err)
{
    *absent = 0;
    for (size_t rank = 1; rank < join->comm->size; rank++) {
        ls_connection *conn = join->conns[rank];
        *absent += !conn;
        if (!conn || !ls_connection_poll(conn, 0)) continue;
        LS_TRY(ls_connection_receive(conn, 0, &join->message, err));
        return refuse_peer_info(ls_connection_peer(conn), err);
    }
    return LS_OK;
}

static ls_status gather_peer_infos(join_state *join, ls_error *err)
{
    const double deadline = ls_now() + join->comm->timeout;
    for (;;) {
        size_t absent = 0;
        ls_connection *conn = NULL;
        LS_TRY(count_absent(join, &absent, err));
        if (absent == 0) return LS_OK;
        LS_TRY(ls_canceller_check(join->canceller, err));
        const double left = deadline - ls_now();
        LS_TRY(ls_endpoint_accept(join->endpoint, join->service, fmin(left, LS_CANCEL_POLL_SECONDS),
                                  &conn, err));
        if (conn)
            LS_TRY(admit(join, conn, err));
        else if (left <= 0)
            return name_the_absent(join, absent, err);
    }
}

/* In the list, loopback means the leader's machine. A follower knows a way there: the one by which
 * it came. */
static void note_member(join_state *join, const peer_info *info)
{
    ls_comm *comm = join->comm;
    const ls_address *way = comm->rank > 0 ? &join->conns[0]->from : NULL;
    const char *host = ls_arena_text(&comm->arena, info->host.bytes, info->host.length);
    if (way && host && (info->rank == 0 || (ls_is_loopback(host) && !ls_address_is_loopback(way))))
        host = ls_arena_format(&comm->arena, "%s", ls_address_host(way).text);
    const size_t port = way && info->rank == 0 ? ls_address_port(way) : info->port;
    comm->members[info->rank] = (ls_member){.name = comm->names[info->rank],
                                            .host = host,
                                            .port = ls_arena_format(&comm->arena, "%zu", port)};
}

static ls_status read_pack(join_state *join, ls_error *err)
{
    ls_comm *comm = join->comm;
    ls_reader reader = ls_reader_of(&join->message);
    join->group = ls_read_word(&reader, UINT64_MAX);
    for (size_t rank = 0; rank < comm->size; rank++) {
        const peer_info each = read_peer_info(&reader);
        if (reader.failed || each.rank != rank) return refuse_peer_info(comm->names[0], err);
        note_member(join, &each);
        join->cards[rank] = each.card;
        join->hosts[rank] = each.host;
        while (!ls_text_equal(join->hosts[comm->hosts[rank]], each.host))
            comm->hosts[rank]++;
    }
    LS_TRY(ls_arena_check(&comm->arena, err));
    return reader.left > 0 ? refuse_peer_info(comm->names[0], err) : LS_OK;
}

static ls_status write_pack(join_state *join, ls_error *err)
{
    ls_writer pack = {.bytes = join->message};
    ls_writer_clear(&pack);
    ls_write_word(&pack, ls_service_nonce());
    for (size_t rank = 0; rank < join->comm->size; rank++)
        ls_write_bytes(&pack, join->peer_infos[rank].bytes.data, join->peer_infos[rank].bytes.size);
    join->message = pack.bytes;
    return pack.failed ? ls_fail_memory(err) : LS_OK;
}

static ls_status lead(join_state *join, ls_error *err)
{
    const size_t size = join->comm->size;
    LS_TRY(write_own_peer_info(join, err));
    LS_TRY(gather_peer_infos(join, err));
    LS_TRY(write_pack(join, err));
    LS_TRY(read_pack(join, err));
    for (size_t rank = 1; rank < size; rank++)
        ls_failure_detector_add(ls_fabric_detector(join->fabric), rank, join->conns[rank]);
    /* From here on, the failure detector reports a connection that fails. */
    for (size_t rank = 1; rank < size; rank++) {
        (void)ls_connection_send(join->conns[rank], join->message.data, join->message.size, NULL);
        join->conns[rank] = NULL;
    }
    return LS_OK;
}

static ls_status follow(join_state *join, const ls_member *leader, ls_error *err)
{
    const ls_comm *comm = join->comm;
    const ls_buffer *ours = &join->peer_infos[comm->rank].bytes;
    ls_connection **conn = &join->conns[0];
    for (;;) {
        /* Dialling comes first, so that the leader hears why if the transport does not start. */
        LS_TRY(ls_endpoint_dial_cancellable(join->endpoint, leader, join->service, join->canceller,
                                            conn, err));
        if (!join->fabric) LS_TRY(write_own_peer_info(join, err));
        (void)ls_connection_send(*conn, ours->data, ours->size, NULL);
        while (!ls_connection_poll(*conn, LS_CANCEL_POLL_SECONDS))
            LS_TRY(ls_canceller_check(join->canceller, err));
        const ls_status status =
            ls_connection_receive(*conn, comm->size * MOST_PEER_INFO, &join->message, err);
        if (status == LS_OK) break;
        if (ls_connection_ending_of(*conn) != LS_CONNECTION_UNTAKEN) return status;
        /* That was the leader's endpoint from its last communicator. */
        ls_connection_close(*conn, NULL);
        *conn = NULL;
    }
    LS_TRY(read_pack(join, err));
    ls_failure_detector_add(ls_fabric_detector(join->fabric), 0, *conn);
    *conn = NULL;
    return LS_OK;
}

static void call_off(join_state *join, const ls_error *why)
{
    /* Those who wait to be accepted should hear the reason too. */
    ls_connection *late = NULL;
    for (size_t i = 1; join->comm->rank == 0 && i < join->comm->size; i++)
        if (!join->conns[i] &&
            ls_endpoint_accept(join->endpoint, join->service, 0, &late, NULL) == LS_OK)
            join->conns[i] = late;
    for (size_t rank = 0; rank < join->comm->size; rank++)
        ls_connection_close(join->conns[rank], why);
    ls_fabric_destroy(join->fabric);
}

static ls_status assemble(join_state *join, const ls_member *leader, ls_error *err)
{
    const size_t size = join->comm->size;
    join->conns = LS_NEW(&join->arena, ls_connection *, size);
    join->peer_infos = LS_NEW(&join->arena, ls_writer, size);
    join->cards = LS_NEW(&join->arena, ls_fabric_card, size);
    join->hosts = LS_NEW(&join->arena, ls_text, size);
    join->comm->members = LS_NEW(&join->comm->arena, ls_member, size);
    LS_TRY(ls_arena_check(&join->arena, err));
    LS_TRY(ls_arena_check(&join->comm->arena, err));

    ls_status status = join->comm->rank == 0 ? lead(join, err) : follow(join, leader, err);
    if (status == LS_OK)
        status = ls_fabric_connect(join->fabric, join->group, join->cards, join->canceller, err);
    else
        call_off(join, err);
    for (size_t rank = 0; rank < size; rank++)
        ls_buffer_release(&join->peer_infos[rank].bytes);
    return status;
}

ls_status ls_comm_join_for(ls_endpoint *endpoint, const char *service, ls_canceller canceller,
                           const ls_member *members, size_t count, size_t rank, ls_comm **out,
                           ls_error *err)
{
    if (count <= 1) return ls_comm_create(members, count, rank, INFINITY, out, err);
    *out = NULL;
    if (!endpoint) return ls_fail_null(err, "endpoint");
    join_state join = {.endpoint = endpoint, .service = service, .canceller = canceller};
    LS_TRY(ls_comm_create(members, count, rank, endpoint->timeout, &join.comm, err));

    ls_error why; /* the others need it even if the caller does not */
    why.status = assemble(&join, &members[0], &why);
    ls_buffer_release(&join.message);
    ls_arena_release(&join.arena);
    if (why.status == LS_OK)
        *out = join.comm;
    else
        ls_comm_leave(join.comm, NULL);
    return ls_error_pass(err, &why);
}

ls_status ls_comm_join(ls_endpoint *endpoint, const ls_member *members, size_t count, size_t rank,
                       ls_comm **out, ls_error *err)
{
    return ls_comm_join_for(endpoint, LS_COMM_SERVICE, (ls_canceller){0}, members, count, rank, out,
                            err);
}
