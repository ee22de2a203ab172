/* A regression's quantiles. Each has a logit of its own, which says how far it lies from the
 * prediction, and a shift that held-out rows give it. A row's quantiles are then sorted, so that
 * they cannot cross. */
#ifndef LS_MODEL_QUANTILES_H
#define LS_MODEL_QUANTILES_H

#include "model/head.h"

enum { LS_MOST_QUANTILES = 99 };

/* Checks the levels that the user gave, and lists them in rising order. */
ls_status ls_quantiles_sort(const json_t *given, json_t **out, ls_error *err);

/* Whether a stored head's levels and shifts are sound. */
bool ls_quantiles_are_valid(const ls_head *head);

static inline double ls_quantile_level(const ls_head *head, size_t index)
{
    return json_number_value(json_array_get(head->quantile_levels, index));
}

/* In the label's units. 0 until the head is calibrated. */
static inline double ls_quantile_shift(const ls_head *head, size_t index)
{
    return json_number_value(json_array_get(head->quantile_shifts, index));
}

/* Takes over a list with one for each quantile, and stores it in the description too. */
ls_status ls_set_quantile_shifts(ls_heads *heads, size_t number, json_t *shifts, ls_error *err);

/* Each row's pinball loss, from all the network's logits. */
ls_tensor *ls_quantile_losses(const ls_head *head, ls_graph *graph, ls_tensor *logits,
                              ls_tensor *labels);

/* A row's quantiles in the label's units. The head's own logits start at `logits`. */
void ls_quantiles_of(const ls_head *head, const float *logits, double *out);

#endif
