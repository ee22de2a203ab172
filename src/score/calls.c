/* Evaluating, predicting and recommending with a loaded model. */
#include <fnmatch.h>

#include "base/math/float_mode.h"
#include "distribute/runtime/input.h"
#include "score/model.h"
#include "score/retrieval/recommending.h"

/* One call's rows. Each has its own, so in one process calls never wait for each other. */
typedef struct call {
    ls_float_mode callers;
    ls_local_data local;
    ls_exec_context exec;
    ls_scorer scorer;
    ls_error why;
} call;

static ls_status begin_call(const ls_model *model, const ls_data *data, call *self)
{
    *self = (call){.callers = ls_float_mode_enter()};
    ls_error *err = &self->why;
    const ls_cluster_context alone = {.placement = &model->placement},
                             *cluster_ctx = model->scoring ? &model->scoring->cluster_ctx : &alone;
    if (model->scoring) (void)pthread_mutex_lock(&model->scoring->turn);
    if (model->scoring) LS_TRY(ls_error_pass(err, &model->scoring->failure));
    LS_TRY(ls_model_require_model_fn(model, err));
    LS_TRY(ls_local_data_for_scoring(cluster_ctx, &model->spec.job->data, data, &self->local, err));
    self->exec = ls_exec_context_of(cluster_ctx);
    self->scorer = (ls_scorer){.spec = &model->spec,
                               .weights = model->weights,
                               .exec = &self->exec,
                               .cache = model->plans,
                               .progress = data ? data->progress : (ls_progress_hook){0}};
    return LS_OK;
}

static ls_status end_call(const ls_model *model, call *self, ls_status status, ls_error *err)
{
    ls_scoring_context *all = model->scoring;
    self->why.status = status;
    ls_local_data_release(&self->local);
    /* The others may be waiting for this task, and can only be told by leaving. */
    if (status != LS_OK && all && all->cluster_ctx.comm) {
        all->failure = self->why;
        ls_cluster_context_leave(&all->cluster_ctx, &self->why);
    }
    if (all) (void)pthread_mutex_unlock(&all->turn);
    ls_float_mode_leave(&self->callers);
    return ls_error_pass(err, &self->why);
}

ls_status ls_model_evaluate(const ls_model *model, const ls_data *data, ls_report **out,
                            ls_error *err)
{
    if (out) *out = NULL;
    if (!model) return ls_fail_null(err, "the model");
    LS_TRY(ls_model_check_process(model, err));
    call self;
    json_t *metrics = NULL;
    ls_chunks chunks = {0};
    ls_status status = begin_call(model, data, &self);
    if (status == LS_OK)
        status =
            ls_spec_load(&model->spec, self.local.data, LS_ROWS_WITH_WEIGHT, &chunks, &self.why);
    if (status == LS_OK)
        status = ls_evaluate_chunks(self.scorer, &chunks, model->spec.job->run.importance, &metrics,
                                    &self.why);
    ls_chunks_release(&chunks);
    LS_TRY(end_call(model, &self, status, err));
    return ls_report_give(metrics, out, err);
}

static ls_status check_can_predict(const ls_model *model, ls_error *err)
{
    if (model->spec.job->data.skips_bad_rows)
        return ls_refuse(
            err, "predicting gives a row for each row, so it cannot skip any; load the model "
                 "without on_bad_row");
    return ls_model_check_process(model, err);
}

ls_status ls_model_predict(const ls_model *model, const ls_data *data, ls_predictions **out,
                           ls_error *err)
{
    if (out) *out = NULL;
    if (!model || !out) return ls_fail_null(err, "an argument");
    LS_TRY(check_can_predict(model, err));
    call self;
    ls_status status = begin_call(model, data, &self);
    if (status == LS_OK) status = ls_predict(self.scorer, self.local.data, out, &self.why);
    return end_call(model, &self, status, err);
}

static ls_status check_names_csv(const char *name, ls_error *err)
{
    const char *others = "*.@(parquet|pq|feather|arrow|xlsx|xls|gz|zst|bz2|xz|zip)";
    if (!name || fnmatch(others, name, FNM_EXTMATCH | FNM_CASEFOLD) != 0) return LS_OK;
    return ls_refuse(
        err, "predictions are plain CSV, but {file:%s} names another format; end it in .csv", name);
}

ls_status ls_model_write_predictions(const ls_model *model, const ls_data *data, unsigned options,
                                     FILE *to, const char *name, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!model || (to && !name)) return ls_fail_null(err, "an argument");
    LS_TRY(check_can_predict(model, err));
    call self;
    json_t *report = NULL;
    ls_status status = begin_call(model, data, &self);
    if (status == LS_OK) status = check_names_csv(name, &self.why);
    if (status == LS_OK)
        status = ls_predict_to_csv(self.scorer, self.local.data,
                                   (ls_csv_target){.stream = to, .name = name, .options = options},
                                   &report, &self.why);
    LS_TRY(end_call(model, &self, status, err));
    return ls_report_give(report, out, err);
}

/* Gives the recommendations in memory if `out` is set, and otherwise writes them. */
static ls_status recommend(const ls_model *model, ls_recommend_request how,
                           ls_recommendations **out, ls_csv_target to, json_t **report,
                           ls_error *err)
{
    LS_TRY(check_can_predict(model, err));
    if (model->scoring)
        return ls_fail(err, LS_UNSUPPORTED,
                       "recommending runs on one process's CPUs; load the model with --strategy "
                       "default, and with no other device");
    const ls_data *const all[] = {how.users, how.items, how.excluded};
    for (size_t i = 0; i < LS_COUNT(all); i++)
        if (all[i] && all[i]->input_fn)
            return ls_refuse(err, "recommending takes files or frames, and no input_fn");
    call self;
    ls_status status = begin_call(model, how.users, &self);
    how.scorer = self.scorer;
    how.description = model->description;
    if (status == LS_OK) status = check_names_csv(to.name, &self.why);
    if (status == LS_OK)
        status = out ? ls_recommend(&how, out, &self.why)
                     : ls_recommend_to_csv(&how, to, report, &self.why);
    return end_call(model, &self, status, err);
}

ls_status ls_model_recommend(const ls_model *model, const ls_data *users, const ls_data *items,
                             const ls_data *excluded, ls_recommendations **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!model || !users || !items || !out) return ls_fail_null(err, "an argument");
    const ls_recommend_request how = {.users = users, .items = items, .excluded = excluded};
    return recommend(model, how, out, (ls_csv_target){0}, NULL, err);
}

ls_status ls_model_write_recommendations(const ls_model *model, const ls_data *users,
                                         const ls_data *items, const ls_data *excluded,
                                         unsigned options, FILE *to, const char *name,
                                         ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!model || !users || !items || !to || !name) return ls_fail_null(err, "an argument");
    const ls_recommend_request how = {.users = users, .items = items, .excluded = excluded};
    json_t *report = NULL;
    const ls_status status =
        recommend(model, how, NULL, (ls_csv_target){.stream = to, .name = name, .options = options},
                  &report, err);
    if (status == LS_OK) return ls_report_give(report, out, err);
    json_decref(report);
    return status;
}
