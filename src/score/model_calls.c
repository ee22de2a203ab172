/* Evaluating and predicting with a loaded model. */
#include "base/math/float_mode.h"
#include "distribute/runtime/local_data.h"
#include "score/importance.h"
#include "score/model.h"
#include "score/predictions.h"

/* One call's rows and threads. Each has its own, so in one process calls never wait for each other.
 */
typedef struct call {
    ls_float_mode callers;
    ls_local_data local;
    ls_parts parts;
    ls_site site;
    ls_scorer scorer;
    ls_error why;
} call;

static ls_status begin_call(const ls_model *model, const ls_data *data, ls_mode mode, call *self)
{
    *self = (call){ls_float_mode_enter()};
    ls_error *err = &self->why;
    const ls_presence alone = {&model->placement},
                      *presence = model->company ? &model->company->presence : &alone;
    if (model->company) (void)pthread_mutex_lock(&model->company->turn);
    if (model->company) LS_TRY(ls_error_pass(err, &model->company->failure));
    LS_TRY(ls_model_require_model_fn(model, err));
    LS_TRY(ls_local_data_for_scoring(presence, model->spec.settings, data, &self->local, err));
    LS_TRY(ls_spec_load(&model->spec, self->local.data,
                        mode == LS_PREDICT ? LS_EVERY_ROW : LS_ROWS_WITH_WEIGHT, &self->parts,
                        err));
    if (mode == LS_PREDICT && !model->company && !model->file_tables &&
        self->parts.rows <= LS_FEW_EXAMPLES) {
        self->scorer = (ls_scorer){&model->spec, model->weights, .plans = model->plans};
        return LS_OK;
    }
    self->scorer = (ls_scorer){&model->spec, model->weights, &self->site};
    return ls_site_start(presence, ls_ceil_div(self->parts.rows, LS_SCORED_ROWS_PER_THREAD),
                         &self->site, err);
}

static ls_status end_call(const ls_model *model, call *self, ls_status status, ls_error *err)
{
    ls_company *all = model->company;
    self->why.status = status;
    ls_site_release(&self->site);
    ls_parts_release(&self->parts);
    ls_local_data_release(&self->local);
    /* The others may be waiting for this task, and can only be told by leaving. */
    if (status != LS_OK && all && all->presence.team) {
        all->failure = self->why;
        ls_presence_leave(&all->presence, &self->why);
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
    call self;
    json_t *metrics = NULL;
    ls_status status = begin_call(model, data, LS_EVALUATE, &self);
    if (status == LS_OK)
        status = ls_evaluate_parts(self.scorer, &self.parts,
                                   ls_settings_flag(model->spec.settings, "importance"), &metrics,
                                   &self.why);
    LS_TRY(end_call(model, &self, status, err));
    return ls_report_give(metrics, out, err);
}

ls_status ls_model_predict(const ls_model *model, const ls_data *data, ls_predictions **out,
                           ls_error *err)
{
    if (out) *out = NULL;
    if (!model || !out) return ls_fail_null(err, "an argument");
    if (ls_settings_is(model->spec.settings, "on_bad_row", "skip"))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "predicting gives a row for each row, so it cannot skip any; load the model "
                       "without on_bad_row");
    call self;
    ls_status status = begin_call(model, data, LS_PREDICT, &self);
    if (status == LS_OK) status = ls_predict(self.scorer, &self.parts, out, &self.why);
    return end_call(model, &self, status, err);
}
