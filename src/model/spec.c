#include "model/spec.h"

#include "data/fit/fit.h"
#include "data/fit/fit_label_means.h"
#include "data/fit/histories.h"
#include "data/fit/old_columns.h"
#include "data/fit/summary.h"
#include "data/load/loading.h"
#include "lockstep/version.h"
#include "model/class_weights.h"
#include "model/label_means.h"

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

/* Stored label means are standard scores, so they outlast a change of the label's scale. */
static bool can_keep_label_means(const ls_spec *spec, const json_t *warm)
{
    static const char *const keys[] = {"label", "task", "classes"};
    const json_t *head = json_array_get(spec->heads.description, 0),
                 *old = json_array_get(json_object_get(warm, "heads"), 0);
    for (size_t i = 0; i < LS_COUNT(keys); i++) {
        const json_t *now = json_object_get(head, keys[i]), *before = json_object_get(old, keys[i]);
        if (now != before && !json_equal(now, before)) return false;
    }
    return !spec->custom.build && spec->job->data.has_tower[LS_DEEP];
}

static ls_status describe_columns(ls_spec *spec, ls_schema *schema, const ls_folds *folds,
                                  const json_t *warm, ls_kept_ids *kept, json_t **out,
                                  ls_error *err)
{
    const json_t *old = json_object_get(warm, "columns");
    if (old && ls_job_grows_vocabularies(spec->job)) {
        LS_TRY(ls_keep_old_ids(schema, old, can_keep_label_means(spec, warm), kept, err));
        LS_TRY(ls_spec_note_retraining(spec, kept->report, json_array_size(kept->label_means) > 0,
                                       err));
    }
    const ls_fit_options how = {
        .for_custom_model = spec->custom.build != NULL,
        .folds = folds,
        .label_means = ls_keeps_label_means(spec) ? 0 : ls_label_mean_count(spec->heads.list),
        .kept_ids = kept->by_key};
    LS_TRY(ls_fit_columns(schema, how, out, err));
    LS_TRY(note_folds(*out, folds, warm, err));
    if (old && schema->given.count == 0)
        LS_TRY(ls_keep_old_columns(&spec->job->data, old, kept, *out, err));
    if (schema->given.count == 0) LS_TRY(ls_share_history_tables(&spec->job->data, *out, err));
    return ls_summarize_inputs(schema, *out, err);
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
    ls_kept_ids kept = {0};
    ls_status status = describe_columns(spec, schema, folds, warm, &kept, &columns, err);
    ls_kept_ids_release(&kept);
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
    spec->means_by_time &= ls_has_label_means(&spec->features) && !ls_keeps_label_means(spec);
    if (status == LS_OK && !folds && !spec->means_by_time && !ls_keeps_label_means(spec))
        status = ls_refuse_label_means(&spec->features, err);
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

ls_status ls_spec_note_retraining(ls_spec *spec, json_t *vocabularies, bool keeps_label_means,
                                  ls_error *err)
{
    spec->retraining = json_pack("{sO ss*}", "vocabularies", vocabularies, "label_means",
                                 keeps_label_means ? "kept" : NULL);
    return spec->retraining ? LS_OK : ls_fail_memory(err);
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
    json_decref(spec->retraining);
    *spec = (ls_spec){0};
}

static bool keeps_text(const void *context, const char *column)
{
    const ls_spec *spec = context;
    if (ls_is_listed(spec->job->data.keep, column) || ls_is_named(spec->job->data.query, column))
        return true;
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
