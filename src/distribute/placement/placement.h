/* The placement options, checked against each other and resolved. Strategies differ in nothing
 * else. */
#ifndef LS_DISTRIBUTE_PLACEMENT_PLACEMENT_H
#define LS_DISTRIBUTE_PLACEMENT_PLACEMENT_H

#include "backend/arithmetic.h"
#include "base/json.h"
#include "base/optional.h"
#include "cluster/cluster.h"
#include "cluster/device.h"
#include "cluster/tpu.h"
#include "comm/collective/all_reduce.h"
#include "distribute/placement/device_request.h"
#include "distribute/placement/pace.h"
#include "distribute/placement/partitioner.h"

typedef enum ls_input_mode_kind {
    LS_INPUT_PER_REPLICA,
    LS_INPUT_PER_HOST,
    LS_INPUT_PER_HOST_V2,
    LS_INPUT_BROADCAST,
    LS_INPUT_SLICED
} ls_input_mode_kind;

extern const char *const ls_input_mode_names[];

/* job/table.c explains each. What was not given is 0 or NULL, and all is borrowed. */
typedef struct ls_placement_options {
    const char *strategy, *coordinator, *iterations_per_loop;
    size_t replicas, threads, num_shards;
    json_t *devices, *computation_shape;
    ls_optional cores_per_replica, packed_variables, max_staleness;
    ls_input_mode_kind input_mode;
    bool slices_scoring_input, shard_tables;
    ls_partition_options partition;
    ls_reduce_options reduce;
    double timeout;

    ls_plugin_options plugin;
    const char *tpu, *zone, *project, *tpu_job_name, *eval_device;
    bool single_core, spmd;
} ls_placement_options;

/* Starts as {0}. */
typedef struct ls_placement {
    const char *strategy; /* never "auto" */
    size_t threads;
    size_t worker, worker_count;
    size_t replica_count; /* of each worker; on a TPU, 0 until its cluster context has counted the
                             cores */
    size_t cores_per_replica;
    size_t copies;      /* of each variable */
    ls_device *devices; /* each replica's first */
    ls_input_mode_kind training_input, scoring_input;
    ls_pace pace;

    ls_cluster cluster;       /* empty unless the strategy uses it */
    const ls_member *remotes; /* the tasks whose devices this one drives */
    size_t remote_count;
    bool shards_tables; /* over the workers */

    ls_device_request device_request; /* of this task */
    ls_device_request *remote_wishes; /* by remote task */
    ls_device_request *scoring;       /* NULL unless that has a device of its own */
    ls_plugin_choice plugin;
    ls_tpu tpu; /* it has no source under other strategies */

    /* With servers, each worker takes whole batches alone, so `worker_count` is 1. */
    bool uses_servers;
    ls_partitioning partitioning;
    uint64_t staleness; /* UINT64_MAX for no bound */

    ls_reduce_options reduce;
    bool fixed_order; /* of the all-reduce */
    double timeout;
    ls_arena arena;
} ls_placement;

/* Release the placement after a failure too. */
ls_status ls_placement_resolve(const ls_placement_options *options, ls_placement *placement,
                               ls_error *err);
void ls_placement_release(ls_placement *placement);

/* Finds the devices, and the tasks that serve any remote ones, once the replicas are counted. */
ls_status ls_placement_assign_devices(const ls_placement_options *options, ls_placement *placement,
                                      ls_error *err);

/* Reads the rest of the accelerator's options, and checks that they fit the devices. */
ls_status ls_placement_read_accelerator(const ls_placement_options *options,
                                        ls_placement *placement, ls_error *err);

/* Takes the devices that the mesh gave, with each replica's cores together. */
ls_status ls_placement_take_devices(ls_placement *placement, const size_t *indices, size_t replicas,
                                    ls_error *err);

/* Whether any task that it trains on uses one. */
bool ls_placement_is_accelerated(const ls_placement *placement);

static inline bool ls_is_evaluator(const ls_placement *placement)
{
    return placement->cluster.role == LS_ROLE_EVALUATOR;
}

static inline bool ls_is_server(const ls_placement *placement)
{
    return placement->uses_servers && placement->cluster.role == LS_ROLE_SERVER;
}

/* Any worker but the chief, in a job with servers. */
static inline bool ls_is_async_worker(const ls_placement *placement)
{
    return placement->uses_servers && placement->cluster.role == LS_ROLE_TRAINER &&
           placement->cluster.rank > 0;
}

/* True for a process alone, too. */
static inline bool ls_is_chief(const ls_placement *placement)
{
    return placement->cluster.role == LS_ROLE_TRAINER && placement->worker == 0 &&
           !ls_is_async_worker(placement);
}

/* Those that train, whether in step or not. */
static inline size_t ls_placement_workers(const ls_placement *placement)
{
    return placement->uses_servers ? placement->cluster.trainer_count : placement->worker_count;
}

/* Scoring has no use for servers: the workers become synchronous, and hold the tables between them.
 */
void ls_placement_leave_servers(ls_placement *placement);

/* Drops the servers likewise, and also moves to any device that was chosen for scoring alone. */
void ls_placement_only_score(ls_placement *placement);

/* Whether this task uses the data that its caller gives. */
static inline bool ls_reads_data(const ls_placement *placement)
{
    return !ls_is_server(placement) &&
           (placement->worker == 0 || placement->training_input != LS_INPUT_BROADCAST);
}

/* What the user should know about this placement, as a list of texts. NULL when out of memory. */
json_t *ls_placement_warnings(const ls_placement *placement);
json_t *ls_placement_training_warnings(const ls_placement *placement, bool bf16);

/* The one of those about the precision, or NULL. */
const char *ls_precision_warning(const ls_placement *placement, bool bf16);

/* Replicas are numbered across all workers, and `local` ones within this one. */
static inline size_t ls_placement_replicas(const ls_placement *placement)
{
    return placement->worker_count * placement->replica_count;
}

static inline size_t ls_placement_replica(const ls_placement *placement, size_t local)
{
    return placement->worker * placement->replica_count + local;
}

static inline ls_replica_coord ls_coord_of_replica(const ls_placement *placement, size_t replica)
{
    const size_t each = placement->replica_count;
    return (ls_replica_coord){.worker = replica / each,
                              .worker_count = placement->worker_count,
                              .replica = replica % each,
                              .replica_count = each};
}

/* All of this worker's replicas together. */
static inline ls_replica_coord ls_coord_of_worker(const ls_placement *placement)
{
    return (ls_replica_coord){.worker = placement->worker,
                              .worker_count = placement->worker_count,
                              .replica = 0,
                              .replica_count = 1};
}

#endif
