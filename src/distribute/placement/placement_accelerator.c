/* The accelerator's options. None is ever ignored, or a run could be on the CPU unawares. */
#include "distribute/placement/placement.h"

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
