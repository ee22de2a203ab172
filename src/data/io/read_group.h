/* Workers that read the same input at the same time, and meet in rounds to divide its parsing. Each
 * still reads all of its own input, and takes the others' work only where their text was the same.
 * So a worker may leave at any point, and the rest go on alone, with the same result. */
#ifndef LS_DATA_IO_READ_GROUP_H
#define LS_DATA_IO_READ_GROUP_H

#include "base/arena.h"
#include "base/checksum.h"
#include "base/wire.h"

/* The calls are a communicator's, which lies in a higher layer. */
typedef struct ls_read_peers {
    size_t rank, count;
    ls_status (*all_gather)(void *context, ls_buffer *messages, ls_error *err);
    const char *(*name)(const void *context, size_t rank);
    void *context;
} ls_read_peers;

/* Starts as {peers}. */
typedef struct ls_read_group {
    ls_read_peers peers;
    bool ended;           /* for every worker, in the same round */
    size_t round_bytes;   /* the least that any offered; 0 until all have made an offer */
    double seconds_saved; /* by this worker's estimate, which its reader keeps */

    ls_writer own;       /* this round's message, to which the reader adds its share */
    ls_reader *shares;   /* by rank, after the meeting */
    ls_buffer *messages; /* by rank */
    ls_arena arena;
} ls_read_group;

static inline bool ls_reads_together(const ls_read_group *group)
{
    return group && !group->ended;
}

/* Begins a round. `offer` is the most text that this worker can hold in one, or 0 if it is not
 * ready. `text` stands for all that decides what the round's shares hold. */
void ls_read_group_begin(ls_read_group *group, size_t offer, ls_digest text);

/* Collective. Unless the texts were all the `same`, the shares are of no use and the group has
 * ended. It also ends once every worker finds that it loses time. */
ls_status ls_read_group_meet(ls_read_group *group, bool *same, ls_error *err);

/* Collective, and meets whatever round the others are in. Every worker that does not fail must call
 * it. It does nothing if the group is NULL or has ended, but for freeing the messages. */
ls_status ls_read_group_leave(ls_read_group *group, ls_error *err);

void ls_read_group_release(ls_read_group *group);

#endif
