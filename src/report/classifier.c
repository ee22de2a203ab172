/* The sections for a head with classes. */
#include "report/sections.h"
#include "score/metrics/class_figures.h"

enum { MOST_IN_MATRIX = 10, MOST_MISTAKES = 10, MOST_CLASS_ROWS = 12 };

static const ls_span whole = {0, 1};

static double metric(const ls_page *page, const ls_head *head, const char *key)
{
    return ls_found_number(page->findings, head, key);
}

static ls_phrase positive_name(const ls_head *head)
{
    return ls_short_name(ls_dictionary_at(&head->classes, !head->swapped).bytes);
}

static void add_verdict(ls_page *page, const ls_head *head)
{
    ls_html *html = &page->html;
    const double accuracy = metric(page, head, "accuracy"),
                 baseline = metric(page, head, "accuracy_baseline");
    const ls_report *classes = ls_finding(page->findings, head, "per_class");
    size_t commonest = 0;
    ls_html_add(html, "<p class=\"verdict\">The model is right for <b>%s</b> of the %s. ",
                ls_percentage(accuracy).text,
                head->task == LS_MULTILABEL ? "choices to give a label or not" : "rows");
    if (head->task != LS_MULTILABEL && ls_rank_by(classes, "support", &commonest, 1) > 0)
        ls_html_add(html, "Always answering <q>%s</q>",
                    ls_short_name(ls_report_text(ls_report_at(classes, commonest), "class")).text);
    else
        ls_html_add(html, "Always giving the same answer");
    ls_html_add(html, " would be right for %s", ls_percentage(baseline).text);
    if (accuracy > baseline)
        ls_html_add(html, ", so the model makes <b>%s fewer mistakes</b>.",
                    ls_percentage((accuracy - baseline) / (1 - baseline)).text);
    else
        ls_html_add(html, ", so by this measure <b>the model is no better</b>.");
    if (accuracy <= baseline && metric(page, head, "auc") > 0.6)
        ls_html_add(html,
                    " It does rank the rows better than chance, so see the thresholds below.");
    ls_html_add(html, "</p>\n");
}

static void add_cards(ls_page *page, const ls_head *head)
{
    ls_html_add(&page->html, "<dl>");
    ls_add_card(page, "Accuracy", ls_percentage(metric(page, head, "accuracy")).text, "baseline",
                ls_percentage(metric(page, head, "accuracy_baseline")).text);
    if (head->task == LS_MULTICLASS) {
        ls_add_card(page, "F1", ls_with_decimals(metric(page, head, "f1"), 3).text,
                    "mean over the classes", NULL);
    } else {
        ls_add_card(page, "AUC", ls_with_decimals(metric(page, head, "auc"), 3).text, "baseline",
                    "0.5");
        ls_add_card(page, "Precision", ls_percentage(metric(page, head, "precision")).text,
                    "of its positive calls are right", NULL);
        ls_add_card(page, "Recall", ls_percentage(metric(page, head, "recall")).text,
                    "of the positives are found", NULL);
    }
    ls_add_card(page, page->findings->own_losses ? "Loss" : "Log loss",
                ls_with_decimals(metric(page, head, "loss"), 3).text, "baseline",
                ls_with_decimals(metric(page, head, "loss_baseline"), 3).text);
    ls_html_add(&page->html, "</dl>\n");
}

static void add_roc(ls_page *page, const ls_head_findings *own)
{
    ls_begin_figure(page, "ROC curve", 1);
    ls_chart chart =
        ls_chart_begin(&page->html, "ROC curve",
                       ls_axis_over(whole, LS_PERCENT_TICKS, "negatives called positive"),
                       ls_axis_over(whole, LS_PERCENT_TICKS, "positives found"));
    ls_chart_guide(&chart, (ls_point){0, 0}, (ls_point){1, 1});
    ls_chart_line(&chart, (ls_points){own->curves.roc, own->curves.count}, ls_colours[0]);
    ls_chart_key(&chart, "model", ls_colours[0]);
    ls_chart_key(&chart, "chance", NULL);
    ls_chart_end(&chart);
    ls_begin_caption(page);
    if (own->head->task == LS_BINARY)
        ls_html_add(&page->html, "A positive is a row with <q>%s</q>. ",
                    positive_name(own->head).text);
    ls_html_add(&page->html, "The model ranks a positive above a negative %s of the time.",
                ls_percentage(metric(page, own->head, "auc")).text);
    ls_end_figure(page);
}

