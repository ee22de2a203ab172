/* Parses and checks the value of one setting. */
#ifndef LS_SETTINGS_SETTING_VALUE_H
#define LS_SETTINGS_SETTING_VALUE_H

#include "base/json.h"
#include "base/text/text.h"
#include "job/table.h"

/* From the command line's spelling. Text that does not parse stays text, for the check to refuse.
 */
ls_status ls_setting_parse(const ls_setting *setting, const char *text, json_t **out,
                           ls_error *err);

/* Likewise one item of a list. NULL when out of memory. */
json_t *ls_setting_item(const ls_setting *setting, ls_text text);

ls_status ls_setting_check(const ls_setting *setting, const json_t *value, ls_error *err);

/* Checks a value that the caller owns, and gives it the one spelling by which equal values compare
 * equal. NULL is out of memory. A failure frees it. */
ls_status ls_setting_accept(const ls_setting *setting, json_t **value, ls_error *err);

ls_status ls_setting_find(const char *name, const ls_setting **out, ls_error *err);

/* Adds "did you mean" to the message, if one of the names is near. */
void ls_suggest_nearest(ls_error *err, const char *name, const char *const *names, size_t count);

#endif
