#include "data/features.h"

#include <float.h>
#include <stdlib.h>

#include "base/numbers.h"

typedef struct column_type {
    const char *name;
    const char *suffix;   /* of the default name */
    const char *keys[10]; /* beside "type" and "name" */
} column_type;

enum { EMBEDDING = LS_ENCODE_VOCABULARY + 1, INDICATOR, TYPE_COUNT };

static const column_type types[TYPE_COUNT] = {
    [LS_ENCODE_NUMBER] = {"numeric",
                          "",
                          {"key", "shape", "default_value", "mean", "deviation", "clip",
                           "missing_flag"}},
    [LS_ENCODE_BUCKET] = {"bucketized", "_bucketized", {"key", "shape", "boundaries"}},
    [LS_ENCODE_IDENTITY] = {"identity", "", {"key", "shape", "num_buckets", "default_value"}},
    [LS_ENCODE_VOCABULARY] = {"vocabulary",
                              "",
                              {"key", "shape", "vocabulary", "num_oov_buckets", "default_value"}},
    [EMBEDDING] = {"embedding", "_embedding", {"of", "dimension", "combiner"}},
    [INDICATOR] = {"indicator", "_indicator", {"of"}}};

#define refuse(err, ...) ls_fail(err, LS_INVALID_ARGUMENT, __VA_ARGS__)

static ls_status choose(const char *what, const char *word, const char *const *choices,
                        size_t count, size_t *out, ls_error *err)
{
    for (*out = 0; word && *out < count; ++*out)
        if (strcmp(word, choices[*out]) == 0) return LS_OK;
    ls_error_set(err, LS_INVALID_ARGUMENT, "unknown %s '%s'", what, word ? word : "");
    ls_error_suggest(err, word, choices, count);
    return LS_INVALID_ARGUMENT;
}

static ls_status type_of(json_t *column, size_t *type, ls_error *err)
{
    const char *names[TYPE_COUNT];
    for (size_t i = 0; i < TYPE_COUNT; i++)
        names[i] = types[i].name;
    if (!json_is_object(column)) return refuse(err, "a column must be an object with a 'type'");
    LS_TRY(choose("type", ls_json_text(column, "type"), names, TYPE_COUNT, type, err));

    const char *keys[LS_COUNT(types[0].keys) + 2] = {"type", "name"};
    size_t count = 2, found = 0;
    for (const char *const *key = types[*type].keys; *key; key++)
        keys[count++] = *key;
    for (void *member = json_object_iter(column); member;
         member = json_object_iter_next(column, member))
        LS_TRY(choose("key", json_object_iter_key(member), keys, count, &found, err));
    return LS_OK;
}

/* Both leave `*out` alone if the key is absent. */
static ls_status read_number(const json_t *column, const char *key, double least, double *out,
                             ls_error *err)
{
    const json_t *value = json_object_get(column, key);
    if (!value) return LS_OK;
    *out = json_number_value(value);
    if (json_is_number(value) && *out >= least && *out <= (double)FLT_MAX) return LS_OK;
    return refuse(err, "'%s' must be a number from %g to 3.4e38", key, least);
}

static ls_status read_count(const json_t *value, const char *key, size_t least, size_t most,
                            size_t *out, ls_error *err)
{
    if (value) *out = json_is_integer(value) ? (size_t)json_integer_value(value) : SIZE_MAX;
    if (*out >= least && *out <= most) return LS_OK;
    return refuse(err, "'%s' must be a whole number from %zu to %zu", key, least, most);
}

static ls_status parse_shape(const json_t *column, ls_feature *feature, ls_error *err)
{
    const json_t *shape = json_object_get(column, "shape");
    const size_t most = 1 << 24;
    if (!json_is_array(shape)) return read_count(shape, "shape", 1, most, &feature->width, err);
    for (size_t i = 0; i < json_array_size(shape); i++) {
        size_t size = 0;
        LS_TRY(read_count(json_array_get(shape, i), "shape", 1, most / feature->width, &size, err));
        feature->width *= size;
    }
    return LS_OK;
}

