/* Pairs the job's feature columns with those of an imported graph, by TensorFlow's names. These are
 * worked out from the JSON, since a column may lack much that it needs to be parsed. */
#include "data/columns/declared.h"
#include "import/graph.h"

typedef struct pairing {
    ls_tf_model *model;
    const ls_job *job;
    ls_model_tower tower;
    ls_arena arena;
} pairing;

static const char *joined(pairing *in, const char *first, const char *joint, const char *last)
{
    const char *text =
        ls_arena_format(&in->arena, "%s%s%s", first ? first : "", joint, last ? last : "");
    return text ? text : "";
}

typedef const char *namer(pairing *in, const json_t *column);

static const char *list_name(pairing *in, const json_t *list, namer *name_of, const char *joint)
{
    const char **names = LS_NEW(&in->arena, const char *, json_array_size(list));
    for (size_t i = 0; names && i < json_array_size(list); i++)
        names[i] = name_of(in, json_array_get(list, i));
    const char *name =
        names ? ls_join_names(names, json_array_size(list), joint, &in->arena) : NULL;
    return name ? name : "";
}

static const char *leaf_name(pairing *in, const json_t *column)
{
    const char *part = ls_json_text(column, "date_part");
    const char *name = joined(in, ls_json_text(column, "key"), part ? "_" : "", part);
    return ls_tf_column_is(column, "bucketized") ? joined(in, name, "_", "bucketized") : name;
}

static const char *source_name(pairing *in, const json_t *column)
{
    if (ls_json_text(column, "name")) return ls_json_text(column, "name");
    return ls_tf_column_is(column, "crossed")
               ? list_name(in, json_object_get(column, "keys"), leaf_name, "_X_")
               : leaf_name(in, column);
}

static const char *ids_name(pairing *in, const json_t *column)
{
    if (!ls_tf_column_is(column, "weighted") || ls_json_text(column, "name"))
        return source_name(in, column);
    return joined(in, source_name(in, json_object_get(column, "of")), "_weighted_by_",
                  ls_json_text(column, "weight_feature_key"));
}

/* A shared embedding goes by its members, as its own `name` is its table's. */
static const char *column_name(pairing *in, const json_t *column)
{
    const json_t *of = json_object_get(column, "of");
    const char *type = ls_json_text(column, "type");
    if (ls_tf_column_is(column, "shared_embedding"))
        return joined(in, list_name(in, of, ids_name, "_"), "_", type);
    if (!of || ls_tf_column_is(column, "weighted") || ls_json_text(column, "name"))
        return ids_name(in, column);
    return joined(in, ids_name(in, of), "_", type);
}

static const char *plain(pairing *in, const char *name)
{
    return ls_tf_plain_name(&in->arena, ls_text_of(name));
}

/* The column, and then all that lie inside it. NULL when out of memory. */
static json_t *with_inner_columns(json_t *column)
{
    json_t *all = json_pack("[O]", column);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *each = json_array_get(all, i);
        json_t *inner = json_object_get(each, ls_tf_column_is(each, "crossed") ? "keys" : "of");
        if (inner &&
            (json_is_array(inner) ? json_array_extend : json_array_append)(all, inner) != 0)
            all = ls_json_push(all, NULL);
    }
    return all;
}

