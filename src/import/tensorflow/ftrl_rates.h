/* FTRL computes each weight anew from its state, so going on with another rate would at once
 * rescale the model. v1 does not store the rate, but the same formula gives it away:
 *
 *     |linear| = l1 + |weight| × (√accumulator / learning_rate + 2 × l2)
 */
#ifndef LS_IMPORT_TENSORFLOW_FTRL_RATES_H
#define LS_IMPORT_TENSORFLOW_FTRL_RATES_H

#include "backend/weights.h"

typedef struct ls_ftrl_rates {
    double learning_rate, l1, l2;
} ls_ftrl_rates;

/* From the variables that `wanted` accepts, which FTRL must train. False unless some rates explain
 * every weight that was sampled, and there are enough of those to be sure. */
bool ls_recover_ftrl_rates(const ls_weights *weights, bool (*wanted)(const char *variable),
                           ls_ftrl_rates *out);

#endif
