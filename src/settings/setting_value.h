/* Parses and checks the value of one setting. */
#ifndef LS_SETTINGS_SETTING_VALUE_H
#define LS_SETTINGS_SETTING_VALUE_H

#include "base/json.h"
#include "base/text/text.h"
#include "settings/table/table.h"

/* From the command line's spelling. Text that does not parse stays text, for the check to refuse.
 */
ls_status ls_setting_parse(const ls_setting *setting, const char *text, json_t **out,
                           ls_error *err);

/* Likewise one item of a list. NULL when out of memory. */
json_t *ls_setting_item(const ls_setting *setting, ls_text text);

ls_status ls_setting_check(const ls_setting *setting, const json_t *value, ls_error *err);

#endif
