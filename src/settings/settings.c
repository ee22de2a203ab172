#include "settings/settings.h"

#include <stdlib.h>

#include "base/math/float_mode.h"
#include "settings/job_file_lines.h"
#include "settings/setting_value.h"

struct ls_settings {
    json_t *given;
    json_t *places;   /* of those given by a job file */
    json_t *added;    /* as keys, the sets of columns that a job file may still add to */
    ls_error mistake; /* the first one */
};

/* Parsing a number rounds, so it too must ignore the caller's mode. */
static ls_status parse(const ls_setting *setting, const char *text, json_t **out, ls_error *err)
{
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status = ls_setting_parse(setting, text, out, err);
    ls_float_mode_leave(&callers);
    return status;
}

ls_settings *ls_settings_create(void)
{
    ls_settings *settings = calloc(1, sizeof *settings);
    if (!settings) return NULL;
    settings->given = json_object();
    settings->places = json_object();
    settings->added = json_object();
    if (settings->given && settings->places && settings->added) return settings;
    ls_settings_destroy(settings);
    return NULL;
}

void ls_settings_destroy(ls_settings *settings)
{
    if (!settings) return;
    json_decref(settings->given);
    json_decref(settings->places);
    json_decref(settings->added);
    free(settings);
}

/* The setting to change, or NULL once there is a mistake to report. */
static const ls_setting *begin_change(ls_settings *settings, const char *name)
{
    const ls_setting *setting = NULL;
    if (settings && settings->mistake.status == LS_OK)
        (void)ls_setting_find(name ? name : "", &setting, &settings->mistake);
    return setting;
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
    if (!setting)
        json_decref(value);
    else if (ls_setting_accept(setting, &value, &settings->mistake) == LS_OK &&
             json_object_set_new(settings->given, setting->name, value) != 0)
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

static void add(ls_settings *settings, const ls_setting *setting, json_t *value)
{
    const char *name = setting->name;
    const bool by_call = is_set_by_call(settings, name), set = setting->column_set;
    json_t *earlier = by_call || set ? json_object_get(settings->given, name) : NULL;
    if (earlier && setting->only_once && !json_equal(earlier, value)) {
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

ls_status ls_settings_check(const ls_settings *settings, ls_error *err)
{
    return settings ? ls_error_pass(err, &settings->mistake) : LS_OK;
}

ls_status ls_settings_copy(const ls_settings *settings, ls_settings **out, ls_error *err)
{
    *out = NULL;
    LS_TRY(ls_settings_check(settings, err));
    ls_settings *copy = ls_settings_create();
    if (!copy || (settings && (json_object_update(copy->given, settings->given) != 0 ||
                               json_object_update(copy->places, settings->places) != 0))) {
        ls_settings_destroy(copy);
        return ls_fail_memory(err);
    }
    *out = copy;
    return LS_OK;
}

const char *ls_settings_file(const ls_settings *settings, const char *name)
{
    return ls_json_text(json_object_get(settings->places, name), "file");
}

json_t *ls_settings_given(const ls_settings *settings)
{
    return settings ? settings->given : NULL;
}
