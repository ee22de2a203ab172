#include "estimator/warm_shape.h"

static const json_t *source_of(const json_t *column)
{
    return json_object_get(column, "of") ? json_object_get(column, "of") : column;
}

static bool read_one_column(const json_t *a, const json_t *b)
{
    return json_equal(json_object_get(source_of(a), "key"), json_object_get(source_of(b), "key"));
}

static bool has_curves(const json_t *columns, const json_t *like)
{
    for (size_t i = 0; i < json_array_size(columns); i++)
        if (json_object_get(json_array_get(columns, i), "knots") &&
            read_one_column(json_array_get(columns, i), like))
            return true;
    return false;
}

static bool wraps_words(const json_t *column)
{
    return ls_json_text_is(json_object_get(column, "of"), "type", "vocabulary") ||
           ls_json_text_is(json_object_get(column, "of"), "type", "hash");
}

static json_t *wrapped_as_before(json_t *column, const json_t *old)
{
    for (size_t i = 0; wraps_words(column) && i < json_array_size(old); i++) {
        const json_t *before = json_array_get(old, i);
        if (wraps_words(before) && read_one_column(before, column))
            return json_pack("{sO sO sO*}", "type", json_object_get(before, "type"), "of",
                             json_object_get(column, "of"), "dimension",
                             json_object_get(before, "dimension"));
    }
    return json_incref(column);
}

static json_t *merge(const ls_settings *job, const json_t *now, const json_t *old)
{
    json_t *merged = json_array();
    for (size_t i = 0; i < json_array_size(now); i++) {
        json_t *column = json_array_get(now, i);
        if (!has_curves(now, column) || !has_curves(old, column))
            merged = ls_json_push(
                merged,
                wrapped_as_before(column, ls_settings_given(job, "embedding_dim") ? NULL : old));
    }
    for (size_t i = 0; i < json_array_size(old); i++) {
        json_t *column = json_array_get(old, i);
        if (has_curves(old, column) && has_curves(now, column))
            merged = ls_json_push(merged, json_incref(column));
    }
    return merged;
}

ls_status ls_keep_old_columns(const ls_settings *job, const json_t *old, json_t *columns,
                              ls_error *err)
{
    for (size_t half = 0; half < LS_HALF_COUNT; half++) {
        const char *name = ls_half_settings[half];
        const json_t *now = json_object_get(columns, name),
                     *before = json_object_get(json_object_get(old, "columns"), name);
        if (now && before && json_object_set_new(columns, name, merge(job, now, before)) != 0)
            return ls_fail_memory(err);
    }
    return LS_OK;
}

ls_status ls_keep_old_layers(const ls_settings *given, const json_t *old, ls_settings *job,
                             ls_error *err)
{
    static const char *const names[] = {"hidden_units", "ensemble"};
    const bool deep =
        json_object_get(json_object_get(old, "columns"), ls_half_settings[LS_DEEP]) != NULL;
    for (size_t i = 0; deep && !ls_settings_is(job, "model", "linear") && i < LS_COUNT(names); i++)
        if (!ls_settings_given(given, names[i]) && !ls_settings_given(given, names[0]))
            ls_settings_set_json(job, names[i],
                                 json_object_get(json_object_get(old, "settings"), names[i]));
    return ls_settings_check(job, err);
}
