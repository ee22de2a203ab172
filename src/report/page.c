/* The page as a whole, and the public call that makes it. */
#include "lockstep/html.h"

#include "base/math/float_mode.h"
#include "distribute/runtime/input.h"
#include "lockstep/version.h"
#include "report/learning_curve.h"
#include "report/sections.h"

enum { MOST_WARNINGS = 6 };

/* The policy has a browser refuse scripts and requests, should any text ever get through. */
static void add_head(ls_html *html)
{
    ls_html_add(
        html,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
        "'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
        "body{margin:0;background:#fff;color:#1c2430;font:15px/1.5 "
        "system-ui,Helvetica,Arial,sans-serif;"
        "overflow-wrap:anywhere;print-color-adjust:exact;-webkit-print-color-adjust:exact}\n"
        "main{max-width:1020px;margin:auto;padding:32px 24px}\n"
        "h1{font-size:30px;line-height:1.2;margin:2px 0 6px}\n"
        "h2{font-size:19px;margin:34px 0 14px;padding-top:18px;border-top:1px solid "
        "#dde2e9;break-after:avoid}\n"
        "h3{font-size:14px;margin:0 0 6px}\n"
        "q{unicode-bidi:isolate}\n"
        "dd b{white-space:nowrap}\n"
        ".note,figcaption,footer,dd,th{color:#566173;font-size:13px;font-weight:400}\n"
        ".note{margin:0}figcaption{margin-top:8px}footer{margin-top:36px}\n"
        ".verdict{font-size:19px;margin:18px 0}\n"
        ".warnings{background:#fff5e6;border-left:4px solid #e07b1a;margin:18px 0;padding:10px "
        "16px}\n"
        ".warnings ul{margin:4px 0 0;padding-left:20px}\n"
        "dl{display:flex;flex-wrap:wrap;gap:12px;margin:0}\n"
        "dl div{flex:1 1 130px;background:#f2f5f9;border-radius:8px;padding:12px 14px}\n"
        "dt{font-size:13px;font-weight:600}dd{margin:0}\n"
        "dd b{display:block;color:#2563a8;font-size:28px;line-height:1.3}\n"
        ".grid{display:grid;grid-template-columns:repeat(3,minmax(0,1fr));gap:22px 30px}\n"
        ".w2{grid-column:span 2}.w3{grid-column:1/-1}\n"
        "figure{margin:0;break-inside:avoid;overflow-x:auto}\n"
        "figure>svg{display:block;width:100%%;max-width:420px;height:auto}\n"
        "table{width:100%%;border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-"
        "nums}\n"
        "th,td{padding:5px 14px 5px 0;text-align:left;border-bottom:1px solid #e9edf2}\n"
        ".n{text-align:right;white-space:nowrap}.bar{width:36%%;padding-right:0}.bar "
        "svg{display:block}\n"
        ".total{font-weight:600}.ranking td{border:0;padding-block:2px}.ranking .bar{width:70%%}\n"
        ".matrix{table-layout:fixed;font-size:13px}\n"
        ".matrix td,.matrix th{padding:7px 2px;text-align:center;border:2px solid #fff}\n"
        ".matrix tr:first-child>*{padding:0}\n"
        "@media screen and (max-width:720px){.grid{grid-template-columns:minmax(0,1fr)}"
        ".w2{grid-column:auto}.ranking .bar{width:36%%}}\n"
        "</style>\n");
}

static void add_title(ls_page *page)
{
    const ls_findings *findings = page->findings;
    const char *label = findings->heads->head->label;
    if (findings->head_count > 1)
        ls_html_add(&page->html, "Predicting %zu labels", findings->head_count);
    else if (label)
        ls_html_add(&page->html, "Predicting %s", ls_short_name(label).text);
    else
        ls_html_add(&page->html, "A custom model");
}

static void add_opening(ls_page *page)
{
    ls_html *html = &page->html;
    const ls_findings *findings = page->findings;
    const ls_report *metrics = ls_report_view(findings->metrics),
                    *warnings = ls_report_get(metrics, "warnings");
    add_head(html);
    ls_html_add(html, "<title>");
    add_title(page);
    ls_html_add(html, "</title></head>\n<body><main><h1>");
    add_title(page);
    ls_html_add(html, "</h1><p class=\"note\">Measured on %s row%s",
                ls_rounded((double)findings->rows).text, findings->rows == 1 ? "" : "s");
    bool weighted = false;
    for (size_t i = 0; i < findings->head_count; i++)
        weighted |= ls_found_number(findings, findings->heads[i].head, "weighted") > 0;
    if (weighted) ls_html_add(html, ", each counted by its weight");
    if (ls_report_get(metrics, "skipped_rows"))
        ls_html_add(html, ", leaving out %s that could not be read",
                    ls_rounded(ls_report_number(metrics, "skipped_rows")).text);
    ls_html_add(
        html,
        ". The scores hold for new data only if the model was not trained on these rows.</p>\n");
    const size_t count = ls_report_count(warnings);
    if (count == 0) return;
    ls_html_add(html, "<div class=\"warnings\"><b>Check before you rely on this report</b><ul>");
    for (size_t i = 0; i < ls_min(count, MOST_WARNINGS); i++)
        ls_html_add(html, "<li>%s</li>", ls_report_text(ls_report_at(warnings, i), NULL));
    if (count > MOST_WARNINGS) ls_html_add(html, "<li>and %zu more</li>", count - MOST_WARNINGS);
    ls_html_add(html, "</ul></div>\n");
}

