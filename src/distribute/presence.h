/* This task among the others of its job: its port, its team, and any devices that it drives on
 * them. */
#ifndef LS_DISTRIBUTE_PRESENCE_H
#define LS_DISTRIBUTE_PRESENCE_H

#include "comm/talk.h"
#include "distribute/placement.h"

/* A process alone has only the placement, which is borrowed. */
typedef struct ls_presence {
    const ls_placement *placement;
    ls_node *node;
    ls_team *team;
    struct ls_remote *remote;
} ls_presence;

/* Meets the others, and checks that they have the same `purpose`, such as "train", and settings. A
 * task that `listens` opens its port for an evaluator, even with no other trainer. Close it after a
 * failure too. */
ls_status ls_presence_open(const ls_placement *placement, const ls_settings *settings,
                           const char *purpose, bool listens, ls_presence *presence, ls_error *err);

/* `why`, unless it is NULL or holds LS_OK, becomes the others' error. */
void ls_presence_close(ls_presence *presence, const ls_error *why);

#endif
