#include "score/metrics.h"

#include <stdlib.h>

#include "base/math/exact_sum.h"
#include "model/robust_loss.h"
#include "score/metrics/best_thresholds.h"
#include "score/metrics/constant_scores.h"
#include "score/metrics/quantile_figures.h"
#include "score/metrics/query_figures.h"

enum { WEIGHT, LOSS, LABEL, PREDICTION, ERROR, SQUARED_ERROR, LOSS_IN_UNITS, SUM_COUNT };
enum { CORRECT, CALLED_POSITIVE, TRUE_POSITIVE, CALL_COUNT };
enum { CALIBRATION_BINS = 10 };

/* One head's sums. A label of several values counts as that many rows. */
typedef struct tally {
    const ls_head *head;
    const ls_labels *labels;
    size_t loss_column;
    bool own_losses; /* the model_fn replaced the task's */
    ls_exact_sum sums[SUM_COUNT];
    ls_exact_sum (*calls)[CALL_COUNT]; /* by the logits, and then at each threshold */
    ls_exact_sum unknown;     /* the weight of classes that the model lacks, and so gets wrong */
    ls_exact_sum cells[2][2]; /* of a binary task, by the actual class and the predicted one */
    ls_exact_sum overconfidence[CALIBRATION_BINS];

    /* The threads share these. */
    uint64_t *ranked;  /* of score/metrics/areas.h, for each value of each row */
    uint64_t *classes; /* of score/metrics/class_figures.h, for each row of a multiclass task */
    ls_class_totals *totals;
    float *quantile_logits; /* of score/metrics/quantile_figures.h */
    float *scores;          /* these two are of score/metrics/query_figures.h */
    double *grades;
} tally;

static void add_call(ls_exact_sum *sums, double chosen, double label, double weight)
{
    ls_exact_sum_add(&sums[CORRECT], weight * (chosen == label));
    ls_exact_sum_add(&sums[CALLED_POSITIVE], weight * chosen);
    ls_exact_sum_add(&sums[TRUE_POSITIVE], weight * chosen * label);
}

static void add_claim(tally *all, double probability, bool came_true, double weight)
{
    const size_t bin = probability < 1 ? (size_t)(probability * CALIBRATION_BINS) : SIZE_MAX;
    ls_exact_sum_add(&all->overconfidence[ls_min(bin, CALIBRATION_BINS - 1)],
                     weight * (probability - came_true));
}

/* Classes that are numbers are grades, and a row is ranked by the one that it is expected to have.
 */
static float score_of(const tally *all, const float *logits, const float *values)
{
    if (all->head->task != LS_MULTICLASS) return *logits;
    double expected = 0;
    for (size_t i = 0; i < all->head->values.count; i++)
        expected += (double)values[all->head->values.first + i] * all->grades[i];
    return (float)expected;
}

/* `row` is among the block's. */
static void add_element(tally *all, const ls_scored *block, size_t row, size_t element)
{
    const ls_head *head = all->head;
    const size_t index = block->rows.first + row, place = index * head->label_width + element;
    double label = all->labels->values[place],
           weight = all->labels->weights ? all->labels->weights[index] : 1;
    if (ls_task_has_classes(head->task) && label == LS_UNKNOWN_CLASS) {
        ls_exact_sum_add(&all->unknown, weight);
        weight = 0;
    }
    const float *logits = ls_scored_at(block, LS_LOGITS, row) + head->logits.first + element;
    const size_t kept = 1 + head->quantiles.count;
    if (all->quantile_logits)
        memcpy(all->quantile_logits + index * kept, logits, kept * sizeof *logits);
    const float opposite = -*logits;
    if (head->swapped) {
        logits = &opposite;
        label = 1 - label;
    }
    const size_t value = element + (head->task == LS_BINARY && !head->swapped);
    const double prediction = ls_head_precise_value(
        head, ls_scored_at(block, LS_VALUES, row)[head->values.first + value], *logits);
    if (all->ranked)
        all->ranked[place] = weight == 0 ? LS_UNRANKED : ls_rank_key(*logits, label == 1, index);
    if (all->scores)
        all->scores[index] =
            weight == 0 ? NAN : score_of(all, logits, ls_scored_at(block, LS_VALUES, row));
    const size_t chosen = ls_most_likely_class(logits, head->logits.count / head->label_width);
    if (all->classes) all->classes[index] = weight == 0 ? LS_UNRANKED : ls_class_key(chosen, index);
    if (weight == 0) return;
    const double error = fabs(prediction - label);
    const double terms[SUM_COUNT] = {
        [WEIGHT] = 1,
        [LOSS] = (double)ls_scored_at(block, LS_ROW_LOSSES, row)[all->loss_column],
        [LABEL] = label,
        [PREDICTION] = prediction,
        [ERROR] = error,
        [SQUARED_ERROR] = error * error,
        [LOSS_IN_UNITS] =
            head->loss == LS_USUAL_LOSS ? error * error : ls_robust_loss(head, error)};
    for (size_t i = 0; i < SUM_COUNT; i++)
        ls_exact_sum_add(&all->sums[i], weight * terms[i]);
    if (!ls_task_has_classes(head->task)) return;
    add_call(all->calls[0], (double)chosen, label, weight);
    if (head->task == LS_MULTICLASS)
        add_claim(all, (double)ls_scored_at(block, LS_VALUES, row)[head->values.first + chosen],
                  (double)chosen == label, weight);
    else
        add_claim(all, prediction, label == 1, weight);
    if (head->task == LS_BINARY)
        ls_exact_sum_add(&all->cells[(label == 1) != head->swapped][(chosen == 1) != head->swapped],
                         weight);
    for (size_t i = 0; i < json_array_size(head->thresholds); i++)
        add_call(all->calls[i + 1],
                 (float)prediction > (float)json_number_value(json_array_get(head->thresholds, i)),
                 label, weight);
}

