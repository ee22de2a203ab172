#include "report/learning_curve.h"

#include <stdlib.h>

#include "base/math/float_mode.h"
#include "lockstep/html.h"
#include "report/chart.h"
#include "train/progress.h"

static void draw(ls_html *html, const ls_loss_point *points, size_t count, double kept_step)
{
    ls_point *lines = calloc(2 * count + 1, sizeof *lines);
    html->failed |= !lines;
    if (!lines) return;
    ls_span steps = LS_EMPTY_SPAN, losses = LS_EMPTY_SPAN;
    ls_points validation = {lines + count, 0};
    for (size_t i = 0; i < count; i++) {
        lines[i] = (ls_point){points[i].step, points[i].loss};
        if (isfinite(points[i].validation_loss))
            lines[count + validation.count++] =
                (ls_point){points[i].step, points[i].validation_loss};
        ls_span_add(&steps, points[i].step);
        ls_span_add(&losses, points[i].loss);
        ls_span_add(&losses, points[i].validation_loss);
    }
    ls_chart chart =
        ls_chart_begin(html, "learning curve", ls_axis_over(steps, LS_NUMBER_TICKS, "step"),
                       ls_axis_over(losses, LS_NUMBER_TICKS, "loss"));
    ls_chart_line(&chart, (ls_points){lines, count}, ls_colours[0]);
    ls_chart_key(&chart, "training", ls_colours[0]);
    if (validation.count > 0) {
        ls_chart_line(&chart, validation, ls_colours[1]);
        ls_chart_dots(&chart, validation, ls_colours[1]);
        ls_chart_key(&chart, "validation", ls_colours[1]);
    }
    if (isfinite(kept_step)) {
        ls_chart_guide(&chart, (ls_point){kept_step, chart.y.least},
                       (ls_point){kept_step, chart.y.most});
        ls_chart_key(&chart, "kept", NULL);
    }
    ls_chart_end(&chart);
    free(lines);
}

bool ls_add_learning_curve(ls_html *html, const ls_model *model, bool own_losses)
{
    const ls_heads *heads = &model->spec.heads;
    ls_progress progress = {0};
    if (ls_progress_parse(model->description, &progress, NULL) != LS_OK) return false;
    const double scale = own_losses || heads->count > 1 ? 1 : ls_head_loss_scale(heads->list);
    json_t *curve = ls_curve_report(&progress.curve, progress.first_step, scale);
    ls_progress_release(&progress);
    html->failed |= !curve;
    ls_loss_point points[LS_CURVE_POINTS];
    const size_t count = ls_min(json_array_size(curve), LS_CURVE_POINTS);
    for (size_t i = 0; i < count; i++) {
        const ls_report *point = ls_report_at(ls_report_view(curve), i);
        points[i] =
            (ls_loss_point){ls_report_number(point, "step"), ls_report_number(point, "loss"),
                            ls_report_number(point, "validation_loss")};
    }
    json_decref(curve);
    if (count > 1) draw(html, points, count, (double)NAN);
    return count > 1;
}

ls_status ls_draw_learning_curve(const ls_loss_point *points, size_t count, double kept_step,
                                 char **svg, ls_error *err)
{
    if (svg) *svg = NULL;
    if (!svg || (!points && count > 0)) return ls_fail_null(err, "an argument");
    const ls_float_mode callers = ls_float_mode_enter();
    ls_html html = {0};
    draw(&html, points, count, kept_step);
    ls_float_mode_leave(&callers);
    return ls_html_give(&html, svg, err);
}
