#include "settings/settings.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/math/float_mode.h"
#include "base/text/text.h"
#include "settings/job_file_lines.h"
#include "settings/setting_value.h"

struct ls_settings {
    json_t *given, *defaults, *compat_defaults;
    json_t *places;        /* of those given by a job file */
    json_t *added;         /* as keys, the sets of columns that a job file may still add to */
    json_t *copied_places; /* those of the settings that these were copied from */
    ls_error mistake;      /* the first one */
};

ls_option_name ls_option_for(const char *name)
{
    ls_option_name option;
    (void)snprintf(option.text, sizeof option.text, "--%s", name);
    for (char *at = option.text; (at = strchr(at, '_'));)
        *at = '-';
    return option;
}

/* Parsing a number rounds, so it too must ignore the caller's mode. */
static ls_status parse(const ls_setting *setting, const char *text, json_t **out, ls_error *err)
{
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status = ls_setting_parse(setting, text, out, err);
    ls_float_mode_leave(&callers);
    return status;
}

static bool add_default(json_t *defaults, const ls_setting *setting, const char *text)
{
    json_t *value = NULL;
    return !text || (parse(setting, text, &value, NULL) == LS_OK &&
                     json_object_set_new(defaults, setting->name, value) == 0);
}

ls_settings *ls_settings_create(void)
{
    ls_settings *settings = calloc(1, sizeof *settings);
    if (!settings) return NULL;
    settings->given = json_object();
    settings->defaults = json_object();
    settings->compat_defaults = json_object();
    settings->places = json_object();
    settings->added = json_object();
    bool whole = settings->given && settings->places && settings->added;
    for (size_t i = 0; whole && ls_setting_at(i); i++) {
        const ls_setting *setting = ls_setting_at(i);
        whole = add_default(settings->defaults, setting, setting->fallback) &&
                add_default(settings->compat_defaults, setting, setting->compat);
    }
    if (whole) return settings;
    ls_settings_destroy(settings);
    return NULL;
}

void ls_settings_destroy(ls_settings *settings)
{
    if (!settings) return;
    json_decref(settings->given);
    json_decref(settings->defaults);
    json_decref(settings->compat_defaults);
    json_decref(settings->places);
    json_decref(settings->added);
    json_decref(settings->copied_places);
    free(settings);
}

/* The setting to change, or NULL once there is a mistake to report. */
static const ls_setting *begin_change(ls_settings *settings, const char *name)
{
    if (!settings || settings->mistake.status != LS_OK) return NULL;
    const ls_setting *setting = name ? ls_setting_named(name) : NULL;
    if (setting) return setting;
    ls_error_set(&settings->mistake, LS_INVALID_ARGUMENT, "unknown setting '%s'", name ? name : "");
    const char **names = calloc(ls_setting_count(), sizeof *names);
    for (size_t i = 0; names && ls_setting_at(i); i++)
        names[i] = ls_setting_at(i)->name;
    const char *nearest = ls_nearest_name(name, names, ls_setting_count());
    if (nearest) ls_error_append(&settings->mistake, "; did you mean '%s'?", nearest);
    free((void *)names);
    return NULL;
}

/* Either gives a run's length, so to override one is to override both. */
static const char *rival_of(const char *name)
{
    if (strcmp(name, "epochs") == 0) return "steps";
    return strcmp(name, "steps") == 0 ? "epochs" : name;
}

static void forget_file_value(ls_settings *settings, const char *name)
{
    if (json_object_del(settings->places, name) == 0) (void)json_object_del(settings->given, name);
}

/* Takes `value` over. */
static void put(ls_settings *settings, const ls_setting *setting, json_t *value)
{
    if (!setting || (value && ls_setting_check(setting, value, &settings->mistake) != LS_OK)) {
        json_decref(value);
        return;
    }
    if (setting->type == LS_SETTING_REAL && json_is_integer(value)) {
        /* One spelling for each value, so that equal settings compare equal. */
        const double number = json_number_value(value);
        json_decref(value);
        value = json_real(number);
    }
    if (json_object_set_new(settings->given, setting->name, value) != 0)
        (void)ls_fail_memory(&settings->mistake);
}

static void store(ls_settings *settings, const ls_setting *setting, json_t *value)
{
    if (setting) {
        forget_file_value(settings, setting->name);
        forget_file_value(settings, rival_of(setting->name));
        (void)json_object_del(settings->added, setting->name);
    }
    put(settings, setting, value);
}

