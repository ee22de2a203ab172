/* The metrics of a retrieval. Each row's item is ranked among all the distinct items of the rows,
 * so they owe nothing to a batch. */
#ifndef LS_SCORE_RETRIEVAL_MATCH_METRICS_H
#define LS_SCORE_RETRIEVAL_MATCH_METRICS_H

#include "score/scoring.h"

/* Runs the rows twice: for the items' vectors, and then for the users'. */
ls_status ls_measure_matches(ls_scoring *scoring, const ls_encoded *dataset, json_t **out,
                             ls_error *err);

#endif
