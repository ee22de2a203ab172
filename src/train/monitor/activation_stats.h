/* Statistics of a model's activations during training. They take a scoring pass of their own, so
 * the training steps are planned and run the same with or without them. */
#ifndef LS_TRAIN_MONITOR_ACTIVATION_STATS_H
#define LS_TRAIN_MONITOR_ACTIVATION_STATS_H

#include "train/monitor/summary.h"
#include "train/session.h"

/* Adds each layer's activations on a few training rows, and a linear model's bias and sparsity.
 * It involves no other worker. The weights must have taken `step` steps, at least one just now. */
ls_status ls_add_activation_stats(const ls_session *session, uint64_t step, ls_summary *summary,
                                  ls_error *err);

#endif
