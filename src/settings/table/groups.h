/* The parts of the table of settings, and the shorthand that they are written in. */
#ifndef LS_SETTINGS_TABLE_GROUPS_H
#define LS_SETTINGS_TABLE_GROUPS_H

#include "base/numbers.h"
#include "settings/table/table.h"

#define INTEGER(low, high) .type = LS_SETTING_INTEGER, .least = (low), .most = (high)
#define REAL(low, high) .type = LS_SETTING_REAL, .least = (low), .most = (high)
#define FRACTION REAL(0, 1), .below_most = true
#define PLACEMENT .commands = "train evaluate predict bench"
#define NETWORK .commands = "train evaluate predict bench worker"
#define SHARED .shared = true
#define JOB .commands = "train", .defines_job = true

typedef struct ls_setting_group {
    const ls_setting *list;
    size_t count;
} ls_setting_group;

extern const ls_setting_group ls_data_settings, ls_model_settings, ls_optimizer_settings,
    ls_run_settings, ls_placement_settings, ls_accelerator_settings;

#endif
