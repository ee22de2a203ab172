/* The sections about the data's columns: importance, effects, slices and drift. */
#include <stdio.h>

#include "report/sections.h"

enum { MOST_RANKED = 12, MOST_DRIFTED = 8 };

void ls_add_importance(ls_page *page)
{
    ls_html *html = &page->html;
    const ls_report *columns = ls_found_importance(page->findings);
    const size_t count = ls_report_count(columns);
    if (count == 0) return;
    const double most = ls_report_number(ls_report_at(columns, 0), "loss_increase"),
                 loss = ls_report_number(ls_report_view(page->findings->metrics), "loss");
    ls_begin_section(page, "Which columns matter", NULL);
    ls_html_add(html, "<figure class=\"w3\"><table class=\"ranking\">");
    for (size_t i = 0; i < ls_min(count, MOST_RANKED); i++) {
        const double rise = ls_report_number(ls_report_at(columns, i), "loss_increase");
        ls_html_add(html, "<tr><td>%s</td><td class=\"n\">%s%s</td>",
                    ls_short_name(ls_report_text(ls_report_at(columns, i), "column")).text,
                    rise > 0 ? "+" : "",
                    (loss > 0 ? ls_percentage(rise / loss) : ls_rounded(rise)).text);
        ls_add_bar(page, most > 0 ? rise / most : 0, ls_colours[0]);
        ls_html_add(html, "</tr>");
    }
    ls_html_add(html, "</table>");
    ls_begin_caption(page);
    ls_html_add(html,
                "Importance: how much the model's loss rises when a column is shuffled, so that "
                "it tells nothing. Columns that repeat each other share their importance.");
    if (count > MOST_RANKED)
        ls_html_add(html, " These are the first %zu of %s.", (size_t)MOST_RANKED,
                    ls_rounded((double)count).text);
    ls_end_figure(page);
    ls_end_section(page);
}

static ls_phrase series_name(const ls_head_findings *own, size_t series)
{
    enum { LETTERS_IN_A_ROW = 32 };
    if (ls_task_has_classes(own->head->task))
        return ls_shortened(ls_dictionary_at(&own->head->classes, own->series[series]).bytes,
                            LETTERS_IN_A_ROW / own->series_count);
    ls_phrase name;
    (void)snprintf(name.text, sizeof name.text, "value %zu", own->series[series]);
    return name;
}

/* A category's place on the axis, from the greatest effect. */
static size_t place_of(const ls_effect *effect, size_t bin)
{
    const double *means = effect->means[0];
    size_t place = 0;
    for (size_t i = 0; i < effect->bins->count; i++)
        place += i < bin ? !(means[i] < means[bin]) : means[i] > means[bin];
    return place;
}

static void add_effect(ls_page *page, const ls_head_findings *own, const ls_effect *effect,
                       ls_axis predictions)
{
    const ls_bins *bins = effect->bins;
    const bool words = bins->kind == LS_WORD_BINS;
    const char *names[LS_MOST_BINS + 1];
    ls_span values = LS_EMPTY_SPAN;
    for (size_t i = 0; i < bins->count; i++) {
        names[place_of(effect, i)] = bins->list[i].name ? bins->list[i].name : "(missing)";
        ls_span_add(&values, bins->list[i].middle);
    }
    const ls_axis numbers = ls_axis_over(
        values, bins->kind == LS_DATE_BINS ? LS_DATE_TICKS : LS_NUMBER_TICKS, bins->column);
    ls_begin_figure(page, bins->column, 1);
    ls_chart chart =
        ls_chart_begin(&page->html, "the effect of the column", words ? predictions : numbers,
                       words ? ls_axis_of_names(names, bins->count) : predictions);
    for (size_t series = 0; series < own->series_count; series++) {
        ls_point points[LS_MOST_BINS + 1];
        for (size_t i = 0; i < bins->count; i++)
            points[i] = words ? (ls_point){effect->means[series][i], (double)place_of(effect, i)}
                              : (ls_point){bins->list[i].middle, effect->means[series][i]};
        if (!words) ls_chart_line(&chart, (ls_points){points, bins->count}, ls_colours[series]);
        ls_chart_dots(&chart, (ls_points){points, bins->count}, ls_colours[series]);
        if (own->series_count > 1 || ls_task_has_classes(own->head->task))
            ls_chart_key(&chart, series_name(own, series).text, ls_colours[series]);
    }
    ls_chart_end(&chart);
    ls_html_add(&page->html, "</figure>\n");
}

void ls_add_effects(ls_page *page, const ls_head_findings *own)
{
    const size_t count = page->findings->effect_count;
    const bool classes = ls_task_has_classes(own->head->task);
    ls_span span = LS_EMPTY_SPAN;
    for (const ls_effect *each = own->effects; each < own->effects + count; each++)
        for (size_t series = 0; series < own->series_count; series++)
            for (size_t i = 0; i < each->bins->count; i++)
                ls_span_add(&span, each->means[series][i]);
    if (span.least > span.most) return;
    if (classes) span.least = 0;
    const ls_axis axis = classes ? ls_axis_over(span, LS_PERCENT_TICKS, "mean probability")
                                 : ls_axis_over(span, LS_NUMBER_TICKS, "mean prediction");
    ls_begin_section(page, "What the main columns do", own->head);
    ls_html_add(&page->html,
                "<p class=\"w3 note\">What the model would predict on average if every row had one "
                "value in the column, and all else stayed as it is. This shows what the model has "
                "learned, and not what causes what.</p>\n");
    for (size_t i = 0; i < count; i++)
        add_effect(page, own, &own->effects[i], axis);
    ls_end_section(page);
}

