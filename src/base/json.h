/* Helpers for Jansson, whose trees hold reports, settings and stored descriptions. */
#ifndef LS_BASE_JSON_H
#define LS_BASE_JSON_H

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "lockstep/report.h"

/* Hands a tree over as a report, or destroys it if `out` is NULL. A NULL tree is what Jansson gives
 * when out of memory. */
ls_status ls_report_give(json_t *tree, ls_report **out, ls_error *err);

static inline const ls_report *ls_report_view(const json_t *tree)
{
    return (const ls_report *)tree;
}

/* JSON has no NaN or infinity: an undefined number is null. */
static inline json_t *ls_json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static inline const char *ls_json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline bool ls_json_text_is(const json_t *object, const char *key, const char *text)
{
    const char *value = ls_json_text(object, key);
    return value && strcmp(value, text) == 0;
}

/* These take both arguments over and give the container back, or NULL if either was NULL or memory
 * ran out. A tree can thus be built in a chain, with one check at its end. */
static inline json_t *ls_json_put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0) return object;
    json_decref(object);
    return NULL;
}

static inline json_t *ls_json_push(json_t *list, json_t *value)
{
    if (json_array_append_new(list, value) == 0) return list;
    json_decref(list);
    return NULL;
}

/* Likewise adds to the report's list of `warnings`. */
static inline json_t *ls_json_add_warning(json_t *report, const char *text)
{
    json_t *earlier = json_object_get(report, "warnings");
    return ls_json_put(
        report, "warnings",
        ls_json_push(earlier ? json_incref(earlier) : json_array(), json_string(text)));
}

/* For text such as a path, which may not be UTF-8. It is cleaned as a message is. */
static inline json_t *ls_json_printable(const char *text)
{
    ls_error cleaned;
    ls_error_set(&cleaned, LS_OK, "%s", text);
    return json_string(cleaned.message);
}

static inline json_t *ls_json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

#endif
