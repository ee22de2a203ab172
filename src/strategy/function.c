/* Runs a function for the replicas. They pool their rows, so the step is the one that a single
 * replica would take. */
#include "strategy/function.h"

#include "base/checksum.h"
#include "strategy/replica.h"
#include "strategy/variable.h"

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

/* Gives each replica's count of rows, as an array with no columns. */
static ls_status count_local_rows(const ls_placement *placement, ls_rendezvous *const *all,
                                  ls_value *counts, ls_error *err)
{
    for (size_t i = 0; i < counts->count; i++) {
        request *each = all[i]->extra;
        LS_TRY(count_rows(each, ls_placement_replica(placement, i), &each->rows.count, err));
        counts->arrays[i] = ls_array_allocate(each->rows.count, 0, false);
        if (!counts->arrays[i]) return ls_fail_memory(err);
    }
    return LS_OK;
}

/* Rows never travel between workers, so each must have just those of its own grains. */
static ls_status check_cut(const ls_function *function, const ls_value *counts, ls_error *err)
{
    const ls_placement *placement = &function->strategy->placement;
    const size_t total = function->batch.row_count, size = function->program.batch_size;
    if (total == 0 || total > size)
        return ls_fail(
            err, LS_INVALID_ARGUMENT,
            "the replicas gave %zu rows in all, and the function takes 1 to its batch_size of "
            "%zu%s",
            total, size,
            placement->training_input == LS_INPUT_BROADCAST
                ? "; input_mode broadcast gives each the whole batch, so cut it by ls_replica_rows"
                : "");
    for (size_t worker = 0; worker < placement->worker_count; worker++) {
        const size_t first = worker * placement->replica_count,
                     wanted =
                         ls_coord_rows((ls_replica_coord){.worker = worker,
                                                          .worker_count = placement->worker_count,
                                                          .replica = 0,
                                                          .replica_count = 1},
                                       size, total)
                             .count;
        size_t given = 0;
        for (size_t i = 0; i < placement->replica_count; i++)
            given += ls_array_rows(counts->arrays[first + i]);
        if (given != wanted)
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "the worker of replica %zu gave %zu of the batch's %zu rows, and must "
                           "give %zu; cut the batch by ls_replica_rows",
                           first, given, total, wanted);
    }
    return LS_OK;
}

static ls_status place_rows(ls_function *function, ls_rendezvous *const *all, ls_error *err)
{
    const ls_placement *placement = &function->strategy->placement;
    ls_error own = {0};
    ls_value *local = ls_value_allocate(placement->replica_count), *counts = NULL;
    own.status = local ? count_local_rows(placement, all, local, &own) : ls_fail_memory(&own);
    ls_status status =
        ls_strategy_checked_gather(function->strategy, (ls_call_id){.call = "the counting of rows"},
                                   &own, local, &counts, err);
    function->batch.row_count = 0;
    for (size_t i = 0; status == LS_OK && i < counts->count; i++) {
        if (i / placement->replica_count == placement->worker)
            ((request *)all[i % placement->replica_count]->extra)->rows.first =
                function->batch.row_count;
        function->batch.row_count += ls_array_rows(counts->arrays[i]);
    }
    if (status == LS_OK) status = check_cut(function, counts, err);
    ls_value_destroy(local);
    ls_value_destroy(counts);
    return status;
}