static void add_slice(ls_page *page, const ls_head_findings *own, const ls_weak_slice *slice,
                      double most)
{
    ls_html_add(
        &page->html, "<td class=\"n\">%s</td><td class=\"n\">%s</td>",
        ls_rounded((double)slice->rows).text,
        (ls_task_has_classes(own->head->task) ? ls_percentage : ls_rounded)(slice->error).text);
    ls_add_bar(page, slice->error / most, slice->column ? ls_colours[1] : ls_colours[0]);
    ls_html_add(&page->html, "</tr>");
}

void ls_add_slices(ls_page *page, const ls_head_findings *own)
{
    ls_html *html = &page->html;
    ls_weak_slice all = {.error = own->mean_error};
    double most = 0;
    for (size_t row = 0; row < page->findings->sample.table.rows; row++)
        all.rows += own->outcomes[row].weight > 0;
    for (size_t i = 0; i < own->slice_count; i++)
        most = fmax(most, own->slices[i].error);
    ls_begin_section(page, "Where it is weakest", own->head);
    if (own->slice_count == 0) {
        ls_html_add(html, "<p class=\"w3 note\">No category or range of a column was found with "
                          "clearly more error than the rest.</p>");
        ls_end_section(page);
        return;
    }
    ls_html_add(
        html,
        "<figure class=\"w3\"><table><tr><th>column</th><th>value</th><th class=\"n\">rows</th>"
        "<th class=\"n\">%s</th><td></td></tr>",
        ls_task_has_classes(own->head->task) ? "wrong"
        : own->head->task == LS_CUSTOM       ? "mean loss"
                                             : "mean error");
    for (const ls_weak_slice *each = own->slices; each < own->slices + own->slice_count; each++) {
        ls_html_add(html, "<tr><td>%s</td><td>%s</td>", ls_short_name(each->column).text,
                    ls_short_name(each->value ? each->value : "(missing)").text);
        add_slice(page, own, each, most);
    }
    ls_html_add(html, "<tr class=\"total\"><td colspan=\"2\">all rows</td>");
    add_slice(page, own, &all, most);
    ls_html_add(html, "</table>");
    ls_begin_caption(page);
    ls_html_add(html, "Slices of the rows with more error than chance explains, from the surest. "
                      "They may overlap.");
    ls_end_figure(page);
    ls_end_section(page);
}

static const char *const drift_keys[] = {"unseen", "out_of_range", "newly_missing"};

/* A list of the columns that have drifted, each with its `total`. NULL when out of memory. */
static json_t *list_drift(json_t *drift)
{
    json_t *list = json_array();
    for (void *each = json_object_iter(drift); each; each = json_object_iter_next(drift, each)) {
        json_t *counts = json_object_iter_value(each);
        double total = 0;
        for (size_t i = 0; i < LS_COUNT(drift_keys); i++)
            total += ls_report_number(ls_report_view(counts), drift_keys[i]);
        if (total > 0)
            list = ls_json_push(list, json_pack("{ss sf sO}", "column", json_object_iter_key(each),
                                                "total", total, "counts", counts));
    }
    return list;
}

void ls_add_drift(ls_page *page)
{
    ls_html *html = &page->html;
    json_t *list = list_drift(json_object_get(page->findings->metrics, "drift"));
    html->failed |= !list;
    size_t places[MOST_DRIFTED];
    const size_t count = ls_rank_by(ls_report_view(list), "total", places, MOST_DRIFTED);
    ls_begin_figure(page, "Drift", 2);
    if (count > 0)
        ls_html_add(html,
                    "<table><tr><th>column</th><th class=\"n\">new or rare values</th>"
                    "<th class=\"n\">out of range</th><th class=\"n\">newly missing</th></tr>");
    for (size_t i = 0; i < count; i++) {
        const ls_report *own = ls_report_at(ls_report_view(list), places[i]);
        ls_html_add(html, "<tr><td>%s</td>", ls_short_name(ls_report_text(own, "column")).text);
        for (size_t n = 0; n < LS_COUNT(drift_keys); n++)
            ls_html_add(
                html, "<td class=\"n\">%s</td>",
                ls_rounded(ls_report_number(ls_report_get(own, "counts"), drift_keys[n])).text);
        ls_html_add(html, "</tr>");
    }
    if (count > 0) ls_html_add(html, "</table>");
    ls_begin_caption(page);
    if (count == 0)
        ls_html_add(html, "No column was found to have new values, numbers out of training's "
                          "range, or more missing cells.");
    else
        ls_html_add(
            html,
            "Values in these %s rows that are unlike those of training. A few are normal, and "
            "a large share gets a warning at the top of this page.",
            ls_rounded((double)page->findings->rows).text);
    if (count < json_array_size(list))
        ls_html_add(html, " These are the first %zu of %zu columns.", count, json_array_size(list));
    ls_end_figure(page);
    json_decref(list);
}
