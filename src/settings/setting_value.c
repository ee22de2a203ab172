#include "settings/setting_value.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text/text.h"
#include "settings/settings.h"

enum { MOST_CHOICES = 16 };

json_t *ls_setting_item(const ls_setting *setting, ls_text text)
{
    const ls_setting_type type = setting->type;
    double number = 0;
    /* A small size is more likely to lack its unit than to be meant. */
    if (type == LS_SETTING_SIZE && ls_parse_size(ls_text_trim(text), &number) &&
        number >= 1 << 20 && number < 0x1p62)
        return json_integer((json_int_t)number);
    const bool numeric = ls_parse_number(ls_text_trim(text), &number) && isfinite(number);
    const bool whole = numeric && number == floor(number) && fabs(number) < 0x1p62;
    if ((type == LS_SETTING_INTEGER || type == LS_SETTING_INTEGER_LIST) && whole)
        return json_integer((json_int_t)number);
    if ((type == LS_SETTING_REAL || type == LS_SETTING_REAL_LIST) && numeric)
        return json_real(number);
    if (type == LS_SETTING_FLAG && ls_text_is_word(text, "true")) return json_true();
    if (type == LS_SETTING_FLAG && ls_text_is_word(text, "false")) return json_false();
    return json_stringn_nocheck(text.bytes, text.length);
}

/* A backslash keeps the comma after it in its item. */
static json_t *parse_list(const ls_setting *setting, const char *text)
{
    char *item = malloc(strlen(text) + 1);
    json_t *list = item ? json_array() : NULL;
    for (const char *at = text; list && *at; at += *at == ',') {
        size_t length = 0;
        for (; *at && *at != ','; at++) {
            at += at[0] == '\\' && at[1] == ',';
            item[length++] = *at;
        }
        list = ls_json_push(list, ls_setting_item(setting, ls_text_trim((ls_text){item, length})));
    }
    free(item);
    return list;
}

ls_status ls_setting_parse(const ls_setting *setting, const char *text, json_t **out, ls_error *err)
{
    *out = NULL;
    const size_t length = strlen(text);
    if (setting->type != LS_SETTING_PATH && ls_utf8_valid_length(text, length) < length)
        return ls_refuse(err, "--%s: '%s' is not UTF-8", setting->name, text);
    if (setting->type >= LS_SETTING_JSON) {
        json_error_t mistake;
        *out = json_loads(text, JSON_REJECT_DUPLICATES, &mistake);
        if (*out) return LS_OK;
        return ls_refuse(err, "--%s is not JSON: line %d, column %d: %s", setting->name,
                         mistake.line, mistake.column, mistake.text);
    }
    const bool list = setting->type >= LS_SETTING_INTEGER_LIST;
    *out = list ? parse_list(setting, text) : ls_setting_item(setting, ls_text_of(text));
    return *out ? LS_OK : ls_fail_memory(err);
}

static ls_status refuse(const ls_setting *setting, const json_t *value, const char *wanted,
                        ls_error *err)
{
    char given[80];
    if (json_is_string(value))
        return ls_refuse(err, "--%s takes %s, not '%.60s'", setting->name, wanted,
                         json_string_value(value));
    if (json_is_real(value))
        ls_format_number(json_real_value(value), given);
    else
        (void)ls_report_json(ls_report_view(value), given, sizeof given);
    return ls_refuse(err, "--%s takes %s, not %s", setting->name, wanted, given);
}

static ls_status check_number(const ls_setting *setting, const json_t *value, ls_error *err)
{
    const bool whole = setting->type != LS_SETTING_REAL && setting->type != LS_SETTING_REAL_LIST;
    const double number = json_number_value(value);
    const bool above = setting->below_most ? number >= setting->most : number > setting->most;
    if ((whole ? json_is_integer(value) : json_is_number(value)) && number >= setting->least &&
        !above)
        return LS_OK;
    char least[LS_NUMBER_TEXT_SIZE], most[LS_NUMBER_TEXT_SIZE], wanted[128];
    ls_format_number(setting->least, least);
    ls_format_number(setting->most, most);
    (void)snprintf(wanted, sizeof wanted, "a %snumber from %s to %s%s", whole ? "whole " : "",
                   least, setting->below_most ? "below " : "", most);
    return refuse(setting, value, wanted, err);
}

