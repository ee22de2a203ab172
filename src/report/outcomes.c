/* Scores every row for a classifier's curves, and keeps what became of the sample's rows. */
#include "base/math/functions.h"
#include "report/findings.h"
#include "score/metrics/areas.h"
#include "score/scoring.h"

typedef struct gathering {
    ls_findings *findings;
    const ls_encoded *dataset;
    uint64_t **keys; /* by head: each logit, or each row's greatest probability; or NULL */
    ls_arena arena;
} gathering;

/* Fills in any keys too. `row` is among the block's. */
static ls_outcome judge(const gathering *in, size_t number, const ls_scored *block, size_t row)
{
    const ls_head *head = in->findings->heads[number].head;
    const ls_labels *labels = &in->dataset->head_labels[number];
    const size_t index = block->rows.first + row, width = head->label_width;
    const double *label = labels->values + index * width;
    const float *logits = ls_scored_at(block, LS_LOGITS, row) + head->logits.first,
                *values = ls_scored_at(block, LS_VALUES, row) + head->values.first;
    ls_outcome outcome = {.weight = labels->weights ? labels->weights[index] : 1};
    uint64_t *keys = in->keys[number] ? in->keys[number] + index * width : NULL;
    if (head->task == LS_CUSTOM) {
        outcome.error = (double)ls_scored_at(block, LS_ROW_LOSSES, row)[number];
        return outcome;
    }
    for (size_t i = 0; i < width; i++) {
        if (!keys) {
            const double predicted = ls_head_precise_value(head, values[i], logits[i]);
            outcome.error += fabs(predicted - label[i]) / (double)width;
            if (i != index % width) continue; /* the rows take turns to show each quantity */
            outcome.actual = label[i];
            outcome.predicted = predicted;
            continue;
        }
        const float logit = head->swapped ? -logits[i] : logits[i];
        const bool several = head->task == LS_MULTICLASS;
        const size_t chosen = several ? ls_most_likely_class(logits, head->logits.count)
                                      : (logit > 0) != head->swapped;
        const bool right = (double)chosen == label[i];
        outcome.error += !right / (double)width;
        keys[i] = outcome.weight == 0 || label[i] == LS_UNKNOWN_CLASS ? LS_UNRANKED
                  : several ? ls_rank_key(values[chosen], right, index)
                            : ls_rank_key(logit, (label[i] == 1) != head->swapped, index);
    }
    return outcome;
}