static void add_score(ls_page *page, const ls_head_findings *own)
{
    const ls_head *head = own->head;
    if (head->name)
        ls_html_add(&page->html, "<h2>The score: <bdi>%s</bdi></h2>",
                    ls_short_name(head->name).text);
    const double loss = ls_found_number(page->findings, head, "loss");
    if (isnan(loss))
        ls_html_add(&page->html,
                    "<p class=\"verdict\">These rows give no score for this label.</p>\n");
    else if (head->task == LS_CUSTOM)
        ls_html_add(&page->html,
                    "<p class=\"verdict\">The model's own loss is <b>%s</b>. A custom task has no "
                    "baseline.</p>\n",
                    ls_rounded(loss).text);
    else
        (ls_task_has_classes(head->task) ? ls_add_classifier : ls_add_regressor)(page, own);
}

static void add_ranking(ls_page *page, const ls_head *head)
{
    const ls_findings *findings = page->findings;
    if (!(ls_found_number(findings, head, "ranked_queries") > 0)) return;
    ls_html_add(&page->html,
                "<section><h2>The order within each query</h2><p>Each query's rows are put in the "
                "order of their predictions. These are means over the queries.</p>\n<dl>");
    ls_add_card(page, "Group AUC",
                ls_with_decimals(ls_found_number(findings, head, "group_auc"), 3).text, "baseline",
                "0.5");
    ls_add_card(page, "NDCG at 10",
                ls_with_decimals(ls_found_number(findings, head, "ndcg_at_10"), 3).text,
                "the best order has", "1");
    ls_add_card(page, "Recall at 10",
                ls_percentage(ls_found_number(findings, head, "recall_at_10")).text,
                "of the relevant rows are in the top ten", NULL);
    ls_html_add(&page->html, "</dl></section>\n");
}

static void add_closing(ls_page *page, const ls_model *model, const char *digest)
{
    ls_html *html = &page->html;
    const ls_findings *findings = page->findings;
    ls_begin_section(page, "Training, and what has changed since", NULL);
    ls_begin_figure(page, "Learning curve", 1);
    const bool drawn = ls_add_learning_curve(html, model, findings->own_losses);
    ls_begin_caption(page);
    ls_html_add(html, "%s",
                drawn ? "The loss during training, up to the step of this model. Lower is better."
                      : "This model's file has no record of its training. Exports keep "
                        "none, but a model directory or a checkpoint does.");
    ls_end_figure(page);
    ls_add_drift(page);
    ls_end_section(page);
    ls_html_add(html, "<footer>A baseline is the best constant prediction for these rows. ");
    if (findings->sample.table.rows < findings->rows)
        ls_html_add(html, "Slices and residuals come from a sample of %s rows. ",
                    ls_rounded((double)findings->sample.table.rows).text);
    ls_html_add(html, "Made by lockstep %s from step %s", ls_version(),
                ls_rounded((double)ls_model_step(model)).text);
    ls_html_add(html, " of the model with the weights digest %s", ls_short_name(digest).text);
    ls_html_add(html, ".</footer>\n</main></body></html>\n");
}

static ls_status write_page(const ls_model *model, const ls_findings *findings, char **out,
                            ls_error *err)
{
    ls_report *about = NULL;
    LS_TRY(ls_model_inspect(model, &about, err));
    ls_page page = {.findings = findings};
    const ls_head_findings *end = findings->heads + findings->head_count;
    add_opening(&page);
    for (const ls_head_findings *each = findings->heads; each < end; each++) {
        add_score(&page, each);
        add_ranking(&page, each->head);
    }
    ls_add_importance(&page);
    for (const ls_head_findings *each = findings->heads; each < end; each++) {
        if (isnan(ls_found_number(findings, each->head, "loss"))) continue;
        ls_add_effects(&page, each);
        ls_add_slices(&page, each);
    }
    add_closing(&page, model, ls_report_text(about, "weights_digest"));
    ls_report_destroy(about);
    return ls_html_give(&page.html, out, err);
}

ls_status ls_model_report(const ls_model *model, const ls_data *data, char **html,
                          ls_report **metrics, ls_error *err)
{
    if (html) *html = NULL;
    if (metrics) *metrics = NULL;
    if (!model || !html) return ls_fail_null(err, "an argument");
    LS_TRY(ls_model_require_model_fn(model, err));
    if (ls_retrieves(&model->spec))
        return ls_refuse(
            err, "a report needs a model with a label; 'lockstep evaluate' measures a retrieval");
    if (model->scoring)
        return ls_fail(err, LS_UNSUPPORTED,
                       "a report is made on one process's CPUs; load the model with --strategy "
                       "default, and with no other device");
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_cluster_context alone = {.placement = &model->placement};
    const ls_exec_context exec = ls_exec_context_of(&alone);
    const ls_scorer scorer = {.spec = &model->spec,
                              .weights = model->weights,
                              .exec = &exec,
                              .cache = model->plans,
                              .progress = data ? data->progress : (ls_progress_hook){0}};
    ls_local_data local = {0};
    ls_chunks chunks = {0};
    ls_findings findings = {0};
    ls_status status = ls_local_data_for_scoring(&alone, &model->spec.job->data, data, &local, err);
    if (status == LS_OK)
        status = ls_spec_load(&model->spec, local.data, LS_ROWS_WITH_WEIGHT, &chunks, err);
    if (status == LS_OK) status = ls_findings_gather(scorer, &chunks, &findings, err);
    if (status == LS_OK) status = write_page(model, &findings, html, err);
    if (status == LS_OK) status = ls_report_give(json_incref(findings.metrics), metrics, err);
    ls_findings_release(&findings);
    ls_chunks_release(&chunks);
    ls_local_data_release(&local);
    ls_float_mode_leave(&callers);
    return status;
}
