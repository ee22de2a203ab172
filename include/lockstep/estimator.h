/* Trains a canned model: data and a label in, a model directory out. */
#ifndef LOCKSTEP_ESTIMATOR_H
#define LOCKSTEP_ESTIMATOR_H

#include "lockstep/data.h"
#include "lockstep/report.h"
#include "lockstep/settings.h"

typedef struct ls_estimator ls_estimator;

/* The settings need `model_dir` and, unless the data is IDX, `label`. */
LS_API ls_status ls_estimator_create(const ls_settings *settings, ls_estimator **out,
                                     ls_error *err);
LS_API void ls_estimator_destroy(ls_estimator *estimator);

/* Called on the training thread, between steps. The text under "event" says what happened; ignore
 * kinds you do not know. docs/api.md lists them. The report lasts until the listener returns. */
typedef void ls_listener(void *context, const ls_report *event);
LS_API void ls_estimator_listen(ls_estimator *estimator, ls_listener *listener, void *context);

/* Trains to the end, from the model directory's newest checkpoint if it has one. `validation` is
 * NULL unless it should take the place of held-out rows. `out` may be NULL. */
LS_API ls_status ls_estimator_train(ls_estimator *estimator, const ls_data *data,
                                    const ls_data *validation, ls_report **out, ls_error *err);

/* Ask training to save a checkpoint soon, and then to go on or to return LS_INTERRUPTED. Safe from
 * any thread, a listener or a signal handler; the library installs no handlers of its own. */
LS_API void ls_estimator_request_save(ls_estimator *estimator);
LS_API void ls_estimator_request_stop(ls_estimator *estimator);

#endif