/* From the innermost out, each cross among a cross's keys gives way to its own. */
static ls_status flatten_crosses(json_t *column, ls_error *err)
{
    json_t *all = with_inner_columns(column);
    bool whole = all != NULL;
    for (size_t i = json_array_size(all); whole && i-- > 0;) {
        json_t *cross = json_array_get(all, i);
        const json_t *keys = json_object_get(cross, "keys");
        if (!json_is_array(keys)) continue;
        json_t *flat = json_array();
        for (size_t k = 0; k < json_array_size(keys); k++) {
            json_t *key = json_array_get(keys, k), *inner = json_object_get(key, "keys");
            whole &= (json_is_array(inner) ? json_array_extend(flat, inner)
                                           : json_array_append(flat, key)) == 0;
        }
        whole &= json_object_set_new(cross, "keys", flat) == 0;
    }
    json_decref(all);
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status add_pair(json_t *pairs, json_t *given, json_t *found, ls_error *err)
{
    return json_array_append_new(pairs, json_pack("[OO]", given, found)) == 0 ? LS_OK
                                                                              : ls_fail_memory(err);
}

/* By name as far as that goes, and then by type, in order. The graph's order stays. */
static ls_status pair_inner(pairing *in, const char *name, json_t *given, const json_t *found,
                            json_t *pairs, ls_error *err)
{
    const size_t count = json_array_size(found);
    if (json_array_size(given) != count)
        return ls_fail(err, LS_CONFLICT,
                       "the job does not fit {file:%s}: column '%s' joins %zu columns in the job, "
                       "and %zu in the graph",
                       in->model->graph.path, name, json_array_size(given), count);
    const char **names = LS_NEW(&in->arena, const char *, 2 * count);
    bool *paired = LS_NEW(&in->arena, bool, 2 * count);
    LS_TRY(ls_arena_check(&in->arena, err));
    for (size_t i = 0; i < count; i++) {
        names[i] = plain(in, ids_name(in, json_array_get(found, i)));
        names[count + i] = plain(in, ids_name(in, json_array_get(given, i)));
    }
    enum { BY_BOTH, BY_NAME, BY_TYPE, BY_ORDER };
    for (int round = BY_BOTH; round <= BY_ORDER; round++) {
        for (size_t cell = 0; cell < count * count; cell++) {
            const size_t theirs = cell / count, ours = count + cell % count;
            json_t *a = json_array_get(given, ours - count), *b = json_array_get(found, theirs);
            if (paired[theirs] || paired[ours] ||
                (round <= BY_NAME && strcmp(names[theirs], names[ours]) != 0) ||
                (round % 2 == 0 &&
                 !json_equal(json_object_get(a, "type"), json_object_get(b, "type"))))
                continue;
            paired[theirs] = paired[ours] = true;
            LS_TRY(add_pair(pairs, a, b, err));
        }
    }
    return LS_OK;
}

static ls_status merge_pair(pairing *in, const char *name, json_t *given, json_t *found,
                            json_t *pairs, ls_error *err)
{
    const char *key = ls_tf_column_is(given, "crossed") ? "keys" : "of";
    LS_TRY(ls_import_merge_column(in->model, name, given, found, err));
    json_t *ours = json_object_get(given, key), *theirs = json_object_get(found, key);
    if (!ours || !theirs || ours == theirs) return LS_OK;
    if (json_is_array(theirs)) return pair_inner(in, name, ours, theirs, pairs, err);
    return json_is_object(ours) ? add_pair(pairs, ours, theirs, err) : LS_OK;
}

static ls_status merge(pairing *in, json_t *given, json_t *found, ls_error *err)
{
    const char *name = joined(in, column_name(in, given), "", NULL);
    json_t *pairs = json_array();
    ls_status status = add_pair(pairs, given, found, err);
    for (size_t i = 0; status == LS_OK && i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        status = merge_pair(in, name, json_array_get(pair, 0), json_array_get(pair, 1), pairs, err);
    }
    json_decref(pairs);
    return status;
}

/* We hash a raw key of one value after the others. A separator keeps it in the graph's place. */
static bool keep_key_order(const pairing *in, const json_t *keys)
{
    bool followed = false, whole = true;
    for (size_t i = json_array_size(keys); i-- > 0;) {
        json_t *key = json_array_get(keys, i);
        const bool goes_last = ls_tf_column_is(key, "raw") && !json_object_get(key, "separator");
        if (goes_last && followed)
            whole &= json_object_set_new(key, "separator",
                                         json_string(ls_list_separator(&in->job->data))) == 0;
        followed |= !goes_last;
    }
    return whole;
}

/* A name stays only where the column would not have it anyway. */
static bool drop_needless_name(pairing *in, json_t *column)
{
    json_t *name = json_incref(json_object_get(column, "name"));
    if (!name) return true;
    (void)json_object_del(column, "name");
    const char *own = column_name(in, column);
    const bool needless = strcmp(own, json_string_value(name)) == 0 ||
                          strcmp(plain(in, own), json_string_value(name)) == 0;
    const bool whole = needless || json_object_set(column, "name", name) == 0;
    json_decref(name);
    return whole;
}

static ls_status finish(pairing *in, json_t *column, ls_error *err)
{
    const char *name = joined(in, column_name(in, column), "", NULL);
    json_t *all = with_inner_columns(column);
    ls_status status = all ? LS_OK : ls_fail_memory(err);
    for (size_t i = json_array_size(all); status == LS_OK && i-- > 0;) {
        json_t *each = json_array_get(all, i);
        const json_t *keys = json_object_get(each, "keys");
        status = ls_import_finish_column(in->model, in->job, name, each, err);
        if (status == LS_OK && !(keep_key_order(in, keys) && drop_needless_name(in, each)))
            status = ls_fail_memory(err);
    }
    json_decref(all);
    return status;
}

/* `unpaired` has the graph's columns by name. Each of `columns` is replaced by its pair. */
static ls_status merge_all(pairing *in, json_t *columns, json_t *unpaired, size_t unknown,
                           ls_error *err)
{
    const char *option = ls_tower_settings[in->tower];
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *given = json_array_get(columns, i);
        const char *name = column_name(in, given), *key = plain(in, name);
        json_t *found = json_object_get(unpaired, key);
        if (!found && unknown > 0) {
            ls_tf_note(in->model,
                       "column '%s' is taken from the job unchecked, since the graph has columns "
                       "that cannot be read",
                       name);
            continue;
        }
        if (!found)
            return ls_fail(err, LS_CONFLICT,
                           "--%s, column {item:%zu}: the job does not fit {file:%s}, which has no "
                           "column '%s' there",
                           option, i + 1, in->model->graph.path, name);
        LS_TRY(merge(in, given, found, err));
        LS_TRY(finish(in, found, err));
        if (json_array_set(columns, i, found) != 0) return ls_fail_memory(err);
        (void)json_object_del(unpaired, key);
    }
    for (void *each = json_object_iter(unpaired); each;
         each = json_object_iter_next(unpaired, each))
        if (!ls_json_text_is(json_object_iter_value(each), LS_TF_UNREAD, "type"))
            return ls_fail(err, LS_CONFLICT,
                           "the job does not fit {file:%s}: --%s lacks the column '%s'; add it, or "
                           "leave out the whole list to take the graph's",
                           in->model->graph.path, option, json_object_iter_key(each));
    return LS_OK;
}

