#include "distribute/placement/placement.h"

#include <math.h>
#include <stdlib.h>

#include "backend/cpu/plan.h"
#include "base/numbers.h"
#include "base/os/cores.h"
#include "base/text/text.h"

const char *const ls_input_mode_names[] = {"per-replica", "per-host", "per-host-v2", "broadcast",
                                           "sliced"};

static ls_status count_cores(const ls_placement_options *options, size_t *cores, ls_error *err)
{
    const bool given = options->cores_per_replica.given;
    const int64_t count = given ? options->cores_per_replica.value : 1;
    if (count != 1 && count != 2 && count != 4 && count != 8)
        return ls_refuse(err, "--cores-per-replica takes 1, 2, 4 or 8, not %lld", (long long)count);
    *cores = (size_t)count;
    const json_t *shape = options->computation_shape;
    if (!shape) return LS_OK;
    if (json_array_size(shape) != 3)
        return ls_refuse(err, "--computation-shape takes three numbers, each 1 or 2, and has %zu",
                         json_array_size(shape));
    *cores = 1;
    for (size_t i = 0; i < 3; i++)
        *cores *= (size_t)json_integer_value(json_array_get(shape, i));
    if (!given || *cores == (size_t)count) return LS_OK;
    return ls_refuse(
        err,
        "--computation-shape makes %zu cores a replica, and --cores-per-replica is %lld; "
        "give one of them",
        *cores, (long long)count);
}

/* Up to three options imply the count. It stays 0 if none does. */
static ls_status count_replicas(const ls_placement_options *options, const ls_placement *placement,
                                size_t *count, const char **source, ls_error *err)
{
    const size_t devices = json_array_size(options->devices);
    const size_t shards = options->num_shards;
    if (devices % placement->cores_per_replica != 0)
        return ls_refuse(err,
                         "--device lists %zu, which cannot be divided into replicas of %zu cores",
                         devices, placement->cores_per_replica);
    if (shards % placement->worker_count != 0)
        return ls_refuse(err, "--num-shards %zu cannot be divided among %zu workers", shards,
                         placement->worker_count);
    static const char *const sources[] = {"replicas", "device", "num_shards"};
    const size_t counts[] = {options->replicas, devices / placement->cores_per_replica,
                             shards / placement->worker_count};
    for (size_t i = 0; i < LS_COUNT(counts); i++) {
        if (counts[i] == 0) continue;
        if (*count != 0 && *count != counts[i])
            return ls_refuse(err, "--%s makes %zu replicas, and --%s makes %zu; they must agree",
                             *source, *count, sources[i], counts[i]);
        *count = counts[i];
        *source = sources[i];
    }
    return LS_OK;
}

enum { DEFAULT, ONE_DEVICE, MIRRORED, PARAMETER_SERVER, MULTI_WORKER, TPU, AUTO };
static const char *const strategies[] = {"default",          "one-device",   "mirrored",
                                         "parameter-server", "multi-worker", "tpu"};

static bool names_a_task(const ls_placement_options *options)
{
    const json_t *list = options->devices;
    for (size_t i = 0; i < json_array_size(list); i++) {
        ls_device device;
        if (ls_device_parse(json_string_value(json_array_get(list, i)), &device, NULL) == LS_OK &&
            *device.job)
            return true;
    }
    return false;
}

/* A plugin that no device asks for can only be meant as a TPU. */
static bool implies_tpu(const ls_placement_options *options)
{
    return options->tpu || options->single_core ||
           (options->plugin.path && !options->devices && !options->eval_device);
}

/* Servers and an evaluator have no part in the TPU, and need not find it. */
static ls_status find_tpu(const ls_placement_options *options, ls_placement *placement,
                          ls_error *err)
{
    ls_cluster *cluster = &placement->cluster;
    LS_TRY(ls_cluster_resolve_for_tpu(options->coordinator, options->tpu_job_name, cluster, err));
    if (cluster->role != LS_ROLE_TRAINER) return LS_OK;
    const ls_tpu_query query = {.pci_directory = LS_PCI_DIRECTORY,
                                .name = options->tpu,
                                .zone = options->zone,
                                .project = options->project,
                                .has_plugin = ls_plugin_path(&options->plugin) != NULL,
                                .timeout = options->timeout};
    LS_TRY(ls_tpu_find(&query, &placement->arena, &placement->tpu, err));
    return ls_cluster_take_tpu(&placement->tpu, cluster, err);
}

