/* A look inside a model that is training. It is a scoring pass of its own, so the steps are planned
 * and run as if nobody were looking. */
#ifndef LS_TRAIN_MONITOR_ACTIVATION_STATS_H
#define LS_TRAIN_MONITOR_ACTIVATION_STATS_H

#include "train/monitor/summary.h"
#include "train/session.h"

/* Adds each layer's activations on a few training rows, and a linear model's bias and sparsity.
 * It involves no other worker. The weights must have taken `step` steps, at least one just now. */
ls_status ls_probe(const ls_session *session, uint64_t step, ls_summary *summary, ls_error *err);

#endif
