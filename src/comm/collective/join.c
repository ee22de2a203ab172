/* How processes form a team. Each dials the leader and hands in a card, and when all have, the
 * leader gives everyone the whole pack. UCX addresses thus only ever come from proven tasks. */
#include <math.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/os/clock.h"
#include "comm/collective/call.h"
#include "comm/connection/endpoint.h"
#include "comm/transport/ucx.h"

enum { MOST_ADDRESS = 32 << 10, MOST_NAMED = 8 };

/* The worker's address follows it. */
typedef struct card {
    uint64_t count, rank, address_size;
    char ucx[24], host[64];
} card;

typedef struct meeting {
    ls_node *node;
    const char *purpose;
    ls_link *tether;
    ls_team *team;
    ls_ucx *ucx;
    ls_watch *watch;
    ls_link **links;  /* by rank, until the watch has them */
    ls_buffer *cards; /* by rank */
    ls_text *addresses;
    const char **hosts;
    ls_buffer message;
    ls_arena arena;
} meeting;

static ls_status write_own_card(meeting *join, ls_error *err)
{
    const ls_team *team = join->team;
    const ls_address *own = &join->node->address;
    ls_status status = ls_ucx_open(own, team, &join->ucx, err);
    if (status == LS_OK) status = ls_watch_create(join->node, team, &join->watch, err);
    if (status != LS_OK) {
        ls_error_prefix(err, "%s", team->names[team->rank]);
        return status;
    }
    const ls_text address = ls_ucx_address(join->ucx);
    card ours = {team->size, team->rank, address.length};
    (void)snprintf(ours.ucx, sizeof ours.ucx, "%s", ls_ucx_version(join->ucx));
    (void)snprintf(ours.host, sizeof ours.host, "%.63s", ls_address_host(own).text);
    ls_buffer *into = &join->cards[team->rank];
    if (!ls_buffer_append(into, &ours, sizeof ours) ||
        !ls_buffer_append(into, address.bytes, address.length))
        return ls_fail_memory(err);
    return LS_OK;
}

/* Reads the card at the start of `rest`, and moves past it and its address. */
static bool read_card(ls_text *rest, card *out)
{
    if (rest->length < sizeof *out) return false;
    memcpy(out, rest->bytes, sizeof *out);
    if (out->address_size == 0 || out->address_size > rest->length - sizeof *out) return false;
    rest->bytes += sizeof *out + out->address_size;
    rest->length -= sizeof *out + out->address_size;
    return memchr(out->ucx, 0, sizeof out->ucx) && memchr(out->host, 0, sizeof out->host);
}

static ls_status refuse_card(const char *giver, ls_error *err)
{
    return ls_fail(err, LS_IO_ERROR, "%s broke the protocol of joining a team", giver);
}

static ls_status judge_card(const meeting *join, const ls_link *link, card *theirs, ls_error *err)
{
    const ls_team *team = join->team;
    const char *name = ls_link_peer(link), *leader = team->names[0];
    const char *advice = "give every task the same cluster, and an index of its own";
    ls_text rest = {join->message.data, join->message.size};
    if (!read_card(&rest, theirs) || rest.length > 0 || theirs->rank >= theirs->count)
        return refuse_card(name, err);
    if (theirs->count != team->size)
        return ls_fail(err, LS_CONFLICT, "%s counts %zu tasks in the team, but %s counts %zu; %s",
                       name, (size_t)theirs->count, leader, team->size, advice);
    const ls_link *rival = join->links[theirs->rank];
    if (rival)
        return ls_fail(err, LS_CONFLICT, "both %s at %s and %s at %s claim rank %zu; %s",
                       ls_link_peer(rival), ls_address_host(&rival->from).text, name,
                       ls_address_host(&link->from).text, (size_t)theirs->rank, advice);
    if (theirs->rank == 0 || strcmp(name, team->names[theirs->rank]) != 0)
        return ls_fail(err, LS_CONFLICT, "%s claims rank %zu, which belongs to %s; %s", name,
                       (size_t)theirs->rank, team->names[theirs->rank], advice);
    if (strcmp(theirs->ucx, ls_ucx_version(join->ucx)) != 0)
        return ls_fail(err, LS_CONFLICT,
                       "%s has UCX %s, but %s has UCX %s; install one version everywhere", name,
                       theirs->ucx, leader, ls_ucx_version(join->ucx));
    return LS_OK;
}

