/* Turns a wish into an accelerator: connects to the plugin, and chooses among its devices. */
#ifndef LS_DISTRIBUTE_PLACEMENT_OPEN_DEVICES_H
#define LS_DISTRIBUTE_PLACEMENT_OPEN_DEVICES_H

#include "backend/pjrt/accelerator.h"
#include "distribute/placement/device_request.h"

/* With `keys`, the plugin may span the team's hosts, and every member must call this. Without, it
 * stays within this process. The accelerator borrows the choice, the keys and the arena. */
ls_status ls_accelerator_open(const ls_plugin_choice *plugin, const ls_device_wish *wish,
                              ls_team *team, ls_keys *keys, ls_arena *arena, ls_accelerator *out,
                              ls_error *err);

/* The `plugin`, its `platform` and `version`, the `device_kind`, and how many `devices` are in use.
 * NULL when out of memory. */
json_t *ls_accelerator_describe(const ls_accelerator *accelerator);

#endif
