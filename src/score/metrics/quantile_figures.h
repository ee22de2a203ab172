/* How well a regression's quantiles fit some rows, and the shifts that make them fit. */
#ifndef LS_SCORE_METRICS_QUANTILE_FIGURES_H
#define LS_SCORE_METRICS_QUANTILE_FIGURES_H

#include "model/encoded.h"
#include "model/quantiles.h"

typedef struct ls_quantile_rows {
    const ls_head *head;
    const ls_labels *labels;
    const float *logits; /* by row: the prediction's, and then the quantiles' */
    size_t count;
} ls_quantile_rows;

typedef struct ls_figure_key {
    char text[32 + 2 * LS_NUMBER_TEXT_SIZE];
} ls_figure_key;

/* Such as "coverage/interval_0.05_0.95". */
ls_figure_key ls_interval_key(const char *metric, double low, double high);

/* An object of metrics. NULL when out of memory. */
json_t *ls_quantile_figures(ls_quantile_rows rows);

/* Shifts the quantiles of the rows' head, which is one of these, until each has its share of the
 * rows below it. Earlier shifts play no part. */
ls_status ls_calibrate_quantiles(ls_quantile_rows rows, ls_heads *heads, ls_error *err);

#endif