/* A strategy for one process ignores the environment, so a task can do some work alone. */
static ls_status find_cluster(const ls_placement_options *options, size_t *kind,
                              ls_placement *placement, ls_error *err)
{
    const ls_cluster *cluster = &placement->cluster;
    const bool remote = names_a_task(options);
    if (*kind <= MIRRORED && !remote) return LS_OK;
    LS_TRY(*kind == TPU ? find_tpu(options, placement, err)
                        : ls_cluster_resolve(options->coordinator, &placement->cluster, err));
    if (!cluster->source || (remote && *kind != MULTI_WORKER && *kind != TPU)) return LS_OK;
    if (cluster->server_count > 0 && *kind == MULTI_WORKER)
        return ls_refuse(err, "ps tasks have no part in --strategy multi-worker; use --strategy "
                              "parameter-server, or remove them");
    placement->uses_servers = cluster->server_count > 0;
    if (placement->uses_servers) {
        if (*kind != TPU) *kind = PARAMETER_SERVER;
        return LS_OK;
    }
    if (*kind == PARAMETER_SERVER && cluster->trainer_count > 1)
        return ls_refuse(err, "--strategy parameter-server needs ps tasks, or no cluster; use "
                              "--strategy multi-worker");
    if (*kind == AUTO) *kind = MULTI_WORKER;
    if (cluster->role != LS_ROLE_TRAINER) return LS_OK;
    placement->worker = cluster->rank;
    placement->worker_count = cluster->trainer_count;
    return LS_OK;
}

/* As in TensorFlow, --num-shards alone only checks the count, unless it is 1. */
static ls_status request_tpu(const ls_placement_options *options, size_t *count,
                             ls_placement *placement, ls_error *err)
{
    ls_device_request *device_request = &placement->device_request;
    if (options->single_core) {
        if (*count > 1 || placement->cores_per_replica > 1 || placement->worker_count > 1)
            return ls_refuse(
                err,
                "--single-core is one replica on one core of one host; leave it out to use more");
        *count = 1;
    }
    if (options->devices) return LS_OK;
    *device_request = (ls_device_request){.type = LS_DEVICE_TPU, .replicas = *count};
    if (options->replicas == 0 && options->num_shards > 1) device_request->shards = *count;
    const json_t *shape = options->computation_shape;
    static const size_t axes[] = {LS_MESH_X, LS_MESH_Y, LS_MESH_CORE};
    if (shape) device_request->block.of[LS_MESH_Z] = 1;
    for (size_t i = 0; shape && i < LS_COUNT(axes); i++)
        device_request->block.of[axes[i]] = (size_t)json_integer_value(json_array_get(shape, i));
    return LS_OK;
}

static ls_status choose_strategy(const ls_placement_options *options, size_t kind,
                                 ls_placement *placement, ls_error *err)
{
    size_t count = 0;
    const char *source = NULL;
    LS_TRY(count_replicas(options, placement, &count, &source, err));
    if (kind == AUTO) kind = count > 1 ? MIRRORED : options->devices ? ONE_DEVICE : DEFAULT;
    if (kind <= ONE_DEVICE && count > 1)
        return ls_refuse(
            err, "--strategy %s has one replica, and --%s makes %zu; use --strategy mirrored",
            strategies[kind], source, count);
    if (kind == DEFAULT && options->devices)
        return ls_refuse(err, "--strategy default takes no --device; use --strategy one-device");
    /* Workers may have unequal cores, and must have equal replicas. */
    if (kind == TPU) LS_TRY(request_tpu(options, &count, placement, err));
    if (count == 0 && kind != TPU)
        count = kind == MIRRORED || (kind == PARAMETER_SERVER && !placement->uses_servers)
                    ? ls_max(placement->threads / placement->cores_per_replica, 1)
                    : 1;
    placement->strategy = strategies[kind];
    placement->replica_count = count;
    placement->copies =
        kind == PARAMETER_SERVER || placement->uses_servers || options->packed_variables.value
            ? 1
            : ls_max(count, 1);
    return LS_OK;
}

static ls_status read_network_settings(const ls_placement_options *options, ls_placement *placement,
                                       ls_error *err)
{
    placement->timeout = options->timeout;
    placement->min_workers = options->min_workers;
    placement->reduce = options->reduce;
    placement->reduce.algorithms =
        ls_arena_format(&placement->arena, "%s", options->reduce.algorithms);
    LS_TRY(ls_arena_check(&placement->arena, err));
    return ls_reduce_options_check(&placement->reduce, &placement->fixed_order, err);
}

