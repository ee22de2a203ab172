#include "data/io/read_group.h"

#include "base/numbers.h"

/* Many cores parse faster than a slow network carries the result. The margin lets the first rounds,
 * which pay for their memory, go by. */
static const double most_seconds_lost = 0.25;

typedef enum stance { LEAVES, STAYS, LOSES_TIME } stance;

static void write_head(ls_read_group *group, stance own, size_t offer, const ls_digest *text)
{
    ls_writer_clear(&group->own);
    ls_write_word(&group->own, own);
    ls_write_word(&group->own, offer);
    ls_write_bytes(&group->own, text->hex, LS_CHECKSUM_DIGITS);
}

void ls_read_group_begin(ls_read_group *group, size_t offer, ls_digest text)
{
    write_head(group, group->seconds_saved < -most_seconds_lost ? LOSES_TIME : STAYS, offer, &text);
}

static ls_status exchange(ls_read_group *group, ls_error *err)
{
    const ls_read_peers *peers = &group->peers;
    if (!group->messages) {
        group->messages = LS_NEW(&group->arena, ls_buffer, peers->count);
        group->shares = LS_NEW(&group->arena, ls_reader, peers->count);
    }
    if (group->arena.failed || group->own.failed) return ls_fail_memory(err);
    group->messages[peers->rank] = group->own.bytes;
    const ls_status status = peers->all_gather(peers->context, group->messages, err);
    for (size_t rank = 0; rank < peers->count; rank++)
        group->shares[rank] = ls_reader_of(&group->messages[rank]);
    group->messages[peers->rank] = (ls_buffer){0};
    return status;
}

ls_status ls_read_group_meet(ls_read_group *group, bool *same, ls_error *err)
{
    group->ended = true;
    LS_TRY(exchange(group, err));
    /* The fast wait for the slow, so only the slowest can tell whether the job gains. */
    bool all_lose = true;
    const void *first = NULL;
    *same = true;
    group->round_bytes = SIZE_MAX;
    for (size_t rank = 0; rank < group->peers.count; rank++) {
        ls_reader *head = &group->shares[rank];
        const uint64_t theirs = ls_read_word(head, LOSES_TIME);
        const size_t offer = ls_read_word(head, SIZE_MAX);
        const void *text = ls_read_bytes(head, LS_CHECKSUM_DIGITS, 1);
        if (!text || head->failed)
            return ls_fail_malformed(err, group->peers.name(group->peers.context, rank));
        if (!first) first = text;
        *same &= theirs != LEAVES && memcmp(text, first, LS_CHECKSUM_DIGITS) == 0;
        all_lose &= theirs == LOSES_TIME;
        group->round_bytes = ls_min(group->round_bytes, offer);
    }
    group->ended = !*same || all_lose;
    return LS_OK;
}

ls_status ls_read_group_leave(ls_read_group *group, ls_error *err)
{
    ls_status status = LS_OK;
    if (ls_reads_together(group)) {
        bool same = false;
        write_head(group, LEAVES, 0, &(ls_digest){0});
        status = ls_read_group_meet(group, &same, err);
    }
    if (group) ls_read_group_release(group);
    return status;
}

void ls_read_group_release(ls_read_group *group)
{
    for (size_t rank = 0; group->messages && rank < group->peers.count; rank++)
        ls_buffer_release(&group->messages[rank]);
    ls_buffer_release(&group->own.bytes);
    ls_arena_release(&group->arena);
    *group = (ls_read_group){.ended = true};
}