static ls_link_ending ending_of(ls_link *link)
{
    ls_node_lock(link->node);
    const ls_link_ending ending = link->ending;
    ls_node_unlock(link->node);
    return ending;
}

static ls_status receive_card(meeting *join, ls_link *link, ls_error *err)
{
    const double deadline = ls_now() + join->team->timeout;
    while (!ls_link_poll(link, LS_TETHER_SECONDS)) {
        LS_TRY(ls_link_check(join->tether, err));
        if (ls_now() >= deadline)
            return ls_fail(err, LS_IO_ERROR,
                           "%s came, but did not start UCX within %g s; see its log",
                           ls_link_peer(link), join->team->timeout);
    }
    return ls_link_receive(link, sizeof(card) + MOST_ADDRESS, &join->message, err);
}

static ls_status admit(meeting *join, ls_link *link, ls_error *err)
{
    card theirs;
    const ls_status received = receive_card(join, link, err);
    /* One that was gone before we began may have been started again since. */
    if (ending_of(link) == LS_LINK_LOST) {
        ls_link_close(link, NULL);
        return LS_OK;
    }
    const ls_status status = received == LS_OK ? judge_card(join, link, &theirs, err) : received;
    if (status != LS_OK) {
        ls_link_close(link, err);
        return status;
    }
    join->links[theirs.rank] = link;
    join->cards[theirs.rank] = join->message;
    join->message = (ls_buffer){0};
    return LS_OK;
}

static ls_status name_the_absent(meeting *join, size_t absent, ls_error *err)
{
    const ls_team *team = join->team;
    ls_error_set(err, LS_IO_ERROR, "%s", "");
    for (size_t rank = 1, named = 0; rank < team->size && named < MOST_NAMED; rank++)
        if (!join->links[rank])
            ls_error_append(err, "%s%s", named++ ? ", " : "", team->names[rank]);
    if (absent > MOST_NAMED) ls_error_append(err, " and %zu more", absent - MOST_NAMED);
    ls_error_append(err,
                    " did not join within %g s; check that every task has started and can reach %s "
                    "at %s, port %u, or raise --timeout",
                    team->timeout, team->names[0], ls_address_host(&join->node->address).text,
                    ls_node_port(join->node));
    ls_node_mention_strangers(join->node, err);
    return LS_IO_ERROR;
}

/* Those who wait for the pack send nothing, so anything from one of them is its end. */
static ls_status count_absent(meeting *join, size_t *absent, ls_error *err)
{
    *absent = 0;
    for (size_t rank = 1; rank < join->team->size; rank++) {
        ls_link *link = join->links[rank];
        *absent += !link;
        if (!link || !ls_link_poll(link, 0)) continue;
        LS_TRY(ls_link_receive(link, 0, &join->message, err));
        return refuse_card(ls_link_peer(link), err);
    }
    return LS_OK;
}

static ls_status gather_cards(meeting *join, ls_error *err)
{
    const double deadline = ls_now() + join->team->timeout;
    for (;;) {
        size_t absent = 0;
        ls_link *link = NULL;
        LS_TRY(count_absent(join, &absent, err));
        if (absent == 0) return LS_OK;
        LS_TRY(ls_link_check(join->tether, err));
        const double left = deadline - ls_now();
        LS_TRY(
            ls_node_accept(join->node, join->purpose, fmin(left, LS_TETHER_SECONDS), &link, err));
        if (link)
            LS_TRY(admit(join, link, err));
        else if (left <= 0)
            return name_the_absent(join, absent, err);
    }
}

static ls_status read_pack(meeting *join, ls_error *err)
{
    ls_team *team = join->team;
    ls_text rest = {join->message.data, join->message.size};
    for (size_t rank = 0; rank < team->size; rank++) {
        const char *start = rest.bytes;
        card each;
        if (!read_card(&rest, &each) || each.rank != rank) return refuse_card(team->names[0], err);
        join->addresses[rank] = (ls_text){start + sizeof each, each.address_size};
        join->hosts[rank] = start + offsetof(card, host);
        while (strcmp(join->hosts[team->hosts[rank]], each.host) != 0)
            team->hosts[rank]++;
    }
    return rest.length == 0 ? LS_OK : refuse_card(team->names[0], err);
}

