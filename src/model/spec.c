#include "model/spec.h"

#include "data/fit/fit.h"
#include "data/fit/histories.h"
#include "data/fit/summary.h"
#include "data/load/loading.h"
#include "lockstep/version.h"
#include "model/class_weights.h"
#include "model/label_means.h"

/* Keeps an old model's fitted encodings for a warm start. What lockstep chooses for a
 * table changes with its rows, and the old weights would then no longer fit or mean the same. */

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

/* Takes the old model's description, and changes fitted columns before they are parsed:
 * it keeps each number's curves, and each category's way in, with its new vocabulary. Label means
 * are the new rows' own, as the old ones may hold those rows' labels. */
static ls_status keep_old_columns(const ls_data_options *options, const json_t *old,
                                  json_t *columns, ls_error *err)
{
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++) {
        const char *name = ls_tower_settings[tower];
        const json_t *now = json_object_get(columns, name),
                     *before = json_object_get(json_object_get(old, "columns"), name);
        if (!now || !before) continue;
        json_t *apart = ls_unshared_columns(before);
        json_t *merged = apart ? merge(options, now, apart) : NULL;
        json_decref(apart);
        if (json_object_set_new(columns, name, merged) != 0) return ls_fail_memory(err);
    }
    return LS_OK;
}

/* A model that starts from one with folds has as many networks, whether it cross-validates or not.
 */
static ls_status note_folds(json_t *columns, const ls_folds *folds, const json_t *warm,
                            ls_error *err)
{
    const size_t old =
        (size_t)json_integer_value(json_object_get(json_object_get(warm, "columns"), "networks"));
    if (folds && old > 1 && old != folds->count)
        return ls_refuse(
            err, "the model of --warm-start has %zu folds; give --folds %zu, or leave it out", old,
            old);
    const size_t count = folds ? folds->count : old;
    return count < 2 || json_object_set_new(columns, "networks", ls_json_count(count)) == 0
               ? LS_OK
               : ls_fail_memory(err);
}

static ls_status fit_features(ls_spec *spec, ls_schema *schema, const ls_folds *folds,
                              const json_t *warm, ls_error *err)
{
    if (!schema) {
        LS_TRY(ls_features_given(&spec->job->data, &spec->features, err));
        if (spec->features.count > 0) return LS_OK;
        return ls_refuse(
            err, "an input_fn's rows cannot be read in advance, so describe its columns with "
                 "dnn_columns or linear_columns");
    }
    json_t *columns = NULL;
    const ls_fit_options how = {.for_custom_model = spec->custom.build != NULL,
                                .folds = folds,
                                .label_means = ls_label_mean_count(spec->heads.list)};
    ls_status status = ls_fit_columns(schema, how, &columns, err);
    if (status == LS_OK) status = note_folds(columns, folds, warm, err);
    if (status == LS_OK && warm && schema->given.count == 0)
        status = keep_old_columns(&spec->job->data, warm, columns, err);
    if (status == LS_OK && schema->given.count == 0)
        status = ls_share_history_tables(&spec->job->data, columns, err);
    if (status == LS_OK) status = ls_summarize_inputs(schema, columns, err);
    if (status == LS_OK) status = ls_features_parse(columns, &spec->features, err);
    json_decref(columns);
    return status;
}

ls_status ls_spec_fit(ls_spec *spec, ls_schema *schema, const ls_folds *folds, const json_t *warm,
                      ls_error *err)
{
    json_t *heads = NULL;
    ls_status status = ls_heads_fit(schema, spec->job, &heads, err);
    if (status == LS_OK) status = ls_heads_parse(heads, &spec->heads, err);
    json_decref(heads);
    if (status == LS_OK) status = ls_class_weights_fit(schema, spec->job, &spec->heads, err);
    if (status == LS_OK) status = fit_features(spec, schema, folds, warm, err);
    if (status == LS_OK) status = ls_features_check_folds(&spec->features, err);
    if (status == LS_OK) status = ls_check_label_means(spec, folds != NULL, err);
    for (size_t i = 0; status == LS_OK && i < spec->heads.count; i++) {
        const char *label = spec->heads.list[i].label;
        if (label && ls_features_use(&spec->features, label))
            return ls_refuse(err, "a feature column takes the label '{column:%s}' as an input",
                             label);
    }
    return status;
}

ls_status ls_spec_parse(ls_spec *spec, const json_t *description, ls_error *err)
{
    LS_TRY(ls_heads_parse(json_object_get(description, "heads"), &spec->heads, err));
    return ls_features_parse(json_object_get(description, "columns"), &spec->features, err);
}

const char *ls_spec_kind(const ls_spec *spec)
{
    return spec->custom.build || spec->graph ? "own" : spec->job->model_name;
}

json_t *ls_spec_describe(const ls_spec *spec)
{
    return json_pack("{ss ss so sO sO sO*}", "release", ls_version(), "model", ls_spec_kind(spec),
                     "settings", ls_job_values(spec->job), "heads", spec->heads.description,
                     "columns", spec->features.description, "graph", spec->graph);
}

void ls_spec_release(ls_spec *spec)
{
    ls_job_destroy(spec->job);
    json_decref(spec->graph);
    ls_features_release(&spec->features);
    ls_heads_release(&spec->heads);
    *spec = (ls_spec){0};
}

static bool keeps_text(const void *context, const char *column)
{
    const ls_spec *spec = context;
    if (ls_is_listed(spec->job->data.keep, column)) return true;
    const ls_use *use = ls_features_use(&spec->features, column);
    bool as_text = use && use->as_text, as_numbers = use && use->as_numbers;
    for (const ls_head *head = spec->heads.list; head < spec->heads.list + spec->heads.count;
         head++)
        if (head->label && strcmp(column, head->label) == 0)
            *(head->numeric_label ? &as_numbers : &as_text) = true;
    return as_text || !as_numbers;
}

ls_text_filter ls_spec_filter(const ls_spec *spec)
{
    return (ls_text_filter){keeps_text, spec};
}

ls_status ls_spec_load(const ls_spec *spec, const ls_data *data, ls_wanted_rows wanted,
                       ls_chunks *chunks, ls_error *err)
{
    const bool drops = wanted == LS_ROWS_WITH_WEIGHT && spec->heads.list->relative_weights;
    const ls_row_filter how = {.options = &spec->job->data,
                               .filter = ls_spec_filter(spec),
                               .others = LS_OTHERS_ARE_NUMBERS,
                               .features = &spec->features,
                               .weighed = drops ? spec->heads.description : NULL};
    return ls_load_chunks(data, how, chunks, err);
}
