/* Scores each fold's validation rows by that fold's network. */
#include <stdlib.h>

#include "model/calibration.h"
#include "score/metrics.h"

typedef struct pooling {
    ls_scoring_threads threads;
    const ls_encoded *pooled;
    ls_tallies *all, *own;
    size_t first_row; /* of the fold, among the pooled */
    json_t *folds;
    float *logits; /* of every `stride`th row, while the factor is fitted; or else NULL */
    size_t stride;
} pooling;

static ls_status add_block(void *context, const ls_scored *block, ls_error *err)
{
    (void)err;
    const pooling *in = context;
    ls_scored moved = *block;
    moved.rows.first += in->first_row;
    ls_tallies_add(in->own, block);
    ls_tallies_add(in->all, &moved);
    return LS_OK;
}

static ls_status keep_logits(void *context, const ls_scored *block, ls_error *err)
{
    (void)err;
    const pooling *in = context;
    const size_t count = block->network->outputs[LS_LOGITS]->columns;
    for (size_t i = 0, row = in->first_row + block->rows.first; i < block->rows.count; i++, row++)
        if (row % in->stride == 0)
            memcpy(in->logits + row / in->stride * count, ls_scored_at(block, LS_LOGITS, i),
                   count * sizeof(float));
    return LS_OK;
}

static bool is_main(const char *key)
{
    static const char *const names[] = {
        "examples", "loss", "accuracy", "auc",       "auc_precision_recall", "f1",
        "rmse",     "mae",  "r2",       "group_auc", "ndcg_at_10",           "recall_at_10"};
    const size_t length = strcspn(key, "/");
    for (size_t i = 0; i < LS_COUNT(names); i++)
        if (length == strlen(names[i]) && strncmp(key, names[i], length) == 0) return true;
    return false;
}

/* Takes them over. */
static json_t *main_metrics(json_t *metrics)
{
    json_t *kept = metrics ? json_object() : NULL;
    for (void *each = json_object_iter(metrics); each; each = json_object_iter_next(metrics, each))
        if (is_main(json_object_iter_key(each)))
            kept = ls_json_put(kept, json_object_iter_key(each),
                               json_incref(json_object_iter_value(each)));
    json_decref(metrics);
    return kept;
}

static ls_status add_fold(pooling *in, ls_scoring *scoring, const ls_encoded *held, ls_error *err)
{
    const ls_heads *heads = &in->threads.scorer.spec->heads;
    const ls_examples *examples = &held->examples;
    const ls_range rows = {0, examples->rows};
    LS_TRY(ls_scoring_prepare(scoring, examples, err));
    if (in->logits)
        return ls_scoring_run(scoring, (ls_row_source){examples}, rows,
                              (ls_score_taker){.take = keep_logits, .context = in}, err);
    if (!in->all) in->all = ls_tallies_create(scoring, heads, in->pooled);
    in->own = ls_tallies_create(scoring, heads, held);
    if (!in->all || !in->own) return ls_fail_memory(err);
    LS_TRY(ls_scoring_run(scoring, (ls_row_source){examples}, rows,
                          (ls_score_taker){.take = add_block, .context = in}, err));
    in->folds = ls_json_push(in->folds, main_metrics(ls_tallies_report(in->own)));
    return in->folds ? LS_OK : ls_fail_memory(err);
}

static ls_status score_fold(pooling *in, size_t fold, const ls_encoded *held, ls_error *err)
{
    ls_spec alone = *in->threads.scorer.spec;
    alone.only_fold = fold + 1;
    alone.takes_fold_rows = true;
    alone.unscaled = in->logits != NULL;
    ls_scoring scoring = ls_scoring_of(&in->threads, LS_EVALUATE, NULL, in->pooled->examples.rows);
    scoring.request.scorer.spec = &alone;
    scoring.done = scoring.told = in->first_row;
    const ls_status status = add_fold(in, &scoring, held, err);
    ls_scoring_release(&scoring);
    ls_tallies_destroy(in->own);
    in->own = NULL;
    in->first_row += held->examples.rows;
    return status;
}

static ls_status score_folds(pooling *in, const ls_fold_rows *folds, ls_error *err)
{
    in->first_row = 0;
    for (size_t fold = 0; fold < folds->count; fold++)
        LS_TRY(score_fold(in, fold, &folds->held[fold], err));
    return LS_OK;
}

static ls_status fit_logit_scale(pooling *in, const ls_fold_rows *folds, ls_heads *heads,
                                 ls_error *err)
{
    enum { ENOUGH_LOGITS = 1 << 17, LEAST_ROWS = 2000 };
    const size_t rows = in->pooled->examples.rows, count = heads->list->logits.count;
    in->stride = ls_ceil_div(rows, ls_max(ENOUGH_LOGITS / count, LEAST_ROWS));
    in->logits = calloc(ls_ceil_div(rows, in->stride), count * sizeof(float));
    ls_status status = in->logits ? score_folds(in, folds, err) : ls_fail_memory(err);
    if (status == LS_OK)
        status = ls_set_logit_scale(
            heads, ls_fit_logit_scale(heads->list, in->logits, in->pooled, in->stride), err);
    free(in->logits);
    in->logits = NULL;
    return status;
}

/* Of the mean over the folds. NaN unless each has the metric. */
static double standard_error(const json_t *folds, const char *key)
{
    const size_t count = json_array_size(folds);
    double values[LS_MOST_FOLDS], mean = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = ls_report_number(ls_report_view(json_array_get(folds, i)), key);
        mean += values[i] / (double)count;
    }
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return sqrt(squares / (double)(count * (count - 1)));
}

static json_t *report(const pooling *in)
{
    json_t *errors = json_object(), *first = json_array_get(in->folds, 0);
    for (void *each = json_object_iter(first); each; each = json_object_iter_next(first, each)) {
        const char *key = json_object_iter_key(each);
        if (strcmp(key, "examples") != 0)
            errors = ls_json_put(errors, key, ls_json_number(standard_error(in->folds, key)));
    }
    json_t *metrics = ls_json_put(ls_tallies_report(in->all), "standard_error", errors);
    return ls_json_put(metrics, "folds", json_incref(in->folds));
}

ls_status ls_evaluate_out_of_fold(ls_scorer scorer, const ls_fold_rows *folds,
                                  const ls_encoded *pooled, json_t **out, ls_error *err)
{
    pooling in = {.pooled = pooled, .folds = json_array()};
    ls_status status = ls_scoring_threads_open(scorer, pooled->examples.rows, &in.threads, err);
    if (status == LS_OK && scorer.calibrated && ls_takes_logit_scale(scorer.spec))
        status = fit_logit_scale(&in, folds, scorer.calibrated, err);
    if (status == LS_OK) status = score_folds(&in, folds, err);
    ls_scoring_threads_release(&in.threads);
    if (status == LS_OK) status = ls_tallies_calibrate(in.all, scorer.calibrated, err);
    *out = status == LS_OK ? report(&in) : NULL;
    ls_tallies_destroy(in.all);
    json_decref(in.folds);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