static ls_status parse_number(const json_t *column, ls_feature *feature, ls_error *err)
{
    const json_t *flag = json_object_get(column, "missing_flag");
    if (flag && !json_is_boolean(flag)) return refuse(err, "'missing_flag' must be true or false");
    feature->missing_flag = json_is_true(flag);
    LS_TRY(read_number(column, "mean", -(double)FLT_MAX, &feature->mean, err));
    LS_TRY(read_number(column, "deviation", 1e-30, &feature->deviation, err));
    LS_TRY(read_number(column, "clip", 0, &feature->clip, err));
    return read_number(column, "default_value", -(double)FLT_MAX, &feature->default_value, err);
}

static ls_status parse_buckets(const json_t *column, ls_feature *feature, ls_arena *arena,
                               ls_error *err)
{
    const json_t *list = json_object_get(column, "boundaries");
    feature->boundary_count = json_array_size(list);
    feature->id_count = (feature->boundary_count + 1) * feature->width;
    feature->boundaries = LS_NEW(arena, float, feature->boundary_count);
    if (!feature->boundaries) return ls_fail_memory(err);
    bool rising = feature->boundary_count > 0 && feature->id_count <= INT32_MAX;
    for (size_t i = 0; i < feature->boundary_count; i++) {
        const json_t *boundary = json_array_get(list, i);
        feature->boundaries[i] = (float)json_number_value(boundary);
        rising &= json_is_number(boundary) &&
                  (i == 0 || feature->boundaries[i] > feature->boundaries[i - 1]);
    }
    return rising ? LS_OK : refuse(err, "'boundaries' must be a list of rising numbers");
}

static ls_status parse_vocabulary(const json_t *column, ls_feature *feature, ls_error *err)
{
    const json_t *list = json_object_get(column, "vocabulary");
    const size_t size = json_array_size(list);
    if (size == 0) return refuse(err, "'vocabulary' must be a list of text or whole numbers");
    for (size_t i = 0; i < size; i++) {
        const json_t *item = json_array_get(list, i);
        char digits[LS_NUMBER_TEXT_SIZE];
        if (json_is_integer(item))
            (void)ls_report_json(ls_report_view(item), digits, sizeof digits);
        else if (!json_is_string(item))
            return refuse(err, "item %zu of 'vocabulary' is not text or a whole number", i + 1);
        const char *word = json_is_string(item) ? json_string_value(item) : digits;
        const int32_t id = ls_dictionary_add(&feature->vocabulary, ls_text_of(word));
        if (id < 0) return ls_fail_memory(err);
        if ((size_t)id != i) return refuse(err, "'%.60s' is in 'vocabulary' twice", word);
    }
    size_t buckets = 0;
    LS_TRY(read_count(json_object_get(column, "num_oov_buckets"), "num_oov_buckets", 0, 1, &buckets,
                      err));
    feature->id_count = size + buckets;
    if (buckets > 0 && json_object_get(column, "default_value"))
        return refuse(err, "give 'num_oov_buckets' or 'default_value', not both");
    feature->default_value = buckets > 0 ? (double)size : -1;
    return LS_OK;
}

static ls_status parse_default_id(const json_t *column, ls_feature *feature, ls_error *err)
{
    const json_t *value = json_object_get(column, "default_value");
    size_t id = 0;
    if (!value || json_integer_value(value) == -1) return LS_OK;
    LS_TRY(read_count(value, "default_value", 0, feature->id_count - 1, &id, err));
    feature->default_value = (double)id;
    return LS_OK;
}

static ls_status parse_encoding(const json_t *column, ls_feature *feature, ls_arena *arena,
                                ls_error *err)
{
    feature->key = ls_json_text(column, "key");
    if (!feature->key) return refuse(err, "'key' must name a column of the data");
    LS_TRY(parse_shape(column, feature, err));
    switch (feature->encoding) {
    case LS_ENCODE_NUMBER: return parse_number(column, feature, err);
    case LS_ENCODE_BUCKET: return parse_buckets(column, feature, arena, err);
    case LS_ENCODE_IDENTITY:
        LS_TRY(read_count(json_object_get(column, "num_buckets"), "num_buckets", 1, INT32_MAX,
                          &feature->id_count, err));
        break;
    case LS_ENCODE_VOCABULARY: LS_TRY(parse_vocabulary(column, feature, err)); break;
    }
    return parse_default_id(column, feature, err);
}

