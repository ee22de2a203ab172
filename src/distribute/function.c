/* Runs a function for the replicas. They pool their rows, so the step is the one that a single
 * replica would take. */
#include "distribute/function.h"

#include "distribute/replica.h"
#include "distribute/variable.h"

typedef struct request {
    ls_function *function;
    ls_array *const *inputs;
    ls_array **outputs;
    ls_range rows; /* of the global batch */
} request;

static ls_status count_rows(const request *from, size_t replica, size_t *rows, ls_error *err)
{
    const ls_function *function = from->function;
    *rows = ls_array_rows(from->inputs[0]);
    for (size_t i = 0; i < function->program.graph->feed_count; i++) {
        const ls_array *given = from->inputs[i];
        const ls_tensor *input = function->inputs[i];
        if (!given)
            return ls_fail(err, LS_INVALID_ARGUMENT, "input %zu of replica %zu is NULL", i,
                           replica);
        if (given->holds_ids != (input->op == LS_OP_IDS) || given->columns != input->columns ||
            given->rows != *rows)
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "input %zu of replica %zu is %s of shape [%zu, %zu], and must be %s of "
                           "shape [%zu, %zu]",
                           i, replica, given->holds_ids ? "ids" : "floats", given->rows,
                           given->columns, input->op == LS_OP_IDS ? "ids" : "floats", *rows,
                           input->columns);
    }
    return LS_OK;
}

static ls_status place_rows(ls_function *function, ls_meeting *const *all, ls_error *err)
{
    const ls_placement *placement = &function->strategy->placement;
    size_t total = 0;
    for (size_t i = 0; i < placement->replica_count; i++) {
        request *each = all[i]->extra;
        each->rows.first = total;
        LS_TRY(count_rows(each, ls_placement_replica(placement, i), &each->rows.count, err));
        total += each->rows.count;
    }
    function->batch.row_count = total;
    if (total > 0 && total <= function->program.batch_size) return LS_OK;
    return ls_fail(
        err, LS_INVALID_ARGUMENT,
        "the replicas gave %zu rows in all, and the function takes 1 to its batch_size of %zu",
        total, function->program.batch_size);
}

static bool hand_out(const ls_function *function, const request *to)
{
    bool whole = true;
    for (size_t i = 0; to->outputs && i < function->program.output_count; i++) {
        const ls_tensor *output = function->program.outputs[i];
        const ls_range rows = output->rows == LS_BATCH ? to->rows : (ls_range){0, output->rows};
        to->outputs[i] = ls_array_create(rows.count, output->columns,
                                         function->batch.outputs[i] + rows.first * output->columns);
        whole &= to->outputs[i] != NULL;
    }
    return whole;
}

static ls_status compute(ls_strategy *strategy, ls_meeting *const *all, const ls_value *arguments,
                         ls_error *err)
{
    (void)strategy;
    ls_function *function = ((request *)all[0]->extra)->function;
    function->has_gradients = false;
    LS_TRY(place_rows(function, all, err));
    for (size_t replica = 0; replica < arguments->count; replica++) {
        const request *from = all[replica]->extra;
        for (size_t i = 0; i < function->program.graph->feed_count; i++)
            memcpy(function->input_rows[i] + from->rows.first * from->inputs[i]->columns,
                   from->inputs[i]->cells, ls_array_size(from->inputs[i]) * sizeof(float));
    }
    function->batch.step = all[0]->detail;
    function->has_gradients = function->program.deferred_writes;
    if (function->has_gradients)
        ls_plan_compute(function->plan, &function->batch);
    else
        ls_plan_run(function->plan, &function->batch, 1);
    bool whole = true;
    for (size_t replica = 0; replica < arguments->count; replica++)
        whole &= hand_out(function, all[replica]->extra);
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status check_owner(const ls_replica *replica, const ls_function *function, ls_error *err)
{
    if (replica && function && replica->strategy == function->strategy) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "the replica or the function is NULL, or they belong to different strategies");
}

