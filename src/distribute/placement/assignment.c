/* Gives each replica its device. */
#include <stdio.h>

#include "distribute/placement/placement.h"

#define refuse(err, ...) ls_fail(err, LS_INVALID_ARGUMENT, __VA_ARGS__)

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
            return refuse(err, "--device lists '%s' twice", name);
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
    return refuse(err, "--device: '%s' is on a task that TF_CONFIG does not list",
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
        return ls_request_devices(devices, count, &placement->arena, &placement->device_request,
                                  err);
    if (strcmp(placement->strategy, "one-device") != 0 &&
        strcmp(placement->strategy, "mirrored") != 0)
        return refuse(err, "--strategy %s takes only this task's own devices", placement->strategy);
    bool regular = count % each == 0 && each % placement->cores_per_replica == 0;
    for (size_t i = 0; i < count; i++)
        for (size_t first = 0; first < i; first += each)
            regular &= same_task(&devices[i], &devices[first]) == (i / each == first / each);
    if (!regular)
        return refuse(
            err,
            "--device must list each task's devices together, and as many whole replicas on each");

    ls_member *tasks = LS_NEW(&placement->arena, ls_member, count / each);
    ls_device_request *wishes = placement->remote_wishes =
        LS_NEW(&placement->arena, ls_device_request, count / each);
    if (!tasks || !wishes) return ls_fail_memory(err);
    for (size_t i = 0; i < count / each; i++) {
        LS_TRY(find_task(&placement->cluster, &devices[i * each], &tasks[i], err));
        wishes[i] = placement->device_request;
        LS_TRY(ls_request_devices(&devices[i * each], each, &placement->arena, &wishes[i], err));
        if (wishes[i].with_cpu)
            return refuse(err, "--device: the devices of %s must be of one kind", tasks[i].name);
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
        return refuse(err, "--strategy tpu takes only devices such as /tpu:0; for others, use "
                           "--strategy mirrored");
    for (size_t i = 0; i < placement->replica_count; i++)
        devices[i] = devices[i * cores];
    return LS_OK;
}