static bool is_set_by_call(const ls_settings *settings, const char *name)
{
    return json_object_get(settings->given, name) && !json_object_get(settings->places, name);
}

bool ls_setting_is_column_set(const ls_setting *setting)
{
    return setting->type == LS_SETTING_TEXT_LIST && strcmp(setting->group, "data") == 0 &&
           strcmp(setting->name, "names") != 0;
}

static bool contains(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item)) return true;
    return false;
}

/* A new list or object with the members of both, or NULL when out of memory. */
static json_t *unite(json_t *first, json_t *second)
{
    json_t *both = json_copy(first);
    for (size_t i = 0; i < json_array_size(second); i++)
        if (!contains(first, json_array_get(second, i)))
            both = ls_json_push(both, json_incref(json_array_get(second, i)));
    for (void *each = json_object_iter(second); each; each = json_object_iter_next(second, each))
        both = ls_json_put(both, json_object_iter_key(each),
                           json_incref(json_object_iter_value(each)));
    return both;
}

void ls_settings_offer(ls_settings *settings, const char *name, json_t *value, json_t *place)
{
    const ls_setting *setting = begin_change(settings, name);
    if (setting && json_object_get(settings->added, name))
        put(settings, setting, unite(value, json_object_get(settings->given, name)));
    if (!setting || is_set_by_call(settings, name) || is_set_by_call(settings, rival_of(name)))
        return;
    const json_t *rival = json_object_get(settings->places, rival_of(name));
    if (!json_equal(json_object_get(rival, "file"), json_object_get(place, "file")))
        forget_file_value(settings, rival_of(name));
    put(settings, setting, json_incref(value));
    if (json_object_set(settings->places, name, place) != 0)
        (void)ls_fail_memory(&settings->mistake);
}

void ls_settings_locate(const ls_settings *settings, ls_error *err)
{
    if (settings && err && err->status != LS_OK) ls_places_locate(settings->places, err);
}

void ls_settings_set(ls_settings *settings, const char *name, const char *text)
{
    const ls_setting *setting = begin_change(settings, name);
    json_t *value = NULL;
    if (setting && parse(setting, text ? text : "", &value, &settings->mistake) == LS_OK)
        store(settings, setting, value);
}

/* Whoever repeats one of these means both, and the last alone would give a wrong model or score. */
static bool takes_one_value(const char *name)
{
    return strcmp(name, "missing") == 0 || strcmp(name, "group") == 0 || strcmp(name, "time") == 0;
}

static void add(ls_settings *settings, const ls_setting *setting, json_t *value)
{
    const char *name = setting->name;
    const bool by_call = is_set_by_call(settings, name), set = ls_setting_is_column_set(setting);
    json_t *earlier = by_call || set ? json_object_get(settings->given, name) : NULL;
    if (earlier && takes_one_value(name) && !json_equal(earlier, value)) {
        ls_error_set(&settings->mistake, LS_INVALID_ARGUMENT,
                     "--%s takes one value, and was given both '%s' and '%s'", name,
                     json_string_value(earlier), json_string_value(value));
        return;
    }
    const bool adds = setting->type >= LS_SETTING_TEXT_LIST &&
                      json_array_size(value) + json_object_size(value) > 0;
    const bool stays_open = set && adds && (!by_call || json_object_get(settings->added, name));
    store(settings, setting, earlier && adds ? unite(earlier, value) : json_incref(value));
    if (stays_open && json_object_set_new(settings->added, name, json_true()) != 0)
        (void)ls_fail_memory(&settings->mistake);
}

void ls_settings_add(ls_settings *settings, const char *name, const char *text)
{
    const ls_setting *setting = begin_change(settings, name);
    json_t *value = NULL;
    if (setting && parse(setting, text ? text : "", &value, &settings->mistake) == LS_OK &&
        ls_setting_check(setting, value, &settings->mistake) == LS_OK)
        add(settings, setting, value);
    json_decref(value);
}

void ls_settings_set_int(ls_settings *settings, const char *name, int64_t value)
{
    const ls_setting *setting = begin_change(settings, name);
    /* A count is one of the things that iterations_per_loop can spell. */
    const bool text = setting && setting->type == LS_SETTING_TEXT;
    store(settings, setting, text ? json_sprintf("%lld", (long long)value) : json_integer(value));
}

void ls_settings_set_float(ls_settings *settings, const char *name, double value)
{
    store(settings, begin_change(settings, name), ls_json_number(value));
}

