/* Collectives for small control messages and JSON. Each accepts a NULL communicator, which stands
 * for this task alone. */
#ifndef LS_COMM_COLLECTIVE_SMALL_COLLECTIVES_H
#define LS_COMM_COLLECTIVE_SMALL_COLLECTIVES_H

#include "base/wire.h"
#include "comm/collective/communicator.h"

/* Anything but bulk data fits in this. */
enum { LS_LONGEST_CONTROL_MESSAGE = 1 << 28 };

static inline bool ls_comm_is_leader(const ls_comm *comm)
{
    return !comm || ls_comm_rank(comm) == 0;
}

/* Gives the others the first task's tree, which may be NULL. Theirs is destroyed. */
ls_status ls_comm_broadcast_json(ls_comm *comm, json_t **tree, ls_error *err);

/* Fails with LS_CONFLICT unless every task has the first one's facts. They are an object, which is
 * taken over, and whose keys are phrases for the message, such as "the count of --eval rows". */
ls_status ls_comm_agree(ls_comm *comm, json_t *facts, ls_error *err);

/* The same check between two named tasks, whose facts are both at hand and are borrowed. */
ls_status ls_facts_agree(json_t *ours, const char *name, json_t *theirs, const char *peer,
                         ls_error *err);

/* Everyone's messages, by rank. Starts as {0}. */
typedef struct ls_rank_messages {
    ls_buffer *by_rank;
    size_t count;
} ls_rank_messages;

/* All-gathers what was written, which is taken over. Release the messages after a failure too. */
ls_status ls_comm_all_gather_bytes(ls_comm *comm, ls_writer *own, size_t most,
                                   ls_rank_messages *received, ls_error *err);
void ls_rank_messages_release(ls_rank_messages *received);

#endif
