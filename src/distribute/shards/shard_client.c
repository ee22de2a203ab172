/* Meets the holders, and parts from them. */
#include <math.h>
#include <stdlib.h>

#include "comm/collective/small_collectives.h"
#include "comm/connection/endpoint.h"
#include "distribute/shards/channels.h"

static ls_status create(const ls_placement *placement, ls_team *team, ls_holders **out,
                        ls_error *err)
{
    static const ls_keeper_calls calls = {
        ls_holders_add,        ls_holders_get, ls_holders_request, ls_holders_receive,
        ls_holders_initialize, ls_holders_put, ls_holders_push,    ls_holders_settle};
    const ls_cluster *cluster = &placement->cluster;
    ls_holders *holders = *out = calloc(1, sizeof *holders);
    if (!holders) return ls_fail_memory(err);
    const size_t count = team ? cluster->trainer_count : cluster->server_count;
    *holders = (ls_holders){{&calls, !team},
                            placement,
                            team ? cluster->trainers : cluster->servers,
                            .getting = PTHREAD_MUTEX_INITIALIZER,
                            .team = team};
    holders->lines = LS_NEW(&holders->arena, ls_line, count);
    holders->outgoing = LS_NEW(&holders->arena, ls_buffer, count);
    holders->incoming = LS_NEW(&holders->arena, ls_buffer, count);
    LS_TRY(ls_arena_check(&holders->arena, err));
    holders->count = count;
    return LS_OK;
}

static ls_status lead(ls_line *line, ls_node *node, const ls_member *server, uint64_t job,
                      size_t count, ls_error *err)
{
    ls_write_word(&line->request, job);
    ls_write_word(&line->request, count);
    return line->request.failed ? ls_fail_memory(err)
                                : ls_node_call(node, server, LS_CHIEF_PURPOSE, 0,
                                               &line->request.bytes, &line->link, err);
}

ls_status ls_holders_open_servers(const ls_placement *placement, ls_node *node, uint64_t job,
                                  ls_holders **out, ls_error *err)
{
    LS_TRY(create(placement, NULL, out, err));
    ls_holders *holders = *out;
    for (size_t i = 0; i < holders->count; i++) {
        ls_line *line = &holders->lines[i];
        LS_TRY(ls_is_follower(placement)
                   ? ls_node_dial(node, &holders->members[i], ls_purpose_for_job(job).text,
                                  &line->link, err)
                   : lead(line, node, &holders->members[i], job, holders->count, err));
    }
    /* A worker is then known to every server, and none will end without waiting for it. */
    return ls_holders_settle(&holders->keeper, err);
}

static void attend_teammate(void *slices, ls_link *link)
{
    (void)ls_service_attend(&(ls_service){slices, ls_link_peer(link), LS_REQUEST_PULL}, link, NULL);
}

/* Under most launchers, only the first task's address is known beforehand. */
static ls_status dial_teammate(ls_holders *holders, ls_node *node, size_t rank,
                               const ls_buffer *card, ls_error *err)
{
    ls_member peer = holders->members[rank];
    ls_reader reader = ls_reader_of(card);
    const ls_text host = ls_read_text(&reader);
    const unsigned port = (unsigned)ls_read_word(&reader, UINT16_MAX);
    LS_TRY(ls_reader_finish(&reader, peer.name, err));
    if (!peer.host) {
        peer.host = ls_arena_text(&holders->arena, host.bytes, host.length);
        peer.port = ls_arena_format(&holders->arena, "%u", port);
        LS_TRY(ls_arena_check(&holders->arena, err));
    }
    return ls_node_dial(node, &peer, LS_SHARDS_PURPOSE, &holders->lines[rank].link, err);
}

static ls_status accept_teammate(ls_holders *holders, ls_node *node, ls_error *err)
{
    ls_link *link = NULL;

    LS_TRY(ls_node_accept(node, LS_SHARDS_PURPOSE, holders->placement->timeout, &link, err));
    return link ? ls_attendants_add(&holders->attendants, link, attend_teammate,
                                    holders->own.slices, err)
                : ls_fail(err, LS_IO_ERROR,
                          "a worker did not reach the port of %s, as --shard-tables needs",
                          holders->placement->cluster.self->name);
}

