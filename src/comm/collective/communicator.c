/* A team's life, whatever carries its messages. */
#include "comm/collective/call.h"

ls_status ls_team_create(const ls_member *members, size_t count, size_t rank, double timeout,
                         ls_team **out, ls_error *err)
{
    *out = NULL;
    if (rank >= count || count > LS_MOST_TASKS)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "there is no rank %zu in a team of %zu; a team has 1 to %d tasks", rank,
                       count, LS_MOST_TASKS);
    ls_arena arena = {0};
    ls_team *team = LS_NEW(&arena, ls_team, 1);
    ls_team made = {.rank = rank, .size = count, .timeout = timeout};
    made.names = LS_NEW(&arena, const char *, count);
    made.hosts = LS_NEW(&arena, size_t, count);
    made.transfers = LS_NEW(&arena, ls_transfer, LS_TRANSFERS_A_PEER * count);
    made.lengths = LS_NEW(&arena, uint64_t, count);
    for (size_t i = 0; i < count && made.names; i++)
        made.names[i] = members && members[i].name ? ls_arena_format(&arena, "%s", members[i].name)
                                                   : ls_arena_format(&arena, "rank %zu", i);
    if (!team || arena.failed) {
        ls_arena_release(&arena);
        return ls_fail_memory(err);
    }
    made.arena = arena;
    *team = made;
    *out = team;
    return LS_OK;
}

ls_status ls_team_failure(const ls_team *team, ls_error *err)
{
    if (err && team->failure.status != LS_OK) *err = team->failure;
    return team->failure.status;
}

ls_status ls_team_fail(ls_team *team, ls_error *err, ls_status status, const char *format, ...)
{
    if (team->failure.status != LS_OK) return ls_team_failure(team, err);
    va_list values;
    va_start(values, format);
    ls_error_vset(&team->failure, status == LS_OK ? LS_IO_ERROR : status, format, values);
    va_end(values);
    if (team->transport) team->transport->fail(team->self, &team->failure);

    while (team->open) {
        ls_call *call = team->open;
        team->open = call->next;
        call->team = NULL;
        ls_arena orphaned = call->orphaned;
        ls_arena_release(&orphaned);
    }
    return ls_team_failure(team, err);
}

void ls_team_leave(ls_team *team, const ls_error *why)
{
    if (!team) return;
    const char *name = team->names[team->rank];
    if (why)
        (void)ls_team_fail(team, NULL, why->status, "%s: %s", name, why->message);
    else if (team->open)
        (void)ls_team_fail(team, NULL, LS_CONFLICT, "%s left in the middle of an all-reduce", name);
    if (team->transport) team->transport->leave(team->self, team->finished);
    ls_arena arena = team->arena;
    ls_arena_release(&arena);
}

size_t ls_team_rank(const ls_team *team)
{
    return team->rank;
}

size_t ls_team_size(const ls_team *team)
{
    return team->size;
}

const char *ls_team_name(const ls_team *team, size_t rank)
{
    return team->names[rank];
}

uint64_t ls_team_bytes_sent(const ls_team *team)
{
    return team->bytes_sent;
}

void ls_team_set_hosts(ls_team *team, const size_t *hosts)
{
    memcpy(team->hosts, hosts, team->size * sizeof *hosts);
}
