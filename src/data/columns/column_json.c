#include "data/columns/column_json.h"

#include <float.h>

#include "base/numbers.h"
#include "base/text/text.h"

typedef struct type_keys {
    const char *name;
    const char *keys[24]; /* beside "type" and "name" */
} type_keys;

#define READS "key", "shape", "separator"
#define PREPARES "default_value", "normalizer"
#define DATED "date_part", "date_order", "utc"
#define WORDS "dtype", "match", "split", "max_items", "last_items", "brackets"
#define EMBEDS "of", "dimension", "combiner", "max_norm", "trainable", "initial_scale"

static const type_keys types[LS_COLUMN_TYPE_COUNT] = {
    [LS_NUMERIC_COLUMN] = {"numeric",
                           {READS, PREPARES, "mean", "deviation", "clip", "missing_flag", "knots",
                            "scores", "ramp_edges", "ramp_centers", "ramp_height", "trend",
                            "currency", "brackets", DATED, "fold"}},
    [LS_BUCKETIZED_COLUMN] = {"bucketized", {READS, PREPARES, "boundaries", DATED, "fold"}},
    [LS_IDENTITY_COLUMN] = {"identity", {READS, "num_buckets", "default_value", DATED}},
    [LS_VOCABULARY_COLUMN] = {"vocabulary",
                              {READS, WORDS, "missing_value", "vocabulary", "vocabulary_file",
                               "vocabulary_size", "num_oov_buckets", "default_value",
                               "runs_unseen"}},
    [LS_HASH_COLUMN] = {"hash", {READS, WORDS, "num_buckets"}},
    [LS_CROSSED_COLUMN] = {"crossed", {"keys", "num_buckets", "hash_key"}},
    [LS_PAIR_COLUMN] = {"pair", {"keys", "num_buckets"}},
    [LS_RAW_COLUMN] = {"raw", {READS, "dtype"}},
    [LS_WEIGHTED_COLUMN] = {"weighted", {"of", "weight_feature_key"}},
    [LS_EMBEDDING_COLUMN] = {"embedding", {EMBEDS}},
    [LS_SHARED_EMBEDDING_COLUMN] = {"shared_embedding", {EMBEDS}},
    [LS_INDICATOR_COLUMN] = {"indicator", {"of"}},
    [LS_LABEL_MEANS_COLUMN] = {"label_means", {"of", "dimension"}}};

const char *ls_column_type_name(ls_column_type type)
{
    return types[type].name;
}

ls_status ls_column_word(const char *what, const char *word, const char *const *choices,
                         size_t count, size_t *out, ls_error *err)
{
    for (*out = 0; word && *out < count; ++*out)
        if (strcmp(word, choices[*out]) == 0) return LS_OK;
    ls_error_set(err, LS_INVALID_ARGUMENT, "unknown %s '%s'", what, word ? word : "");
    ls_error_suggest(err, word, choices, count);
    return LS_INVALID_ARGUMENT;
}

ls_status ls_column_type_of(json_t *column, ls_column_type *type, ls_error *err)
{
    const char *names[LS_COLUMN_TYPE_COUNT];
    for (size_t i = 0; i < LS_COLUMN_TYPE_COUNT; i++)
        names[i] = types[i].name;
    if (!json_object_get(column, "type"))
        return ls_refuse(err, "a column must be an object with a 'type'");
    size_t found = 0, count = 0;
    LS_TRY(
        ls_column_word("type", ls_json_text(column, "type"), names, LS_COUNT(names), &found, err));
    *type = (ls_column_type)found;

    const char *keys[LS_COUNT(types[0].keys) + 2];
    for (const char *const *key = types[*type].keys; *key; key++)
        keys[count++] = *key;
    keys[count++] = "name";
    keys[count++] = "type";
    for (void *member = json_object_iter(column); member;
         member = json_object_iter_next(column, member))
        LS_TRY(ls_column_word("key", json_object_iter_key(member), keys, count, &found, err));
    const json_t *name = json_object_get(column, "name");
    if (!name || json_string_length(name) > 0) return LS_OK;
    return ls_refuse(err, "'name' must be text");
}

ls_status ls_column_choice(const json_t *column, const char *key, const char *const *choices,
                           size_t count, size_t *out, ls_error *err)
{
    if (!json_object_get(column, key)) return LS_OK;
    return ls_column_word(key, ls_json_text(column, key), choices, count, out, err);
}

ls_status ls_column_flag(const json_t *column, const char *key, bool *out, ls_error *err)
{
    const json_t *value = json_object_get(column, key);
    if (!value) return LS_OK;
    *out = json_is_true(value);
    return json_is_boolean(value) ? LS_OK : ls_refuse(err, "'%s' must be true or false", key);
}

ls_status ls_column_number(const json_t *column, const char *key, double least, double *out,
                           ls_error *err)
{
    const json_t *value = json_object_get(column, key);
    if (!value) return LS_OK;
    *out = json_number_value(value);
    if (json_is_number(value) && *out >= least && *out <= (double)FLT_MAX) return LS_OK;
    return ls_refuse(err, "'%s' must be a number from %g to 3.4e38", key, least);
}

static ls_status read_count(const json_t *value, const char *key, size_t least, size_t most,
                            size_t *out, ls_error *err)
{
    if (value) *out = json_is_integer(value) ? (size_t)json_integer_value(value) : SIZE_MAX;
    if (*out >= least && *out <= most) return LS_OK;
    return ls_refuse(err, "'%s' must be a whole number from %zu to %zu", key, least, most);
}

ls_status ls_column_count(const json_t *column, const char *key, size_t least, size_t most,
                          size_t *out, ls_error *err)
{
    return read_count(json_object_get(column, key), key, least, most, out, err);
}

ls_status ls_column_width(const json_t *column, size_t *out, ls_error *err)
{
    const json_t *shape = json_object_get(column, "shape");
    const size_t most = 1 << 24;
    *out = 1;
    if (!json_is_array(shape)) return read_count(shape, "shape", 1, most, out, err);
    for (size_t i = 0; i < json_array_size(shape); i++) {
        size_t size = 0;
        LS_TRY(read_count(json_array_get(shape, i), "shape", 1, most / *out, &size, err));
        *out *= size;
    }
    return LS_OK;
}
