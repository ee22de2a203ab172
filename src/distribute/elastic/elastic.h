/* Who trains in an elastic job. The chief keeps a roster, and each other worker a connection to it,
 * which outlasts any group. So the chief alone decides who is in a group, and knows at once who is
 * not worth waiting for.
 *
 * A worker that is in no group sends a word: the number of the run that it holds, or 0. The chief
 * answers it once, with an outcome and, unless the job has failed, an object that has some of
 *
 *     run        the number of the chief's run
 *     briefing   for a worker that does not hold that run
 *     group      the service of a group to join now, whose `tasks` are listed by name
 *     report     of a job that has ended
 */
#ifndef LS_DISTRIBUTE_ELASTIC_ELASTIC_H
#define LS_DISTRIBUTE_ELASTIC_ELASTIC_H

#include <stdatomic.h>

#include "comm/collective/communicator.h"
#include "distribute/placement/placement.h"

/* All is borrowed. */
typedef struct ls_elastic_task {
    const ls_placement *placement; /* of the whole cluster */
    ls_endpoint *endpoint;
    const atomic_bool *stopping;                /* ends any wait, with LS_INTERRUPTED */
    void (*emit)(void *context, json_t *event); /* takes it over */
    void *context;
} ls_elastic_task;

/* The chief's side. It has no thread, and answers only during these calls. */

typedef struct ls_roster ls_roster;

ls_status ls_roster_create(ls_elastic_task task, ls_roster **out, ls_error *err);

/* Gives every worker the report, or else the reason why there is none. */
void ls_roster_close(ls_roster *roster, json_t *report, const ls_error *why);

/* Both take the briefing over. The first begins a run, which the next group opens together. After
 * the second, a worker must have opened it alone to be taken into a group. */
ls_status ls_roster_begin_run(ls_roster *roster, json_t *briefing, ls_error *err);
ls_status ls_roster_publish_run(ls_roster *roster, json_t *briefing, ls_error *err);

/* Forms a group of at least `least`, or gives NULL for the chief alone. The last group must have
 * been left, for the `failure`, which holds LS_OK if there was none. */
ls_status ls_roster_form_group(ls_roster *roster, size_t least, ls_error failure, ls_comm **out,
                               ls_error *err);

/* For a group that has just run a loop: whether a new one would have more workers. */
bool ls_roster_has_newcomer(ls_roster *roster);

/* Any other worker's side. Starts with only its task. */
typedef struct ls_membership {
    ls_elastic_task task;
    ls_connection *chief;
} ls_membership;

/* What the chief asks next. All is the caller's to release. */
typedef struct ls_summons {
    uint64_t run;
    json_t *briefing; /* unless this worker holds that run */
    ls_comm *comm;    /* NULL if it is first to open the run alone */
    json_t *report;   /* in place of all those, once the job has ended */
} ls_summons;

/* Waits for that, and dials again if the connection breaks. `held_run` may be 0. */
ls_status ls_membership_await(ls_membership *membership, uint64_t held_run, ls_summons *out,
                              ls_error *err);
void ls_membership_close(ls_membership *membership, const ls_error *why);

#endif
