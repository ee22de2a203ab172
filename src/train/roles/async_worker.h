/* A worker other than the chief, in a job with parameter servers. It keeps no state: it opens the
 * chief's run as if to resume it, and takes the steps that are leased to it. */
#ifndef LS_TRAIN_ROLES_ASYNC_WORKER_H
#define LS_TRAIN_ROLES_ASYNC_WORKER_H

#include "train/estimator.h"
#include "train/session.h"

/* The request has the settings, the open cluster context, the data and any model. Gives the chief's
 * report. The estimator, unless NULL, hears of the start and may ask it to stop. */
ls_status ls_train_as_async_worker(ls_state_request request, const ls_estimator *estimator,
                                   json_t **out, ls_error *err);

#endif
