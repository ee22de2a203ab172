/* An estimator, and the roles in which a task may run it. */
#ifndef LS_TRAIN_ESTIMATOR_H
#define LS_TRAIN_ESTIMATOR_H

#include <stdatomic.h>

#include "base/os/atomic_file.h"
#include "distribute/placement/placement.h"
#include "lockstep/estimator.h"
#include "model/spec.h"
#include "train/session.h"

struct ls_estimator {
    ls_settings *settings;
    const ls_job *options;  /* those settings alone, with no data or checkpoint */
    const char *directory;  /* or NULL, and then */
    ls_atomic_file *memory; /* has the checkpoint to predict with, once there is one, */
    ls_access access;       /* whose exports get this */
    ls_placement placement;
    ls_custom_model custom;
    const ls_data *eval_data;
    ls_host_call *host_call;
    void *host_context;
    ls_buffer listeners;
    bool lost_listener; /* for want of memory */
    atomic_bool save_requested, stop_requested, finish_requested;
};

/* Gives the report of ls_estimator_train. */
ls_status ls_train(ls_estimator *estimator, const ls_data *data, const ls_data *validation,
                   json_t **out, ls_error *err);

/* The same for an evaluator task. */
ls_status ls_evaluate_for_chief(ls_estimator *estimator, json_t **out, ls_error *err);

/* Takes the event over. One that ran out of memory is dropped, as it is only news. */
void ls_estimator_emit(const ls_estimator *estimator, json_t *event);
void ls_estimator_warn(void *estimator, const char *message);

/* A worker other than the chief, in a job with parameter servers. It keeps no state: it opens the
 * chief's run as if to resume it, and takes the steps that are leased to it. */

/* The request has the settings, the open cluster context, the data and any model. Gives the chief's
 * report. The estimator, unless NULL, hears of the start and may ask it to stop. */
ls_status ls_train_as_async_worker(ls_state_request request, const ls_estimator *estimator,
                                   json_t **out, ls_error *err);

#endif
