/* Brings in a model that one of TensorFlow's canned estimators trained, in its v1 or v2 form. */
#ifndef LOCKSTEP_IMPORT_H
#define LOCKSTEP_IMPORT_H

#include "lockstep/report.h"
#include "lockstep/settings.h"

/* `path` is the estimator's model directory, one checkpoint's prefix, or a SavedModel. The settings
 * give a `model_dir`, which must be new or empty. It gets the weights, the optimizer state and the
 * step, under `compat` tensorflow. What the settings leave out is taken from the graph and the
 * checkpoint, and settings that do not fit those give LS_CONFLICT. With no graph, the settings must
 * give the feature columns and the activation.
 *
 * `out` may be NULL. The report has the `checkpoint` that was read, its `graph` or null, its `api`
 * (v1 or v2), `step`, `model`, `heads`, `settings`, `variables`, `weights_digest`, and `notes`: a
 * line for each thing that had to be assumed or left behind, which the user should read. */
LS_API ls_status ls_import(const char *path, const ls_settings *settings, ls_report **out,
                           ls_error *err);

#endif
