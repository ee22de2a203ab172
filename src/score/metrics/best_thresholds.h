/* Finds the thresholds with the best F1 and with the least cost, among all that part the rows. */
#ifndef LS_SCORE_METRICS_BEST_THRESHOLDS_H
#define LS_SCORE_METRICS_BEST_THRESHOLDS_H

#include "base/json.h"
#include "score/metrics/areas.h"

/* Of one wrong call. Both are 0 if the user gave none. */
typedef struct ls_error_costs {
    double false_positive, false_negative;
} ls_error_costs;

typedef struct ls_threshold_search {
    double positives, negatives; /* the weights of all the rows */
    ls_error_costs costs;
    ls_cut for_f1, for_cost;
} ls_threshold_search;

ls_threshold_search ls_threshold_search_begin(double positives, double negatives,
                                              ls_error_costs costs);

/* Takes a search through the cuts of logits. Of two that are as good, the higher threshold wins. */
void ls_threshold_search_try(void *context, const ls_cut *cut);

/* The mean cost of a row, where these weights of each class are called positive. */
double ls_cost_of_calls(const ls_threshold_search *search, double positives, double negatives);

/* An object with `f1`, and `cost` if there are costs. NULL when out of memory. */
json_t *ls_threshold_search_report(const ls_threshold_search *search);

#endif
