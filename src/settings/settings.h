/* Reading settings. A value is what the caller gave, else the table's default. The values form a
 * JSON object, which is how a checkpoint stores them. */
#ifndef LS_SETTINGS_SETTINGS_H
#define LS_SETTINGS_SETTINGS_H

#include "base/json.h"
#include "lockstep/settings.h"
#include "settings/table/table.h"

/* Checks `settings` and copies them. NULL gives the defaults. */
ls_status ls_settings_copy(const ls_settings *settings, ls_settings **out, ls_error *err);

bool ls_settings_given(const ls_settings *settings, const char *name);

/* Borrowed; NULL if the setting was not given and has no default. */
json_t *ls_settings_value(const ls_settings *settings, const char *name);
json_t *ls_settings_default(const ls_settings *settings, const char *name);

/* These give 0, false or NULL in that case. */
int64_t ls_settings_int(const ls_settings *settings, const char *name);
double ls_settings_float(const ls_settings *settings, const char *name);
bool ls_settings_flag(const ls_settings *settings, const char *name);
const char *ls_settings_text(const ls_settings *settings, const char *name);
bool ls_settings_is(const ls_settings *settings, const char *name, const char *choice);
bool ls_settings_lists(const ls_settings *settings, const char *name, const char *item);

/* "dnn", "linear" or "wide-deep": as given, or else as the lists of columns imply. */
const char *ls_settings_model(const ls_settings *settings);

/* The job file that gave the value, or NULL. Copies keep it. */
const char *ls_settings_file(const ls_settings *settings, const char *name);

/* Whether it lists columns in no order, as --ignore does. */
bool ls_setting_is_column_set(const ls_setting *setting);

/* Sets a value that is already JSON, checking it like any other. NULL unsets it. */
void ls_settings_set_json(ls_settings *settings, const char *name, json_t *value);

/* Likewise for a job file's value, which yields to one that a setter gave. */
void ls_settings_offer(ls_settings *settings, const char *name, json_t *value, json_t *place);

/* The same, but it takes the value over, and NULL means that memory ran out. */
void ls_settings_take_json(ls_settings *settings, const char *name, json_t *value);

/* "--hidden-units" for "hidden_units", as messages spell it. */
typedef struct ls_option_name {
    char text[48];
} ls_option_name;
ls_option_name ls_option_for(const char *name);

#endif
