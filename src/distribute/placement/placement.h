/* The placement options, checked against each other and resolved. Strategies differ in nothing
 * else. */
#ifndef LS_DISTRIBUTE_PLACEMENT_PLACEMENT_H
#define LS_DISTRIBUTE_PLACEMENT_PLACEMENT_H

#include <stddef.h>
#include <stdint.h>

#include "backend/arithmetic.h"
#include "base/json.h"
#include "base/optional.h"
#include "base/partition.h"
#include "cluster/device.h"
#include "cluster/tpu.h"
#include "comm/collective/all_reduce.h"
#include "graph/graph.h"

/* How many steps a loop runs before the host gets a turn. It changes no result. */

enum { LS_PACE_MEMORY = 20 };

typedef struct ls_pace {
    uint64_t steps;                      /* of the next loop */
    double seconds;                      /* that a loop should take; 0 if the count is fixed */
    double step_seconds[LS_PACE_MEMORY]; /* of the latest loops */
    size_t loops;
} ls_pace;

/* From the setting iterations_per_loop: a count, or a time that ends in s, m or h. */
ls_status ls_pace_parse(const char *text, ls_pace *pace, ls_error *err);

/* Learns from a loop that has ended. */
void ls_pace_record(ls_pace *pace, uint64_t steps, double seconds);

/* What a placement asks of an accelerator, before any plugin is loaded. */

/* Starts as {0}, which asks for nothing. */
typedef struct ls_device_request {
    ls_device_type type;
    size_t replicas; /* of this process; 0 for as many as there are cores for */
    size_t cores;
    const size_t *indices; /* each replica's cores together; NULL to choose by the mesh */
    ls_mesh_shape block;   /* of a replica in the mesh; zeros to choose */
    size_t shards;         /* unless 0, what `replicas` must come to */
    bool spmd;
    bool with_cpu; /* which takes half of the rows */
} ls_device_request;

static inline bool ls_requests_accelerator(const ls_device_request *request)
{
    return request->type != LS_DEVICE_CPU;
}

typedef struct ls_plugin_options {
    const char *path, *dump;
    json_t *options;
} ls_plugin_options;

/* A task's own choice. A client never gives it to another task, since a plugin is a program. */
typedef struct ls_plugin_choice {
    const char *path, *dump; /* either may be NULL */
    const char *options;     /* with commas between */
} ls_plugin_choice;

/* The setting, or else LOCKSTEP_PJRT_PLUGIN; or NULL. */
const char *ls_plugin_path(const ls_plugin_options *given);

/* A failure is left in the arena. */
ls_plugin_choice ls_plugin_choice_read(const ls_plugin_options *given, ls_arena *arena);

/* Into how many slices a variable is cut, by TensorFlow's three rules. */

typedef enum ls_partitioner_kind { LS_FIXED_SHARDS, LS_MIN_SIZE, LS_MAX_SIZE } ls_partitioner_kind;

typedef struct ls_partitioner {
    ls_partitioner_kind kind;
    size_t bytes, most; /* `most` is the count for LS_FIXED_SHARDS */
} ls_partitioner;

size_t ls_partitioner_count(ls_partitioner partitioner, size_t rows, size_t row_bytes);

typedef struct ls_partition_options {
    const char *all, *input_layer; /* either may be NULL */
    bool by_mod;
} ls_partition_options;

/* A job's choices. */
typedef struct ls_partitioning {
    ls_partitioner input_layer, others;
    bool by_mod;
} ls_partitioning;

/* Without `by_default`, it cuts only what the options say. */
ls_status ls_partitioning_read(const ls_partition_options *options, size_t servers, bool by_default,
                               ls_partitioning *out, ls_error *err);

enum { LS_MOST_SLICES = 4096 };

ls_status ls_partition_variable(const ls_partitioning *rules, const ls_variable_spec *variable,
                                ls_partition *out, ls_error *err);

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
    size_t replicas, threads, num_shards, min_workers;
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
    size_t min_workers;   /* with which training goes on; 0 if it needs them all */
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

    ls_device_request device_request;   /* of this task */
    ls_device_request *remote_requests; /* by remote task */
    ls_device_request *scoring;         /* NULL unless that has a device of its own */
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

/* Refuses to train with `min_workers` where that could not be kept to. */
ls_status ls_placement_check_elastic(const ls_placement *placement, ls_error *err);

/* Whether training outlives the workers other than the chief. */
static inline bool ls_is_elastic(const ls_placement *placement)
{
    return placement->min_workers > 0 && placement->worker_count > 1;
}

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