static ls_status read_sharding(const ls_placement_options *options, ls_placement *placement,
                               ls_error *err)
{
    const bool shards = options->shard_tables;
    if (shards && placement->remote_count > 0)
        return ls_refuse(err,
                         "--shard-tables is for --strategy multi-worker, not for remote devices");
    if (shards && placement->uses_servers)
        return ls_refuse(err,
                         "--shard-tables keeps the tables on the workers, and this cluster has ps "
                         "tasks to keep them; remove one or the other");
    if (placement->uses_servers && placement->training_input == LS_INPUT_BROADCAST)
        return ls_refuse(err,
                         "with parameter servers each worker reads its own rows, so --input-mode "
                         "cannot be broadcast");
    placement->shards_tables = shards && placement->worker_count > 1;
    placement->staleness =
        options->max_staleness.given ? (uint64_t)options->max_staleness.value : UINT64_MAX;
    return ls_partitioning_read(&options->partition, ls_max(placement->cluster.server_count, 1),
                                strcmp(placement->strategy, strategies[TPU]) != 0,
                                &placement->partitioning, err);
}

static ls_status choose_input_modes(const ls_placement_options *options, ls_placement *placement,
                                    ls_error *err)
{
    const ls_input_mode_kind mode = options->input_mode;
    if (mode == LS_INPUT_PER_REPLICA && placement->cores_per_replica > 1)
        return ls_refuse(err,
                         "--input-mode per-replica needs --cores-per-replica 1; use per-host-v2");
    placement->training_input = mode;
    placement->scoring_input = options->slices_scoring_input  ? LS_INPUT_SLICED
                               : mode == LS_INPUT_PER_REPLICA ? LS_INPUT_PER_HOST
                                                              : mode;
    return LS_OK;
}

ls_status ls_placement_resolve(const ls_placement_options *options, ls_placement *placement,
                               ls_error *err)
{
    *placement = (ls_placement){.threads = options->threads, .worker_count = 1};
    size_t kind = DEFAULT;
    while (kind < AUTO && strcmp(options->strategy, strategies[kind]) != 0)
        kind++;
    if (kind == AUTO && implies_tpu(options)) kind = TPU;
    LS_TRY(find_cluster(options, &kind, placement, err));
    if (placement->threads == 0)
        placement->threads =
            ls_max(ls_usable_cores() / ls_max(placement->cluster.neighbour_count, 1), 1);
    LS_TRY(count_cores(options, &placement->cores_per_replica, err));
    LS_TRY(choose_strategy(options, kind, placement, err));
    LS_TRY(ls_placement_assign_devices(options, placement, err));
    LS_TRY(choose_input_modes(options, placement, err));
    LS_TRY(read_sharding(options, placement, err));
    LS_TRY(ls_placement_read_accelerator(options, placement, err));
    LS_TRY(read_network_settings(options, placement, err));
    return ls_pace_parse(options->iterations_per_loop, &placement->pace, err);
}

ls_status ls_placement_check_elastic(const ls_placement *placement, ls_error *err)
{
    if (placement->min_workers == 0) return LS_OK;
    if (placement->uses_servers)
        return ls_refuse(err, "--min-workers is for synchronous workers, and a job with parameter "
                              "servers already outlives its workers; leave it out");
    if (placement->remote_count > 0)
        return ls_refuse(err,
                         "--min-workers is for --strategy multi-worker, not for remote devices");
    if (ls_is_evaluator(placement)) return LS_OK;
    if (placement->min_workers > placement->worker_count)
        return ls_refuse(err, "--min-workers is %zu, but the job has only %zu worker%s",
                         placement->min_workers, placement->worker_count,
                         placement->worker_count == 1 ? "" : "s");
    if (!ls_is_elastic(placement)) return LS_OK;
    if (ls_placement_is_accelerated(placement) || placement->scoring)
        return ls_refuse(err, "--min-workers is for CPUs, as accelerators cannot form a new group; "
                              "leave it out, and start a failed job again to resume it");
    if (placement->training_input == LS_INPUT_BROADCAST)
        return ls_refuse(err, "under --min-workers a worker that returns reads the rows by itself, "
                              "so --input-mode cannot be broadcast; give every worker the data");
    return LS_OK;
}

void ls_placement_leave_servers(ls_placement *placement)
{
    if (placement->uses_servers && placement->cluster.role == LS_ROLE_TRAINER) {
        placement->worker = placement->cluster.rank;
        placement->worker_count = placement->cluster.trainer_count;
        placement->shards_tables = placement->worker_count > 1;
    }
    placement->uses_servers = false;
}

