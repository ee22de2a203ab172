/* Small messages within a team, over its collectives. Each accepts a NULL team, of this task alone.
 */
#ifndef LS_COMM_COLLECTIVE_SMALL_COLLECTIVES_H
#define LS_COMM_COLLECTIVE_SMALL_COLLECTIVES_H

#include "base/wire.h"
#include "comm/collective/communicator.h"

/* Anything but bulk data fits in this. */
enum { LS_LONGEST_TALK = 1 << 28 };

static inline bool ls_team_leads(const ls_team *team)
{
    return !team || ls_team_rank(team) == 0;
}

/* Gives the others the first task's tree, which may be NULL. Theirs is destroyed. */
ls_status ls_team_tell(ls_team *team, json_t **tree, ls_error *err);

/* Fails with LS_CONFLICT unless every task has the first one's facts. They are an object, which is
 * taken over, and whose keys are phrases for the message, such as "the count of rows". */
ls_status ls_team_agree(ls_team *team, json_t *facts, ls_error *err);

/* Everyone's messages, by rank. Starts as {0}. */
typedef struct ls_round {
    ls_buffer *parts;
    size_t count;
} ls_round;

/* All-gathers what was written, which is taken over. Release the round after a failure too. */
ls_status ls_team_go_round(ls_team *team, ls_writer *own, size_t most, ls_round *round,
                           ls_error *err);
void ls_round_release(ls_round *round);

#endif
