#include "data/columns/features.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "data/columns/declared.h"

const char *const ls_tower_settings[LS_TOWER_COUNT] = {"dnn_columns", "linear_columns"};

typedef struct parser {
    ls_features *features;
    ls_dictionary seen; /* each transform's description, by its feed */
    ls_model_tower tower;
} parser;

static ls_column_summary read_summary(const json_t *description, const char *key)
{
    const ls_report *seen =
        ls_report_view(json_object_get(json_object_get(description, "seen"), key));
    return (ls_column_summary){.least = ls_report_number(seen, "least"),
                               .median = (double)NAN,
                               .greatest = ls_report_number(seen, "greatest"),
                               .missing_share = ls_report_number(seen, "missing"),
                               .rare_share = ls_report_number(seen, "rare")};
}

/* A number with knots is filled in with its median. With no summary, they still show the range,
 * and that nothing was missing unless it is flagged. */
static void summarize_knots(const ls_transform *transform, ls_column_summary *seen)
{
    if (transform->knots.count == 0 || transform->date_part > LS_DATE_TIME) return;
    const double least = transform->knots.list[0],
                 greatest = transform->knots.list[transform->knots.count - 1];
    if (transform->default_value >= least && transform->default_value <= greatest)
        seen->median = transform->default_value;
    if (!isnan(seen->missing_share)) return;
    seen->least = least;
    seen->greatest = greatest;
    if (!transform->missing_flag) seen->missing_share = 0;
}

static ls_status note_use(ls_features *features, ls_transform *transform, ls_error *err)
{
    const size_t known = ls_dictionary_size(&features->keys);
    const int32_t index = ls_dictionary_add(&features->keys, ls_text_of(transform->key));
    if (index < 0 || ((size_t)index == known &&
                      !ls_buffer_append(&features->uses, &(ls_use){0}, sizeof(ls_use))))
        return ls_fail_memory(err);
    ls_use *use = (ls_use *)features->uses.data + index;
    *(ls_transform_reads_text(transform) || transform->date_part != LS_NO_DATE ? &use->as_text
                                                                               : &use->as_numbers) =
        true;
    if (transform->list.separator) use->list = transform->list;
    if ((size_t)index == known) use->seen = read_summary(features->description, transform->key);
    summarize_knots(transform, &use->seen);
    transform->key_number = (size_t)index;
    transform->joins_accents = ls_joins_accents(features->description);
    return LS_OK;
}

/* Gives the transform that a column like this one already has, or else the next free one. */
static ls_status find_transform(parser *in, const json_t *column, ls_transform **out, bool *is_new,
                                ls_error *err)
{
    char *text = json_dumps(column, JSON_COMPACT | JSON_SORT_KEYS);
    const int32_t feed = text ? ls_dictionary_add(&in->seen, ls_text_of(text)) : -1;
    free(text);
    if (feed < 0) return ls_fail_memory(err);
    *out = &in->features->transforms[feed];
    *is_new = (size_t)feed == in->features->transform_count;
    in->features->transform_count += *is_new;
    return LS_OK;
}

static ls_status add_transform(parser *in, json_t *column, ls_feature *feature, ls_error *err)
{
    ls_transform *transform = NULL;
    bool is_new = false;
    LS_TRY(find_transform(in, column, &transform, &is_new, err));
    if (is_new) LS_TRY(ls_transform_parse(column, &in->features->arena, transform, err));
    transform->lenient = (is_new || transform->lenient) && feature->type == LS_INDICATOR_COLUMN;
    feature->transform = transform;
    LS_TRY(ls_column_count(column, "fold", 0, LS_MOST_FOLDS, &feature->fold, err));
    feature->name = ls_json_text(column, "name") ? ls_json_text(column, "name") : transform->name;
    for (size_t i = 0; i < transform->child_count; i++)
        LS_TRY(note_use(in->features, &transform->children[i], err));
    return transform->children ? LS_OK : note_use(in->features, transform, err);
}

