#include "train/warm_start/ftrl_state.h"

#include <stdlib.h>

#include "backend/param_store.h"
#include "base/math/functions.h"
#include "base/numbers.h"
#include "job/optimizer_settings.h"

enum { VALUE, ACCUMULATOR, LINEAR };

bool ls_ftrl_trains(ls_half half, const ls_variable_spec *variable)
{
    ls_half halves[2];
    const bool alone = ls_halves_of(half.job, halves) == 1;
    return (alone || ls_is_wide_variable(variable->name) == half.linear) &&
           variable->part_count > LINEAR && ls_half_is(half, "optimizer", "ftrl");
}

bool ls_ftrl_terms_agree(ls_half one, ls_half other)
{
    static const char *const terms[] = {"learning_rate", "learning_rate_power", "beta", "l1", "l2"};
    for (size_t i = 0; i < LS_COUNT(terms); i++)
        if (ls_half_number(one, terms[i]) != ls_half_number(other, terms[i])) return false;
    return true;
}

/* The update's last formula, solved for the linear term. Any within ±l1 gives a weight of 0. */
static float linear_term(const ls_optimizer *ftrl, float weight, float accumulator, float old)
{
    const float l1 = (float)ftrl->l1, power = (float)-ftrl->learning_rate_power;
    if (weight == 0) return fminf(fmaxf(old, -l1), l1);
    const float root = power == 0.5F ? sqrtf(accumulator)
                       : power == 0  ? 1
                                     : ls_exp(power * ls_log(accumulator));
    const double curvature = ((double)root + ftrl->beta) / ftrl->learning_rate + 2 * ftrl->l2;
    return (float)(-(double)weight * curvature - copysign(ftrl->l1, (double)weight));
}

static ls_status solve_chunk(void *ftrl, const ls_chunk *linear, ls_error *err)
{
    float *values = malloc(2 * linear->count * sizeof *values);
    if (!values) return ls_fail_memory(err);
    float *accumulators = values + linear->count;
    ls_status status = ls_chunk_get(linear, err);
    if (status == LS_OK) status = ls_stored_get(linear->stored, VALUE, linear->rows, values, err);
    if (status == LS_OK)
        status = ls_stored_get(linear->stored, ACCUMULATOR, linear->rows, accumulators, err);
    for (size_t i = 0; status == LS_OK && i < linear->count; i++)
        linear->values[i] = linear_term(ftrl, values[i], accumulators[i], linear->values[i]);
    free(values);
    return status == LS_OK ? ls_chunk_put(linear, err) : status;
}

ls_status ls_ftrl_keep_weights(ls_half half, const ls_weights *weights, ls_error *err)
{
    ls_optimizer ftrl = ls_optimizer_of(half);
    for (const ls_stored *stored = weights->variables; stored < weights->variables + weights->count;
         stored++)
        if (ls_ftrl_trains(half, stored->variable))
            LS_TRY(
                ls_visit_chunks(stored, LINEAR, ls_stored_duty(stored), solve_chunk, &ftrl, err));
    return LS_OK;
}
