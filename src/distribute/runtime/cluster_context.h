/* This task's connections to the rest of its job: its endpoint, its communicator or its servers,
 * and any devices that it drives. */
#ifndef LS_DISTRIBUTE_RUNTIME_CLUSTER_CONTEXT_H
#define LS_DISTRIBUTE_RUNTIME_CLUSTER_CONTEXT_H

#include "comm/collective/small_collectives.h"
#include "distribute/elastic/elastic.h"
#include "distribute/placement/device_set.h"
#include "distribute/ps/protocol.h"
#include "distribute/shards/shard_client.h"

/* A process alone has only the placement, which is borrowed. */
typedef struct ls_cluster_context {
    const ls_placement *placement;
    ls_endpoint *endpoint;
    ls_comm *comm;
    ls_shard_client *shard_client;          /* of sharded variables */
    ls_device_set devices, scoring_devices; /* with no driver, unless they were opened */
    ls_arena arena;

    /* With servers, one of these. */
    ls_coordinator *coordinator;
    ls_async_worker async_worker;
    bool servers_linger; /* the other workers may need them after the chief has left */

    /* In an elastic job, one of the first two. The placement is then the `group`: a copy of the
     * cluster's that counts only this group's workers. */
    ls_roster *roster;
    ls_membership membership;
    ls_placement group;
} ls_cluster_context;

/* Connects to the other tasks, and checks that they have the same `activity`, such as "train", and
 * `shared` values, which it takes over. A task that `listens` opens its port for an evaluator, even
 * with no other trainer. It opens the devices, which may complete the placement. Close it
 * after a failure too. */
ls_status ls_cluster_context_open(ls_placement *placement, json_t *shared, const char *activity,
                                  bool listens, ls_cluster_context *cluster_ctx, ls_error *err);

/* What the tasks compare as they start. It borrows `shared`, and is NULL when out of memory. */
json_t *ls_cluster_facts(const ls_placement *placement, json_t *shared, const char *activity);

/* Opens it for elastic training, in no group yet. It fills in the task's endpoint. */
ls_status ls_cluster_context_open_elastic(ls_elastic_task task, ls_cluster_context *cluster_ctx,
                                          ls_error *err);

/* Collective. Takes the communicator over, which is NULL for the chief alone. Any weights in the
 * last group's shards must have been destroyed. Leave after a failure too, and as below. */
ls_status ls_cluster_context_enter_group(ls_cluster_context *cluster_ctx, const ls_placement *whole,
                                         ls_comm *comm, ls_error *err);
void ls_cluster_context_leave_group(ls_cluster_context *cluster_ctx, const ls_error *why);

/* Fails, with the root cause, if the group can do no more. */
ls_status ls_cluster_context_check_group(const ls_cluster_context *cluster_ctx, ls_error *err);

/* `why`, unless it is NULL or holds LS_OK, becomes the others' error. Leaving alone keeps the
 * memory of this worker's shards and devices. */
void ls_cluster_context_leave(ls_cluster_context *cluster_ctx, const ls_error *why);
void ls_cluster_context_close(ls_cluster_context *cluster_ctx, const ls_error *why);

/* Before leaving, a chief with servers or a roster may give the other workers its report, or say
 * why there is none. */
void ls_cluster_context_dismiss_workers(ls_cluster_context *cluster_ctx, json_t *report,
                                        const ls_error *why);

/* To the other workers, or to the servers. */
uint64_t ls_cluster_context_bytes_sent(const ls_cluster_context *cluster_ctx);

#endif