void ls_settings_set_flag(ls_settings *settings, const char *name, bool value)
{
    store(settings, begin_change(settings, name), json_boolean(value));
}

void ls_settings_set_json(ls_settings *settings, const char *name, json_t *value)
{
    const ls_setting *setting = begin_change(settings, name);
    if (value)
        store(settings, setting, json_incref(value));
    else if (setting)
        (void)json_object_del(settings->given, name);
}

void ls_settings_take_json(ls_settings *settings, const char *name, json_t *value)
{
    store(settings, begin_change(settings, name), value);
}

ls_status ls_settings_check(const ls_settings *settings, ls_error *err)
{
    if (!settings || settings->mistake.status == LS_OK) return LS_OK;
    if (err) *err = settings->mistake;
    return settings->mistake.status;
}

ls_status ls_settings_copy(const ls_settings *settings, ls_settings **out, ls_error *err)
{
    *out = NULL;
    LS_TRY(ls_settings_check(settings, err));
    ls_settings *copy = ls_settings_create();
    if (copy && settings)
        copy->copied_places =
            json_copy(settings->copied_places ? settings->copied_places : settings->places);
    if (!copy || (settings && (!copy->copied_places ||
                               json_object_update(copy->given, settings->given) != 0))) {
        ls_settings_destroy(copy);
        return ls_fail_memory(err);
    }
    *out = copy;
    return LS_OK;
}

const char *ls_settings_file(const ls_settings *settings, const char *name)
{
    const json_t *places = settings->copied_places ? settings->copied_places : settings->places;
    return ls_json_text(json_object_get(places, name), "file");
}

bool ls_settings_given(const ls_settings *settings, const char *name)
{
    assert(ls_setting_named(name));
    return json_object_get(settings->given, name) != NULL;
}

json_t *ls_settings_default(const ls_settings *settings, const char *name)
{
    json_t *value = json_object_get(settings->given, "compat")
                        ? json_object_get(settings->compat_defaults, name)
                        : NULL;
    return value ? value : json_object_get(settings->defaults, name);
}

json_t *ls_settings_value(const ls_settings *settings, const char *name)
{
    assert(ls_setting_named(name));
    json_t *value = json_object_get(settings->given, name);
    return value ? value : ls_settings_default(settings, name);
}

int64_t ls_settings_int(const ls_settings *settings, const char *name)
{
    return json_integer_value(ls_settings_value(settings, name));
}

double ls_settings_float(const ls_settings *settings, const char *name)
{
    return json_number_value(ls_settings_value(settings, name));
}

bool ls_settings_flag(const ls_settings *settings, const char *name)
{
    const json_t *value = ls_settings_value(settings, name);
    return json_is_true(value);
}

const char *ls_settings_text(const ls_settings *settings, const char *name)
{
    return json_string_value(ls_settings_value(settings, name));
}

bool ls_settings_is(const ls_settings *settings, const char *name, const char *choice)
{
    const char *value = ls_settings_text(settings, name);
    return value && strcmp(value, choice) == 0;
}

bool ls_settings_lists(const ls_settings *settings, const char *name, const char *item)
{
    const json_t *list = ls_settings_value(settings, name);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(json_string_value(json_array_get(list, i)), item) == 0) return true;
    return false;
}

const char *ls_settings_model(const ls_settings *settings)
{
    if (ls_settings_given(settings, "model")) return ls_settings_text(settings, "model");
    if (!ls_settings_given(settings, "linear_columns")) return "dnn";
    return ls_settings_given(settings, "dnn_columns") ? "wide-deep" : "linear";
}

static json_t *describe(const ls_setting *setting)
{
    json_t *commands = json_array();
    for (const char *at = setting->commands; *at; at += *at == ' ') {
        const size_t length = strcspn(at, " ");
        commands = ls_json_push(commands, json_stringn(at, length));
        at += length;
    }
    if (setting->defines_job) commands = ls_json_push(commands, json_string("import"));
    return json_pack("{ss ss ss* ss* ss so}", "name", setting->name, "group", setting->group,
                     "value", setting->value, "default", setting->fallback, "help", setting->help,
                     "commands", commands);
}

ls_status ls_settings_describe(ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    json_t *list = json_array();
    for (size_t i = 0; ls_setting_at(i); i++)
        list = ls_json_push(list, describe(ls_setting_at(i)));
    return ls_report_give(list, out, err);
}
