/* The sections for a head that predicts quantities. */
#include <stdlib.h>

#include "data/load/sample.h"
#include "report/sections.h"
#include "score/metrics/quantile_figures.h"

enum { MOST_DOTS = 1000, BARS = 40 };

static double miss_of(const ls_outcome *outcome)
{
    return outcome->predicted - outcome->actual;
}

static int compare_misses(const void *first, const void *second)
{
    const ls_point *a = first, *b = second;
    if (fabs(a->x) != fabs(b->x)) return fabs(a->x) < fabs(b->x) ? -1 : 1;
    return a->x != b->x ? (a->x < b->x ? -1 : 1) : (a->y > b->y) - (a->y < b->y);
}

/* The size of miss that this share of the weight stays within. */
static double size_within(ls_points misses, double total, double share)
{
    size_t i = 0;
    double so_far = misses.list->y;
    while (i + 1 < misses.count && so_far < share * total)
        so_far += misses.list[++i].y;
    return fabs(misses.list[i].x);
}

/* From the lowest quantile to the highest. */
static void add_interval(ls_page *page, const ls_head *head)
{
    const double low = ls_quantile_level(head, 0),
                 high = ls_quantile_level(head, head->quantiles.count - 1);
    const double coverage = ls_found_number(page->findings, head,
                                            ls_interval_key("coverage", low, high).text),
                 width = ls_found_number(page->findings, head,
                                         ls_interval_key("mean_width", low, high).text);
    ls_add_card(page, "Within the interval", ls_percentage(coverage).text, "the aim is",
                ls_percentage(high - low).text);
    ls_add_card(page, "Interval's width", ls_rounded(width).text, "on average", NULL);
}

static void add_verdict(ls_page *page, const ls_head *head)
{
    const ls_findings *findings = page->findings;
    const double error = ls_found_number(findings, head, "rmse"),
                 baseline = ls_found_number(findings, head, "rmse_baseline");
    ls_html_add(&page->html,
                "<p class=\"verdict\">The model's typical error (RMSE) is <b>%s</b>. Always "
                "predicting the average would give %s",
                ls_rounded(error).text, ls_rounded(baseline).text);
    if (error < baseline)
        ls_html_add(&page->html, ", so the model's error is <b>%s smaller</b>.</p>\n<dl>",
                    ls_percentage(1 - error / baseline).text);
    else
        ls_html_add(&page->html, ", so <b>the model is no better</b>.</p>\n<dl>");
    ls_add_card(page, "RMSE", ls_rounded(error).text, "baseline", ls_rounded(baseline).text);
    ls_add_card(page, "Mean absolute error",
                ls_rounded(ls_found_number(findings, head, "mae")).text,
                "in either direction (MAE)", NULL);
    ls_add_card(page, "R²", ls_with_decimals(ls_found_number(findings, head, "r2"), 3).text,
                "of the variance is explained", NULL);
    ls_add_card(page, "Mean prediction",
                ls_rounded(ls_found_number(findings, head, "prediction/mean")).text, "actual mean",
                ls_rounded(ls_found_number(findings, head, "label/mean")).text);
    if (head->quantiles.count > 1) add_interval(page, head);
    ls_html_add(&page->html, "</dl>\n");
}