static ls_status parse_embedding(const json_t *column, ls_feature *feature, ls_error *err)
{
    static const char *const combiners[] = {"sum", "mean", "sqrtn"};
    size_t combiner = LS_COMBINE_MEAN;
    if (json_object_get(column, "combiner"))
        LS_TRY(choose("combiner", ls_json_text(column, "combiner"), combiners, LS_COUNT(combiners),
                      &combiner, err));
    feature->combiner = (ls_combiner)combiner;
    return read_count(json_object_get(column, "dimension"), "dimension", 1, 1 << 16,
                      &feature->dimension, err);
}

static ls_status parse_column(json_t *column, ls_feature *feature, ls_arena *arena, ls_error *err)
{
    size_t outer = 0, inner = 0;
    LS_TRY(type_of(column, &outer, err));
    const bool wraps = outer >= EMBEDDING;
    json_t *source = wraps ? json_object_get(column, "of") : column;
    if (!source) return refuse(err, "an %s needs a categorical column in 'of'", types[outer].name);
    LS_TRY(type_of(source, &inner, err));
    if (wraps && (inner == LS_ENCODE_NUMBER || inner >= EMBEDDING))
        return refuse(err, "'of' must be a bucketized, identity or vocabulary column");
    if (!wraps && inner > LS_ENCODE_BUCKET)
        return refuse(err,
                      "a DNN takes a column of type %s only inside an embedding or an indicator",
                      types[inner].name);

    *feature = (ls_feature){.encoding = (ls_encoding)inner,
                            .width = 1,
                            .deviation = 1,
                            .clip = (double)FLT_MAX,
                            .default_value = (double)NAN};
    LS_TRY(parse_encoding(source, feature, arena, err));
    if (outer == EMBEDDING) LS_TRY(parse_embedding(column, feature, err));
    feature->name = ls_json_text(column, "name");
    if (!feature->name)
        feature->name = ls_arena_format(arena, "%s%s%s", feature->key, types[inner].suffix,
                                        wraps ? types[outer].suffix : "");
    return ls_arena_check(arena, err);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const ls_feature *)a)->name, ((const ls_feature *)b)->name);
}

ls_status ls_features_parse(json_t *columns, ls_features *features, ls_error *err)
{
    *features = (ls_features){.description = json_incref(columns)};
    const size_t count = json_array_size(columns);
    if (count == 0) return refuse(err, "--dnn-columns must list at least one column");
    features->list = LS_NEW(&features->arena, ls_feature, count);
    if (!features->list) return ls_fail_memory(err);
    features->count = count;
    for (size_t i = 0; i < count; i++) {
        const ls_status status =
            parse_column(json_array_get(columns, i), &features->list[i], &features->arena, err);
        if (status == LS_OK) continue;
        ls_error_prefix(err, "--dnn-columns, column %zu", i + 1);
        return status;
    }
    qsort(features->list, count, sizeof *features->list, compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&features->list[i - 1], &features->list[i]) == 0)
            return refuse(err, "two feature columns are named '%s'; rename one",
                          features->list[i].name);
    return LS_OK;
}

void ls_features_release(ls_features *features)
{
    for (size_t i = 0; i < features->count; i++)
        ls_dictionary_release(&features->list[i].vocabulary);
    json_decref(features->description);
    ls_arena_release(&features->arena);
    *features = (ls_features){0};
}

static bool takes(const json_t *columns, const char *key, bool as_number)
{
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i), *source = json_object_get(column, "of");
        if (!source) source = column;
        if (ls_json_text_is(source, "key", key) &&
            !(as_number && ls_json_text_is(source, "type", "vocabulary")))
            return true;
    }
    return false;
}

bool ls_columns_use(const json_t *columns, const char *key)
{
    return takes(columns, key, false);
}

bool ls_columns_read_number(const json_t *columns, const char *key)
{
    return takes(columns, key, true);
}
