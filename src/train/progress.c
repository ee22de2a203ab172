#include "train/progress.h"

#include "base/numbers.h"
#include "train/init_source.h"

/* A point covers 2^level steps. */
static unsigned level_of(uint64_t steps)
{
    return ls_ceil_log2(ls_ceil_div(steps, LS_CURVE_POINTS));
}

static size_t point_count(const ls_curve *curve)
{
    return ls_ceil_div(curve->steps, (uint64_t)1 << level_of(curve->steps));
}

static void halve(ls_curve *curve)
{
    ls_curve halved = {.steps = curve->steps};
    for (size_t i = 0; i < LS_CURVE_POINTS; i++) {
        halved.loss_sums[i / 2] += curve->loss_sums[i];
        if (!curve->validated[i]) continue;
        halved.validation_losses[i / 2] = curve->validation_losses[i];
        halved.validated[i / 2] = true;
    }
    *curve = halved;
}

static void curve_add_step(ls_curve *curve, double loss)
{
    const unsigned level = level_of(curve->steps + 1);
    if (level > level_of(curve->steps)) halve(curve);
    curve->loss_sums[curve->steps++ >> level] += loss;
}

void ls_curve_add_validation(ls_curve *curve, double loss)
{
    const size_t point = (curve->steps - 1) >> level_of(curve->steps);
    curve->validation_losses[point] = loss;
    curve->validated[point] = true;
}

static json_t *curve_describe(const ls_curve *curve)
{
    json_t *points = json_array();
    for (size_t i = 0; i < point_count(curve); i++) {
        json_t *point = json_pack("[f]", curve->loss_sums[i]);
        if (curve->validated[i])
            point = ls_json_push(point, json_real(curve->validation_losses[i]));
        points = ls_json_push(points, point);
    }
    return points;
}

static void curve_parse(const json_t *description, uint64_t steps, ls_curve *curve)
{
    *curve = (ls_curve){.steps = steps};
    for (size_t i = 0; i < point_count(curve); i++) {
        const json_t *point = json_array_get(description, i);
        curve->loss_sums[i] = json_number_value(json_array_get(point, 0));
        curve->validation_losses[i] = json_number_value(json_array_get(point, 1));
        curve->validated[i] = json_array_size(point) > 1;
    }
}

json_t *ls_curve_report(const ls_curve *curve, uint64_t first_step, double scale)
{
    const uint64_t span = (uint64_t)1 << level_of(curve->steps);
    json_t *points = json_array();
    for (size_t i = 0; i < point_count(curve); i++) {
        const uint64_t end = ls_min((i + 1) * span, curve->steps);
        json_t *point =
            json_pack("{so so}", "step", ls_json_count(first_step + end), "loss",
                      ls_json_number(curve->loss_sums[i] / (double)(end - i * span) * scale));
        if (curve->validated[i])
            point = ls_json_put(point, "validation_loss", json_real(curve->validation_losses[i]));
        points = ls_json_push(points, point);
    }
    return points;
}

static bool read_step(const json_t *object, const char *key, uint64_t most, uint64_t *out)
{
    const json_t *value = json_object_get(object, key);
    *out = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && *out <= most;
}

static ls_status refuse(ls_error *err)
{
    return ls_fail(err, LS_DAMAGED, "the description of the run's progress is not valid");
}

ls_status ls_progress_parse(const json_t *description, ls_progress *progress, ls_error *err)
{
    uint64_t step = 0, first_step = 0, best_step = 0, gain_step = 0, model_step = 0;
    if (!read_step(description, "step", (uint64_t)1 << 53, &step)) return refuse(err);
    if (ls_takes_new_rows(description)) {
        *progress = (ls_progress){.step = step, .continued = true, .first_step = step};
        return LS_OK;
    }
    const json_t *state = json_object_get(description, "progress");
    const ls_report *inner = ls_report_view(state);
    const bool continued = ls_was_continued(description);
    if ((continued && !read_step(description, "first_step", step, &first_step)) ||
        !read_step(description, "best_step", step, &best_step) ||
        !read_step(state, "gain_step", step, &gain_step) ||
        !read_step(description, "model_step", step, &model_step))
        return refuse(err);
    *progress = (ls_progress){
        .step = step,
        .continued = continued,
        .first_step = first_step,
        .examples = (uint64_t)json_integer_value(json_object_get(description, "examples")),
        .first_loss = ls_report_number(inner, "first_loss"),
        .best_step = best_step,
        .best_score = ls_report_number(inner, "best_score"),
        .gain_step = gain_step,
        .gain_score = ls_report_number(inner, "gain_score"),
        .first_score = ls_report_number(inner, "first_score"),
        .best_model = json_incref(json_object_get(state, "best_model")),
        .model = json_incref(json_object_get(state, "model"))};
    if (progress->model) progress->model_step = model_step;
    curve_parse(json_object_get(state, "curve"), step - first_step, &progress->curve);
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
    if (progress->continued)
        description = ls_json_put(description, "first_step", ls_json_count(progress->first_step));
    description = ls_json_put(description, "examples", ls_json_count(progress->examples));
    description = ls_json_put(description, "best_step", ls_json_count(progress->best_step));
    description =
        ls_json_put(description, "model_step",
                    ls_json_count(progress->model ? progress->model_step : progress->step));
    return ls_json_put(description, "progress",
                       json_pack("{sf sf sI sf sf sO* sO* so}", "first_loss", progress->first_loss,
                                 "best_score", progress->best_score, "gain_step",
                                 (json_int_t)progress->gain_step, "gain_score",
                                 progress->gain_score, "first_score", progress->first_score,
                                 "best_model", progress->best_model, "model", progress->model,
                                 "curve", curve_describe(&progress->curve)));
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
    curve_add_step(&progress->curve, (double)loss);
    progress->step++;
    progress->examples += rows;
    return true;
}

bool ls_progress_validate(ls_progress *progress, double score, double least_share, bool was_due,
                          json_t *model)
{
    const bool first = progress->best_step == 0;
    if (!first && score >= progress->best_score) return false;
    serve(progress, progress->step, model);
    if (!was_due) return true;

    json_decref(progress->best_model);
    progress->best_model = json_incref(model);
    progress->best_step = progress->step;
    progress->best_score = score;
    if (first) progress->first_score = score;
    /* On separable data the loss falls for ever, so a gain must be large enough to matter. */
    const double least_gain = least_share * fabs(score) + 1e-5 * fabs(progress->first_score);
    if (first || score < progress->gain_score - least_gain) {
        progress->gain_step = progress->step;
        progress->gain_score = score;
    }
    return true;
}