/* Each dot is a prediction and its actual value, and then a prediction and its miss. */
static void add_clouds(ls_page *page, ls_point *dots, size_t count)
{
    ls_span values = LS_EMPTY_SPAN, predictions = LS_EMPTY_SPAN, misses = {0, 0};
    for (size_t i = 0; i < count; i++) {
        ls_span_add(&values, dots[i].x);
        ls_span_add(&values, dots[i].y);
        ls_span_add(&predictions, dots[i].x);
        ls_span_add(&misses, dots[i].x - dots[i].y);
    }
    ls_begin_figure(page, "Predicted and actual", 1);
    ls_chart chart = ls_chart_begin(&page->html, "predicted and actual values",
                                    ls_axis_over(values, LS_NUMBER_TICKS, "predicted"),
                                    ls_axis_over(values, LS_NUMBER_TICKS, "actual"));
    ls_chart_cloud(&chart, (ls_points){dots, count});
    ls_chart_guide(&chart, (ls_point){chart.x.least, chart.y.least},
                   (ls_point){chart.x.most, chart.y.most});
    ls_chart_key(&chart, "perfect", NULL);
    ls_chart_end(&chart);
    ls_begin_caption(page);
    ls_html_add(&page->html, "Each dot is one of %s rows. The nearer the dashed line, the better.",
                ls_rounded((double)count).text);
    ls_end_figure(page);

    for (size_t i = 0; i < count; i++)
        dots[i].y = dots[i].x - dots[i].y;
    ls_begin_figure(page, "Residuals", 1);
    chart = ls_chart_begin(&page->html, "residuals",
                           ls_axis_over(predictions, LS_NUMBER_TICKS, "predicted"),
                           ls_axis_over(misses, LS_NUMBER_TICKS, "predicted − actual"));
    ls_chart_cloud(&chart, (ls_points){dots, count});
    ls_chart_guide(&chart, (ls_point){chart.x.least, 0}, (ls_point){chart.x.most, 0});
    ls_chart_key(&chart, "perfect", NULL);
    ls_chart_end(&chart);
    ls_begin_caption(page);
    ls_html_add(
        &page->html,
        "Above the line, the model predicted too much. Where the cloud widens, it is less sure.");
    ls_end_figure(page);
}

/* The misses come with their weights, from the smallest. */
static void add_histogram(ls_page *page, ls_points misses, double total)
{
    const double reach = size_within(misses, total, 0.99);
    const ls_axis across =
        ls_axis_over((ls_span){-reach, reach}, LS_NUMBER_TICKS, "predicted − actual");
    const double width = (across.most - across.least) / BARS;
    double shares[BARS] = {0};
    ls_span heights = {0, 0};
    for (const ls_point *miss = misses.list; miss < misses.list + misses.count; miss++) {
        const size_t bar = (size_t)fmin(fmax((miss->x - across.least) / width, 0), BARS - 1);
        ls_span_add(&heights, shares[bar] += miss->y / total);
    }
    ls_begin_figure(page, "Sizes of the errors", 1);
    const ls_chart chart =
        ls_chart_begin(&page->html, "histogram of the errors", across,
                       ls_axis_over(heights, LS_PERCENT_TICKS, "share of the rows"));
    for (size_t i = 0; i < BARS; i++) {
        const double start = across.least + (double)i * width;
        ls_chart_bar(&chart, (ls_span){start, start + width}, shares[i]);
    }
    ls_chart_end(&chart);
    ls_begin_caption(page);
    ls_html_add(&page->html,
                "Half of the predictions are within %s of the truth, and nine in ten within %s.",
                ls_rounded(size_within(misses, total, 0.5)).text,
                ls_rounded(size_within(misses, total, 0.9)).text);
    ls_end_figure(page);
}

static void add_residuals(ls_page *page, const ls_head_findings *own, ls_point *room)
{
    const size_t rows = page->findings->sample.table.rows;
    size_t kept = 0;
    for (const ls_outcome *each = own->outcomes; each < own->outcomes + rows; each++)
        if (each->weight > 0) room[kept++] = (ls_point){each->predicted, each->actual};
    if (kept == 0) return;
    const size_t dots = ls_min(kept, MOST_DOTS);
    for (size_t i = 0; i < dots; i++)
        room[i] = room[ls_draw_evenly(kept, dots, i)];
    ls_begin_section(page, "How far off it is", own->head);
    add_clouds(page, room, dots);

    double total = 0;
    size_t count = 0;
    for (const ls_outcome *each = own->outcomes; each < own->outcomes + rows; each++) {
        if (each->weight > 0) room[count++] = (ls_point){miss_of(each), each->weight};
        total += each->weight;
    }
    qsort(room, count, sizeof *room, compare_misses);
    add_histogram(page, (ls_points){room, count}, total);
    ls_end_section(page);
}

void ls_add_regressor(ls_page *page, const ls_head_findings *own)
{
    add_verdict(page, own->head);
    ls_point *room = calloc(page->findings->sample.table.rows, sizeof *room);
    page->html.failed |= !room;
    if (room) add_residuals(page, own, room);
    free(room);
}
