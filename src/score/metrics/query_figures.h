/* How well the rows of each query are ordered. The figures are a function of the set of rows. */
#ifndef LS_SCORE_METRICS_QUERY_FIGURES_H
#define LS_SCORE_METRICS_QUERY_FIGURES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All are by row. A row with no query or no weight, or whose score is NaN, is left out. */
typedef struct ls_query_rows {
    size_t count;
    const uint64_t *queries; /* of data/encode/queries.h */
    const float *scores;
    const double *labels, *weights; /* the second may be NULL */
    const double *grades;           /* by class, if the labels are classes; or else NULL */
} ls_query_rows;

typedef struct ls_query_figures {
    size_t queries, ranked; /* the second have rows of different grades, and so an AUC */
    double auc, ndcg, recall;
} ls_query_figures;

/* `room` has a number for each row. False when out of memory. */
bool ls_measure_queries(ls_query_rows rows, uint64_t *room, ls_query_figures *out);

#endif