static void add_precision_recall(ls_page *page, const ls_head_findings *own)
{
    const ls_head *head = own->head;
    const double share = metric(page, head, "label/mean");
    ls_begin_figure(page, "Precision and recall", 1);
    ls_chart chart = ls_chart_begin(&page->html, "precision and recall",
                                    ls_axis_over(whole, LS_PERCENT_TICKS, "recall"),
                                    ls_axis_over(whole, LS_PERCENT_TICKS, "precision"));
    ls_chart_guide(&chart, (ls_point){0, share}, (ls_point){1, share});
    ls_chart_line(&chart, (ls_points){own->curves.precision_recall, own->curves.count},
                  ls_colours[0]);
    ls_chart_key(&chart, "model", ls_colours[0]);
    const ls_point usual = {metric(page, head, "recall"), metric(page, head, "precision")};
    if (usual.x > 0) ls_chart_dots(&chart, (ls_points){&usual, 1}, ls_colours[1]);
    if (usual.x > 0) ls_chart_key(&chart, "threshold 0.5", ls_colours[1]);
    ls_chart_key(&chart, "chance", NULL);
    ls_chart_end(&chart);
    ls_begin_caption(page);
    ls_html_add(&page->html,
                "To find more positives costs more false alarms. Precision averages %s, against %s "
                "by chance.",
                ls_percentage(metric(page, head, "auc_precision_recall")).text,
                ls_percentage(share).text);
    ls_end_figure(page);
}

static void add_calibration(ls_page *page, const ls_head_findings *own)
{
    const ls_points points = {own->curves.calibration, own->curves.calibration_count};
    ls_span span = {0, 0};
    for (size_t i = 0; i < points.count; i++)
        ls_span_add(&span, fmax(points.list[i].x, points.list[i].y));
    ls_begin_figure(page, "Calibration", 1);
    ls_chart chart =
        ls_chart_begin(&page->html, "calibration",
                       ls_axis_over(span, LS_PERCENT_TICKS,
                                    own->head->task == LS_MULTICLASS ? "probability of its answer"
                                                                     : "predicted probability"),
                       ls_axis_over(span, LS_PERCENT_TICKS, "share that came true"));
    ls_chart_guide(&chart, (ls_point){0, 0}, (ls_point){chart.x.most, chart.y.most});
    ls_chart_line(&chart, points, ls_colours[0]);
    ls_chart_dots(&chart, points, ls_colours[0]);
    ls_chart_key(&chart, "model", ls_colours[0]);
    ls_chart_key(&chart, "perfect", NULL);
    ls_chart_end(&chart);
    ls_begin_caption(page);
    ls_html_add(&page->html,
                "On the dashed line, probabilities can be taken at face value. They are off by %s "
                "percentage points on average.",
                ls_with_decimals(100 * metric(page, own->head, "calibration_error"), 1).text);
    ls_end_figure(page);
}

static const char *class_at(const ls_report *classes, size_t index)
{
    return ls_report_text(ls_report_at(classes, index), "class");
}

static double cell_count(const ls_report *cells, const char *actual, const char *predicted)
{
    for (size_t i = 0; i < ls_report_count(cells); i++) {
        const ls_report *cell = ls_report_at(cells, i);
        if (strcmp(ls_report_text(cell, "actual"), actual) == 0 &&
            strcmp(ls_report_text(cell, "predicted"), predicted) == 0)
            return ls_report_number(cell, "count");
    }
    return 0;
}