static ls_status run(ls_function *function, ls_step_mode mode, ls_error *err)
{
    size_t done = 0;
    return function->plan->backend->run(function->plan, mode, &function->batch, 1, &done, err);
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

static ls_status compute(ls_strategy *strategy, ls_rendezvous *const *all,
                         const ls_value *arguments, ls_error *err)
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
    function->batch.step = all[0]->call_id.detail;
    LS_TRY(
        run(function, function->program.deferred_writes ? LS_BEFORE_WRITES : LS_WHOLE_STEP, err));
    function->has_gradients = function->program.deferred_writes;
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
                             ls_array *const *inputs, size_t input_count, ls_array **outputs,
                             size_t output_count, ls_error *err)
{
    const size_t count = outputs ? output_count : 0;
    for (size_t i = 0; i < count; i++)
        outputs[i] = NULL;
    LS_TRY(check_owner(replica, function, err));
    const ls_program *program = &function->program;
    if (!inputs || input_count != program->graph->feed_count ||
        (outputs && output_count != program->output_count))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "the function has %zu inputs and %zu outputs, not %zu and %zu",
                       program->graph->feed_count, program->output_count, inputs ? input_count : 0,
                       count);
    const ls_status status = ls_replica_rendezvous(
        replica,
        (ls_rendezvous){.call_id = {.call = __func__, .subject = function->number, .detail = step},
                        .hold = compute,
                        .argument = NULL,
                        .extra =
                            &(request){.function = function, .inputs = inputs, .outputs = outputs}},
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

static ls_status apply(ls_strategy *strategy, ls_rendezvous *const *all, const ls_value *arguments,
                       ls_error *err)
{
    (void)strategy, (void)arguments;
    ls_function *function = all[0]->extra;
    LS_TRY(require_gradients(function, err));
    function->has_gradients = false;
    return run(function, LS_WRITES, err);
}

ls_status ls_replica_apply_gradients(ls_replica *replica, ls_function *function, ls_error *err)
{
    LS_TRY(check_owner(replica, function, err));
    return ls_replica_rendezvous(
        replica,
        (ls_rendezvous){.call_id = {.call = __func__, .subject = function->number},
                        .hold = apply,
                        .argument = NULL,
                        .extra = function},
        NULL, err);
}

ls_status ls_function_set_learning_rate(ls_function *function, double rate, ls_error *err)
{
    if (!function) return ls_fail_null(err, "the function");
    LS_TRY(ls_strategy_require_context(function->strategy, __func__, err));
    if (!(rate >= 0 && rate <= 1e30))
        return ls_fail(err, LS_INVALID_ARGUMENT, "a learning rate must be from 0 to 1e30, not %g",
                       rate);
    const uint64_t hash = ls_hash((ls_text){(const char *)&rate, sizeof rate});
    LS_TRY(ls_strategy_checked_gather(
        function->strategy,
        (ls_call_id){.call = __func__, .subject = function->number, .detail = hash}, NULL, NULL,
        NULL, err));
    function->learning_rate = rate;
    function->batch.learning_rate = &function->learning_rate;
    return LS_OK;
}

static ls_status find_gradient(const ls_function *function, const ls_variable *variable,
                               const ls_tensor **out, ls_error *err)
{
    if (!function || !variable)
        return ls_fail(err, LS_INVALID_ARGUMENT, "the function or the variable is NULL");
    LS_TRY(require_gradients(function, err));
    const ls_variable_spec *spec = variable->buffer->variable;
    const ls_tensor *write = spec->writer;
    if (!write || write->graph != function->program.graph || write->op != LS_OP_APPLY)
        return ls_fail(err, LS_INVALID_ARGUMENT, "the function's loss has no gradient for '%s'",
                       spec->name);
    if (spec->kind == LS_VARIABLE_TABLE)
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
    ls_array *values = ls_array_allocate(gradient->rows, gradient->columns, false);
    const ls_status status =
        values ? function->plan->backend->read_stored(function->plan, gradient, values->cells, err)
               : ls_fail_memory(err);
    if (status == LS_OK)
        *out = values;
    else
        ls_array_destroy(values);
    return status;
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
    /* Workers that applied different gradients would drift apart. */
    const uint64_t hash =
        ls_hash((ls_text){(const char *)gradient->cells, ls_array_size(gradient) * sizeof(float)});
    LS_TRY(ls_strategy_checked_gather(
        function->strategy,
        (ls_call_id){.call = __func__, .subject = variable->number, .detail = hash}, NULL, NULL,
        NULL, err));
    return function->plan->backend->write_stored(function->plan, place, gradient->cells, err);
}
