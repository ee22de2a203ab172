#include "train/retraining.h"

#include <stdlib.h>

#include "data/fit/fit_label_means.h"
#include "data/fit/growth.h"
#include "model/label_means.h"

static json_t *list_columns(const json_t *description)
{
    json_t *columns = json_array();
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++) {
        const json_t *own = json_object_get(description, ls_tower_settings[tower]);
        for (size_t i = 0; i < json_array_size(own); i++)
            columns = ls_json_push(columns, json_incref(json_array_get(own, i)));
    }
    return columns;
}

ls_status ls_grow_continued(ls_spec *spec, const ls_chunks *chunks, const ls_split *split,
                            ls_features *earlier, ls_error *err)
{
    *earlier = spec->features;
    spec->features = (ls_features){0};
    json_t *description = json_deep_copy(earlier->description),
           *columns = description ? list_columns(description) : NULL, *report = NULL;
    const ls_growth how = {.chunks = chunks,
                           .split = split,
                           .options = &spec->job->data,
                           .joins_accents = ls_joins_accents(description)};
    ls_status status =
        columns ? ls_grow_vocabularies(&how, columns, &report, err) : ls_fail_memory(err);
    if (status == LS_OK) status = ls_features_parse(description, &spec->features, err);
    if (status == LS_OK)
        status = ls_spec_note_retraining(spec, report, ls_has_label_means(earlier), err);
    json_decref(report);
    json_decref(columns);
    json_decref(description);
    return status;
}

/* Where nothing tells, a continued model's rows are new by definition, and a warm start's may well
 * be the old ones. */
static const char *choose_update(ls_novelty novelty, bool warm)
{
    return novelty == LS_COUNTED_ROWS || (novelty == LS_CANNOT_TELL && warm) ? "renewed" : "added";
}

static const char record_key[] = "counted_rows";

static const json_t *old_columns(const ls_job_inputs *inputs)
{
    return json_object_get(inputs->warm ? inputs->warm : inputs->stored, "columns");
}

bool ls_starts_from_means_by_time(const ls_job_inputs *inputs)
{
    return ls_lists_means_by_time(old_columns(inputs));
}

ls_status ls_judge_novelty(const ls_job_inputs *inputs, ls_run_rows rows, ls_novelty *out,
                           ls_error *err)
{
    const json_t *old = old_columns(inputs);
    const bool matters = (json_object_get(old, "networks") || ls_lists_label_means(old)) &&
                         rows.chunks->rows <= LS_MOST_ROWS_IN_FOLDS;
    return ls_judge_rows(rows, matters ? json_object_get(old, record_key) : NULL, out, err);
}

ls_status ls_plan_retraining(ls_spec *spec, const ls_job_inputs *inputs, ls_run_rows rows,
                             ls_novelty novelty, bool *holds_out_learnt_rows, ls_error *err)
{
    /* Encoding refuses a label without means, and working out each row's inputs takes memory. */
    if (ls_keeps_label_means(spec) && ls_label_mean_count(spec->heads.list) > 0 &&
        rows.chunks->rows <= LS_MOST_ROWS_IN_FOLDS &&
        json_object_set_new(spec->retraining, "label_means",
                            json_string(choose_update(novelty, inputs->warm))) != 0)
        return ls_fail_memory(err);
    const json_t *earlier = json_object_get(old_columns(inputs), record_key);
    LS_TRY(ls_holds_out_learnt_rows(rows, earlier, holds_out_learnt_rows, err));
    const ls_head *head = spec->heads.list;
    const char *label = head->label_width == 1 && head->task != LS_MULTILABEL ? head->label : NULL;
    json_t *record = NULL;
    LS_TRY(ls_record_counted_rows(rows, &spec->features, label, earlier, &record, err));
    return json_object_set_new(spec->features.description, record_key, record) == 0
               ? LS_OK
               : ls_fail_memory(err);
}

/* With no validation to plan for, a group still stays together, and so do a row's copies. */
static json_t *plan_of(const ls_spec *spec)
{
    const ls_job *job = spec->job;
    if (job->validation.holdout) return json_incref(job->validation.holdout);
    if (job->data.group) return json_pack("{ss}", "group", job->data.group);
    json_t *keys = json_array();
    for (size_t i = 0; i < ls_dictionary_size(&spec->features.keys); i++)
        keys = ls_json_push(keys, json_string(ls_dictionary_at(&spec->features.keys, i).bytes));
    return json_pack("{so}", "equal", keys);
}

ls_status ls_deal_for_label_means(const ls_spec *spec, const ls_chunks *chunks, ls_folds *parts,
                                  ls_error *err)
{
    const ls_holdout_options how = {
        .data = &spec->job->data, .seed = spec->job->run.seed, .plan = plan_of(spec)};
    const ls_status status =
        how.plan ? ls_parts_deal(chunks, &how, parts, err) : ls_fail_memory(err);
    json_decref(how.plan);
    if (status != LS_BAD_DATA) return status;
    /* Rows too few to deal are all one part, and train on the earlier counts alone. */
    ls_folds_release(parts);
    *parts = (ls_folds){.count = 1, .parts = calloc(chunks->rows, 1)};
    return parts->parts ? LS_OK : ls_fail_memory(err);
}
