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

ls_status ls_request_devices(const ls_device *devices, size_t count, ls_arena *arena,
                             ls_device_request *request, ls_error *err)
{
    size_t *indices = LS_NEW(arena, size_t, count), found = 0;
    if (!indices) return ls_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (devices[i].type != devices[i - i % request->cores].type)
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "--device: a replica's cores must be of one kind");
        if (devices[i].type == LS_DEVICE_CPU) continue;
        if (found > 0 && devices[i].type != request->type)
            return ls_fail(err, LS_INVALID_ARGUMENT, "--device cannot have both GPUs and TPUs");
        request->type = devices[i].type;
        indices[found++] = devices[i].index;
    }
    request->indices = indices;
    request->replicas = found / request->cores;
    request->with_cpu = found > 0 && found < count;
    return LS_OK;
}

/* The accelerator's options. None is ever ignored, or a run could be on the CPU unawares. */

#define refuse(err, ...) ls_fail(err, LS_INVALID_ARGUMENT, __VA_ARGS__)

bool ls_placement_is_accelerated(const ls_placement *placement)
{
    bool any = ls_requests_accelerator(&placement->device_request);
    for (size_t task = 0; task < placement->remote_count; task++)
        any |= ls_requests_accelerator(&placement->remote_wishes[task]);
    return any;
}

static ls_status read_scoring_device(const char *name, ls_placement *placement, ls_error *err)
{
    ls_device device;
    if (ls_device_parse(name, &device, NULL) != LS_OK || *device.job || placement->remote_count > 0)
        return refuse(
            err, "--eval-device takes one of this task's own devices, such as /cpu:0 or /gpu:1, "
                 "in a run on its own devices; to score on another task, run an evaluator there");
    placement->scoring = LS_NEW(&placement->arena, ls_device_request, 1);
    if (!placement->scoring) return ls_fail_memory(err);
    placement->scoring->cores = 1;
    return ls_request_devices(&device, 1, &placement->arena, placement->scoring, err);
}

static bool loads_a_plugin(const ls_placement *placement)
{
    bool any = ls_requests_accelerator(&placement->device_request) ||
               (placement->scoring && ls_requests_accelerator(placement->scoring));
    for (size_t task = 0; task < placement->remote_count; task++)
        any |= ls_requests_accelerator(&placement->remote_wishes[task]) &&
               strcmp(placement->remotes[task].name, placement->cluster.self->name) == 0;
    return any;
}

static ls_status check_use(const ls_placement_options *options, const ls_placement *placement,
                           ls_error *err)
{
    const ls_plugin_options *plugin = &options->plugin;
    const char *unused = options->tpu            ? "tpu"
                         : options->zone         ? "zone"
                         : options->project      ? "project"
                         : options->tpu_job_name ? "tpu_job_name"
                         : options->single_core  ? "single_core"
                                                 : NULL;
    if (unused && strcmp(placement->strategy, "tpu") != 0)
        return refuse(err, "--%s is for --strategy tpu", unused);
    unused = loads_a_plugin(placement) ? NULL
             : plugin->path            ? "pjrt_plugin"
             : plugin->options         ? "pjrt_option"
             : plugin->dump            ? "dump_hlo"
                                       : NULL;
    if (unused && ls_placement_is_accelerated(placement))
        return refuse(
            err, "--%s is for the task that has the device; give it to 'lockstep worker' there",
            unused);
    if (placement->device_request.spmd && !ls_placement_is_accelerated(placement)) unused = "spmd";
    if (!unused) return LS_OK;
    return refuse(err, "--%s has no effect on the CPU; add --strategy tpu or --device /gpu:0",
                  unused);
}

ls_status ls_placement_read_accelerator(const ls_placement_options *options,
                                        ls_placement *placement, ls_error *err)
{
    const ls_device_request *device_request = &placement->device_request;
    if (device_request->spmd && options->packed_variables.given && options->packed_variables.value)
        return refuse(
            err,
            "--packed-variables keeps each variable whole, and --spmd splits it; give one of them");
    if (options->eval_device) LS_TRY(read_scoring_device(options->eval_device, placement, err));
    if (!ls_is_server(placement)) LS_TRY(check_use(options, placement, err));
    if (device_request->with_cpu && (placement->worker_count > 1 || placement->uses_servers))
        return refuse(err, "a CPU and an accelerator can share a batch only in a single process; "
                           "list one kind in --device");
    if (options->shard_tables && ls_requests_accelerator(device_request))
        return refuse(err, "--shard-tables is for CPUs; with accelerators, keep large tables on "
                           "parameter servers");
    placement->plugin = ls_plugin_choice_read(&options->plugin, &placement->arena);
    return ls_arena_check(&placement->arena, err);
}
