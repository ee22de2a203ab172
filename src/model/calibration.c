#include "model/calibration.h"

#include "base/math/functions.h"
#include "model/quantiles.h"

bool ls_takes_logit_scale(const ls_spec *spec)
{
    const ls_head *head = spec->heads.list;
    return !spec->custom.build && spec->features.deep_count > 0 && spec->heads.count == 1 &&
           head->label_width == 1 && (head->task == LS_BINARY || head->task == LS_MULTICLASS);
}

/* The mean of the logits, weighed by their probabilities under the factor. */
static double expected_logit(const float *logits, size_t count, float scale)
{
    if (count == 1) return (double)ls_sigmoid(scale * *logits) * (double)*logits;
    const float most = logits[ls_most_likely_class(logits, count)];
    double sum = 0, weighed = 0;
    for (size_t i = 0; i < count; i++) {
        const double share = (double)ls_exp(scale * (logits[i] - most));
        sum += share;
        weighed += share * (double)logits[i];
    }
    return weighed / sum;
}

/* The loss is convex in the factor, so its least is where this derivative is 0. */
static double slope_at(const ls_head *head, const float *logits, const ls_encoded *rows,
                       size_t stride, float scale)
{
    const ls_labels *labels = rows->head_labels;
    const size_t count = head->logits.count;
    double slope = 0;
    for (size_t row = 0; row < rows->examples.rows; row += stride, logits += count) {
        const double label = labels->values[row],
                     weight = labels->weights ? labels->weights[row] : 1;
        if (weight == 0 || label == LS_UNKNOWN_CLASS) continue;
        const double own = count == 1 ? label * (double)*logits : (double)logits[(size_t)label];
        slope += weight * (expected_logit(logits, count, scale) - own);
    }
    return slope;
}

float ls_fit_logit_scale(const ls_head *head, const float *logits, const ls_encoded *rows,
                         size_t stride)
{
    enum { HALVINGS = 6 };
    float low = 0.25F, high = 1;
    if (!(slope_at(head, logits, rows, stride, high) > 0)) return high;
    for (int i = 0; i < HALVINGS; i++) {
        const float middle = (low + high) / 2;
        *(slope_at(head, logits, rows, stride, middle) > 0 ? &high : &low) = middle;
    }
    return high;
}

ls_status ls_set_logit_scale(ls_heads *heads, float scale, ls_error *err)
{
    heads->list->logit_scale = scale;
    return json_object_set_new(json_array_get(heads->description, 0), "logit_scale",
                               json_real((double)scale)) == 0
               ? LS_OK
               : ls_fail_memory(err);
}

ls_status ls_copy_calibration(ls_heads *heads, const json_t *description, ls_error *err)
{
    for (size_t i = 0; i < heads->count; i++) {
        const json_t *shifts = json_object_get(json_array_get(description, i), "quantile_shifts");
        if (shifts && heads->list[i].quantile_levels)
            LS_TRY(ls_set_quantile_shifts(heads, i, json_deep_copy(shifts), err));
    }
    const json_t *scale = json_object_get(json_array_get(description, 0), "logit_scale");
    return scale ? ls_set_logit_scale(heads, (float)json_number_value(scale), err) : LS_OK;
}
