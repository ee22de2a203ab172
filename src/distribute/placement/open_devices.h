/* Opens the requested devices: connects to the plugin, and chooses among those that it has. */
#ifndef LS_DISTRIBUTE_PLACEMENT_OPEN_DEVICES_H
#define LS_DISTRIBUTE_PLACEMENT_OPEN_DEVICES_H

#include "backend/pjrt/accelerator.h"
#include "distribute/placement/device_request.h"

/* With `keys`, the plugin may span the communicator's hosts, and every rank must call this.
 * Without, it stays within this process. The accelerator borrows the choice, the keys and the
 * arena. */
ls_status ls_accelerator_open(const ls_plugin_choice *plugin,
                              const ls_device_request *device_request, ls_comm *comm, ls_keys *keys,
                              ls_arena *arena, ls_accelerator *out, ls_error *err);

/* The `plugin`, its `platform` and `version`, the `device_kind`, and how many `devices` are in use.
 * NULL when out of memory. */
json_t *ls_accelerator_describe(const ls_accelerator *accelerator);

#endif