static ls_status add_weights(parser *in, const json_t *column, ls_feature *feature, ls_error *err)
{
    const ls_transform *ids = feature->transform;
    const char *key = ls_json_text(column, "weight_feature_key"),
               *name = ls_json_text(column, "name");
    if (!key) return ls_refuse(err, "'weight_feature_key' must name a column of the data");
    if (ids->children) return ls_refuse(err, "a cross cannot be weighted");
    ls_transform *weights = NULL;
    bool is_new = false;
    LS_TRY(find_transform(in, column, &weights, &is_new, err));
    feature->name =
        name ? name
             : ls_arena_format(&in->features->arena, "%s_weighted_by_%s", feature->name, key);
    if (ids->list.most_items > 0)
        return ls_refuse(err,
                         "a list that is cut at 'max_items' or 'last_items' cannot be weighted");
    *weights = (ls_transform){.type = LS_WEIGHTED_COLUMN,
                              .name = feature->name,
                              .key = key,
                              .list = ids->list,
                              .width = ids->width,
                              .weighed = ids};
    feature->weights = weights;
    LS_TRY(ls_arena_check(&in->features->arena, err));
    return note_use(in->features, weights, err);
}

static ls_status add_ids(parser *in, json_t *column, ls_feature *feature, ls_error *err)
{
    ls_column_type outer = LS_RAW_COLUMN, inner = LS_RAW_COLUMN;
    if (column) LS_TRY(ls_column_type_of(column, &outer, err));
    json_t *ids = outer == LS_WEIGHTED_COLUMN ? json_object_get(column, "of") : column;
    if (ids) LS_TRY(ls_column_type_of(ids, &inner, err));
    if (inner == LS_NUMERIC_COLUMN || inner > LS_CROSSED_COLUMN)
        return ls_refuse(err,
                         "'of' must be a bucketized, identity, vocabulary, hash or crossed column");
    LS_TRY(add_transform(in, ids, feature, err));
    return outer == LS_WEIGHTED_COLUMN ? add_weights(in, column, feature, err) : LS_OK;
}

static ls_status parse_embedding(const json_t *column, ls_feature *feature, ls_error *err)
{
    static const char *const combiners[] = {"sum", "mean", "sqrtn"};
    size_t combiner = LS_COMBINE_MEAN;
    double max_norm = 0, initial_scale = 1;
    bool trainable = true;
    LS_TRY(ls_column_flag(column, "trainable", &trainable, err));
    LS_TRY(ls_column_choice(column, "combiner", combiners, LS_COUNT(combiners), &combiner, err));
    LS_TRY(ls_column_number(column, "max_norm", 1e-15, &max_norm, err));
    LS_TRY(ls_column_number(column, "initial_scale", 1e-15, &initial_scale, err));
    feature->combiner = (ls_combiner)combiner;
    feature->max_norm = (float)max_norm;
    feature->initial_scale = (float)initial_scale;
    feature->frozen = !trainable;
    return ls_column_count(column, "dimension", 1, 1 << 16, &feature->dimension, err);
}

static ls_feature *begin_feature(const parser *in, ls_column_type type)
{
    ls_features *features = in->features;
    features->list[features->count] =
        (ls_feature){.tower = in->tower, .type = type, .table = features->count};
    return &features->list[features->count++];
}

static ls_status add_shared(parser *in, const json_t *column, ls_error *err)
{
    ls_arena *arena = &in->features->arena;
    const json_t *members = json_object_get(column, "of");
    const size_t count = json_array_size(members);
    if (count == 0) return ls_refuse(err, "'of' must list the columns that share the table");
    ls_feature *first = &in->features->list[in->features->count];
    const char **names = LS_NEW(arena, const char *, count);
    if (!names) return ls_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        ls_feature *feature = begin_feature(in, LS_SHARED_EMBEDDING_COLUMN);
        LS_TRY(add_ids(in, json_array_get(members, i), feature, err));
        LS_TRY(parse_embedding(column, feature, err));
        names[i] = feature->name;
        if (feature->transform->type != first->transform->type ||
            feature->transform->id_count != first->transform->id_count)
            return ls_refuse(
                err, "'%s' and '%s' share a table, so they need one type and one count of ids",
                names[0], names[i]);
        feature->name = ls_arena_format(arena, "%s_shared_embedding", names[i]);
        feature->table = first->table;
    }
    const char *table = ls_json_text(column, "name"),
               *joined = ls_join_names(names, count, "_", arena);
    if (!table && joined) table = ls_arena_format(arena, "%s_shared_embedding", joined);
    for (const ls_feature *other = in->features->list; table && other < first; other++)
        if (other->shared_table && strcmp(other->shared_table, table) == 0)
            return ls_refuse(err, "two shared embeddings are named '%s'; give one another 'name'",
                             table);
    for (size_t i = 0; i < count; i++)
        first[i].shared_table = table;
    return ls_arena_check(arena, err);
}

