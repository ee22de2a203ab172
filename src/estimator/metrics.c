#include "estimator/metrics.h"

#include <stdlib.h>

#include "base/exact_sum.h"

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
        if (isnan(rows[i].score)) return (ls_areas){(double)NAN, (double)NAN};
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
    return (ls_areas){pairs / (positives * negatives), precisions / positives};
}

enum {
    WEIGHT,
    LOSS,
    LABEL,
    PREDICTION,
    CORRECT,
    CALLED_POSITIVE,
    TRUE_POSITIVE,
    ERROR,
    SQUARED_ERROR,
    SUM_COUNT
};

typedef struct tally {
    ls_exact_sum sums[SUM_COUNT];
    ls_ranked_row *ranked;
} tally;

static void add_row(tally *all, ls_task_kind task, const ls_scores *scores, size_t index,
                    double label, double weight)
{
    const size_t logit_count = scores->widths[LS_LOGITS], width = scores->widths[LS_VALUES];
    const float *logits = scores->outputs[LS_LOGITS] + index * logit_count;
    const double prediction = (double)scores->outputs[LS_VALUES][index * width + width - 1];
    const double chosen = (double)ls_most_likely_class(logits, logit_count);
    const double error = fabs(prediction - label);
    const double terms[SUM_COUNT] = {[WEIGHT] = 1,
                                     [LOSS] = task == LS_REGRESSION && !scores->own_losses
                                                  ? error * error
                                                  : (double)scores->outputs[LS_ROW_LOSSES][index],
                                     [LABEL] = label,
                                     [PREDICTION] = prediction,
                                     [CORRECT] = chosen == label,
                                     [CALLED_POSITIVE] = chosen,
                                     [TRUE_POSITIVE] = chosen * label,
                                     [ERROR] = error,
                                     [SQUARED_ERROR] = error * error};
    for (size_t i = 0; weight > 0 && i < SUM_COUNT; i++)
        ls_exact_sum_add(&all->sums[i], weight * terms[i]);
    if (all->ranked) all->ranked[index] = (ls_ranked_row){logits[0], label == 1, weight};
}

static double ratio(const tally *all, size_t above, size_t below)
{
    return ls_exact_sum_value(&all->sums[above]) / ls_exact_sum_value(&all->sums[below]);
}

static json_t *put(json_t *metrics, const char *key, double value)
{
    return ls_json_put(metrics, key, ls_json_number(value));
}

static json_t *report(const tally *all, ls_task_kind task, size_t count)
{
    const double loss = ratio(all, LOSS, WEIGHT), label_mean = ratio(all, LABEL, WEIGHT);
    json_t *metrics = put(json_pack("{sI}", "examples", (json_int_t)count), "loss", loss);
    if (task == LS_CUSTOM) return metrics;
    if (task == LS_REGRESSION)
        metrics = put(put(metrics, "rmse", sqrt(ratio(all, SQUARED_ERROR, WEIGHT))), "mae",
                      ratio(all, ERROR, WEIGHT));
    else
        metrics = put(metrics, "accuracy", ratio(all, CORRECT, WEIGHT));
    if (task == LS_MULTICLASS) return metrics;
    if (task == LS_BINARY) {
        const ls_areas areas = ls_areas_under_curves(all->ranked, count);
        const double called = ls_exact_sum_value(&all->sums[CALLED_POSITIVE]);
        metrics = put(metrics, "accuracy_baseline", label_mean > 0.5 ? label_mean : 1 - label_mean);
        metrics = put(metrics, "auc", areas.roc);
        metrics = put(metrics, "auc_precision_recall", areas.precision_recall);
        /* As in TensorFlow, these two count 0 / 0 as 0. */
        metrics =
            put(metrics, "precision", called > 0 ? ratio(all, TRUE_POSITIVE, CALLED_POSITIVE) : 0);
        metrics = put(metrics, "recall", label_mean > 0 ? ratio(all, TRUE_POSITIVE, LABEL) : 0);
    }
    return put(put(metrics, "label/mean", label_mean), "prediction/mean",
               ratio(all, PREDICTION, WEIGHT));
}

static json_t *measure(ls_task_kind task, ls_scores *scores, const ls_encoded *dataset,
                       ls_rows rows)
{
    tally *all = LS_NEW(&scores->arena, tally, 1);
    if (all && task == LS_BINARY) all->ranked = LS_NEW(&scores->arena, ls_ranked_row, rows.count);
    if (!all || scores->arena.failed) return NULL;
    for (size_t i = 0; i < rows.count; i++) {
        const size_t row = ls_rows_at(rows, i);
        add_row(all, task, scores, i, dataset->labels[row],
                dataset->weights ? dataset->weights[row] : 1);
    }
    return report(all, task, rows.count);
}

ls_status ls_evaluate(ls_scorer scorer, const ls_encoded *dataset, ls_rows rows, json_t **out,
                      ls_error *err)
{
    const ls_head *head = &scorer.spec->head;
    ls_scores scores;
    const ls_status status = ls_score(scorer, LS_EVALUATE, &dataset->examples, rows, &scores, err);
    *out = status == LS_OK ? measure(head->task, &scores, dataset, rows) : NULL;
    if (head->weight) *out = ls_json_put(*out, "weighted", json_boolean(dataset->weights));
    ls_arena_release(&scores.arena);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
