/* What the user said, and nothing else. ls_job_resolve makes a job of it. */
#ifndef LS_SETTINGS_SETTINGS_H
#define LS_SETTINGS_SETTINGS_H

#include "base/json.h"
#include "lockstep/settings.h"

/* Checks `settings`, which may be NULL, and copies them. */
ls_status ls_settings_copy(const ls_settings *settings, ls_settings **out, ls_error *err);

/* The values by name. It is borrowed, and NULL for NULL. */
json_t *ls_settings_given(const ls_settings *settings);

/* The job file that gave the value, or NULL. */
const char *ls_settings_file(const ls_settings *settings, const char *name);

/* Sets a job file's value, which yields to one that a setter gave. */
void ls_settings_offer(ls_settings *settings, const char *name, json_t *value, json_t *place);

#endif
