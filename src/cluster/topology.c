#include "cluster/topology.h"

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

ls_status ls_topology_describe(json_t **out, ls_error *err)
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

ls_status ls_topology_describe(json_t **out, ls_error *err)
{
    *out = NULL;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build lacks hwloc; install libhwloc-dev and build again");
}

#endif
