#include "train/warm_start/ftrl_state.h"

#include <stdlib.h>

#include "backend/param_store.h"
#include "base/math/functions.h"
#include "job/resolve/resolve.h"

enum { VALUE, ACCUMULATOR, LINEAR };

static bool is_trained(const ls_job *job, const ls_tower *tower, const ls_variable_spec *variable)
{
    return (job->tower_count == 1 || ls_is_wide_variable(variable->name) == tower->linear) &&
           variable->part_count > LINEAR && tower->optimizer.rule == LS_FTRL;
}

/* Whether both would compute the same weights from one state. */
static bool terms_agree(const ls_optimizer *one, const ls_optimizer *other)
{
    return one->learning_rate == other->learning_rate &&
           one->learning_rate_power == other->learning_rate_power && one->beta == other->beta &&
           one->l1 == other->l1 && one->l2 == other->l2;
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

ls_status ls_ftrl_keep_weights(const ls_job *job, const ls_tower *tower, const ls_weights *weights,
                               ls_error *err)
{
    ls_optimizer ftrl = tower->optimizer;
    for (const ls_variable_buffer *buffer = weights->variables;
         buffer < weights->variables + weights->count; buffer++)
        if (is_trained(job, tower, buffer->variable))
            LS_TRY(ls_visit_blocks(buffer, LINEAR, ls_variable_buffer_owned_rows(buffer),
                                   solve_block, &ftrl, err));
    return LS_OK;
}

ls_status ls_ftrl_take_over(const ls_job *job, const json_t *continued, const ls_weights *weights,
                            ls_error *err)
{
    const ls_job *old = NULL;
    if (continued) LS_TRY(ls_job_resolve(&(ls_job_inputs){.stored = continued}, &old, err));
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < job->tower_count; i++)
        if (!old || !terms_agree(&job->towers[i].optimizer, &old->towers[i].optimizer))
            status = ls_ftrl_keep_weights(job, &job->towers[i], weights, err);
    ls_job_destroy(old);
    return status;
}

bool ls_ftrl_trains_loaded(const ls_job *job, const ls_weights *weights, const json_t *report)
{
    for (size_t i = 0; i < json_array_size(report); i++) {
        const json_t *entry = json_array_get(report, i);
        if (json_integer_value(json_object_get(entry, "loaded")) == 0) continue;
        const ls_variable_buffer *buffer = ls_weights_find(weights, ls_json_text(entry, "name"));
        for (size_t tower = 0; buffer && tower < job->tower_count; tower++)
            if (is_trained(job, &job->towers[tower], buffer->variable)) return true;
    }
    return false;
}