static double ratio(const ls_exact_sum *above, const ls_exact_sum *below)
{
    return ls_exact_sum_value(above) / ls_exact_sum_value(below);
}

static double mean(const tally *all, size_t term)
{
    return ratio(&all->sums[term], &all->sums[WEIGHT]);
}

/* As in TensorFlow, precision and recall count 0 / 0 as 0. */
static double share(const ls_exact_sum *part, const ls_exact_sum *whole)
{
    return ls_exact_sum_value(whole) > 0 ? ratio(part, whole) : 0;
}

/* Takes `value` over. Among several heads, a key ends in its head's name. */
static void put_json(json_t **metrics, const ls_head *head, const char *key, const char *detail,
                     json_t *value)
{
    json_t *full =
        json_sprintf("%s%s%s%s", key, detail, head->name ? "/" : "", head->name ? head->name : "");
    *metrics = ls_json_put(*metrics, json_string_value(full), value);
    json_decref(full);
}

static void put(json_t **metrics, const tally *all, const char *key, double value)
{
    put_json(metrics, all->head, key, "", ls_json_number(value));
}

static double weight_of_every_row(const tally *all)
{
    ls_exact_sum sum = all->sums[WEIGHT];
    ls_exact_sum_merge(&sum, all->unknown);
    return ls_exact_sum_value(&sum);
}

static void report_calls(json_t **metrics, const tally *all, const ls_exact_sum *calls,
                         const char *detail)
{
    const ls_head *head = all->head;
    put_json(metrics, head, "accuracy", detail,
             ls_json_number(ls_exact_sum_value(&calls[CORRECT]) / weight_of_every_row(all)));
    if (head->task == LS_MULTICLASS) return;
    put_json(metrics, head, "precision", detail,
             ls_json_number(share(&calls[TRUE_POSITIVE], &calls[CALLED_POSITIVE])));
    put_json(metrics, head, "recall", detail,
             ls_json_number(share(&calls[TRUE_POSITIVE], &all->sums[LABEL])));
    const ls_class_totals positive = {ls_exact_sum_value(&all->sums[LABEL]),
                                      ls_exact_sum_value(&calls[CALLED_POSITIVE]),
                                      ls_exact_sum_value(&calls[TRUE_POSITIVE])};
    put_json(metrics, head, "f1", detail, ls_json_number(ls_f1(positive)));
}

static void report_ranking(json_t **metrics, const tally *all, size_t rows, ls_error_costs costs)
{
    const ls_head *head = all->head;
    const double positives = ls_exact_sum_value(&all->sums[LABEL]),
                 negatives = ls_exact_sum_value(&all->sums[WEIGHT]) - positives;
    ls_threshold_search search = ls_threshold_search_begin(positives, negatives, costs);
    const ls_areas areas =
        ls_areas_under_curves(all->ranked, rows * head->label_width, all->labels->weights,
                              (ls_cut_visitor){ls_threshold_search_try, &search});
    const double positive = mean(all, LABEL);
    put(metrics, all, "accuracy_baseline", positive > 0.5 ? positive : 1 - positive);
    put(metrics, all, "auc", areas.roc);
    put(metrics, all, "auc_precision_recall", areas.precision_recall);
    for (size_t i = 0; i < json_array_size(head->thresholds); i++) {
        char detail[32 + LS_NUMBER_TEXT_SIZE] = "/positive_threshold_";
        ls_format_number(json_number_value(json_array_get(head->thresholds, i)),
                         detail + strlen(detail));
        report_calls(metrics, all, all->calls[i + 1], detail);
    }
    const double found = ls_exact_sum_value(&all->calls[0][TRUE_POSITIVE]),
                 alarms = ls_exact_sum_value(&all->calls[0][CALLED_POSITIVE]) - found;
    if (costs.false_positive > 0)
        put(metrics, all, "cost", ls_cost_of_calls(&search, found, alarms));
    if (positives > 0 && negatives > 0)
        put_json(metrics, head, "best_threshold", "", ls_threshold_search_report(&search));
}

