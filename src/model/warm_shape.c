#include "model/warm_shape.h"

static const json_t *transform_of(const json_t *column)
{
    return json_object_get(column, "of") ? json_object_get(column, "of") : column;
}

static bool read_one_column(const json_t *a, const json_t *b)
{
    return json_equal(json_object_get(transform_of(a), "key"),
                      json_object_get(transform_of(b), "key")) &&
           !json_object_get(transform_of(a), "date_part") ==
               !json_object_get(transform_of(b), "date_part");
}

/* The column with knots that reads the same data, or NULL. */
static const json_t *with_curves(const json_t *list, const json_t *column)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_object_get(json_array_get(list, i), "knots") &&
            read_one_column(json_array_get(list, i), column))
            return json_array_get(list, i);
    return NULL;
}

/* How dates are written is a fact of the new data. */
static json_t *in_new_date_order(const json_t *old, const json_t *now)
{
    json_t *column = json_deep_copy(old), *order = json_object_get(now, "date_order");
    json_t *transform = json_object_get(column, "of") ? json_object_get(column, "of") : column;
    (void)json_object_del(transform, "date_order");
    if (!order || json_object_set(transform, "date_order", order) == 0) return column;
    json_decref(column);
    return NULL;
}

static bool wraps_words(const json_t *column)
{
    return ls_json_text_is(json_object_get(column, "of"), "type", "vocabulary") ||
           ls_json_text_is(json_object_get(column, "of"), "type", "hash");
}

/* Its variables keep their names and its hashes their form, so that they find the old weights. */
static json_t *named_as_before(json_t *column, const json_t *old)
{
    static const char *const keys[] = {"name", "match"};
    json_t *copy = json_deep_copy(column);
    json_t *transform = json_object_get(copy, "of") ? json_object_get(copy, "of") : copy;
    for (size_t i = 0; copy && i < json_array_size(old); i++) {
        const json_t *before = transform_of(json_array_get(old, i));
        if (!read_one_column(before, copy) || json_object_get(before, "name") ||
            json_object_get(before, "match"))
            continue;
        for (size_t key = 0; key < (ls_json_text_is(transform, "type", "hash") ? 2 : 1); key++)
            (void)json_object_del(transform, keys[key]);
    }
    return copy;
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

static json_t *merge(const ls_data_options *options, const json_t *now, const json_t *old)
{
    json_t *merged = json_array();
    for (size_t i = 0; i < json_array_size(now); i++) {
        json_t *column = json_array_get(now, i);
        if (with_curves(now, column) && with_curves(old, column)) continue;
        column = named_as_before(column, old);
        merged = ls_json_push(merged,
                              wrapped_as_before(column, options->embedding_dim > 0 ? NULL : old));
        json_decref(column);
    }
    for (size_t i = 0; i < json_array_size(old); i++) {
        json_t *column = json_array_get(old, i);
        const json_t *successor = with_curves(now, column);
        if (successor && with_curves(old, column))
            merged = ls_json_push(merged, in_new_date_order(column, successor));
    }
    return merged;
}

ls_status ls_keep_old_columns(const ls_data_options *options, const json_t *old, json_t *columns,
                              ls_error *err)
{
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++) {
        const char *name = ls_tower_settings[tower];
        const json_t *now = json_object_get(columns, name),
                     *before = json_object_get(json_object_get(old, "columns"), name);
        if (now && before && json_object_set_new(columns, name, merge(options, now, before)) != 0)
            return ls_fail_memory(err);
    }
    return LS_OK;
}