static ls_status check_choice(const ls_setting *setting, const json_t *value, ls_error *err)
{
    char words[256];
    const char *choices[MOST_CHOICES];
    size_t count = 0;
    (void)snprintf(words, sizeof words, "%s", setting->value);
    const char *given = json_is_string(value) ? json_string_value(value) : "";
    for (char *rest = words; rest && count < MOST_CHOICES;) {
        choices[count] = strsep(&rest, "|");
        if (strcmp(choices[count++], given) == 0) return LS_OK;
    }
    const ls_status status = refuse(setting, value, setting->value, err);
    ls_suggest_nearest(err, given, choices, count);
    return status;
}

static ls_status check_text(const ls_setting *setting, const json_t *value, ls_error *err)
{
    if (json_string_length(value) > 0) return LS_OK;
    return refuse(setting, value, setting->type == LS_SETTING_PATH ? "a path" : "a name", err);
}

ls_status ls_setting_check(const ls_setting *setting, const json_t *value, ls_error *err)
{
    switch (setting->type) {
    case LS_SETTING_FLAG:
        return json_is_boolean(value) ? LS_OK : refuse(setting, value, "true or false", err);
    case LS_SETTING_INTEGER:
    case LS_SETTING_REAL: return check_number(setting, value, err);
    case LS_SETTING_SIZE:
        return json_integer_value(value) >= 1 << 20
                   ? LS_OK
                   : refuse(setting, value, "a size of 1M or more, such as 512M or 4G", err);
    case LS_SETTING_TEXT:
    case LS_SETTING_PATH: return check_text(setting, value, err);
    case LS_SETTING_CHOICE: return check_choice(setting, value, err);
    case LS_SETTING_JSON_OBJECT:
        return json_is_object(value) ? LS_OK : refuse(setting, value, "names with values", err);
    case LS_SETTING_INTEGER_LIST:
    case LS_SETTING_REAL_LIST:
    case LS_SETTING_TEXT_LIST:
    case LS_SETTING_JSON: break;
    }
    if (!json_is_array(value)) return refuse(setting, value, "a list", err);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);
        if (setting->type < LS_SETTING_TEXT_LIST) LS_TRY(check_number(setting, item, err));
        if (setting->type == LS_SETTING_TEXT_LIST) LS_TRY(check_text(setting, item, err));
    }
    return LS_OK;
}

ls_status ls_setting_accept(const ls_setting *setting, json_t **value, ls_error *err)
{
    json_t *given = *value;
    const ls_status status = given ? ls_setting_check(setting, given, err) : LS_OK;
    if (status != LS_OK || (setting->type == LS_SETTING_REAL && json_is_integer(given))) {
        *value = status == LS_OK ? json_real(json_number_value(given)) : NULL;
        json_decref(given);
    }
    return status == LS_OK && !*value ? ls_fail_memory(err) : status;
}

ls_status ls_setting_find(const char *name, const ls_setting **out, ls_error *err)
{
    if ((*out = ls_setting_named(name))) return LS_OK;
    const char *names[LS_MOST_SETTINGS];
    size_t count = 0;
    for (; ls_all_settings[count].name; count++)
        names[count] = ls_all_settings[count].name;
    ls_error_set(err, LS_INVALID_ARGUMENT, "unknown setting '%s'", name);
    ls_suggest_nearest(err, name, names, count);
    return LS_INVALID_ARGUMENT;
}

void ls_suggest_nearest(ls_error *err, const char *name, const char *const *names, size_t count)
{
    const char *nearest = ls_nearest_name(name, names, count);
    if (nearest) ls_error_append(err, "; did you mean '%s'?", nearest);
}
