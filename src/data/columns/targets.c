#include "data/columns/targets.h"

const json_t *ls_target_with(const json_t *targets, const char *role, const char *column)
{
    for (size_t i = 0; i < json_array_size(targets); i++)
        if (ls_json_text_is(json_array_get(targets, i), role, column))
            return json_array_get(targets, i);
    return NULL;
}

bool ls_target_is_quantity(const json_t *target)
{
    return ls_json_text_is(target, "task", "regression") ||
           ls_json_text_is(target, "task", "poisson") ||
           ls_json_text_is(target, "task", "logistic") ||
           (json_object_get(target, "label_dimension") && !json_object_get(target, "task"));
}

bool ls_target_has_lists(const json_t *target)
{
    return ls_json_text_is(target, "task", "multilabel") ||
           json_integer_value(json_object_get(target, "label_dimension")) > 1;
}
