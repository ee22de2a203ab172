#include "data/columns/sides.h"

const ls_side_name ls_side_names[LS_SIDE_COUNT] = {{"user", "user_columns", "user_key"},
                                                   {"item", "item_columns", "item_key"}};

bool ls_leads_a_side(const ls_data_options *options, const char *column)
{
    for (size_t side = 0; side < LS_SIDE_COUNT; side++)
        if (ls_is_named(json_string_value(json_array_get(options->sides[side], 0)), column) ||
            ls_is_named(json_string_value(json_array_get(options->side_keys[side], 0)), column))
            return true;
    return false;
}

bool ls_reads_only(const ls_feature *feature, const json_t *columns)
{
    const ls_transform *transform = feature->transform;
    if (feature->weights && !ls_is_listed(columns, feature->weights->key)) return false;
    for (size_t i = 0; i < transform->child_count; i++)
        if (!ls_is_listed(columns, transform->children[i].key)) return false;
    return transform->children || ls_is_listed(columns, transform->key);
}

size_t ls_count_readers(const ls_features *features, const json_t *columns)
{
    size_t count = 0;
    for (size_t i = 0; i < features->deep_count; i++)
        count += ls_reads_only(&features->list[i], columns);
    return count;
}

ls_status ls_check_sides(const ls_features *features, const ls_data_options *options, ls_error *err)
{
    for (const ls_feature *each = features->list; each < features->list + features->count; each++)
        if (!ls_reads_only(each, options->sides[LS_USER_SIDE]) &&
            !ls_reads_only(each, options->sides[LS_ITEM_SIDE]))
            return ls_refuse(err,
                             "the feature column '%s' must read only columns of --user-columns, or "
                             "only of --item-columns",
                             each->name);
    for (size_t side = 0; side < LS_SIDE_COUNT; side++)
        if (ls_count_readers(features, options->sides[side]) == 0)
            return ls_refuse(err,
                             "none of --%s is an input, so the %s tower has nothing to learn from; "
                             "'lockstep inspect' tells why a column is left out",
                             ls_side_names[side].columns, ls_side_names[side].word);
    return LS_OK;
}

/* One column of the data that a described feature reads. The others are on the same side. */
static bool is_among(const json_t *feature, const json_t *columns)
{
    while (json_object_get(feature, "of") || json_object_get(feature, "keys"))
        feature = json_object_get(feature, "of")
                      ? json_object_get(feature, "of")
                      : json_array_get(json_object_get(feature, "keys"), 0);
    const char *key =
        json_is_string(feature) ? json_string_value(feature) : ls_json_text(feature, "key");
    return key && ls_is_listed(columns, key);
}

/* The towers may share a table, whose name then follows from all its members. */
static ls_status add_shared(json_t *kept, json_t *shared, const json_t *columns, ls_error *err)
{
    const json_t *members = json_object_get(shared, "of");
    json_t *own = json_array(), *alone = json_pack("{s[O]}", ls_tower_settings[LS_DEEP], shared);
    for (size_t i = 0; i < json_array_size(members); i++)
        if (is_among(json_array_get(members, i), columns))
            own = ls_json_push(own, json_incref(json_array_get(members, i)));
    ls_features parsed = {0};
    ls_status status = own && alone ? ls_features_parse(alone, &parsed, err) : ls_fail_memory(err);
    if (status == LS_OK && json_array_size(own) > 0) {
        json_t *copy = ls_json_put(json_copy(shared), "of", json_incref(own));
        copy = ls_json_put(copy, "name", json_string(parsed.list->shared_table));
        if (json_array_append_new(kept, copy) != 0) status = ls_fail_memory(err);
    }
    ls_features_release(&parsed);
    json_decref(alone);
    json_decref(own);
    return status;
}

static json_t *summaries_of(json_t *seen, const json_t *columns)
{
    json_t *kept = json_object();
    for (void *each = json_object_iter(seen); each; each = json_object_iter_next(seen, each))
        if (ls_is_listed(columns, json_object_iter_key(each)))
            kept = ls_json_put(kept, json_object_iter_key(each),
                               json_incref(json_object_iter_value(each)));
    return kept;
}

ls_status ls_describe_side(const json_t *description, const json_t *columns, json_t **out,
                           ls_error *err)
{
    const json_t *all = json_object_get(description, ls_tower_settings[LS_DEEP]);
    json_t *kept = json_array();
    *out = json_pack("{sO* so so}", "exact_text", json_object_get(description, "exact_text"),
                     ls_tower_settings[LS_DEEP], kept, "seen",
                     summaries_of(json_object_get(description, "seen"), columns));
    ls_status status = *out ? LS_OK : ls_fail_memory(err);
    for (size_t i = 0; status == LS_OK && i < json_array_size(all); i++) {
        json_t *feature = json_array_get(all, i);
        if (json_is_array(json_object_get(feature, "of")))
            status = add_shared(kept, feature, columns, err);
        else if (is_among(feature, columns) && json_array_append(kept, feature) != 0)
            status = ls_fail_memory(err);
    }
    if (status == LS_OK) return LS_OK;
    json_decref(*out);
    *out = NULL;
    return status;
}
