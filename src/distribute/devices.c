#include "lockstep/devices.h"

#include "backend/cpu/isa.h"
#include "base/cores.h"
#include "cluster/device.h"
#include "cluster/topology.h"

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

ls_status ls_devices_describe(const ls_settings *settings, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    LS_TRY(ls_settings_check(settings, err));
    const ls_kernels *chosen = NULL;
    LS_TRY(ls_kernels_choose(&chosen, err));
    json_t *tree = ls_json_put(json_object(), "devices", list_devices());
    tree = ls_json_put(tree, "isa", json_string(chosen->isa));
    tree = ls_json_put(tree, "usable_isas", list_isas());
    return ls_report_give(add_topology(tree), out, err);
}