static void add_matrix(ls_page *page, const ls_report *classes, const ls_report *cells,
                       size_t width)
{
    ls_html *html = &page->html;
    const size_t count = ls_report_count(classes);
    ls_begin_figure(page, "Confusion matrix", width);
    ls_html_add(html,
                "<table class=\"matrix\"><tr><td></td><th "
                "colspan=\"%zu\">predicted</th></tr><tr><th>actual</th>",
                count);
    for (size_t i = 0; i < count; i++)
        ls_html_add(html, "<th>%s</th>", ls_shortened(class_at(classes, i), 16).text);
    for (size_t row = 0; row < count; row++) {
        const double support = ls_report_number(ls_report_at(classes, row), "support");
        ls_html_add(html, "</tr><tr><th>%s</th>", ls_shortened(class_at(classes, row), 16).text);
        for (size_t i = 0; i < count; i++) {
            const double weight = cell_count(cells, class_at(classes, row), class_at(classes, i));
            ls_html_add(html, "<td style=\"background:rgba(%s,%f)\">%s</td>",
                        i == row ? "37,99,168" : "224,123,26",
                        weight > 0 ? 0.05 + 0.45 * weight / support : 0, ls_rounded(weight).text);
        }
    }
    ls_html_add(html, "</tr></table>");
    ls_begin_caption(page);
    ls_html_add(
        html,
        "Right answers are blue, and mistakes orange. The shade is the share of the actual class.");
    ls_end_figure(page);
}

static void add_mistakes(ls_page *page, const ls_report *cells)
{
    size_t places[2 * LS_MOST_LISTED];
    const size_t count = ls_rank_by(cells, "count", places, LS_COUNT(places));
    ls_begin_figure(page, "The commonest mistakes", 2);
    ls_html_add(&page->html,
                "<table><tr><th>actual</th><th>predicted</th><th class=\"n\">count</th></tr>");
    for (size_t i = 0, shown = 0; i < count && shown < MOST_MISTAKES; i++) {
        const ls_report *cell = ls_report_at(cells, places[i]);
        const char *actual = ls_report_text(cell, "actual"),
                   *predicted = ls_report_text(cell, "predicted");
        if (strcmp(actual, predicted) == 0) continue;
        ls_html_add(&page->html, "<tr><td>%s</td><td>%s</td><td class=\"n\">%s</td></tr>",
                    ls_short_name(actual).text, ls_short_name(predicted).text,
                    ls_rounded(ls_report_number(cell, "count")).text);
        shown++;
    }
    ls_html_add(&page->html, "</table>");
    ls_begin_caption(page);
    ls_html_add(&page->html,
                "The largest cells of the confusion matrix that are off its diagonal.");
    ls_end_figure(page);
}

static void add_rates(ls_page *page, double precision, double recall, double f1)
{
    ls_html_add(
        &page->html, "<td class=\"n\">%s</td><td class=\"n\">%s</td><td class=\"n\">%s</td>",
        ls_percentage(precision).text, ls_percentage(recall).text, ls_with_decimals(f1, 3).text);
}

static void add_rates_of(ls_page *page, const ls_report *figures)
{
    add_rates(page, ls_report_number(figures, "precision"), ls_report_number(figures, "recall"),
              ls_report_number(figures, "f1"));
}

#define RATE_HEADINGS \
    "<th class=\"n\">precision</th><th class=\"n\">recall</th><th class=\"n\">F1</th>"

