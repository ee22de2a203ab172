#include "estimator/spec.h"

#include "data/fit.h"

ls_status ls_spec_fit(ls_spec *spec, ls_schema *schema, ls_rows rows, ls_error *err)
{
    json_t *head = NULL, *columns = json_incref(ls_settings_value(spec->settings, "dnn_columns"));
    if (!schema && !columns)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "an input_fn's rows cannot be read in advance, so describe its columns with "
                       "dnn_columns");
    ls_status status = schema ? ls_head_fit(schema, rows, spec->settings, &head, err)
                              : ls_head_declare(spec->settings, &head, err);
    if (status == LS_OK) status = ls_head_parse(head, &spec->head, err);
    if (status == LS_OK && !columns)
        status = ls_fit_columns(schema, rows, spec->settings, &columns, err);
    if (status == LS_OK) status = ls_features_parse(columns, &spec->features, err);
    if (status == LS_OK && spec->head.label && ls_columns_use(columns, spec->head.label))
        status = ls_fail(err, LS_INVALID_ARGUMENT, "--dnn-columns takes the label '%s' as an input",
                         spec->head.label);
    json_decref(head);
    json_decref(columns);
    return status;
}

ls_status ls_spec_parse(ls_spec *spec, const json_t *description, ls_error *err)
{
    LS_TRY(ls_head_parse(json_object_get(description, "head"), &spec->head, err));
    return ls_features_parse(json_object_get(description, "columns"), &spec->features, err);
}

void ls_spec_release(ls_spec *spec)
{
    ls_settings_destroy(spec->settings);
    ls_features_release(&spec->features);
    ls_head_release(&spec->head);
    *spec = (ls_spec){0};
}

static bool keeps_text(const void *context, const char *column)
{
    const ls_spec *spec = context;
    if (ls_settings_lists(spec->settings, "keep", column)) return true;
    if (spec->head.label && strcmp(column, spec->head.label) == 0) return !spec->head.numeric_label;
    bool as_number = false;
    for (size_t i = 0; i < spec->features.count; i++) {
        const ls_feature *feature = &spec->features.list[i];
        if (strcmp(feature->key, column) != 0) continue;
        if (feature->encoding == LS_ENCODE_VOCABULARY) return true;
        as_number = true;
    }
    return !as_number;
}

ls_status ls_spec_load(const ls_spec *spec, const ls_data *data, ls_table *table, ls_error *err)
{
    return ls_data_load(data, ls_settings_text(spec->settings, "missing"),
                        (ls_text_filter){keeps_text, spec}, table, err);
}
