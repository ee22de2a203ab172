/* Gives each replica its device, and reads the options of any accelerator. None of them is ever
 * ignored, or a run could be on the CPU unawares. */
#include <stdio.h>

#include "cluster/resolvers.h"
#include "distribute/placement/placement.h"

static const char *copy_of(const char *text, ls_arena *arena)
{
    return text ? ls_arena_format(arena, "%s", text) : NULL;
}

const char *ls_plugin_path(const ls_plugin_options *given)
{
    return given->path ? given->path : ls_environment("LOCKSTEP_PJRT_PLUGIN");
}

ls_plugin_choice ls_plugin_choice_read(const ls_plugin_options *given, ls_arena *arena)
{
    const json_t *list = given->options;
    const char *options = "";
    for (size_t i = 0; options && i < json_array_size(list); i++)
        options = ls_arena_format(arena, "%s%s%s", options, i > 0 ? "," : "",
                                  json_string_value(json_array_get(list, i)));
    const char *path = copy_of(ls_plugin_path(given), arena);
    return (ls_plugin_choice){
        .path = path, .dump = copy_of(given->dump, arena), .options = options};
}

/* For one task's named devices. The request has its `cores` and `spmd` already. */
static ls_status request_devices(const ls_device *devices, size_t count, ls_arena *arena,
                                 ls_device_request *request, ls_error *err)
{
    size_t *indices = LS_NEW(arena, size_t, count), found = 0;
    if (!indices) return ls_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (devices[i].type != devices[i - i % request->cores].type)
            return ls_refuse(err, "--device: a replica's cores must be of one kind");
        if (devices[i].type == LS_DEVICE_CPU) continue;
        if (found > 0 && devices[i].type != request->type)
            return ls_refuse(err, "--device cannot have both GPUs and TPUs");
        request->type = devices[i].type;
        indices[found++] = devices[i].index;
    }
    request->indices = indices;
    request->replicas = found / request->cores;
    request->with_cpu = found > 0 && found < count;
    return LS_OK;
}

/* The accelerator's options. None is ever ignored, or a run could be on the CPU unawares. */

bool ls_placement_is_accelerated(const ls_placement *placement)
{
    bool any = ls_requests_accelerator(&placement->device_request);
    for (size_t task = 0; task < placement->remote_count; task++)
        any |= ls_requests_accelerator(&placement->remote_requests[task]);
    return any;
}

static ls_status read_scoring_device(const char *name, ls_placement *placement, ls_error *err)
{
    ls_device device;
    if (ls_device_parse(name, &device, NULL) != LS_OK || *device.job || placement->remote_count > 0)
        return ls_refuse(
            err, "--eval-device takes one of this task's own devices, such as /cpu:0 or /gpu:1, "
                 "in a run on its own devices; to score on another task, run an evaluator there");
    placement->scoring = LS_NEW(&placement->arena, ls_device_request, 1);
    if (!placement->scoring) return ls_fail_memory(err);
    placement->scoring->cores = 1;
    return request_devices(&device, 1, &placement->arena, placement->scoring, err);
}

static bool loads_a_plugin(const ls_placement *placement)
{
    bool any = ls_requests_accelerator(&placement->device_request) ||
               (placement->scoring && ls_requests_accelerator(placement->scoring));
    for (size_t task = 0; task < placement->remote_count; task++)
        any |= ls_requests_accelerator(&placement->remote_requests[task]) &&
               strcmp(placement->remotes[task].name, placement->cluster.self->name) == 0;
    return any;
}

static const char *given_tpu_option(const ls_placement_options *options)
{
    if (options->tpu || options->zone) return options->tpu ? "tpu" : "zone";
    if (options->project) return "project";
    return options->tpu_job_name ? "tpu_job_name" : options->single_core ? "single_core" : NULL;
}

static ls_status check_use(const ls_placement_options *options, const ls_placement *placement,
                           ls_error *err)
{
    const ls_plugin_options *plugin = &options->plugin;
    const char *unused = given_tpu_option(options);
    if (unused && strcmp(placement->strategy, "tpu") != 0)
        return ls_refuse(err, "--%s is for --strategy tpu", unused);
    unused = loads_a_plugin(placement) ? NULL
             : plugin->path            ? "pjrt_plugin"
             : plugin->options         ? "pjrt_option"
             : plugin->dump            ? "dump_hlo"
                                       : NULL;
    if (unused && ls_placement_is_accelerated(placement))
        return ls_refuse(
            err, "--%s is for the task that has the device; give it to 'lockstep worker' there",
            unused);
    if (placement->device_request.spmd && !ls_placement_is_accelerated(placement)) unused = "spmd";
    if (!unused) return LS_OK;
    return ls_refuse(err, "--%s has no effect on the CPU; add --strategy tpu or --device /gpu:0",
                     unused);
}

ls_status ls_placement_read_accelerator(const ls_placement_options *options,
                                        ls_placement *placement, ls_error *err)
{
    const ls_device_request *device_request = &placement->device_request;
    if (device_request->spmd && options->packed_variables.given && options->packed_variables.value)
        return ls_refuse(
            err,
            "--packed-variables keeps each variable whole, and --spmd splits it; give one of them");
    if (options->eval_device) LS_TRY(read_scoring_device(options->eval_device, placement, err));
    if (!ls_is_server(placement)) LS_TRY(check_use(options, placement, err));
    if (device_request->with_cpu && (placement->worker_count > 1 || placement->uses_servers))
        return ls_refuse(err,
                         "a CPU and an accelerator can share a batch only in a single process; "
                         "list one kind in --device");
    if (options->shard_tables && ls_requests_accelerator(device_request))
        return ls_refuse(err, "--shard-tables is for CPUs; with accelerators, keep large tables on "
                              "parameter servers");
    placement->plugin = ls_plugin_choice_read(&options->plugin, &placement->arena);
    return ls_arena_check(&placement->arena, err);
}