/* The vocabulary of an earlier column of label means, or NULL. */
static const ls_transform *words_with_means(const ls_features *features, const json_t *key)
{
    for (const ls_feature *each = features->list; each + 1 < features->list + features->count;
         each++)
        if (each->type == LS_LABEL_MEANS_COLUMN && each->transform->type == LS_VOCABULARY_COLUMN &&
            ls_is_named(json_string_value(key), each->transform->key))
            return each->transform;
    return NULL;
}

static ls_status add_pair(parser *in, json_t *column, ls_feature *feature, ls_error *err)
{
    const json_t *keys = json_object_get(column, "keys");
    const ls_transform *words[] = {words_with_means(in->features, json_array_get(keys, 0)),
                                   words_with_means(in->features, json_array_get(keys, 1))};
    if (json_array_size(keys) != 2 || !words[0] || !words[1])
        return ls_refuse(err, "'keys' must name two columns whose label means come earlier");
    ls_transform *pair = NULL;
    bool is_new = false;
    LS_TRY(find_transform(in, column, &pair, &is_new, err));
    if (is_new) LS_TRY(ls_pair_parse(column, words, &in->features->arena, pair, err));
    feature->transform = pair;
    feature->name = ls_json_text(column, "name") ? ls_json_text(column, "name") : pair->name;
    return LS_OK;
}

static ls_status add_label_means(parser *in, json_t *column, ls_feature *feature, ls_error *err)
{
    json_t *ids = json_object_get(column, "of");
    ls_column_type type = LS_RAW_COLUMN;
    if (ids) LS_TRY(ls_column_type_of(ids, &type, err));
    if (type != LS_VOCABULARY_COLUMN && type != LS_PAIR_COLUMN)
        return ls_refuse(err, "'of' must be a vocabulary column or a pair");
    LS_TRY((type == LS_PAIR_COLUMN ? add_pair : add_transform)(in, ids, feature, err));
    in->features->transforms[ls_feed_of(in->features, feature->transform)].one_value = true;
    feature->frozen = true;
    if (feature->transform->list.separator || feature->transform->width > 1)
        return ls_refuse(err, "label means are of a column with one value a row");
    return ls_column_count(column, "dimension", 2, 1 << 16, &feature->dimension, err);
}

static ls_status add_column(parser *in, json_t *column, ls_error *err)
{
    ls_column_type type = LS_RAW_COLUMN;
    LS_TRY(ls_column_type_of(column, &type, err));
    if (type == LS_SHARED_EMBEDDING_COLUMN) return add_shared(in, column, err);
    if (type == LS_RAW_COLUMN) return ls_refuse(err, "a raw column can only be crossed");
    if (type == LS_PAIR_COLUMN) return ls_refuse(err, "a pair can only give label means");
    ls_feature *feature = begin_feature(in, type);
    if (type <= LS_BUCKETIZED_COLUMN) return add_transform(in, column, feature, err);
    if (type <= LS_WEIGHTED_COLUMN && in->tower == LS_WIDE)
        return add_ids(in, column, feature, err);
    if (type <= LS_WEIGHTED_COLUMN)
        return ls_refuse(err,
                         "a DNN takes a column of type %s only inside an embedding or an indicator",
                         ls_column_type_name(type));

    LS_TRY(type == LS_LABEL_MEANS_COLUMN
               ? add_label_means(in, column, feature, err)
               : add_ids(in, json_object_get(column, "of"), feature, err));
    if (type == LS_EMBEDDING_COLUMN) LS_TRY(parse_embedding(column, feature, err));
    const char *name = ls_json_text(column, "name");
    feature->name = name ? name
                         : ls_arena_format(&in->features->arena, "%s_%s", feature->name,
                                           ls_column_type_name(type));
    return ls_arena_check(&in->features->arena, err);
}

static int compare_features(const void *first, const void *second)
{
    const ls_feature *a = first, *b = second;
    const int order = strcmp(a->name, b->name);
    return order != 0 ? order : (a->fold > b->fold) - (a->fold < b->fold);
}

static bool clash(const ls_feature *earlier, const ls_feature *later)
{
    return strcmp(earlier->name, later->name) == 0 &&
           (earlier->fold == 0 || earlier->fold == later->fold);
}

static ls_status add_tower(parser *in, const json_t *columns, ls_error *err)
{
    const char *option = ls_tower_settings[in->tower];
    ls_feature *list = &in->features->list[in->features->count];
    if (columns && json_array_size(columns) == 0)
        return ls_refuse(err, "--%s must list at least one column", option);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const ls_status status = add_column(in, json_array_get(columns, i), err);
        if (status == LS_OK) continue;
        ls_error_prefix(err, "--%s, column {item:%zu}", option, i + 1);
        return status;
    }
    const size_t count = (size_t)(&in->features->list[in->features->count] - list);
    qsort(list, count, sizeof *list, compare_features);
    for (size_t i = 1; i < count; i++)
        if (clash(&list[i - 1], &list[i]))
            return ls_refuse(err,
                             "--%s: two feature columns are named '%s'; give one a 'name' "
                             "of its own, beside its 'type'",
                             option, list[i].name);
    return LS_OK;
}