static void count_classes(const tally *all, size_t rows, ls_class_figures *figures)
{
    if (all->classes) ls_class_figures_count(figures, all->classes, rows, all->labels);
    if (all->head->task == LS_MULTILABEL)
        ls_class_figures_count_labels(figures, all->ranked, rows, all->labels->weights);
    for (size_t i = 0; all->head->task == LS_BINARY && i < 4; i++)
        ls_class_figures_add(
            figures,
            (ls_confusion_cell){i / 2, i % 2, ls_exact_sum_value(&all->cells[i / 2][i % 2])});
}

static void report_classes(json_t **metrics, const tally *all, size_t rows, ls_error_costs costs)
{
    const ls_head *head = all->head;
    const double weight = ls_exact_sum_value(&all->sums[WEIGHT]);
    ls_class_figures figures = {head, all->totals};
    count_classes(all, rows, &figures);
    if (!all->own_losses)
        put(metrics, all, "loss_baseline",
            ls_constant_class_loss(&figures, weight / (double)head->label_width));
    report_calls(metrics, all, all->calls[0], "");
    if (head->task == LS_MULTICLASS) {
        double commonest = 0;
        for (size_t i = 0; i < ls_dictionary_size(&head->classes); i++)
            commonest = fmax(commonest, all->totals[i].actual);
        put(metrics, all, "accuracy_baseline", commonest / weight_of_every_row(all));
        put(metrics, all, "f1", ls_macro_f1(&figures));
    } else {
        report_ranking(metrics, all, rows, costs);
    }
    double gaps = 0;
    for (size_t i = 0; i < CALIBRATION_BINS; i++)
        gaps += fabs(ls_exact_sum_value(&all->overconfidence[i]));
    put(metrics, all, "calibration_error", gaps / weight);
    if (weight == 0) return;
    json_t *classes = ls_per_class_report(&figures);
    if (!classes || json_array_size(classes) > 0)
        put_json(metrics, head, "per_class", "", json_incref(classes));
    json_decref(classes);
    if (head->task != LS_MULTILABEL)
        put_json(metrics, head, "confusion", "", ls_confusion_report(&figures));
}

static ls_quantile_rows quantile_rows(const tally *all, size_t rows)
{
    return (ls_quantile_rows){all->head, all->labels, all->quantile_logits, rows};
}

static void report_quantiles(json_t **metrics, const tally *all, size_t rows)
{
    json_t *figures = ls_quantile_figures(quantile_rows(all, rows));
    if (!figures) put_json(metrics, all->head, "pinball_loss", "", NULL);
    for (void *each = json_object_iter(figures); each; each = json_object_iter_next(figures, each))
        put_json(metrics, all->head, json_object_iter_key(each), "",
                 json_incref(json_object_iter_value(each)));
    json_decref(figures);
}

static void report_quantities(json_t **metrics, const tally *all, size_t rows)
{
    const ls_constant_scores constant = ls_score_constant_quantities(all->head, all->labels, rows);
    if (!all->own_losses) put(metrics, all, "loss_baseline", constant.loss);
    put(metrics, all, "rmse", sqrt(mean(all, SQUARED_ERROR)));
    put(metrics, all, "rmse_baseline", sqrt(constant.squared_error));
    put(metrics, all, "mae", mean(all, ERROR));
    put(metrics, all, "r2", 1 - mean(all, SQUARED_ERROR) / constant.squared_error);
    if (all->quantile_logits) report_quantiles(metrics, all, rows);
}

