/* Forms a communicator of processes. Each rank sends its UCX address to rank 0, the leader, which
 * sends the whole list back once it has them all. Addresses thus only ever come from authenticated
 * tasks. */
#include <math.h>

#include "base/numbers.h"
#include "base/os/clock.h"
#include "comm/collective/call.h"
#include "comm/connection/endpoint.h"
#include "comm/transport/ucx.h"

#ifdef LS_HAVE_UCX

enum { MOST_PEER_INFO = 33 << 10, MOST_NAMED = 8 };

typedef struct peer_info {
    size_t count, rank;
    ls_text host, ucx_version, address;
} peer_info;

typedef struct join_state {
    ls_endpoint *endpoint;
    const char *service;
    ls_connection *cancel_on;
    ls_comm *comm;
    ls_ucx *ucx;
    ls_failure_detector *detector;
    ls_connection **conns; /* by rank, until the failure detector has them */
    ls_buffer *peer_infos; /* by rank */
    ls_text *addresses;
    ls_text *hosts;
    ls_buffer message;
    ls_arena arena;
} join_state;

static ls_status write_own_peer_info(join_state *join, ls_error *err)
{
    const ls_comm *comm = join->comm;
    const ls_address *own = &join->endpoint->address;
    ls_status status = ls_ucx_open(own, comm, &join->ucx, err);
    if (status == LS_OK)
        status = ls_failure_detector_create(join->endpoint, comm, &join->detector, err);
    if (status != LS_OK) {
        ls_error_prefix(err, "{peer:%s}", comm->names[comm->rank]);
        return status;
    }
    ls_writer ours = {0};
    ls_write_word(&ours, comm->size);
    ls_write_word(&ours, comm->rank);
    ls_write_text(&ours, ls_text_of(ls_address_host(own).text));
    ls_ucx_describe(join->ucx, &ours);
    join->peer_infos[comm->rank] = ours.bytes;
    return ours.failed ? ls_fail_memory(err) : LS_OK;
}

static peer_info read_peer_info(ls_reader *reader)
{
    peer_info info = {.count = ls_read_word(reader, SIZE_MAX)};
    info.rank = ls_read_word(reader, SIZE_MAX);
    info.host = ls_read_text(reader);
    info.ucx_version = ls_read_text(reader);
    info.address = ls_read_text(reader);
    reader->failed |= info.rank >= info.count || info.address.length == 0;
    return info;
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
    ls_reader reader = ls_reader_of(join->peer_infos);
    const ls_text version = read_peer_info(&reader).ucx_version;
    reader = ls_reader_of(&join->message);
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
    if (!ls_text_equal(theirs->ucx_version, version))
        return ls_fail(
            err, LS_CONFLICT,
            "{peer:%s} has UCX %.*s, but {peer:%s} has UCX %.*s; install one version everywhere",
            name, LS_QUOTED(theirs->ucx_version), leader, LS_QUOTED(version));
    return LS_OK;
}