static size_t most_features(const json_t *description)
{
    size_t most = 0;
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++) {
        const json_t *columns = json_object_get(description, ls_tower_settings[tower]);
        for (size_t i = 0; i < json_array_size(columns); i++)
            most += ls_max(json_array_size(json_object_get(json_array_get(columns, i), "of")), 1);
    }
    return most;
}

ls_status ls_features_check_folds(const ls_features *features, ls_error *err)
{
    size_t last = 0, shared = 0;
    bool taken[LS_MOST_FOLDS + 1] = {0};
    for (const ls_feature *each = features->list; each < features->list + features->count; each++) {
        last = ls_max(last, each->fold);
        shared += each->fold == 0;
        taken[each->fold] = true;
    }
    if (last > 0 && last != features->fold_count)
        return ls_refuse(
            err,
            "the feature columns were fitted for %zu folds; give --folds %zu, or leave "
            "the columns out to have them fitted again",
            last, last);
    for (size_t fold = 1; shared == 0 && fold < last; fold++)
        if (!taken[fold]) return ls_refuse(err, "fold %zu has no feature column", fold);
    return LS_OK;
}

ls_status ls_features_parse(json_t *description, ls_features *features, ls_error *err)
{
    *features = (ls_features){.description = json_incref(description), .fold_count = 1};
    LS_TRY(ls_column_count(description, "networks", 1, LS_MOST_FOLDS, &features->fold_count, err));
    const size_t most = most_features(description);
    features->list = LS_NEW(&features->arena, ls_feature, most);
    features->transforms = LS_NEW(&features->arena, ls_transform, 2 * most);
    LS_TRY(ls_arena_check(&features->arena, err));
    parser in = {.features = features, .tower = LS_DEEP};
    ls_status status =
        add_tower(&in, json_object_get(description, ls_tower_settings[LS_DEEP]), err);
    features->deep_count = features->count;
    in.tower = LS_WIDE;
    if (status == LS_OK)
        status = add_tower(&in, json_object_get(description, ls_tower_settings[LS_WIDE]), err);
    ls_dictionary_release(&in.seen);
    if (status != LS_OK || features->count > 0) return status;
    return ls_refuse(err, "the model has no feature columns");
}

json_t *ls_features_begin_description(void)
{
    return json_pack("{sb}", "exact_text", true);
}

ls_status ls_features_match_by_value(ls_features *features, ls_error *err)
{
    for (ls_transform *each = features->transforms;
         each < features->transforms + features->transform_count; each++)
        if (each->type == LS_VOCABULARY_COLUMN && !each->by_value)
            LS_TRY(ls_transform_match_by_value(each, LS_FOLD_PUNCTUATION, err));
    return LS_OK;
}

ls_status ls_features_given(const ls_data_options *options, ls_features *features, ls_error *err)
{
    *features = (ls_features){0};
    json_t *description = ls_features_begin_description();
    ls_status status = description ? ls_check_declared(options, err) : ls_fail_memory(err);
    for (size_t tower = 0; status == LS_OK && tower < LS_TOWER_COUNT; tower++) {
        const char *name = ls_tower_settings[tower];
        if (!options->columns[tower]) continue;
        json_t *columns = json_deep_copy(options->columns[tower]);
        status = json_object_set_new(description, name, columns) == 0
                     ? ls_complete_columns(options, name, columns, err)
                     : ls_fail_memory(err);
    }
    if (status == LS_OK && ls_has_given_columns(options))
        status = ls_features_parse(description, features, err);
    json_decref(description);
    return status;
}

void ls_features_release(ls_features *features)
{
    for (size_t i = 0; i < features->transform_count; i++)
        ls_transform_release(&features->transforms[i]);
    ls_dictionary_release(&features->keys);
    ls_buffer_release(&features->uses);
    json_decref(features->description);
    ls_arena_release(&features->arena);
    *features = (ls_features){0};
}

const ls_use *ls_features_use(const ls_features *features, const char *key)
{
    const int32_t index = ls_dictionary_find(&features->keys, ls_text_of(key));
    return index < 0 ? NULL : ls_use_at(features, (size_t)index);
}
