/* A classifier's figures class by class, and its confusion matrix. Memory grows with the classes
 * and not with their pairs, and what is reported has a bounded size, since checkpoints hold it. */
#ifndef LS_SCORE_METRICS_CLASS_FIGURES_H
#define LS_SCORE_METRICS_CLASS_FIGURES_H

#include "model/encoded.h"

enum { LS_MOST_LISTED = 100 };

/* Weights of rows. */
typedef struct ls_class_totals {
    double actual, predicted, correct;
} ls_class_totals;

typedef struct ls_confusion_cell {
    size_t actual, predicted;
    double weight;
} ls_confusion_cell;

typedef struct ls_largest_cells {
    ls_confusion_cell list[LS_MOST_LISTED];
    size_t count;
} ls_largest_cells;

/* Starts as {head, totals}, with zeroed totals for each class. */
typedef struct ls_class_figures {
    const ls_head *head;
    ls_class_totals *totals;
    ls_largest_cells right, wrong;
} ls_class_figures;

/* A multiclass row, as the call below takes it. One that counts for nothing is LS_UNRANKED. */
static inline uint64_t ls_class_key(size_t class_number, size_t row)
{
    return (uint64_t)class_number << 32 | row;
}

/* One of these three fills the figures: with each cell once and in a fixed order; from the keys of
 * the predicted classes, which it overwrites; or from a multilabel head's keys of
 * score/metrics/areas.h, while they are still in their places. */
void ls_class_figures_add(ls_class_figures *figures, ls_confusion_cell cell);
void ls_class_figures_count(ls_class_figures *figures, uint64_t *keys, size_t rows,
                            const ls_labels *labels);
void ls_class_figures_count_labels(ls_class_figures *figures, const uint64_t *keys, size_t rows,
                                   const double *weights);

/* 0 if there is no such row, and none is predicted. */
static inline double ls_f1(ls_class_totals totals)
{
    return totals.correct > 0 ? 2 * totals.correct / (totals.actual + totals.predicted) : 0;
}

/* The plain mean over the classes that occur or are predicted. */
double ls_macro_f1(const ls_class_figures *figures);

/* Both give a list, or NULL when out of memory. */
json_t *ls_per_class_report(const ls_class_figures *figures);
json_t *ls_confusion_report(const ls_class_figures *figures);

#endif
