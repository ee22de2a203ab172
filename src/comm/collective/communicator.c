/* Creates, fails and leaves a communicator, whatever its transport. */
#include "comm/collective/call.h"

ls_status ls_comm_create(const ls_member *members, size_t count, size_t rank, double timeout,
                         ls_comm **out, ls_error *err)
{
    *out = NULL;
    if (rank >= count || count > LS_MOST_TASKS)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "there is no rank %zu among %zu tasks; a job has 1 to %d tasks", rank, count,
                       LS_MOST_TASKS);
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

uint64_t ls_comm_bytes_sent(const ls_comm *comm)
{
    return comm->bytes_sent;
}