static ls_status pair_by_name(pairing *in, json_t *columns, const json_t *found, ls_error *err)
{
    json_t *unpaired = json_object();
    size_t unknown = 0;
    for (size_t i = 0; i < json_array_size(found); i++) {
        json_t *column = json_array_get(found, i);
        unknown += ls_json_text_is(column, LS_TF_UNREAD, "type");
        unpaired = ls_json_put(unpaired, plain(in, column_name(in, column)), json_incref(column));
    }
    const ls_status status =
        unpaired ? merge_all(in, columns, unpaired, unknown, err) : ls_fail_memory(err);
    json_decref(unpaired);
    return status;
}

/* With no graph, a frozen table shows by having no optimizer state. v2's shared tables never have
 * any, whatever they were told, and are not looked for. */
static void freeze_stateless(pairing *in, const json_t *columns)
{
    const bool wide = in->tower == LS_WIDE;
    json_t *written = json_deep_copy(in->job->data.columns[in->tower]);
    for (size_t i = 0; written && i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        const char *name = ls_json_text(column, "name");
        if (!name) name = column_name(in, column);
        const char *table = joined(
            in, wide ? "linear/linear_model/" : "dnn/input_from_feature_columns/input_layer/",
            plain(in, name), "/embedding_weights");
        if (ls_tf_column_is(column, "shared_embedding") && !ls_tf_value(in->model, table))
            table = joined(in, "dnn/input_from_feature_columns/", name, NULL);
        if (json_object_get(column, "trainable") || !ls_tf_lacks_state(in->model, table)) continue;
        ls_tf_note(in->model,
                   "column '%s' stays frozen, since the optimizer has no state for its table",
                   name);
        if (json_object_set_new(json_array_get(written, i), "trainable", json_false()) != 0)
            written = ls_json_push(written, NULL);
    }
    ls_tf_impose(in->model, ls_tower_settings[in->tower], written);
}

static ls_status complete(pairing *in, json_t *columns, json_t *found, ls_error *err)
{
    const char *setting = ls_tower_settings[in->tower];
    if (columns != found) {
        LS_TRY(ls_check_declared(&in->job->data, err));
        LS_TRY(ls_complete_columns(&in->job->data, setting, columns, err));
        for (size_t i = 0; i < json_array_size(columns); i++)
            LS_TRY(flatten_crosses(json_array_get(columns, i), err));
        if (!found) {
            freeze_stateless(in, columns);
            return LS_OK;
        }
        LS_TRY(pair_by_name(in, columns, found, err));
    }
    for (size_t i = 0; columns == found && i < json_array_size(columns); i++)
        LS_TRY(finish(in, json_array_get(columns, i), err));
    ls_tf_impose(in->model, setting, json_incref(columns));
    return LS_OK;
}

ls_status ls_import_columns(ls_tf_model *model, const ls_job *job, ls_model_tower tower,
                            json_t *found, ls_error *err)
{
    const json_t *given = job->data.columns[tower];
    if (!given && !found) return LS_OK;
    pairing in = {.model = model, .job = job, .tower = tower};
    json_t *columns = given ? json_deep_copy(given) : json_incref(found);
    ls_status status = columns ? complete(&in, columns, found, err) : ls_fail_memory(err);
    if (in.arena.failed) status = ls_fail_memory(err);
    json_decref(columns);
    ls_arena_release(&in.arena);
    return status;
}