static bool same_task(const ls_device *a, const ls_device *b)
{
    return a->task == b->task && strcmp(a->job, b->job) == 0;
}

static ls_device own_device(const ls_cluster *cluster, ls_device_type type, size_t index)
{
    ls_device device = {.type = type, .index = index};
    if (!cluster->source) return device;
    (void)snprintf(device.job, sizeof device.job, "%s", cluster->self->job);
    device.task = cluster->self->index;
    return device;
}

static ls_status read_device(const char *name, const ls_cluster *cluster, ls_device *devices,
                             size_t index, ls_error *err)
{
    ls_device *device = &devices[index];
    LS_TRY(ls_device_parse(name, device, err));
    if (!*device->job) *device = own_device(cluster, device->type, device->index);
    for (size_t i = 0; i < index; i++)
        if (devices[i].type == device->type && devices[i].index == device->index &&
            same_task(&devices[i], device))
            return ls_refuse(err, "--device lists '%s' twice", name);
    return LS_OK;
}

static ls_status find_task(const ls_cluster *cluster, const ls_device *device, ls_member *out,
                           ls_error *err)
{
    for (size_t i = 0; cluster->source && i < cluster->trainer_count; i++) {
        *out = cluster->trainers[i];
        if (out->host && out->index == device->task && strcmp(out->job, device->job) == 0)
            return LS_OK;
    }
    return ls_refuse(err, "--device: '%s' is on a task that TF_CONFIG does not list",
                     ls_device_full_name(device).text);
}

/* The tasks become synchronous workers, so each needs the same count of whole replicas. */
static ls_status find_remotes(const ls_device *devices, size_t count, ls_placement *placement,
                              ls_error *err)
{
    size_t each = 1;
    while (each < count && same_task(&devices[each], devices))
        each++;
    const ls_device own = own_device(&placement->cluster, LS_DEVICE_CPU, 0);
    if (each == count && same_task(devices, &own))
        return request_devices(devices, count, &placement->arena, &placement->device_request, err);
    if (strcmp(placement->strategy, "one-device") != 0 &&
        strcmp(placement->strategy, "mirrored") != 0)
        return ls_refuse(err, "--strategy %s takes only this task's own devices",
                         placement->strategy);
    bool regular = count % each == 0 && each % placement->cores_per_replica == 0;
    for (size_t i = 0; i < count; i++)
        for (size_t first = 0; first < i; first += each)
            regular &= same_task(&devices[i], &devices[first]) == (i / each == first / each);
    if (!regular)
        return ls_refuse(
            err,
            "--device must list each task's devices together, and as many whole replicas on each");

    ls_member *tasks = LS_NEW(&placement->arena, ls_member, count / each);
    ls_device_request *requests = placement->remote_requests =
        LS_NEW(&placement->arena, ls_device_request, count / each);
    if (!tasks || !requests) return ls_fail_memory(err);
    for (size_t i = 0; i < count / each; i++) {
        LS_TRY(find_task(&placement->cluster, &devices[i * each], &tasks[i], err));
        requests[i] = placement->device_request;
        LS_TRY(request_devices(&devices[i * each], each, &placement->arena, &requests[i], err));
        if (requests[i].with_cpu)
            return ls_refuse(err, "--device: the devices of %s must be of one kind", tasks[i].name);
    }
    placement->remotes = tasks;
    placement->remote_count = count / each;
    return LS_OK;
}

ls_status ls_placement_take_devices(ls_placement *placement, const size_t *indices, size_t replicas,
                                    ls_error *err)
{
    placement->devices = LS_NEW(&placement->arena, ls_device, replicas);
    if (!placement->devices) return ls_fail_memory(err);
    placement->replica_count = replicas;
    for (size_t i = 0; i < replicas; i++)
        placement->devices[i] = own_device(&placement->cluster, placement->device_request.type,
                                           indices[i * placement->cores_per_replica]);
    return LS_OK;
}

ls_status ls_placement_assign_devices(const ls_placement_options *options, ls_placement *placement,
                                      ls_error *err)
{
    const json_t *list = options->devices;
    const size_t cores = placement->cores_per_replica, count = placement->replica_count * cores;
    placement->device_request.cores = cores;
    placement->device_request.spmd = options->spmd;
    if (ls_requests_accelerator(&placement->device_request))
        return LS_OK; /* the mesh will say which */
    ls_device *devices = placement->devices = LS_NEW(&placement->arena, ls_device, count);
    if (!devices) return ls_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        devices[i] = own_device(&placement->cluster, LS_DEVICE_CPU, i);
        if (i < json_array_size(list))
            LS_TRY(read_device(json_string_value(json_array_get(list, i)), &placement->cluster,
                               devices, i, err));
    }
    LS_TRY(find_remotes(devices, count, placement, err));
    if (strcmp(placement->strategy, "tpu") == 0 &&
        (placement->device_request.type != LS_DEVICE_TPU || placement->device_request.with_cpu))
        return ls_refuse(err, "--strategy tpu takes only devices such as /tpu:0; for others, use "
                              "--strategy mirrored");
    for (size_t i = 0; i < placement->replica_count; i++)
        devices[i] = devices[i * cores];
    return LS_OK;
}
