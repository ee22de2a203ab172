#include "score/score.h"

#include <stdlib.h>

#include "base/math/exact_sum.h"

/* Best score first. Ordering ties too makes the sums below a function of the set of rows. */
static int compare_ranks(const void *first, const void *second)
{
    const ls_ranked_row *a = first, *b = second;
    if (a->score != b->score) return a->score < b->score ? 1 : -1;
    if (a->positive != b->positive) return a->positive ? 1 : -1;
    return (a->weight > b->weight) - (a->weight < b->weight);
}

ls_areas ls_areas_under_curves(ls_ranked_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (isnan(rows[i].score))
            return (ls_areas){.roc = (double)NAN, .precision_recall = (double)NAN};
    qsort(rows, count, sizeof *rows, compare_ranks);
    double positives = 0, negatives = 0, pairs = 0, precisions = 0;
    for (size_t i = 0; i < count;) {
        double tied[2] = {0, 0};
        for (const float score = rows[i].score; i < count && rows[i].score == score; i++)
            tied[rows[i].positive] += rows[i].weight;
        pairs += tied[0] * (positives + tied[1] / 2);
        positives += tied[1];
        negatives += tied[0];
        if (tied[1] > 0) precisions += tied[1] * (positives / (positives + negatives));
    }
    return (ls_areas){.roc = pairs / (positives * negatives),
                      .precision_recall = precisions / positives};
}

enum { WEIGHT, LOSS, LABEL, PREDICTION, ERROR, SQUARED_ERROR, SUM_COUNT };
enum { CORRECT, CALLED_POSITIVE, TRUE_POSITIVE, CALL_COUNT };

/* One head's sums. A label of several values counts as that many rows. */
typedef struct tally {
    const ls_head *head;
    const ls_scores *scores;
    size_t loss_column;
    ls_exact_sum sums[SUM_COUNT];
    ls_exact_sum (*calls)[CALL_COUNT]; /* by the logits, and then at each threshold */
    ls_exact_sum unknown; /* the weight of classes that the model lacks, and so gets wrong */
    ls_ranked_row *ranked;
} tally;

static const float *score_at(const ls_scores *scores, size_t output, size_t index, size_t column)
{
    return scores->outputs[output] + index * scores->widths[output] + column;
}

static void add_call(ls_exact_sum *sums, double chosen, double label, double weight)
{
    ls_exact_sum_add(&sums[CORRECT], weight * (chosen == label));
    ls_exact_sum_add(&sums[CALLED_POSITIVE], weight * chosen);
    ls_exact_sum_add(&sums[TRUE_POSITIVE], weight * chosen * label);
}

