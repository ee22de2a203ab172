/* This process as one task of a cluster, which the environment describes. Under the multi-worker
 * strategy, every worker must make the same calls of estimators, models and strategies, in the same
 * order, and keep only one of the three open at a time. */
#ifndef LOCKSTEP_CLUSTER_H
#define LOCKSTEP_CLUSTER_H

#include "lockstep/estimator.h"
#include "lockstep/report.h"
#include "lockstep/settings.h"

/* Says what these settings make of this process. It loads no plugin and contacts nobody, but may
 * ask gcloud about a TPU's name. The keys are `strategy`, `task` (its name), `role` ("chief",
 * "worker", "server" or "evaluator"; a process alone is the chief), `rank`, `workers`, `servers`,
 * `replicas` (unless a TPU's cores will decide), `threads`, `input_mode`, `reads_data`, lists of
 * `warnings` and `training_warnings`, any `model_dir` that TF_CONFIG gives, any `min_workers`, and
 * any `tpu_source`, which says what named the TPU. */
LS_API ls_status ls_task_describe(const ls_settings *settings, ls_report **out, ls_error *err);

/* Serves this task's devices to one client after another, at its address in TF_CONFIG. A client
 * must have the same secret. It reads `threads`, `timeout` and the plugin's settings, and returns
 * only if it cannot serve.
 *
 * The listener, unless NULL, is called on this thread. Its events are "listening" (with `task` and
 * `address`), "session_start" (`client`), "session_end" (`client`, and the reason as `message`) and
 * "refusal" (`message`, and `client` if it is of this release).
 *
 * On a `ps` task it is a parameter server instead, and returns when the chief's job ends. Its one
 * event is "serving" (`task`, and the chief as `client`). */
LS_API ls_status ls_worker_serve(const ls_settings *settings, ls_listener *listener, void *context,
                                 ls_error *err);

#endif