static ls_status lead(meeting *join, ls_error *err)
{
    const size_t size = join->team->size;
    LS_TRY(write_own_card(join, err));
    LS_TRY(gather_cards(join, err));
    join->message.size = 0;
    for (size_t rank = 0; rank < size; rank++)
        if (!ls_buffer_append(&join->message, join->cards[rank].data, join->cards[rank].size))
            return ls_fail_memory(err);
    LS_TRY(read_pack(join, err));
    for (size_t rank = 1; rank < size; rank++)
        ls_watch_add(join->watch, rank, join->links[rank]);
    /* From here on, the watch reports a link that fails. */
    for (size_t rank = 1; rank < size; rank++) {
        (void)ls_link_send(join->links[rank], join->message.data, join->message.size, NULL);
        join->links[rank] = NULL;
    }
    return LS_OK;
}

static ls_status follow(meeting *join, const ls_member *leader, ls_error *err)
{
    const ls_team *team = join->team;
    const ls_buffer *ours = &join->cards[team->rank];
    ls_link **link = &join->links[0];
    for (;;) {
        /* Dialling comes first, so that the leader hears why if UCX does not start. */
        LS_TRY(ls_node_dial_tethered(join->node, leader, join->purpose, join->tether, link, err));
        if (!join->ucx) LS_TRY(write_own_card(join, err));
        (void)ls_link_send(*link, ours->data, ours->size, NULL);
        while (!ls_link_poll(*link, LS_TETHER_SECONDS))
            LS_TRY(ls_link_check(join->tether, err));
        const ls_status status =
            ls_link_receive(*link, team->size * (sizeof(card) + MOST_ADDRESS), &join->message, err);
        if (status == LS_OK) break;
        if (ending_of(*link) != LS_LINK_UNTAKEN) return status;
        /* That was the leader's node from its last team. */
        ls_link_close(*link, NULL);
        *link = NULL;
    }
    LS_TRY(read_pack(join, err));
    ls_watch_add(join->watch, 0, *link);
    *link = NULL;
    return LS_OK;
}

static void call_off(meeting *join, const ls_error *why)
{
    /* Those who wait to be accepted should hear the reason too. */
    ls_link *late = NULL;
    for (size_t i = 1; join->team->rank == 0 && i < join->team->size; i++)
        if (!join->links[i] && ls_node_accept(join->node, join->purpose, 0, &late, NULL) == LS_OK)
            join->links[i] = late;
    for (size_t rank = 0; rank < join->team->size; rank++)
        ls_link_close(join->links[rank], why);
    ls_watch_destroy(join->watch);
    ls_ucx_close(join->ucx);
}

static ls_status assemble(meeting *join, const ls_member *leader, ls_error *err)
{
    const size_t size = join->team->size;
    join->links = LS_NEW(&join->arena, ls_link *, size);
    join->cards = LS_NEW(&join->arena, ls_buffer, size);
    join->addresses = LS_NEW(&join->arena, ls_text, size);
    join->hosts = LS_NEW(&join->arena, const char *, size);
    LS_TRY(ls_arena_check(&join->arena, err));

    const ls_status status = join->team->rank == 0 ? lead(join, err) : follow(join, leader, err);
    if (status == LS_OK)
        ls_ucx_connect(join->ucx, join->team, join->watch, join->addresses);
    else
        call_off(join, err);
    for (size_t rank = 0; rank < size; rank++)
        ls_buffer_release(&join->cards[rank]);
    return status == LS_OK ? ls_team_meet(join->team, err) : status;
}

ls_status ls_team_join_for(ls_node *node, const char *purpose, ls_link *client,
                           const ls_member *members, size_t count, size_t rank, ls_team **out,
                           ls_error *err)
{
    if (count <= 1) return ls_team_create(members, count, rank, INFINITY, out, err);
    *out = NULL;
    LS_TRY(ls_ucx_check_built(err));
    if (!node) return ls_fail_null(err, "node");
    meeting join = {node, purpose, client};
    LS_TRY(ls_team_create(members, count, rank, node->timeout, &join.team, err));

    ls_error why; /* the others need it even if the caller does not */
    const ls_status status = assemble(&join, &members[0], &why);
    ls_buffer_release(&join.message);
    ls_arena_release(&join.arena);
    if (status == LS_OK) {
        *out = join.team;
        return LS_OK;
    }
    ls_team_leave(join.team, NULL);
    return ls_fail(err, status, "%s", why.message);
}

ls_status ls_team_join(ls_node *node, const ls_member *members, size_t count, size_t rank,
                       ls_team **out, ls_error *err)
{
    return ls_team_join_for(node, LS_TEAM_PURPOSE, NULL, members, count, rank, out, err);
}