void ls_placement_only_score(ls_placement *placement)
{
    ls_placement_leave_servers(placement);
    if (!placement->scoring) return;
    placement->device_request = *placement->scoring;
    placement->replica_count = placement->cores_per_replica = 1;
    placement->scoring = NULL;
}

void ls_placement_release(ls_placement *placement)
{
    ls_cluster_release(&placement->cluster);
    ls_arena_release(&placement->arena);
    *placement = (ls_placement){0};
}

/* What the user should know about a placement. */

json_t *ls_placement_warnings(const ls_placement *placement)
{
    json_t *list = json_array();
    if (placement->device_request.spmd && placement->cores_per_replica == 1)
        list = ls_json_push(
            list,
            json_string("--spmd has no effect with one core a replica; add --cores-per-replica"));
    if (placement->tpu.warning) list = ls_json_push(list, json_string(placement->tpu.warning));
    return list;
}

static bool imitates_bf16(const ls_placement *placement)
{
    const ls_kernels *kernels = NULL;
    return placement->remote_count == 0 && !ls_is_server(placement) &&
           !ls_is_evaluator(placement) &&
           (!ls_requests_accelerator(&placement->device_request) ||
            placement->device_request.with_cpu) &&
           ls_kernels_choose(&kernels, NULL) == LS_OK && ls_products_of(kernels, true).imitated;
}

const char *ls_precision_warning(const ls_placement *placement, bool bf16)
{
    if (!bf16 || !imitates_bf16(placement)) return NULL;
    return "--precision bf16 needs AVX-512 BF16; here it is imitated, so it is slower than f32, "
           "and the weights may differ from those of a CPU that has it";
}

json_t *ls_placement_training_warnings(const ls_placement *placement, bool bf16)
{
    json_t *list = json_array();
    const char *precision = ls_precision_warning(placement, bf16);
    if (precision) list = ls_json_push(list, json_string(precision));
    if (placement->uses_servers && placement->staleness > 0 && ls_is_chief(placement))
        list = ls_json_push(list,
                            json_string("with parameter servers, training is asynchronous, so the "
                                        "weights differ from run to run; --max-staleness 0, or "
                                        "--shard-tables without servers, keeps the same bits"));
    if (ls_placement_is_accelerated(placement) && ls_is_chief(placement))
        list = ls_json_push(
            list, json_string("an accelerator rounds in its own order, so the weights differ "
                              "from the CPU's, and depend on the count of devices"));
    if (!placement->fixed_order && placement->worker == 0 &&
        (placement->worker_count > 1 || placement->remote_count > 1))
        list = ls_json_push(list, json_sprintf("with --all-reduce %s, the weights depend on the "
                                               "count of workers; only tree keeps the same bits",
                                               placement->reduce.algorithms));
    return list;
}

static const double most_steps = 1e15;

ls_status ls_pace_parse(const char *text, ls_pace *pace, ls_error *err)
{
    ls_text number = ls_text_of(text);
    const int suffix = number.length > 0 ? text[number.length - 1] : 0;
    const double unit = suffix == 's' ? 1 : suffix == 'm' ? 60 : suffix == 'h' ? 3600 : 0;
    number.length -= unit > 0;
    double value = 0;
    if (!ls_parse_number(number, &value) || value <= 0 || value > most_steps ||
        (unit == 0 && value != floor(value)))
        return ls_refuse(
            err,
            "--iterations-per-loop takes a count of steps, or a time such as 30s, 5m or "
            "1h, not '%.40s'",
            text);
    *pace = (ls_pace){.steps = unit > 0 ? 1 : (uint64_t)value, .seconds = value * unit};
    return LS_OK;
}

void ls_pace_record(ls_pace *pace, uint64_t steps, double seconds)
{
    if (pace->seconds == 0 || steps == 0) return;
    pace->step_seconds[pace->loops++ % LS_PACE_MEMORY] = seconds / (double)steps;
    const size_t known = ls_min(pace->loops, LS_PACE_MEMORY);
    double mean = 1e-9;
    for (size_t i = 0; i < known; i++)
        mean += pace->step_seconds[i] / (double)known;
    const double fitting = fmin(fmax(round(pace->seconds / mean), 1), most_steps);
    /* A count that is near enough is held, so that hooks come at a steady beat. */
    if (fabs(fitting - (double)pace->steps) > 0.1 * fitting) pace->steps = (uint64_t)fitting;
}
