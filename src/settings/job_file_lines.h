/* Keeps the line of each setting in a job file, and adds it to an error.
 *
 * Checks know nothing of job files. An error's option, item and quoted values are enough to find
 * the line afterwards, whichever layer or task made it. */
#ifndef LS_SETTINGS_JOB_FILE_LINES_H
#define LS_SETTINGS_JOB_FILE_LINES_H

#include "base/json.h"
#include "settings/yaml_tree.h"

/* The place of one setting and of everything inside it. NULL when out of memory. */
json_t *ls_place_of(const char *path, const ls_yaml *value);

/* `places` holds a place under the name of each setting that came from a file. */
void ls_places_locate(json_t *places, ls_error *err);

#endif
