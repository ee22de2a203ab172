#include "data/fit/old_columns.h"

#include "data/fit/growth.h"
#include "data/fit/histories.h"

/* Whether the old column reads the field as a fitted one would. New rows may happen to lack a
 * separator, so a list stays one. */
static bool can_keep(const ls_schema *schema, const json_t *ids)
{
    const ls_field *field = ls_schema_field(schema, ls_json_text(ids, "key"));
    if (!field || !ls_is_input(field) || field->kind != LS_CATEGORICAL || ls_is_free_text(field) ||
        (field->list.separator && !ls_json_text_is(ids, "separator", field->list.separator)) ||
        field->list.keeps_last != (json_object_get(ids, "last_items") != NULL) ||
        schema->options->hash_buckets > 0 || json_object_get(ids, "split") ||
        json_object_get(ids, "dtype") || json_object_get(ids, "default_value"))
        return false;
    return ls_json_text_is(ids, "type", "hash") ||
           json_is_string(json_array_get(json_object_get(ids, "vocabulary"), 0));
}

/* Growth replaces its lists, so the copy need not be deep. */
static json_t *copy_ids(json_t *ids)
{
    json_t *copy = json_copy(ids);
    return ls_json_text_is(ids, "type", "vocabulary")
               ? ls_json_put(copy, "match", json_string("value"))
               : copy;
}

/* Adds a copy of the ids to `members` too, if they are kept. */
static json_t *keep_ids(const ls_schema *schema, json_t *ids, ls_kept_ids *kept, json_t *members)
{
    const char *key = ls_json_text(ids, "key");
    if (!can_keep(schema, ids) || json_object_get(kept->by_key, key)) return members;
    json_t *copy = copy_ids(ids);
    const ls_list_form list = ls_schema_field(schema, key)->list;
    if (list.keeps_last) copy = ls_json_put(copy, "last_items", ls_json_count(list.most_items));
    kept->by_key = ls_json_put(kept->by_key, key, json_incref(copy));
    return ls_json_push(members, copy);
}

/* `growing` gets the same ids, with the type of what they are in. */
static void keep_categories(const ls_schema *schema, const json_t *columns, ls_kept_ids *kept,
                            json_t **growing)
{
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i);
        if (ls_json_text_is(column, "type", "label_means")) continue;
        json_t *members = json_array();
        /* Given columns may share a table and not their words, and those cannot grow together. */
        const json_t *words = json_object_get(ls_member_at(column, 0), "vocabulary");
        for (size_t n = 0; n < ls_member_count(column); n++) {
            json_t *ids = ls_member_at(column, n);
            if (!words || json_equal(words, json_object_get(ids, "vocabulary")))
                members = keep_ids(schema, ids, kept, members);
        }
        const char *type =
            schema->options->embedding_dim > 0 ? "embedding" : ls_json_text(column, "type");
        *growing = ls_json_push(*growing, json_pack("{ss so}", "type", type, "of", members));
    }
}

static bool is_kept(const ls_kept_ids *kept, const json_t *key)
{
    const json_t *ids =
        json_is_string(key) ? json_object_get(kept->by_key, json_string_value(key)) : NULL;
    return ls_json_text_is(ids, "type", "vocabulary");
}

static void keep_label_means(const json_t *columns, ls_kept_ids *kept, json_t **growing)
{
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i);
        const json_t *ids = ls_inner_column(column), *pair = json_object_get(ids, "keys");
        const bool goes_on =
            pair ? is_kept(kept, json_array_get(pair, 0)) && is_kept(kept, json_array_get(pair, 1))
                 : is_kept(kept, json_object_get(ids, "key"));
        if (!ls_json_text_is(column, "type", "label_means") || !goes_on) continue;
        json_t *copy = ls_json_put(json_copy(column), "of", copy_ids(ls_inner_column(column)));
        kept->label_means = ls_json_push(kept->label_means, json_incref(copy));
        *growing = ls_json_push(*growing, copy);
    }
}

ls_status ls_keep_old_ids(const ls_schema *schema, const json_t *old, bool with_label_means,
                          ls_kept_ids *kept, ls_error *err)
{
    *kept = (ls_kept_ids){.by_key = json_object(), .label_means = json_array()};
    json_t *growing = json_array();
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++)
        keep_categories(schema, json_object_get(old, ls_tower_settings[tower]), kept, &growing);
    if (with_label_means)
        keep_label_means(json_object_get(old, ls_tower_settings[LS_DEEP]), kept, &growing);
    const ls_growth how = {
        .chunks = &schema->chunks, .split = schema->split, .options = schema->options};
    const ls_status status = growing && kept->by_key && kept->label_means
                                 ? ls_grow_vocabularies(&how, growing, &kept->report, err)
                                 : ls_fail_memory(err);
    json_decref(growing);
    return status;
}

void ls_kept_ids_release(ls_kept_ids *kept)
{
    json_decref(kept->by_key);
    json_decref(kept->label_means);
    json_decref(kept->report);
    *kept = (ls_kept_ids){0};
}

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
    json_t *transform = ls_inner_column(column);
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
    json_t *transform = ls_inner_column(copy);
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
        if (!wraps_words(before) || !read_one_column(before, column)) continue;
        /* A text's count of buckets follows its words, and another count would move them all. */
        const bool texts = ls_json_text_is(transform_of(before), "split", "terms") &&
                           ls_json_text_is(transform_of(column), "split", "terms");
        return ls_json_put(json_deep_copy(before), "of",
                           json_incref(json_object_get(texts ? before : column, "of")));
    }
    return json_incref(column);
}

static json_t *merge(const ls_data_options *options, const json_t *now, const json_t *old)
{
    json_t *merged = json_array();
    for (size_t i = 0; i < json_array_size(now); i++) {
        json_t *column = json_array_get(now, i);
        if (with_curves(now, column) && with_curves(old, column)) continue;
        if (ls_json_text_is(column, "type", "label_means")) {
            merged = ls_json_push(merged, json_incref(column));
            continue;
        }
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

ls_status ls_keep_old_columns(const ls_data_options *options, const json_t *old,
                              const ls_kept_ids *kept, json_t *columns, ls_error *err)
{
    if (json_array_size(kept->label_means) > 0 &&
        json_array_extend(json_object_get(columns, ls_tower_settings[LS_DEEP]),
                          kept->label_means) != 0)
        return ls_fail_memory(err);
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++) {
        const char *name = ls_tower_settings[tower];
        const json_t *now = json_object_get(columns, name), *before = json_object_get(old, name);
        if (!now || !before) continue;
        json_t *apart = ls_unshared_columns(before);
        json_t *merged = apart ? merge(options, now, apart) : NULL;
        json_decref(apart);
        if (json_object_set_new(columns, name, merged) != 0) return ls_fail_memory(err);
    }
    return LS_OK;
}
