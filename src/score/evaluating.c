/* Scores labelled rows, and gives their metrics. */
#include "score/metrics.h"
#include "score/retrieval/match_metrics.h"

static ls_status add_block(void *tallies, const ls_scored *block, ls_error *err)
{
    (void)err;
    ls_tallies_add(tallies, block);
    return LS_OK;
}

static ls_status add_rows(ls_scoring *scoring, const ls_encoded *dataset, ls_tallies **all,
                          ls_error *err)
{
    const ls_examples *examples = &dataset->examples;
    LS_TRY(ls_scoring_agree(scoring, examples, err));
    LS_TRY(ls_scoring_prepare(scoring, examples, err));
    *all = ls_tallies_create(scoring, &scoring->request.scorer.spec->heads, dataset);
    if (!*all) return ls_fail_memory(err);
    return ls_scoring_run(scoring, (ls_row_source){examples}, (ls_range){0, examples->rows},
                          (ls_score_taker){.take = add_block, .context = *all}, err);
}

static ls_status measure_labels(ls_scoring *scoring, const ls_encoded *dataset, json_t **out,
                                ls_error *err)
{
    ls_tallies *all = NULL;
    ls_status status = add_rows(scoring, dataset, &all, err);
    if (status == LS_OK)
        status = ls_tallies_calibrate(all, scoring->request.scorer.calibrated, err);
    if (status == LS_OK) *out = ls_tallies_report(all);
    ls_tallies_destroy(all);
    return status;
}

ls_status ls_evaluate(ls_scorer scorer, const ls_encoded *dataset, json_t **out, ls_error *err)
{
    const size_t rows = dataset->examples.rows;
    ls_scoring_threads threads;
    ls_status status = ls_scoring_threads_open(scorer, rows, &threads, err);
    ls_scoring scoring = ls_scoring_of(&threads, LS_EVALUATE, NULL, rows);
    *out = NULL;
    if (status == LS_OK)
        status = (ls_retrieves(scorer.spec) ? ls_measure_matches
                                            : measure_labels)(&scoring, dataset, out, err);
    ls_scoring_release(&scoring);
    ls_scoring_threads_release(&threads);

    if (dataset->skipped_rows > 0)
        *out = ls_json_put(*out, "skipped_rows", ls_json_count(dataset->skipped_rows));
    json_t *unseen = NULL;
    if (!ls_drift_unseen(dataset->examples.drift, &unseen) || unseen)
        *out = ls_json_put(*out, "unseen", unseen);
    *out = ls_drift_report(dataset->examples.drift, *out);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
