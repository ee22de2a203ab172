/* An own loop's variables, as a checkpoint with no head or columns. */
#include "distribute/variable.h"
#include "lockstep/version.h"
#include "store/checkpoint.h"

ls_status ls_strategy_save(ls_strategy *strategy, const char *path, uint64_t step, ls_error *err)
{
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (!path) return ls_fail_null(err, "the path");
    if (strategy->weights->count == 0 || step > INT64_MAX)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "saving needs at least one variable, and a step below 2^63");
    LS_TRY(ls_require_local(path, err));
    LS_TRY(ls_strategy_settle_variables(strategy, err));
    json_t *description = json_pack("{ss ss sI}", "release", ls_version(), "model", "variables",
                                    "step", (json_int_t)step);
    const ls_status status = description
                                 ? ls_checkpoint_write(path, description, strategy->weights, err)
                                 : ls_fail_memory(err);
    json_decref(description);
    return status;
}

static ls_status restore(ls_strategy *strategy, const ls_tensor_file *file, ls_error *err)
{
    for (size_t i = 0; i < strategy->weights->count; i++)
        LS_TRY(ls_checkpoint_check_variable(file, strategy->weights->variables[i].variable, err));
    LS_TRY(ls_checkpoint_restore(file, false, strategy->weights, err));
    ls_strategy_spread_variables(strategy);
    return LS_OK;
}

ls_status ls_strategy_restore(ls_strategy *strategy, const char *path, uint64_t *step,
                              ls_error *err)
{
    if (step) *step = 0;
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (!path) return ls_fail_null(err, "the path");
    if (strategy->weights->count == 0)
        return ls_fail(err, LS_INVALID_ARGUMENT, "make the variables before restoring them");
    ls_tensor_file *file = NULL;
    LS_TRY(ls_tensor_file_open(path, true, &file, err));
    const ls_status status = restore(strategy, file, err);
    if (step && status == LS_OK)
        *step = (uint64_t)json_integer_value(json_object_get(file->description, "step"));
    ls_tensor_file_close(file);
    return status;
}
