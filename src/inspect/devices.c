#include "lockstep/devices.h"
#include "base/os/cores.h"
#include "cluster/device.h"
#include "distribute/placement/device_set.h"
#include "job/resolve/resolve.h"

/* The machine's packages, cores and caches, from hwloc, and the part that this thread may use. */
#ifdef LS_HAVE_HWLOC

#include <errno.h>
#include <hwloc.h>

static json_t *describe_level(hwloc_topology_t machine, hwloc_obj_type_t type,
                              hwloc_const_cpuset_t allowed)
{
    json_int_t total = 0, ours = 0;
    for (hwloc_obj_t each = NULL; (each = hwloc_get_next_obj_by_type(machine, type, each));) {
        total++;
        ours += hwloc_bitmap_intersects(each->cpuset, allowed);
    }
    return json_pack("{sI sI}", "count", total, "allowed", ours);
}

/* Counts the cache with those of its name and size. A CPU with two kinds of core has two sizes. */
static json_t *add_cache(json_t *caches, hwloc_obj_t cache)
{
    char name[16];
    (void)hwloc_obj_type_snprintf(name, sizeof name, cache, 0);
    const json_int_t bytes = (json_int_t)cache->attr->cache.size;
    for (size_t i = 0; i < json_array_size(caches); i++) {
        const json_t *known = json_array_get(caches, i);
        if (!ls_json_text_is(known, "name", name) ||
            json_integer_value(json_object_get(known, "bytes")) != bytes)
            continue;
        json_t *count = json_object_get(known, "count");
        (void)json_integer_set(count, json_integer_value(count) + 1);
        return caches;
    }
    return ls_json_push(caches, json_pack("{ss sI si}", "name", name, "bytes", bytes, "count", 1));
}

static json_t *describe_caches(hwloc_topology_t machine)
{
    json_t *caches = json_array();
    for (int depth = hwloc_topology_get_depth(machine) - 1; depth >= 0; depth--) {
        if (!hwloc_obj_type_is_dcache(hwloc_get_depth_type(machine, depth))) continue;
        for (hwloc_obj_t each = NULL; (each = hwloc_get_next_obj_by_depth(machine, depth, each));)
            caches = add_cache(caches, each);
    }
    return caches;
}

static json_t *list_cpus(hwloc_const_cpuset_t cpus)
{
    json_t *list = json_array();
    for (int cpu = hwloc_bitmap_first(cpus); cpu >= 0; cpu = hwloc_bitmap_next(cpus, cpu))
        list = ls_json_push(list, json_integer(cpu));
    return list;
}

static const char *cpu_model(hwloc_topology_t machine)
{
    hwloc_obj_t package = hwloc_get_obj_by_type(machine, HWLOC_OBJ_PACKAGE, 0);
    return hwloc_obj_get_info_by_name(package ? package : hwloc_get_root_obj(machine), "CPUModel");
}

static json_t *describe(hwloc_topology_t machine, hwloc_const_cpuset_t allowed)
{
    static const struct {
        const char *key;
        hwloc_obj_type_t type;
    } levels[] = {{"packages", HWLOC_OBJ_PACKAGE},
                  {"numa_nodes", HWLOC_OBJ_NUMANODE},
                  {"cores", HWLOC_OBJ_CORE},
                  {"hardware_threads", HWLOC_OBJ_PU}};
    json_t *tree = json_pack("{so*}", "cpu_model", json_string(cpu_model(machine)));
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++)
        tree = ls_json_put(tree, levels[i].key, describe_level(machine, levels[i].type, allowed));
    tree = ls_json_put(tree, "allowed_cpus", list_cpus(allowed));
    return ls_json_put(tree, "caches", describe_caches(machine));
}

/* The cgroup's set of CPUs, cut down to the thread's affinity. NULL when out of memory. */
static hwloc_cpuset_t allowed_cpus(hwloc_topology_t machine)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    if (!cpus) return NULL;
    if (hwloc_get_cpubind(machine, cpus, HWLOC_CPUBIND_THREAD) != 0) hwloc_bitmap_fill(cpus);
    if (hwloc_bitmap_and(cpus, cpus, hwloc_topology_get_allowed_cpuset(machine)) == 0) return cpus;
    hwloc_bitmap_free(cpus);
    return NULL;
}

static ls_status describe_topology(json_t **out, ls_error *err)
{
    /* Left alone, hwloc would move the caller's thread to each CPU in turn to question it. */
    const unsigned long flags =
        HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
    *out = NULL;
    hwloc_topology_t machine = NULL;
    if (hwloc_topology_init(&machine) != 0) return ls_fail_memory(err);
    ls_status status = LS_OK;
    if (hwloc_topology_set_flags(machine, flags) == 0 && hwloc_topology_load(machine) == 0) {
        hwloc_cpuset_t allowed = allowed_cpus(machine);
        if (allowed) *out = describe(machine, allowed);
        if (!*out) status = ls_fail_memory(err);
        hwloc_bitmap_free(allowed);
    } else {
        status = ls_fail(err, LS_UNSUPPORTED, "hwloc cannot read this system: %s", strerror(errno));
    }
    hwloc_topology_destroy(machine);
    return status;
}

#else

static ls_status describe_topology(json_t **out, ls_error *err)
{
    *out = NULL;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build lacks hwloc; install libhwloc-dev and build again");
}

#endif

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
    if (describe_topology(&topology, &why) == LS_UNSUPPORTED)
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
