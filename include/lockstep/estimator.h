/* Trains a model, canned or custom: data and a label in, a model out. */
#ifndef LOCKSTEP_ESTIMATOR_H
#define LOCKSTEP_ESTIMATOR_H

#include "lockstep/data.h"
#include "lockstep/model.h"
#include "lockstep/network.h"
#include "lockstep/outfeed.h"
#include "lockstep/report.h"
#include "lockstep/settings.h"

typedef struct ls_estimator ls_estimator;

/* The settings need `label`, unless the data is IDX. Without `model_dir`, which a cluster's chief
 * needs, training writes nothing, and only ls_estimator_model gives its result. */
LS_API ls_status ls_estimator_create(const ls_settings *settings, ls_estimator **out,
                                     ls_error *err);
LS_API void ls_estimator_destroy(ls_estimator *estimator);

/* Trains a custom model in place of the DNN. */
LS_API void ls_estimator_set_model_fn(ls_estimator *estimator, ls_model_fn *model_fn,
                                      void *context);

/* Sends the outputs of every `host_call_every_n_steps`th step to the function. */
LS_API void ls_estimator_set_host_call(ls_estimator *estimator, ls_host_call *call, void *context);

/* Rows to report on, at the end and every `eval_every` steps; they never steer training. They are
 * borrowed. On a cluster's evaluator task, ls_estimator_train scores them, and trains nothing. */
LS_API void ls_estimator_set_eval_data(ls_estimator *estimator, const ls_data *data);

/* Adds a hook. Listeners are called in the order in which they were added, on the training thread,
 * and only between loops of steps. The text under "event" says what happened; ignore kinds you do
 * not know. docs/reference/c-api.md lists them. The report lasts until the listener returns. If
 * there is no memory to add one, ls_estimator_train says so. */
typedef void ls_listener(void *context, const ls_report *event);
LS_API void ls_estimator_listen(ls_estimator *estimator, ls_listener *listener, void *context);

/* Trains to the end, from the model directory's newest checkpoint unless `overwrite` is set.
 * `validation` is NULL unless it should take the place of held-out rows. `out` may be NULL. On a
 * `ps` task it holds variables until the chief is done, and reads no data. */
LS_API ls_status ls_estimator_train(ls_estimator *estimator, const ls_data *data,
                                    const ls_data *validation, ls_report **out, ls_error *err);

/* Loads the model that the last call of ls_estimator_train gave, with any model_fn, as
 * ls_model_load does with these settings. It does not depend on the estimator staying. */
LS_API ls_status ls_estimator_model(const ls_estimator *estimator, const ls_settings *settings,
                                    ls_model **out, ls_error *err);

/* Ask training to save a checkpoint soon, and then to go on, to return LS_INTERRUPTED, or to end
 * as a success, as if its length had been reached. Safe from any thread, a listener or a signal
 * handler; the library installs no handlers of its own. */
LS_API void ls_estimator_request_save(ls_estimator *estimator);
LS_API void ls_estimator_request_stop(ls_estimator *estimator);
LS_API void ls_estimator_request_finish(ls_estimator *estimator);

#endif
