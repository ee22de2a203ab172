/* A regression's absolute and Huber losses, which heed far labels less than the squared one. */
#ifndef LS_MODEL_ROBUST_LOSS_H
#define LS_MODEL_ROBUST_LOSS_H

#include "data/schema/statistics.h"
#include "model/head.h"

/* Replaces the label's mean and deviation by its median and a spread that outliers leave alone.
 * They would otherwise squeeze all the other labels into a sliver of the logits' range. */
ls_status ls_make_moments_robust(const ls_schema *schema, const ls_field *label,
                                 ls_moments *moments, ls_error *err);

/* The losses of errors in standard scores. */
ls_tensor *ls_robust_losses(const ls_head *head, ls_graph *graph, ls_tensor *errors);

/* The loss of one error in the label's units, and a positive multiple of its slope. */
double ls_robust_loss(const ls_head *head, double error);
double ls_robust_slope(const ls_head *head, double error);

#endif