static ls_status receive_peer_info(join_state *join, ls_connection *conn, ls_error *err)
{
    const double deadline = ls_now() + join->comm->timeout;
    while (!ls_connection_poll(conn, LS_CANCEL_POLL_SECONDS)) {
        LS_TRY(ls_connection_check(join->cancel_on, err));
        if (ls_now() >= deadline)
            return ls_fail(err, LS_IO_ERROR,
                           "{peer:%s} came, but did not start UCX within %g s; see its log",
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
    join->peer_infos[theirs.rank] = join->message;
    join->message = (ls_buffer){0};
    return LS_OK;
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
        LS_TRY(ls_connection_check(join->cancel_on, err));
        const double left = deadline - ls_now();
        LS_TRY(ls_endpoint_accept(join->endpoint, join->service, fmin(left, LS_CANCEL_POLL_SECONDS),
                                  &conn, err));
        if (conn)
            LS_TRY(admit(join, conn, err));
        else if (left <= 0)
            return name_the_absent(join, absent, err);
    }
}

static ls_status read_pack(join_state *join, ls_error *err)
{
    ls_comm *comm = join->comm;
    ls_reader reader = ls_reader_of(&join->message);
    for (size_t rank = 0; rank < comm->size; rank++) {
        const peer_info each = read_peer_info(&reader);
        reader.failed |= each.rank != rank;
        join->addresses[rank] = each.address;
        join->hosts[rank] = each.host;
        while (!ls_text_equal(join->hosts[comm->hosts[rank]], each.host))
            comm->hosts[rank]++;
    }
    return reader.failed || reader.left > 0 ? refuse_peer_info(comm->names[0], err) : LS_OK;
}

static ls_status lead(join_state *join, ls_error *err)
{
    const size_t size = join->comm->size;
    LS_TRY(write_own_peer_info(join, err));
    LS_TRY(gather_peer_infos(join, err));
    join->message.size = 0;
    for (size_t rank = 0; rank < size; rank++)
        if (!ls_buffer_append(&join->message, join->peer_infos[rank].data,
                              join->peer_infos[rank].size))
            return ls_fail_memory(err);
    LS_TRY(read_pack(join, err));
    for (size_t rank = 1; rank < size; rank++)
        ls_failure_detector_add(join->detector, rank, join->conns[rank]);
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
    const ls_buffer *ours = &join->peer_infos[comm->rank];
    ls_connection **conn = &join->conns[0];
    for (;;) {
        /* Dialling comes first, so that the leader hears why if UCX does not start. */
        LS_TRY(ls_endpoint_dial_cancellable(join->endpoint, leader, join->service, join->cancel_on,
                                            conn, err));
        if (!join->ucx) LS_TRY(write_own_peer_info(join, err));
        (void)ls_connection_send(*conn, ours->data, ours->size, NULL);
        while (!ls_connection_poll(*conn, LS_CANCEL_POLL_SECONDS))
            LS_TRY(ls_connection_check(join->cancel_on, err));
        const ls_status status =
            ls_connection_receive(*conn, comm->size * MOST_PEER_INFO, &join->message, err);
        if (status == LS_OK) break;
        if (ls_connection_ending_of(*conn) != LS_CONNECTION_UNTAKEN) return status;
        /* That was the leader's endpoint from its last communicator. */
        ls_connection_close(*conn, NULL);
        *conn = NULL;
    }
    LS_TRY(read_pack(join, err));
    ls_failure_detector_add(join->detector, 0, *conn);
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
    ls_failure_detector_destroy(join->detector);
    ls_ucx_close(join->ucx);
}

static ls_status assemble(join_state *join, const ls_member *leader, ls_error *err)
{
    const size_t size = join->comm->size;
    join->conns = LS_NEW(&join->arena, ls_connection *, size);
    join->peer_infos = LS_NEW(&join->arena, ls_buffer, size);
    join->addresses = LS_NEW(&join->arena, ls_text, size);
    join->hosts = LS_NEW(&join->arena, ls_text, size);
    LS_TRY(ls_arena_check(&join->arena, err));

    const ls_status status = join->comm->rank == 0 ? lead(join, err) : follow(join, leader, err);
    if (status == LS_OK)
        ls_ucx_connect(join->ucx, join->comm, join->detector, join->addresses);
    else
        call_off(join, err);
    for (size_t rank = 0; rank < size; rank++)
        ls_buffer_release(&join->peer_infos[rank]);
    return status == LS_OK ? ls_comm_check_routes(join->comm, err) : status;
}

#endif

ls_status ls_comm_join_for(ls_endpoint *endpoint, const char *service, ls_connection *client,
                           const ls_member *members, size_t count, size_t rank, ls_comm **out,
                           ls_error *err)
{
    if (count <= 1) return ls_comm_create(members, count, rank, INFINITY, out, err);
    *out = NULL;
#ifdef LS_HAVE_UCX
    if (!endpoint) return ls_fail_null(err, "endpoint");
    join_state join = {.endpoint = endpoint, .service = service, .cancel_on = client};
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
#else
    (void)endpoint, (void)service, (void)client;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build cannot train across processes, as it has no UCX; install libucx-dev "
                   "and libsodium-dev, and build lockstep again");
#endif
}

ls_status ls_comm_join(ls_endpoint *endpoint, const ls_member *members, size_t count, size_t rank,
                       ls_comm **out, ls_error *err)
{
    return ls_comm_join_for(endpoint, LS_COMM_SERVICE, NULL, members, count, rank, out, err);
}