static void add_element(tally *all, size_t index, size_t element, double label, double weight)
{
    const ls_head *head = all->head;
    if (ls_task_has_classes(head->task) && label == LS_UNKNOWN_CLASS) {
        ls_exact_sum_add(&all->unknown, weight);
        weight = 0;
    }
    const float *logits = score_at(all->scores, LS_LOGITS, index, head->logits.first + element);
    const float opposite = -*logits;
    if (head->swapped) {
        logits = &opposite;
        label = 1 - label;
    }
    const size_t value = element + (head->task == LS_BINARY && !head->swapped);
    const double prediction = ls_head_precise_value(
        head, *score_at(all->scores, LS_VALUES, index, head->values.first + value), *logits);
    if (all->ranked)
        all->ranked[index * head->label_width + element] =
            (ls_ranked_row){.score = *logits, .positive = label == 1, .weight = weight};
    if (weight == 0) return;
    const double error = fabs(prediction - label);
    const double terms[SUM_COUNT] = {
        [WEIGHT] = 1,
        [LOSS] = (double)*score_at(all->scores, LS_ROW_LOSSES, index, all->loss_column),
        [LABEL] = label,
        [PREDICTION] = prediction,
        [ERROR] = error,
        [SQUARED_ERROR] = error * error};
    for (size_t i = 0; i < SUM_COUNT; i++)
        ls_exact_sum_add(&all->sums[i], weight * terms[i]);
    if (!ls_task_has_classes(head->task)) return;
    add_call(all->calls[0],
             (double)ls_most_likely_class(logits, head->logits.count / head->label_width), label,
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

static void report_calls(json_t **metrics, const tally *all, const ls_exact_sum *calls,
                         const char *detail)
{
    const ls_head *head = all->head;
    ls_exact_sum every_row = all->sums[WEIGHT];
    ls_exact_sum_merge(&every_row, all->unknown);
    put_json(metrics, head, "accuracy", detail, ls_json_number(ratio(&calls[CORRECT], &every_row)));
    if (head->task == LS_MULTICLASS) return;
    put_json(metrics, head, "precision", detail,
             ls_json_number(share(&calls[TRUE_POSITIVE], &calls[CALLED_POSITIVE])));
    put_json(metrics, head, "recall", detail,
             ls_json_number(share(&calls[TRUE_POSITIVE], &all->sums[LABEL])));
}

static void report_ranking(json_t **metrics, const tally *all, size_t rows)
{
    const ls_head *head = all->head;
    const ls_areas areas = ls_areas_under_curves(all->ranked, rows * head->label_width);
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
}

static void report(json_t **metrics, const tally *all, size_t rows)
{
    const ls_task_kind task = all->head->task;
    put(metrics, all, "loss",
        mean(all, task == LS_REGRESSION && !all->scores->own_losses ? SQUARED_ERROR : LOSS));
    if (task == LS_CUSTOM) return;
    if (ls_task_has_classes(task)) {
        report_calls(metrics, all, all->calls[0], "");
    } else {
        put(metrics, all, "rmse", sqrt(mean(all, SQUARED_ERROR)));
        put(metrics, all, "mae", mean(all, ERROR));
    }
    if (task == LS_MULTICLASS) return;
    if (all->ranked) report_ranking(metrics, all, rows);
    put(metrics, all, "label/mean", mean(all, LABEL));
    put(metrics, all, "prediction/mean", mean(all, PREDICTION));
}

/* NULL when out of memory. */
static tally *count_head(const ls_head *head, size_t number, ls_scores *scores,
                         const ls_labels *labels, size_t rows)
{
    ls_arena *arena = &scores->arena;
    tally *all = LS_NEW(arena, tally, 1);
    if (!all) return NULL;
    *all = (tally){.head = head, .scores = scores, .loss_column = number};
    all->calls = ls_arena_alloc(arena, json_array_size(head->thresholds) + 1, sizeof *all->calls);
    if (head->task == LS_BINARY || head->task == LS_MULTILABEL)
        all->ranked = LS_NEW(arena, ls_ranked_row, rows * head->label_width);
    if (arena->failed) return NULL;
    for (size_t row = 0; row < rows; row++) {
        for (size_t element = 0; element < head->label_width; element++)
            add_element(all, row, element, labels->values[row * head->label_width + element],
                        labels->weights ? labels->weights[row] : 1);
    }
    return all;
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

static json_t *measure(const ls_heads *heads, ls_scores *scores, const ls_encoded *dataset)
{
    const size_t rows = dataset->examples.rows;
    json_t *metrics =
        json_pack("{so sn}", "examples", ls_json_count(rows + dataset->weightless_rows), "loss");
    double total = 0;
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        const tally *all = count_head(head, i, scores, &dataset->head_labels[i], rows);
        if (!all) return ls_json_put(metrics, "loss", NULL);
        report(&metrics, all, rows);
        if (head->weight)
            put_json(&metrics, head, "weighted", "",
                     json_boolean(dataset->head_labels[i].weighted));
        report_unknown(&metrics, head, &dataset->head_labels[i]);
        if (ls_exact_sum_value(&all->sums[WEIGHT]) > 0)
            total += (double)head->share * mean(all, LOSS);
    }
    return heads->count > 1 ? ls_json_put(metrics, "loss", ls_json_number(total)) : metrics;
}

ls_status ls_evaluate(ls_scorer scorer, const ls_encoded *dataset, json_t **out, ls_error *err)
{
    ls_scores scores;
    const ls_status status = ls_score(scorer, LS_EVALUATE, &dataset->examples, &scores, err);
    *out = status == LS_OK ? measure(&scorer.spec->heads, &scores, dataset) : NULL;

    if (dataset->skipped_rows > 0)
        *out = ls_json_put(*out, "skipped_rows", ls_json_count(dataset->skipped_rows));
    json_t *unseen = NULL;
    if (!ls_drift_unseen(dataset->examples.drift, &unseen) || unseen)
        *out = ls_json_put(*out, "unseen", unseen);
    *out = ls_drift_report(dataset->examples.drift, *out);
    ls_arena_release(&scores.arena);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
