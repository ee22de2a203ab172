/* Where the time of a step goes on the CPU. */
#ifndef LS_BACKEND_PROFILE_H
#define LS_BACKEND_PROFILE_H

#include "base/json.h"
#include "graph/graph.h"

typedef enum ls_activity {
    LS_GATHERING,
    LS_FORWARD_PRODUCTS,
    LS_BACKWARD_PRODUCTS,
    LS_WEIGHT_GRADIENTS,
    LS_OPTIMIZER,
    LS_TABLE_UPDATES,
    LS_OTHER_OPS
} ls_activity;

enum { LS_ACTIVITY_COUNT = LS_OTHER_OPS + 1 };

/* Summed over the threads. Starts as {0}. */
typedef struct ls_step_times {
    double seconds[LS_ACTIVITY_COUNT];
} ls_step_times;

/* `op` may be NULL, for the copying of an output. */
ls_activity ls_activity_of(const ls_tensor *op);

/* Each activity's share of the `total`, and the rest as `waiting`. NULL when out of memory. */
json_t *ls_step_times_describe(const ls_step_times *profile, double total);

#endif