static void add_thresholds(ls_page *page, const ls_head *head, size_t width)
{
    ls_html *html = &page->html;
    const ls_report *best = ls_finding(page->findings, head, "best_threshold");
    const bool costs = ls_report_get(best, "cost") != NULL;
    if (!best) return;
    ls_begin_figure(page, "Where to set the threshold", width);
    ls_html_add(html, "<table><tr><th>choice</th><th class=\"n\">threshold</th>" RATE_HEADINGS);
    if (costs) ls_html_add(html, "<th class=\"n\">cost of a row</th>");
    ls_html_add(html, "</tr><tr><td>the more likely answer</td><td class=\"n\">0.5</td>");
    add_rates(page, metric(page, head, "precision"), metric(page, head, "recall"),
              metric(page, head, "f1"));
    if (costs)
        ls_html_add(html, "<td class=\"n\">%s</td>", ls_rounded(metric(page, head, "cost")).text);
    for (size_t i = 0; i < ls_report_count(best); i++) {
        const ls_report *figures = ls_report_at(best, i);
        char threshold[LS_NUMBER_TEXT_SIZE];
        ls_format_number(ls_report_number(figures, "threshold"), threshold);
        ls_html_add(html, "</tr><tr><td>%s</td><td class=\"n\">%s</td>",
                    figures == ls_report_get(best, "cost") ? "the least cost" : "the best F1",
                    threshold);
        add_rates_of(page, figures);
        if (costs)
            ls_html_add(html, "<td class=\"n\">%s</td>",
                        ls_rounded(ls_report_number(figures, "cost")).text);
    }
    ls_html_add(html, "</tr></table>");
    ls_begin_caption(page);
    ls_html_add(html,
                "The model says yes where its probability is above the threshold. F1 balances "
                "precision against recall. The best thresholds were chosen on these rows, so "
                "they will do a little worse on others.");
    ls_end_figure(page);
}

static void add_classes(ls_page *page, const ls_head *head, const ls_report *classes)
{
    size_t places[MOST_CLASS_ROWS];
    const size_t count = ls_rank_by(classes, "support", places, LS_COUNT(places));
    if (count == 0) return;
    ls_begin_figure(page, "Class by class", 3);
    ls_html_add(&page->html, "<table><tr><th>class</th><th class=\"n\">count</th>" RATE_HEADINGS
                             "<td></td></tr>");
    for (size_t i = 0; i < count; i++) {
        const ls_report *own = ls_report_at(classes, places[i]);
        ls_html_add(&page->html, "<tr><td>%s</td><td class=\"n\">%s</td>",
                    ls_short_name(ls_report_text(own, "class")).text,
                    ls_rounded(ls_report_number(own, "support")).text);
        add_rates_of(page, own);
        ls_add_bar(page, ls_report_number(own, "f1"), ls_colours[0]);
        ls_html_add(&page->html, "</tr>");
    }
    ls_html_add(&page->html, "</table>");
    ls_begin_caption(page);
    if (count < ls_report_count(classes))
        ls_html_add(&page->html, "These are the %zu commonest of %s classes. ", count,
                    ls_rounded((double)ls_dictionary_size(&head->classes)).text);
    ls_html_add(&page->html,
                "Precision is how often the model is right when it names the class, and "
                "recall is how much of the class it finds. F1 balances the two.");
    ls_end_figure(page);
}

void ls_add_classifier(ls_page *page, const ls_head_findings *own)
{
    const ls_head *head = own->head;
    const ls_report *classes = ls_finding(page->findings, head, "per_class"),
                    *cells = ls_finding(page->findings, head, "confusion");
    add_verdict(page, head);
    add_cards(page, head);
    if (own->curves.calibration_count == 0) return;
    if (head->task != LS_MULTICLASS) {
        ls_begin_section(page, "How good its probabilities are", head);
        if (own->curves.count > 0) add_roc(page, own);
        if (own->curves.count > 0) add_precision_recall(page, own);
        add_calibration(page, own);
        ls_end_section(page);
    }
    ls_begin_section(page, "Right and wrong answers", head);
    if (cells && ls_report_count(classes) <= MOST_IN_MATRIX)
        add_matrix(page, classes, cells, head->task == LS_BINARY ? 1 : 2);
    else if (cells)
        add_mistakes(page, cells);
    if (head->task == LS_MULTICLASS) add_calibration(page, own);
    add_thresholds(page, head, cells ? 2 : 3);
    if (head->task != LS_BINARY) add_classes(page, head, classes);
    ls_end_section(page);
}