/* The first of the sample's rows that is not before this one. */
static size_t place_in_sample(const ls_sampled_rows *sample, size_t row)
{
    size_t low = 0, high = sample->table.rows;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (sample->numbers[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static ls_status take_block(void *context, const ls_scored *block, ls_error *err)
{
    (void)err;
    const gathering *in = context;
    const ls_sampled_rows *sample = &in->findings->sample;
    for (size_t head = 0; head < in->findings->head_count; head++) {
        size_t next = place_in_sample(sample, block->rows.first);
        for (size_t row = 0; row < block->rows.count; row++) {
            const ls_outcome outcome = judge(in, head, block, row);
            if (next < sample->table.rows && sample->numbers[next] == block->rows.first + row)
                in->findings->heads[head].outcomes[next++] = outcome;
        }
    }
    return LS_OK;
}

typedef struct tracing {
    ls_score_curves *curves;
    bool of_logits;
    double totals[2]; /* the weights of the negatives and the positives */
    size_t claim_count;
    ls_cut last;
    double claimed, came_true, weight; /* of the open bin */
} tracing;

/* A point is kept once the ROC curve has gone a step further. */
static void trace_ranking(const tracing *in, const ls_cut *cut)
{
    ls_score_curves *curves = in->curves;
    const ls_point point = {cut->negatives / in->totals[0], cut->positives / in->totals[1]},
                   before = curves->roc[curves->count - 1];
    const bool far = point.x + point.y - before.x - before.y >= 1.0 / LS_CURVE_STEPS;
    if ((!far && cut->next > -INFINITY) || curves->count == LS_COUNT(curves->roc)) return;
    curves->roc[curves->count] = point;
    curves->precision_recall[curves->count++] =
        (ls_point){point.y, cut->positives / (cut->positives + cut->negatives)};
    curves->precision_recall->y = curves->precision_recall[1].y;
}

/* The bins have equal weights, so that a rare class gets more than one. */
static void trace_calibration(tracing *in, const ls_cut *cut)
{
    ls_score_curves *curves = in->curves;
    const double so_far = cut->positives + cut->negatives,
                 weight = so_far - (in->last.positives + in->last.negatives);
    in->claimed += weight * (double)(in->of_logits ? ls_sigmoid(cut->score) : cut->score);
    in->came_true += cut->positives - in->last.positives;
    in->weight += weight;
    const bool full = in->weight * (double)in->claim_count >= in->totals[0] + in->totals[1] &&
                      curves->calibration_count + 1 < in->claim_count;
    if (!full && cut->next > -INFINITY) return;
    curves->calibration[curves->calibration_count++] =
        (ls_point){in->claimed / in->weight, in->came_true / in->weight};
    in->claimed = in->came_true = in->weight = 0;
}

static void trace(void *context, const ls_cut *cut)
{
    tracing *in = context;
    if (in->curves->count > 0) trace_ranking(in, cut);
    trace_calibration(in, cut);
    in->last = *cut;
}

static void trace_curves(ls_head_findings *own, uint64_t *keys, size_t count, const double *weights)
{
    enum { LEAST_CLAIMS = 3, ROWS_PER_CLAIM = 60 };
    tracing in = {.curves = &own->curves,
                  .of_logits = own->head->task != LS_MULTICLASS,
                  .claim_count =
                      ls_min(ls_max(count / ROWS_PER_CLAIM, LEAST_CLAIMS), LS_MOST_CLAIMS)};
    for (size_t i = 0; i < count; i++)
        if (keys[i] != LS_UNRANKED)
            in.totals[ls_is_positive_key(keys[i])] += weights ? weights[keys[i] & INT32_MAX] : 1;
    own->curves.count = in.of_logits && in.totals[0] > 0 && in.totals[1] > 0; /* the origin */
    (void)ls_areas_under_curves(keys, count, weights, (ls_cut_visitor){trace, &in});
}

static ls_status score_rows(gathering *in, ls_scoring *scoring, ls_error *err)
{
    ls_findings *findings = in->findings;
    const ls_examples *examples = &in->dataset->examples;
    in->keys = LS_NEW(&in->arena, uint64_t *, findings->head_count);
    for (size_t i = 0; in->keys && i < findings->head_count; i++) {
        const ls_head *head = findings->heads[i].head;
        if (ls_task_has_classes(head->task))
            in->keys[i] = LS_NEW(&in->arena, uint64_t, examples->rows * head->label_width);
    }
    LS_TRY(ls_arena_check(&in->arena, err));
    LS_TRY(ls_scoring_prepare(scoring, examples, err));
    findings->own_losses = scoring->network->losses != NULL;
    LS_TRY(ls_scoring_run(scoring, (ls_row_source){examples}, (ls_range){0, examples->rows},
                          (ls_score_taker){.take = take_block, .context = in}, err));
    for (size_t i = 0; i < findings->head_count; i++)
        if (in->keys[i])
            trace_curves(&findings->heads[i], in->keys[i],
                         examples->rows * findings->heads[i].head->label_width,
                         in->dataset->head_labels[i].weights);
    return LS_OK;
}

ls_status ls_find_outcomes(ls_scorer scorer, const ls_encoded *dataset, ls_findings *findings,
                           ls_error *err)
{
    ls_scoring_threads threads;
    ls_status status = ls_scoring_threads_open(scorer, dataset->examples.rows, &threads, err);
    ls_scoring scoring = ls_scoring_of(&threads, LS_EVALUATE, NULL, dataset->examples.rows);
    gathering in = {findings, dataset};
    if (status == LS_OK) status = score_rows(&in, &scoring, err);
    ls_scoring_release(&scoring);
    ls_scoring_threads_release(&threads);
    ls_arena_release(&in.arena);
    return status;
}
