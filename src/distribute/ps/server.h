/* A parameter server: it holds slices for one chief's job, and ends with it. */
#ifndef LS_DISTRIBUTE_PS_SERVER_H
#define LS_DISTRIBUTE_PS_SERVER_H

#include <stdatomic.h>

#include "distribute/placement/placement.h"
#include "lockstep/estimator.h"

/* Once `stopping` is set, it asks the chief to save and stop. That and the listener may be NULL.
 * The one event is "serving", when the chief has come. */
ls_status ls_server_run(const ls_placement *placement, const atomic_bool *stopping,
                        ls_listener *listener, void *context, ls_error *err);

#endif