ls_status ls_replica_compute(ls_replica *replica, ls_function *function, uint64_t step,
                             ls_array *const *inputs, ls_array **outputs, ls_error *err)
{
    LS_TRY(check_owner(replica, function, err));
    const size_t count = outputs ? function->program.output_count : 0;
    for (size_t i = 0; i < count; i++)
        outputs[i] = NULL;
    if (!inputs) return ls_fail_null(err, "the list of inputs");
    const ls_status status = ls_replica_meet(replica,
                                             (ls_meeting){__func__, function, step, compute, NULL,
                                                          &(request){function, inputs, outputs}},
                                             NULL, err);
    for (size_t i = 0; status != LS_OK && i < count; i++) {
        ls_array_destroy(outputs[i]);
        outputs[i] = NULL;
    }
    return status;
}

static ls_status require_gradients(const ls_function *function, ls_error *err)
{
    if (function->has_gradients) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   function->program.deferred_writes
                       ? "there are no gradients until the next ls_replica_compute"
                       : "the function was compiled without a loss");
}

static ls_status apply(ls_strategy *strategy, ls_meeting *const *all, const ls_value *arguments,
                       ls_error *err)
{
    (void)strategy, (void)arguments;
    ls_function *function = all[0]->extra;
    LS_TRY(require_gradients(function, err));
    function->has_gradients = false;
    ls_plan_write(function->plan, &function->batch);
    return LS_OK;
}

ls_status ls_replica_apply_gradients(ls_replica *replica, ls_function *function, ls_error *err)
{
    LS_TRY(check_owner(replica, function, err));
    return ls_replica_meet(replica, (ls_meeting){__func__, function, 0, apply, NULL, function},
                           NULL, err);
}

static ls_status find_gradient(const ls_function *function, const ls_variable *variable,
                               const ls_tensor **out, ls_error *err)
{
    if (!function || !variable)
        return ls_fail(err, LS_INVALID_ARGUMENT, "the function or the variable is NULL");
    LS_TRY(require_gradients(function, err));
    const ls_variable_spec *spec = variable->stored->variable;
    const ls_tensor *write = spec->writer;
    if (!write || write->graph != function->program.graph || write->op != LS_OP_APPLY)
        return ls_fail(err, LS_INVALID_ARGUMENT, "the function's loss has no gradient for '%s'",
                       spec->name);
    if (spec->kind == LS_TABLE)
        return ls_fail(err, LS_INVALID_ARGUMENT, "'%s' is a table, and its gradient is sparse",
                       spec->name);
    *out = write->operands[0];
    return LS_OK;
}

ls_status ls_function_gradient(const ls_function *function, const ls_variable *variable,
                               ls_array **out, ls_error *err)
{
    if (!out) return ls_fail_null(err, "out");
    *out = NULL;
    const ls_tensor *gradient = NULL;
    LS_TRY(find_gradient(function, variable, &gradient, err));
    *out = ls_array_allocate(gradient->rows, gradient->columns, false);
    if (!*out) return ls_fail_memory(err);
    ls_view_read(ls_plan_stored(function->plan, gradient), gradient->rows, gradient->columns,
                 (*out)->cells, gradient->columns);
    return LS_OK;
}

ls_status ls_function_set_gradient(ls_function *function, const ls_variable *variable,
                                   const ls_array *gradient, ls_error *err)
{
    const ls_tensor *place = NULL;
    LS_TRY(find_gradient(function, variable, &place, err));
    LS_TRY(ls_strategy_require_context(function->strategy, __func__, err));
    if (!ls_array_values(gradient) || gradient->rows != place->rows ||
        gradient->columns != place->columns)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "the gradient of '%s' must be floats of shape [%zu, %zu]",
                       variable->names[0], place->rows, place->columns);
    ls_view_write(ls_plan_stored(function->plan, place), place->rows, place->columns,
                  gradient->cells);
    return LS_OK;
}
