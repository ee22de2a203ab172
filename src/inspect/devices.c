#include "lockstep/devices.h"

#include "base/os/cores.h"
#include "cluster/device.h"
#include "cluster/topology.h"
#include "distribute/placement/device_set.h"
#include "job/resolve/resolve.h"

static json_t *list_devices(void)
{
    json_t *list = json_array();
    const size_t count = ls_usable_cores();
    for (size_t i = 0; i < count; i++) {
        json_t *name = json_string(ls_device_full_name(&(ls_device){.index = i}).text);
        list = ls_json_push(list, json_pack("{so ss}", "name", name, "type", "CPU"));
    }
    return list;
}

static json_t *list_isas(void)
{
    json_t *list = json_array();
    for (size_t i = 0; ls_kernels_usable(i); i++)
        list = ls_json_push(list, json_string(ls_kernels_usable(i)->isa));
    return list;
}

/* The devices are worth listing without the topology, so its absence is not a failure. */
static json_t *add_topology(json_t *tree)
{
    json_t *topology = NULL;
    ls_error why = {0};
    if (ls_topology_describe(&topology, &why) == LS_UNSUPPORTED)
        return ls_json_put(tree, "topology_missing", json_string(why.message));
    return ls_json_put(tree, "topology", topology);
}

static json_t *list_numbers(const size_t *numbers, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = ls_json_push(list, ls_json_count(numbers[i]));
    return list;
}

static json_t *describe_accelerator(ls_device_set set, json_t **devices)
{
    const ls_accelerator *accelerator = set.state;
    const ls_client *client = accelerator->client;
    const bool gpu = strcmp(client->platform, "cuda") == 0 || strcmp(client->platform, "rocm") == 0;
    for (size_t i = 0; i < client->count; i++) {
        const ls_device device = {.type = gpu ? LS_DEVICE_GPU : LS_DEVICE_TPU, .index = i};
        *devices = ls_json_push(*devices,
                                json_pack("{ss ss so}", "name", ls_device_full_name(&device).text,
                                          "type", gpu ? "GPU" : "TPU", "coordinates",
                                          list_numbers(client->chips[i].at, LS_MESH_AXES)));
    }
    json_t *assignment = json_array();
    for (size_t first = 0; first < ls_device_count(accelerator); first += accelerator->layout.cores)
        assignment = ls_json_push(
            assignment, list_numbers(accelerator->devices + first, accelerator->layout.cores));
    json_t *tree = ls_json_put(set.driver->describe(set.state), "assignment", assignment);
    return ls_json_put(
        tree, "mesh",
        list_numbers(ls_mesh_shape_of(client->chips, client->count).of, LS_MESH_AXES));
}

/* Only on request, as a TPU serves one process at a time. */
static ls_status find_accelerator(const ls_placement_options *options, json_t **devices,
                                  json_t **out, ls_error *err)
{
    if (!options->plugin.path && !options->tpu) return LS_OK;
    ls_placement placement;
    ls_device_set set;
    ls_status status = ls_placement_resolve(options, &placement, err);
    const bool requested = status == LS_OK && ls_requests_accelerator(&placement.device_request);
    if (requested)
        status = ls_device_set_open(&(ls_device_opening){.request = &placement.device_request,
                                                         .plugin = &placement.plugin,
                                                         .arena = &placement.arena},
                                    &set, err);
    if (requested && status == LS_OK && !(*out = describe_accelerator(set, devices)))
        status = ls_fail_memory(err);
    ls_placement_release(&placement);
    return status;
}

ls_status ls_devices_describe(const ls_settings *settings, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    const ls_kernels *chosen = NULL;
    LS_TRY(ls_kernels_choose(&chosen, err));
    const ls_job *job = NULL;
    LS_TRY(ls_job_resolve(&(ls_job_inputs){.settings = settings}, &job, err));
    json_t *devices = list_devices(), *accelerator = NULL;
    const ls_status status = find_accelerator(&job->placement, &devices, &accelerator, err);
    ls_job_destroy(job);
    if (status != LS_OK) {
        json_decref(devices);
        return status;
    }
    json_t *tree = ls_json_put(json_object(), "devices", devices);
    if (accelerator) tree = ls_json_put(tree, "accelerator", accelerator);
    tree = ls_json_put(tree, "isa", json_string(chosen->isa));
    tree = ls_json_put(tree, "usable_isas", list_isas());
    return ls_report_give(add_topology(tree), out, err);
}
