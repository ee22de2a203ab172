/* Finds the values and ranges of single columns where the error is highest. */
#include "report/findings.h"

enum { MOST_COLUMNS = 100, MOST_OF_A_COLUMN = 2, LEAST_ROWS = 30 };

/* Among hundreds of slices, some are two standard errors above the rest by chance. */
static const double standard_errors = 3.5, least_ratio = 1.1;

typedef struct errors {
    size_t rows;
    double weight, squared_weights, sum, squares;
} errors;

static void add_outcome(errors *to, const ls_outcome *outcome)
{
    if (outcome->weight == 0) return;
    to->rows++;
    to->weight += outcome->weight;
    to->squared_weights += outcome->weight * outcome->weight;
    to->sum += outcome->weight * outcome->error;
    to->squares += outcome->weight * outcome->error * outcome->error;
}

static double variance_of(errors some)
{
    const double mean = some.sum / some.weight;
    return fmax(some.squares / some.weight - mean * mean, 0);
}

static void keep_if_weak(ls_weak_slice *list, size_t *count, size_t most, ls_weak_slice slice)
{
    size_t place = *count;
    for (; place > 0 && list[place - 1].least_error < slice.least_error; place--)
        if (place < most) list[place] = list[place - 1];
    if (place < most) list[place] = slice;
    *count = ls_min(*count + 1, most);
}

static void judge_bins(ls_head_findings *own, const ls_bins *bins, size_t rows)
{
    errors all = {0}, by_bin[LS_MOST_BINS + 1] = {0};
    for (size_t row = 0; row < rows; row++) {
        add_outcome(&all, &own->outcomes[row]);
        if (bins->of_row[row] != LS_NO_BIN)
            add_outcome(&by_bin[bins->of_row[row]], &own->outcomes[row]);
    }
    own->mean_error = all.sum / all.weight;
    ls_weak_slice weakest[MOST_OF_A_COLUMN];
    size_t count = 0;
    for (size_t i = 0; i < bins->count; i++) {
        const errors some = by_bin[i];
        if (some.rows < LEAST_ROWS) continue;
        const double error = some.sum / some.weight,
                     variance = fmax(variance_of(some), variance_of(all)),
                     least = error -
                             standard_errors * sqrt(variance * some.squared_weights) / some.weight;
        if (least > own->mean_error && error > least_ratio * own->mean_error)
            keep_if_weak(
                weakest, &count, MOST_OF_A_COLUMN,
                (ls_weak_slice){bins->column, bins->list[i].name, some.rows, error, least});
    }
    for (size_t i = 0; i < count; i++)
        keep_if_weak(own->slices, &own->slice_count, LS_MOST_WEAK_SLICES, weakest[i]);
}

ls_status ls_find_slices(ls_findings *findings, ls_error *err)
{
    const ls_bin_limits most = {.ranges = 5, .words = LS_MOST_BINS};
    const ls_report *columns = ls_found_importance(findings);
    for (size_t i = 0; i < ls_min(ls_report_count(columns), MOST_COLUMNS); i++) {
        ls_bins bins;
        LS_TRY(ls_bin_rows(&findings->sample, ls_report_text(ls_report_at(columns, i), "column"),
                           most, &bins, err));
        for (size_t head = 0; bins.count > 0 && head < findings->head_count; head++)
            judge_bins(&findings->heads[head], &bins, findings->sample.table.rows);
    }
    return LS_OK;
}
