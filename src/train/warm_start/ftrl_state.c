#include "train/warm_start/ftrl_state.h"

#include <stdlib.h>

#include "backend/param_store.h"
#include "base/math/functions.h"
#include "base/numbers.h"
#include "job/optimizer_settings.h"

enum { VALUE, ACCUMULATOR, LINEAR };

bool ls_ftrl_trains(ls_tower tower, const ls_variable_spec *variable)
{
    ls_tower towers[2];
    const bool alone = ls_towers_of(tower.job, towers) == 1;
    return (alone || ls_is_wide_variable(variable->name) == tower.linear) &&
           variable->part_count > LINEAR && ls_tower_is(tower, "optimizer", "ftrl");
}

bool ls_ftrl_terms_agree(ls_tower one, ls_tower other)
{
    static const char *const terms[] = {"learning_rate", "learning_rate_power", "beta", "l1", "l2"};
    for (size_t i = 0; i < LS_COUNT(terms); i++)
        if (ls_tower_number(one, terms[i]) != ls_tower_number(other, terms[i])) return false;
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

static ls_status solve_block(void *ftrl, const ls_variable_block *linear, ls_error *err)
{
    float *values = malloc(2 * linear->count * sizeof *values);
    if (!values) return ls_fail_memory(err);
    float *accumulators = values + linear->count;
    ls_status status = ls_variable_block_get(linear, err);
    if (status == LS_OK)
        status = ls_variable_buffer_get(linear->buffer, VALUE, linear->rows, values, err);
    if (status == LS_OK)
        status =
            ls_variable_buffer_get(linear->buffer, ACCUMULATOR, linear->rows, accumulators, err);
    for (size_t i = 0; status == LS_OK && i < linear->count; i++)
        linear->values[i] = linear_term(ftrl, values[i], accumulators[i], linear->values[i]);
    free(values);
    return status == LS_OK ? ls_variable_block_put(linear, err) : status;
}

ls_status ls_ftrl_keep_weights(ls_tower tower, const ls_weights *weights, ls_error *err)
{
    ls_optimizer ftrl = ls_optimizer_of(tower);
    for (const ls_variable_buffer *buffer = weights->variables;
         buffer < weights->variables + weights->count; buffer++)
        if (ls_ftrl_trains(tower, buffer->variable))
            LS_TRY(ls_visit_blocks(buffer, LINEAR, ls_variable_buffer_owned_rows(buffer),
                                   solve_block, &ftrl, err));
    return LS_OK;
}
