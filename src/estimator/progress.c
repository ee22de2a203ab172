#include "estimator/progress.h"

ls_status ls_progress_parse(const json_t *description, ls_progress *progress, ls_error *err)
{
    const json_t *state = json_object_get(description, "progress");
    const ls_report *top = ls_report_view(description), *inner = ls_report_view(state);
    const double steps[] = {ls_report_number(top, "step"), ls_report_number(top, "best_step"),
                            ls_report_number(inner, "gain_step"),
                            ls_report_number(top, "model_step")};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (!(steps[i] >= 0 && steps[i] <= steps[0] && steps[i] < 0x1p53))
            return ls_fail(err, LS_DAMAGED, "the description of the run's progress is not valid");
    *progress = (ls_progress){
        .step = (uint64_t)steps[0],
        .examples = (uint64_t)json_integer_value(json_object_get(description, "examples")),
        .first_loss = ls_report_number(inner, "first_loss"),
        .best_step = (uint64_t)steps[1],
        .best_loss = ls_report_number(inner, "best_loss"),
        .gain_step = (uint64_t)steps[2],
        .gain_loss = ls_report_number(inner, "gain_loss"),
        .first_validation_loss = ls_report_number(inner, "first_validation_loss"),
        .best_model = json_incref(json_object_get(state, "best_model")),
        .model = json_incref(json_object_get(state, "model"))};
    if (progress->model) progress->model_step = (uint64_t)steps[3];
    return LS_OK;
}

void ls_progress_release(ls_progress *progress)
{
    json_decref(progress->best_model);
    json_decref(progress->model);
    *progress = (ls_progress){0};
}

json_t *ls_progress_describe(const ls_progress *progress, json_t *description)
{
    description = ls_json_put(description, "step", ls_json_count(progress->step));
    description = ls_json_put(description, "examples", ls_json_count(progress->examples));
    description = ls_json_put(description, "best_step", ls_json_count(progress->best_step));
    description =
        ls_json_put(description, "model_step",
                    ls_json_count(progress->model ? progress->model_step : progress->step));
    return ls_json_put(description, "progress",
                       json_pack("{sf sf sI sf sf sO* sO*}", "first_loss", progress->first_loss,
                                 "best_loss", progress->best_loss, "gain_step",
                                 (json_int_t)progress->gain_step, "gain_loss", progress->gain_loss,
                                 "first_validation_loss", progress->first_validation_loss,
                                 "best_model", progress->best_model, "model", progress->model));
}

static void serve(ls_progress *progress, uint64_t step, json_t *model)
{
    json_decref(progress->model);
    progress->model = json_incref(model);
    progress->model_step = step;
}

bool ls_progress_step(ls_progress *progress, size_t rows, float loss)
{
    /* Adam's steps are bounded, so a runaway loss can stay finite for a long time. */
    const double runaway = 1e9 * fmax(fabs(progress->first_loss), 1);
    if (!isfinite(loss) || (progress->first_loss != 0 && (double)loss > runaway)) return false;
    if (progress->first_loss == 0) progress->first_loss = (double)loss;
    if (progress->model_step != progress->best_step)
        serve(progress, progress->best_step, progress->best_model);
    progress->step++;
    progress->examples += rows;
    return true;
}

bool ls_progress_validate(ls_progress *progress, double loss, bool ends_epoch, json_t *model)
{
    const bool first = progress->best_step == 0;
    if (!first && loss >= progress->best_loss) return false;
    serve(progress, progress->step, model);
    if (!ends_epoch) return true;

    json_decref(progress->best_model);
    progress->best_model = json_incref(model);
    progress->best_step = progress->step;
    progress->best_loss = loss;
    if (first) progress->first_validation_loss = loss;
    /* On separable data the loss falls for ever, so a gain must be large enough to matter. */
    const double least_gain = 1e-4 * fabs(loss) + 1e-5 * fabs(progress->first_validation_loss);
    if (first || loss < progress->gain_loss - least_gain) {
        progress->gain_step = progress->step;
        progress->gain_loss = loss;
    }
    return true;
}
