#ifndef LS_STRATEGY_FUNCTION_H
#define LS_STRATEGY_FUNCTION_H

#include "lockstep/function.h"
#include "strategy/strategy.h"

struct ls_function {
    ls_strategy *strategy;
    ls_program program;
    ls_executable *plan;
    size_t number;            /* its place in the strategy, which is the same on every worker */
    const ls_tensor **inputs; /* in the order of their feeds */
    float **input_rows;       /* for each, room for the global batch */
    ls_batch batch;
    double learning_rate;
    bool has_gradients; /* they are computed, and not yet applied */
};

#endif
