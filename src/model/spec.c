#include "model/spec.h"

#include "data/fit/fit.h"
#include "data/fit/summary.h"
#include "data/load/loading.h"
#include "lockstep/version.h"
#include "model/warm_shape.h"

static ls_status fit_features(ls_spec *spec, ls_schema *schema, const json_t *warm, ls_error *err)
{
    if (!schema) {
        LS_TRY(ls_features_given(&spec->job->data, &spec->features, err));
        if (spec->features.count > 0) return LS_OK;
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "an input_fn's rows cannot be read in advance, so describe its columns with "
                       "dnn_columns or linear_columns");
    }
    json_t *columns = NULL;
    ls_status status = ls_fit_columns(schema, spec->custom.build != NULL, &columns, err);
    if (status == LS_OK && warm && schema->given.count == 0)
        status = ls_keep_old_columns(&spec->job->data, warm, columns, err);
    if (status == LS_OK) status = ls_summarize_inputs(schema, columns, err);
    if (status == LS_OK) status = ls_features_parse(columns, &spec->features, err);
    json_decref(columns);
    return status;
}

ls_status ls_spec_fit(ls_spec *spec, ls_schema *schema, const json_t *warm, ls_error *err)
{
    json_t *heads = NULL;
    ls_status status = ls_heads_fit(schema, spec->job, &heads, err);
    if (status == LS_OK) status = ls_heads_parse(heads, &spec->heads, err);
    json_decref(heads);
    if (status == LS_OK) status = fit_features(spec, schema, warm, err);
    for (size_t i = 0; status == LS_OK && i < spec->heads.count; i++) {
        const char *label = spec->heads.list[i].label;
        if (label && ls_features_use(&spec->features, label))
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "a feature column takes the label '{column:%s}' as an input", label);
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
    return spec->custom.build ? "own" : spec->job->model_name;
}

json_t *ls_spec_describe(const ls_spec *spec)
{
    return json_pack("{ss ss so sO sO}", "release", ls_version(), "model", ls_spec_kind(spec),
                     "settings", ls_job_values(spec->job), "heads", spec->heads.description,
                     "columns", spec->features.description);
}

void ls_spec_release(ls_spec *spec)
{
    ls_job_destroy(spec->job);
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