static void report_queries(json_t **metrics, const tally *all, size_t rows)
{
    const ls_labels *labels = all->labels;
    /* The other figures are done with these. */
    uint64_t *used = all->ranked ? all->ranked : all->classes,
             *own = used ? NULL : calloc(rows, sizeof *own);
    const ls_query_rows scored = {.count = rows,
                                  .queries = labels->queries,
                                  .scores = all->scores,
                                  .labels = labels->values,
                                  .weights = labels->weights,
                                  .grades = all->grades};
    ls_query_figures figures = {0};
    const bool whole = (used || own) && ls_measure_queries(scored, used ? used : own, &figures);
    free(own);
    put(metrics, all, "group_auc", figures.auc);
    put(metrics, all, "ndcg_at_10", figures.ndcg);
    put(metrics, all, "recall_at_10", figures.recall);
    put_json(metrics, all->head, "queries", "", whole ? ls_json_count(figures.queries) : NULL);
    put_json(metrics, all->head, "ranked_queries", "", ls_json_count(figures.ranked));
    if (figures.ranked == 0)
        *metrics = ls_json_add_warning(
            *metrics, "no query has rows with different labels, so its metrics "
                      "say nothing of the model; does --query name the right column?");
}

static void report(json_t **metrics, const tally *all, size_t rows, ls_error_costs costs)
{
    const ls_task_kind task = all->head->task;
    put(metrics, all, "loss",
        mean(all, task == LS_REGRESSION && !all->own_losses ? LOSS_IN_UNITS : LOSS));
    if (task == LS_CUSTOM) return;
    if (ls_task_has_classes(task))
        report_classes(metrics, all, rows, costs);
    else
        report_quantities(metrics, all, rows);
    if (task == LS_MULTICLASS) return;
    put(metrics, all, "label/mean", mean(all, LABEL));
    put(metrics, all, "prediction/mean", mean(all, PREDICTION));
}

struct ls_tallies {
    const ls_heads *heads;
    const ls_encoded *dataset;
    ls_error_costs costs;
    tally *list; /* by thread, and then by head */
    size_t count;
    ls_arena arena;
};

static size_t call_count(const ls_head *head)
{
    return json_array_size(head->thresholds) + 1;
}

/* If only one is given, the other is 1. */
static ls_error_costs costs_of(const ls_job *job)
{
    const double alarm = job->head.false_positive_cost, miss = job->head.false_negative_cost;
    if (alarm == 0 && miss == 0) return (ls_error_costs){0};
    return (ls_error_costs){alarm > 0 ? alarm : 1, miss > 0 ? miss : 1};
}

static bool can_rank(const ls_head *head, const ls_network *network)
{
    if (head->task == LS_MULTICLASS) return head->numeric_label;
    return head->label && head->label_width == 1 &&
           (head->task != LS_CUSTOM || network->outputs[LS_LOGITS]->columns == 1);
}

static void prepare_to_rank(tally *own, size_t rows, ls_arena *arena)
{
    const ls_head *head = own->head;
    const size_t count = ls_dictionary_size(&head->classes);
    own->scores = LS_NEW(arena, float, rows);
    own->grades = count > 0 ? LS_NEW(arena, double, count) : NULL;
    for (size_t i = 0; own->grades && i < count; i++)
        if (head->task == LS_BINARY)
            own->grades[i] = (i == 1) != head->swapped;
        else
            (void)ls_parse_number(ls_dictionary_at(&head->classes, i), &own->grades[i]);
}

void ls_tallies_destroy(ls_tallies *all)
{
    if (all) ls_arena_release(&all->arena);
    free(all);
}

ls_tallies *ls_tallies_create(const ls_scoring *scoring, const ls_heads *heads,
                              const ls_encoded *dataset)
{
    ls_tallies *all = calloc(1, sizeof *all);
    if (!all) return NULL;
    *all = (ls_tallies){.heads = heads,
                        .dataset = dataset,
                        .costs = costs_of(scoring->request.scorer.spec->job),
                        .count = ls_threads_of(scoring->shared->pool) * heads->count};
    all->list = LS_NEW(&all->arena, tally, all->count);
    for (size_t i = 0; all->list && i < all->count; i++) {
        const size_t number = i % heads->count;
        const ls_head *head = &heads->list[number];
        tally *own = &all->list[i];
        own->head = head;
        own->labels = &dataset->head_labels[number];
        own->loss_column = number;
        own->own_losses = scoring->network->losses != NULL;
        own->calls = ls_arena_alloc(&all->arena, call_count(head), sizeof *own->calls);
        own->ranked = all->list[number].ranked;
        own->classes = all->list[number].classes;
        own->quantile_logits = all->list[number].quantile_logits;
        own->scores = all->list[number].scores;
        own->grades = all->list[number].grades;
        if (i == number && own->labels->queries && can_rank(head, scoring->network))
            prepare_to_rank(own, dataset->examples.rows, &all->arena);
        if (i == number && head->quantile_levels)
            own->quantile_logits =
                LS_NEW(&all->arena, float, (1 + head->quantiles.count) * dataset->examples.rows);
        if (i != number || !ls_task_has_classes(head->task)) continue;
        own->totals = LS_NEW(&all->arena, ls_class_totals, ls_dictionary_size(&head->classes));
        if (head->task == LS_MULTICLASS)
            own->classes = LS_NEW(&all->arena, uint64_t, dataset->examples.rows);
        else
            own->ranked = LS_NEW(&all->arena, uint64_t, dataset->examples.rows * head->label_width);
    }
    if (!all->arena.failed) return all;
    ls_tallies_destroy(all);
    return NULL;
}

