/* All that the page shows of a model on some rows. The metrics and the curves come from every row,
 * and the rest from a sample of bounded size. Threads only fill in rows, and each sum is then taken
 * in the rows' order, so their count changes nothing. */
#ifndef LS_REPORT_FINDINGS_H
#define LS_REPORT_FINDINGS_H

#include "report/bins.h"
#include "report/chart.h"
#include "score/score.h"

enum { LS_CURVE_STEPS = 200, LS_MOST_CLAIMS = 15, LS_MOST_WEAK_SLICES = 8, LS_MOST_EFFECTS = 6 };

/* What became of a row of the sample. */
typedef struct ls_outcome {
    double weight;            /* 0 if it counts for nothing */
    double error;             /* the share of wrong calls, the size of a miss, or a custom loss */
    double actual, predicted; /* of a quantity */
} ls_outcome;

typedef struct ls_score_curves {
    ls_point roc[2 * LS_CURVE_STEPS + 2], precision_recall[2 * LS_CURVE_STEPS + 2];
    size_t count;                         /* 0 without both classes */
    ls_point calibration[LS_MOST_CLAIMS]; /* the mean probability, and the share that came true */
    size_t calibration_count;
} ls_score_curves;

typedef struct ls_weak_slice {
    const char *column, *value; /* the second is NULL for missing cells */
    size_t rows;
    double error, least_error; /* the second allows for chance */
} ls_weak_slice;

/* A column's partial dependence: the mean prediction if every row were in one bin. */
typedef struct ls_effect {
    const ls_bins *bins;
    double means[LS_MOST_SERIES][LS_MOST_BINS + 1];
} ls_effect;

typedef struct ls_head_findings {
    const ls_head *head;
    ls_outcome *outcomes;
    ls_score_curves curves;

    double mean_error;
    ls_weak_slice slices[LS_MOST_WEAK_SLICES]; /* the weakest first */
    size_t slice_count;

    size_t series[LS_MOST_SERIES], series_count; /* the head's values that effects follow */
    ls_effect effects[LS_MOST_EFFECTS];
} ls_head_findings;

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_findings {
    json_t *metrics; /* with any `importance` */
    bool own_losses; /* the model_fn replaced the task's */
    size_t rows;
    ls_sampled_rows sample;
    ls_head_findings *heads;
    size_t head_count, effect_count;
    ls_arena arena;
} ls_findings;

ls_status ls_findings_gather(ls_scorer scorer, const ls_chunks *chunks, ls_findings *findings,
                             ls_error *err);
void ls_findings_release(ls_findings *findings);

/* One of a head's metrics, or NULL. */
const ls_report *ls_finding(const ls_findings *findings, const ls_head *head, const char *key);

static inline double ls_found_number(const ls_findings *findings, const ls_head *head,
                                     const char *key)
{
    return ls_report_number(ls_finding(findings, head, key), NULL);
}

/* The columns, from the most important. */
static inline const ls_report *ls_found_importance(const ls_findings *findings)
{
    return ls_report_get(ls_report_view(findings->metrics), "importance");
}

/* Gives the places of the list's items that have the most under `key`, in order, and their count.
 */
size_t ls_rank_by(const ls_report *list, const char *key, size_t *places, size_t most);

/* The stages of gathering, in order. */
ls_status ls_find_outcomes(ls_scorer scorer, const ls_encoded *dataset, ls_findings *findings,
                           ls_error *err);
ls_status ls_find_slices(ls_findings *findings, ls_error *err);
ls_status ls_find_effects(ls_scorer scorer, ls_findings *findings, ls_error *err);

#endif
