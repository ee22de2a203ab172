#include "model/towers.h"

#include "model/matches.h"

static ls_status check_retrieval(const ls_job *job, ls_error *err)
{
    if (!ls_has_sides(&job->data))
        return ls_refuse(err, "the task retrieval needs --user-columns and --item-columns");
    if (job->data.query)
        return ls_refuse(err,
                         "two towers with no --label rank all the items for each row, so leave "
                         "out --query; or train with a --label to rank the rows of each query");
    if (job->run.importance)
        return ls_refuse(err,
                         "--importance needs a --label, as a match's loss depends on other rows");
    if (job->run.batch_size <= LS_LARGEST_MATCHED_BATCH && job->run.batch_size > 1) return LS_OK;
    return ls_refuse(err,
                     "with no --label, each row of a batch is scored against all the others, so "
                     "--batch-size must be from 2 to %d",
                     LS_LARGEST_MATCHED_BATCH);
}

ls_status ls_check_towers(const ls_spec *spec, ls_error *err)
{
    if (ls_retrieves(spec)) LS_TRY(check_retrieval(spec->job, err));
    if (!ls_has_sides(&spec->job->data) || ls_is_lone_tower(spec)) return LS_OK;
    if (spec->features.fold_count > 1)
        return ls_refuse(err, "two towers cannot start from a model with folds");
    return ls_check_sides(&spec->features, &spec->job->data, err);
}

ls_status ls_describe_tower(const ls_job *job, json_t *description, ls_side side, json_t **out,
                            ls_error *err)
{
    *out = NULL;
    if (!ls_json_text_is(description, "model", "two-tower"))
        return ls_refuse(err, "this needs a model that was trained with --model two-tower%s",
                         ls_json_text_is(description, "model", "own") ? ", and no model_fn" : "");
    json_t *columns = NULL;
    LS_TRY(ls_describe_side(json_object_get(description, "columns"), job->data.sides[side],
                            &columns, err));
    if (json_array_size(json_object_get(columns, ls_tower_settings[LS_DEEP])) == 0) {
        json_decref(columns);
        return ls_refuse(err, "this model has no %s tower; take the one that it was exported from",
                         ls_side_names[side].word);
    }
    *out = ls_json_put(json_copy(description), "columns", columns);
    *out =
        ls_json_put(*out, "heads",
                    json_pack("[{ss sb}]", "task", ls_task_names[LS_CUSTOM], "numeric_label", 1));
    (void)json_object_del(*out, "weights_digest");
    return *out ? LS_OK : ls_fail_memory(err);
}