void ls_tallies_add(const ls_tallies *all, const ls_scored *block)
{
    for (size_t i = 0; i < all->heads->count; i++) {
        tally *own = &all->list[block->thread * all->heads->count + i];
        for (size_t row = 0; row < block->rows.count; row++)
            for (size_t element = 0; element < own->head->label_width; element++)
                add_element(own, block, row, element);
    }
}

ls_status ls_tallies_calibrate(const ls_tallies *tallies, ls_heads *heads, ls_error *err)
{
    for (size_t i = 0; heads && i < heads->count; i++)
        if (tallies->list[i].quantile_logits)
            LS_TRY(ls_calibrate_quantiles(
                quantile_rows(&tallies->list[i], tallies->dataset->examples.rows), heads, err));
    return LS_OK;
}

/* Into the first thread's. */
static void merge_tallies(const ls_tallies *all)
{
    for (size_t i = all->heads->count; i < all->count; i++) {
        const tally *from = &all->list[i];
        tally *to = &all->list[from->loss_column];
        for (size_t n = 0; n < SUM_COUNT; n++)
            ls_exact_sum_merge(&to->sums[n], from->sums[n]);
        for (size_t call = 0; call < call_count(to->head); call++)
            for (size_t n = 0; n < CALL_COUNT; n++)
                ls_exact_sum_merge(&to->calls[call][n], from->calls[call][n]);
        for (size_t n = 0; n < 4; n++)
            ls_exact_sum_merge(&to->cells[n / 2][n % 2], from->cells[n / 2][n % 2]);
        for (size_t n = 0; n < CALIBRATION_BINS; n++)
            ls_exact_sum_merge(&to->overconfidence[n], from->overconfidence[n]);
        ls_exact_sum_merge(&to->unknown, from->unknown);
    }
}

static void report_unknown(json_t **metrics, const ls_head *head, const ls_labels *labels)
{
    if (labels->unknown_rows == 0) return;
    put_json(metrics, head, "unknown_class_rows", "", ls_json_count(labels->unknown_rows));
    ls_error warning;
    ls_error_set(&warning, LS_OK, "%zu row%s a class that the model never saw, and %s: %s",
                 labels->unknown_rows, labels->unknown_rows == 1 ? " has" : "s have",
                 head->task == LS_MULTILABEL ? "that class is left out of the metrics"
                 : labels->unknown_rows == 1 ? "counts as wrong"
                                             : "count as wrong",
                 labels->unknown->message);
    *metrics = ls_json_add_warning(*metrics, warning.message);
}

json_t *ls_tallies_report(const ls_tallies *tallies)
{
    merge_tallies(tallies);
    const ls_heads *heads = tallies->heads;
    const ls_encoded *dataset = tallies->dataset;
    const size_t rows = dataset->examples.rows;
    json_t *metrics =
        json_pack("{so sn}", "examples", ls_json_count(rows + dataset->weightless_rows), "loss");
    double total = 0;
    bool has_calls = false, has_scores = false;
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        const tally *all = &tallies->list[i];
        report(&metrics, all, rows, tallies->costs);
        if (all->scores) report_queries(&metrics, all, rows);
        has_calls |= all->ranked != NULL;
        has_scores |= all->scores != NULL;
        if (head->weight)
            put_json(&metrics, head, "weighted", "",
                     json_boolean(dataset->head_labels[i].weighted));
        report_unknown(&metrics, head, &dataset->head_labels[i]);
        if (ls_exact_sum_value(&all->sums[WEIGHT]) > 0)
            total += (double)head->share * mean(all, LOSS);
    }
    if (tallies->costs.false_positive > 0 && !has_calls)
        metrics = ls_json_add_warning(
            metrics,
            "the costs of errors are for a binary or multilabel task, and this model has none");
    if (dataset->head_labels->queries && !has_scores)
        metrics = ls_json_add_warning(metrics, "--query adds no metrics, as they need a label of "
                                               "two classes or of one number");
    return heads->count > 1 ? ls_json_put(metrics, "loss", ls_json_number(total)) : metrics;
}
