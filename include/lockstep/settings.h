/* Settings by name. A name is the command line's long option with underscores. */
#ifndef LOCKSTEP_SETTINGS_H
#define LOCKSTEP_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "lockstep/report.h"
#include "lockstep/status.h"

typedef struct ls_settings ls_settings;

/* Returns NULL when out of memory. Functions that take settings copy what they need, and read
 * NULL as "all defaults". */
LS_API ls_settings *ls_settings_create(void);
LS_API void ls_settings_destroy(ls_settings *settings);

/* The first unknown name or bad value is kept, and reported by whichever call takes the settings.
 * ls_settings_set takes any setting as the command line spells it: "256,128", "0.1", "true". */
LS_API void ls_settings_set(ls_settings *settings, const char *name, const char *text);
LS_API void ls_settings_set_int(ls_settings *settings, const char *name, int64_t value);
LS_API void ls_settings_set_float(ls_settings *settings, const char *name, double value);
LS_API void ls_settings_set_flag(ls_settings *settings, const char *name, bool value);

/* As ls_settings_set, for an option that a command line may repeat. A list of names or of JSON, and
 * an object, add to what was given before; a set of columns such as `ignore` adds to a job file's
 * too. An empty list clears them. A second `missing`, `group` or `time` is a mistake. */
LS_API void ls_settings_add(ls_settings *settings, const char *name, const char *text);

/* Reads a job file, in YAML or JSON. What the setters give wins over it, before or after, and a
 * later file wins over an earlier. With a `command`, such as "train", settings that it does not
 * read are checked and passed over; NULL takes them all. A mistake leaves the settings as they
 * were. `out` may be NULL. It gets the file's keys with their values, among them those that are the
 * command's and not settings, such as `eval`. Relative paths start from the file's directory. */
LS_API ls_status ls_settings_load(ls_settings *settings, const char *path, const char *command,
                                  ls_report **out, ls_error *err);

/* Some mistakes show only in a later call, such as one inside a feature column. If `err` is about
 * settings that came from a job file, this adds the file, the line and the key. Call it once. */
LS_API void ls_settings_locate(const ls_settings *settings, ls_error *err);

/* Reports the first mistake now. */
LS_API ls_status ls_settings_check(const ls_settings *settings, ls_error *err);

/* Reports the value of each setting that the command reads, by name: what was given, or else the
 * default, where that does not depend on data. A size is in bytes. */
LS_API ls_status ls_settings_values(const ls_settings *settings, const char *command,
                                    ls_report **out, ls_error *err);

/* Lists every setting, with its `name`, `group`, `value` (a placeholder, absent for a flag),
 * `default` (if fixed), `default_rule` (in words, where the data or other settings choose it),
 * `help`, the `commands` that read it, and its `type`: flag, integer, real, size, text, path,
 * choice, integer_list, real_list, text_list, json_list or json_object. */
LS_API ls_status ls_settings_describe(ls_report **out, ls_error *err);

/* The candidate that `name` is most likely a misspelling of, or another tool's word for; or NULL.
 */
LS_API const char *ls_nearest_name(const char *name, const char *const *candidates, size_t count);

#endif