ls_status ls_holders_open_team(const ls_placement *placement, ls_node *node, ls_team *team,
                               ls_holders **out, ls_error *err)
{
    LS_TRY(create(placement, team, out, err));
    ls_holders *holders = *out;
    const char *name = placement->cluster.self->name;
    holders->own = (ls_service){NULL, name, LS_REQUEST_PULL};
    LS_TRY(ls_slices_create(name, placement->worker, holders->count, &holders->own.slices, err));
    ls_node_offer(node, LS_SHARDS_PURPOSE);
    ls_writer card = {0};
    ls_write_text(&card, ls_text_of(ls_node_host(node).text));
    ls_write_word(&card, ls_node_port(node));
    ls_round cards;
    ls_status status = ls_team_go_round(team, &card, 2 * sizeof(ls_address_text), &cards, err);
    for (size_t rank = 0; status == LS_OK && rank < holders->count; rank++)
        if (rank != placement->worker)
            status = dial_teammate(holders, node, rank, &cards.parts[rank], err);
    ls_round_release(&cards);
    /* It fails at once if a worker has, where accepting would wait. */
    if (status == LS_OK) status = ls_team_barrier(team, err);
    for (size_t i = 1; status == LS_OK && i < holders->count; i++)
        status = accept_teammate(holders, node, err);
    return status;
}

void ls_holders_leave(ls_holders *holders, const ls_error *why, bool linger)
{
    if (!holders) return;
    const char *name = holders->placement->cluster.self->name;
    if (!why && holders->keeper.keeps_all && !ls_is_follower(holders->placement) &&
        holders->count > 0) {
        ls_write_word(ls_line_begin(holders->lines, LS_REQUEST_END), linger);
        (void)ls_lines_tell_all(holders, NULL);
    }
    ls_error reason = why ? *why : holders->failure;
    const ls_error *told = reason.status != LS_OK ? &reason : NULL;
    if (told) ls_error_prefix(&reason, "%s failed", name);
    for (size_t i = 0; i < holders->count; i++) {
        ls_link_close(holders->lines[i].link, told);
        holders->lines[i].link = NULL;
    }
    ls_attendants_dismiss(&holders->attendants, told ? 0 : (double)INFINITY, told);
    if (holders->failure.status == LS_OK)
        ls_error_set(&holders->failure, LS_CONFLICT, "%s has left the job that holds the tables",
                     name);
}

void ls_holders_destroy(ls_holders *holders)
{
    if (!holders) return;
    for (size_t i = 0; i < holders->count; i++) {
        ls_buffer_release(&holders->lines[i].request.bytes);
        ls_buffer_release(&holders->lines[i].reply.bytes);
        ls_buffer_release(&holders->incoming[i]);
    }
    ls_arena_release(&holders->own.arena);
    ls_slices_destroy(holders->own.slices);
    ls_arena_release(&holders->arena);
    free(holders);
}

ls_keeper *ls_holders_keeper(ls_holders *holders)
{
    return holders ? &holders->keeper : NULL;
}

uint64_t ls_holders_bytes_sent(const ls_holders *holders)
{
    return holders && !holders->team ? holders->bytes_sent : 0;
}

const char *ls_holders_stopper(const ls_holders *holders)
{
    return holders ? holders->stopper : NULL;
}

ls_status ls_holders_check(ls_holders *holders, ls_error *err)
{
    for (size_t i = 0; holders->failure.status == LS_OK && i < holders->count; i++)
        holders->failure.status = ls_link_check(holders->lines[i].link, &holders->failure);
    return ls_holders_status(holders, err);
}

ls_status ls_holders_start_over(ls_holders *holders, ls_error *err)
{
    if (!holders) return LS_OK;
    holders->counts_batches = false;
    if (!holders->team) return LS_OK;
    LS_TRY(ls_team_barrier(holders->team, err));
    ls_slices_clear(holders->own.slices);
    holders->variable_count = 0;
    return LS_OK;
}

void ls_holders_begin_step(ls_holders *holders, uint64_t step)
{
    holders->ticket = step + 1;
    for (size_t i = 0; i < holders->count; i++)
        holders->lines[i].writes = 0;
}

void ls_holders_end_step(ls_holders *holders)
{
    holders->ticket = 0;
}

void ls_holders_count_batches(ls_holders *holders)
{
    holders->counts_batches = true;
}
