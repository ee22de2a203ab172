#ifndef LS_STRATEGY_VARIABLE_H
#define LS_STRATEGY_VARIABLE_H

#include "lockstep/variable.h"
#include "strategy/strategy.h"

struct ls_variable {
    ls_strategy *strategy;
    const ls_variable_buffer
        *buffer;   /* for sync-on-read, only the logical tensor on its way to or from a file */
    size_t number; /* its place in the strategy, which is the same on every worker */
    ls_aggregation aggregation;
    float *locals; /* for sync-on-read, each replica's copy; else NULL */
    const char **names;
    size_t component_count;
};

/* Gives memory, initial values and a handle to those of the graph's variables that are new. */
ls_status ls_strategy_adopt_variables(ls_strategy *strategy, const ls_graph *graph, ls_error *err);

/* Move the sync-on-read variables into the strategy's weights for saving, and back out. */
ls_status ls_strategy_settle_variables(ls_strategy *strategy, ls_error *err);
ls_status ls_strategy_spread_variables(ls_strategy *strategy, ls_error *err);

#endif
