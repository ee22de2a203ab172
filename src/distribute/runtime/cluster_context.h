/* This task among the others of its job: its port, its team or its servers, and any devices that it
 * drives on them. */
#ifndef LS_DISTRIBUTE_RUNTIME_CLUSTER_CONTEXT_H
#define LS_DISTRIBUTE_RUNTIME_CLUSTER_CONTEXT_H

#include "comm/collective/small_collectives.h"
#include "distribute/placement/open_devices.h"
#include "distribute/ps/async_worker.h"
#include "distribute/ps/coordinator.h"
#include "distribute/shards/shard_client.h"

/* An accelerator that is not wished for has no client. */
typedef struct ls_acceleration {
    ls_accelerator own, scoring;
    ls_keys *keys;
    ls_arena arena;
} ls_acceleration;

/* A process alone has only the placement, which is borrowed. */
typedef struct ls_presence {
    const ls_placement *placement;
    ls_node *node;
    ls_team *team;
    struct ls_remote *remote;
    ls_holders *holders;           /* of sharded variables */
    ls_acceleration *acceleration; /* NULL on CPUs alone */

    /* With servers, one of these. */
    ls_dispatch *dispatch;
    ls_follower follower;
    bool servers_linger; /* the other workers may need them after the chief has left */
} ls_presence;

/* Meets the others, and checks that they have the same `purpose`, such as "train", and settings. A
 * task that `listens` opens its port for an evaluator, even with no other trainer. It connects to
 * any accelerator, which may complete the placement. Close it after a failure too. */
ls_status ls_presence_open(ls_placement *placement, const ls_settings *settings,
                           const char *purpose, bool listens, ls_presence *presence, ls_error *err);

/* `why`, unless it is NULL or holds LS_OK, becomes the others' error. Leaving alone keeps the
 * memory of this worker's shards, and its accelerator. */
void ls_presence_leave(ls_presence *presence, const ls_error *why);
void ls_presence_close(ls_presence *presence, const ls_error *why);

/* Before that, a chief with servers may give the other workers its report, or say why there is
 * none. */
void ls_presence_dismiss_followers(ls_presence *presence, json_t *report, const ls_error *why);

/* To its team, or to the servers. */
uint64_t ls_presence_bytes_sent(const ls_presence *presence);

#endif
