/* A custom loop's variables, as a checkpoint with no heads or columns. */
#include "graph/optimizer.h"
#include "lockstep/version.h"
#include "store/checkpoint.h"
#include "strategy/strategy.h"

static ls_status check_target(const char *path, ls_error *err)
{
    if (ls_is_vacant(path)) return LS_OK;
    ls_tensor_file *file = NULL;
    const ls_status status = ls_tensor_file_open(path, false, &file, NULL);
    const bool earlier = file && ls_json_text_is(file->description, "model", "variables");
    ls_tensor_file_close(file);
    if (status == LS_OUT_OF_MEMORY) return ls_fail_memory(err);
    if (earlier) return LS_OK;
    return ls_refuse(
        err, "{file:%s} is not a file of saved variables; remove it, or save somewhere else", path);
}

static ls_status write_file(const ls_strategy *strategy, const char *path, uint64_t step,
                            ls_error *err)
{
    LS_TRY(ls_require_local(path, err));
    LS_TRY(check_target(path, err));
    LS_TRY(ls_exec_context_fetch_all(&strategy->exec, strategy->weights, err));
    json_t *description = json_pack("{ss ss sI}", "release", ls_version(), "model", "variables",
                                    "step", (json_int_t)step);
    const ls_status status = description
                                 ? ls_checkpoint_write(path, description, strategy->weights, err)
                                 : ls_fail_memory(err);
    json_decref(description);
    return status;
}

ls_status ls_strategy_save(ls_strategy *strategy, const char *path, uint64_t step, ls_error *err)
{
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (!path) return ls_fail_null(err, "the path");
    if (strategy->weights->count == 0 || step > INT64_MAX)
        return ls_refuse(err, "saving needs at least one variable, and a step below 2^63");
    if (ls_is_async_worker(&strategy->placement)) return LS_OK;
    LS_TRY(ls_strategy_require_rest(strategy, __func__, err));
    LS_TRY(ls_strategy_settle_variables(strategy, err));
    ls_error own = {0};
    if (ls_comm_is_leader(strategy->exec.comm)) own.status = write_file(strategy, path, step, &own);
    return ls_strategy_checked_gather(strategy, (ls_call_id){.call = __func__, .subject = step},
                                      &own, NULL, NULL, err);
}

/* A program that only scores may leave out the optimizer's state. */
static bool is_wanted(const ls_weights *weights, const char *name)
{
    if (ls_dictionary_find(&weights->part_names, ls_text_of(name)) >= 0) return true;
    const char *slash = strrchr(name, '/');
    const int32_t index =
        slash ? ls_dictionary_find(&weights->names, (ls_text){name, (size_t)(slash - name)}) : -1;
    return index >= 0 && weights->variables[index].variable->part_count == 1 &&
           ls_is_optimizer_part(slash + 1);
}

static ls_status restore(ls_strategy *strategy, const ls_tensor_file *file, ls_error *err)
{
    for (size_t i = 0; i < strategy->weights->count; i++)
        LS_TRY(ls_checkpoint_check_variable(file, strategy->weights->variables[i].variable, err));
    for (void *each = json_object_iter(file->header); each;
         each = json_object_iter_next(file->header, each))
        if (strcmp(json_object_iter_key(each), "__metadata__") != 0 &&
            !is_wanted(strategy->weights, json_object_iter_key(each)))
            return ls_fail(
                err, LS_CONFLICT,
                "{file:%s} has a tensor '%s' that would be lost; make every variable, with the "
                "same optimizer, before restoring",
                file->path, json_object_iter_key(each));
    LS_TRY(ls_checkpoint_restore(file, true, strategy->weights, err));
    return ls_strategy_spread_variables(strategy, err);
}

ls_status ls_strategy_restore(ls_strategy *strategy, const char *path, uint64_t *step,
                              ls_error *err)
{
    if (step) *step = 0;
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (!path) return ls_fail_null(err, "the path");
    if (strategy->weights->count == 0)
        return ls_refuse(err, "make the variables before restoring them");
    if (ls_is_async_worker(&strategy->placement)) return LS_OK;
    LS_TRY(ls_strategy_require_rest(strategy, __func__, err));
    ls_tensor_file *file = NULL;
    ls_error own = {0};
    if (ls_comm_is_leader(strategy->exec.comm))
        own.status = ls_tensor_file_open(path, true, &file, &own);
    ls_status status =
        ls_strategy_checked_gather(strategy, (ls_call_id){.call = __func__}, &own, NULL, NULL, err);
    if (status == LS_OK) status = ls_tensor_file_share(strategy->exec.comm, &file, err);
    if (status == LS_OK)
        status = file ? restore(strategy, file, err) : ls_fail_malformed(err, "the chief");
    if (step && status == LS_OK)
        *step = (uint64_t)json_integer_value(json_object_get(file->description, "step"));
    ls_tensor_file_close(file);
    return status;
}
