/* Reading and writing variables, in both contexts. */
#include "base/math/float_mode.h"
#include "strategy/combine.h"
#include "strategy/replica.h"
#include "strategy/variable.h"

static const ls_variable_spec *spec_of(const ls_variable *variable)
{
    return variable->buffer->variable;
}

static ls_range all_rows(const ls_variable *variable)
{
    return (ls_range){0, spec_of(variable)->rows};
}

static size_t size_of(const ls_variable *variable)
{
    return spec_of(variable)->rows * spec_of(variable)->columns;
}

static float *local_copy(const ls_variable *variable, size_t local)
{
    return variable->locals + local * size_of(variable);
}

static ls_status read_copy(const ls_variable *variable, size_t local, ls_array **out, ls_error *err)
{
    LS_TRY(ls_exec_context_fetch(&variable->strategy->exec, variable->buffer, err));
    *out = ls_array_create(spec_of(variable)->rows, spec_of(variable)->columns,
                           variable->locals ? local_copy(variable, local) : NULL);
    if (!*out) return ls_fail_memory(err);
    const ls_status status =
        variable->locals ? LS_OK
                         : ls_variable_buffer_get(ls_variable_buffer_copy(variable->buffer, local),
                                                  0, all_rows(variable), (*out)->cells, err);
    if (status == LS_OK) return LS_OK;
    ls_array_destroy(*out);
    *out = NULL;
    return status;
}

static ls_status aggregate(const ls_variable *variable, const ls_value *local,
                           ls_aggregation aggregation, ls_array **out, ls_error *err)
{
    ls_value *all = NULL;
    ls_status status = ls_strategy_collect(
        variable->strategy,
        (ls_call_id){.call = "a variable's aggregation", .subject = variable->number}, local, &all,
        err);
    if (status == LS_OK) status = ls_value_aggregate(all, aggregation, out, err);
    ls_value_destroy(all);
    if (status != LS_OK) ls_error_prefix(err, "variable '%s'", spec_of(variable)->name);
    return status;
}

static ls_status read_across(const ls_variable *variable, ls_array **out, ls_error *err)
{
    if (!variable->locals) return read_copy(variable, 0, out, err);
    ls_value *copies = ls_value_allocate(variable->component_count);
    ls_status status = copies ? LS_OK : ls_fail_memory(err);
    for (size_t i = 0; status == LS_OK && i < copies->count; i++)
        status = read_copy(variable, i, &copies->arrays[i], err);
    const ls_float_mode callers = ls_float_mode_enter();
    if (status == LS_OK) status = aggregate(variable, copies, variable->aggregation, out, err);
    ls_float_mode_leave(&callers);
    ls_value_destroy(copies);
    return status;
}

static ls_status check_context(const ls_variable *variable, const ls_replica *replica,
                               const char *call, ls_error *err)
{
    if (!variable) return ls_fail(err, LS_INVALID_ARGUMENT, "%s: the variable is NULL", call);
    if (replica && replica->strategy != variable->strategy)
        return ls_fail(err, LS_INVALID_ARGUMENT, "variable '%s' belongs to another strategy",
                       spec_of(variable)->name);
    if (replica || ls_strategy_require_context(variable->strategy, call, NULL) == LS_OK)
        return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "%s: a replica's function must pass its replica, not NULL", call);
}

ls_status ls_variable_read(const ls_variable *variable, const ls_replica *replica, ls_array **out,
                           ls_error *err)
{
    if (!out) return ls_fail_null(err, "out");
    *out = NULL;
    LS_TRY(check_context(variable, replica, __func__, err));
    return replica ? read_copy(variable, replica->local, out, err)
                   : read_across(variable, out, err);
}

static ls_status check_value(const ls_variable *variable, const ls_array *value, ls_error *err)
{
    const ls_variable_spec *spec = spec_of(variable);
    if (ls_array_values(value) && value->rows == spec->rows && value->columns == spec->columns)
        return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "variable '%s' takes floats of shape [%zu, %zu], not %s[%zu, %zu]", spec->name,
                   spec->rows, spec->columns, ls_array_ids(value) ? "ids of " : "",
                   ls_array_rows(value), ls_array_columns(value));
}

static void change(float *cells, const ls_array *value, bool adds, float divisor)
{
    for (size_t i = 0; i < ls_array_size(value); i++)
        cells[i] = adds ? cells[i] + value->cells[i] : value->cells[i] / divisor;
}

/* With servers, every worker runs the code around the steps, and only the chief's writes there
 * count. */
static bool writes_count(const ls_strategy *strategy)
{
    return !ls_is_async_worker(&strategy->placement) || strategy->group ||
           strategy->lease.steps.count > 0;
}

static ls_status write_stored(const ls_variable *variable, const ls_array *value, bool adds,
                              ls_error *err)
{
    const ls_variable_buffer *buffer = variable->buffer;
    const ls_range rows = all_rows(variable);
    if (!writes_count(variable->strategy)) return LS_OK;
    /* The owner of a slice adds by itself, so that no other worker's write is lost. */
    if (buffer->store)
        LS_TRY(buffer->store->calls->put(buffer->store, buffer, 0, rows, value->cells, adds, err));
    const size_t average = buffer->variable->serving_part;
    ls_array *next = NULL;
    if (!buffer->store || average != 0) LS_TRY(read_copy(variable, 0, &next, err));
    if (!buffer->store) {
        change(next->cells, value, adds, 1);
        ls_variable_buffer_write(buffer, 0, rows, next->cells);
    }
    const ls_status status =
        average != 0 ? ls_variable_buffer_put(buffer, average, rows, next->cells, err) : LS_OK;
    ls_array_destroy(next);
    return status == LS_OK ? ls_weights_settle(variable->strategy->weights, err) : status;
}

/* Every copy gets the one value that the replicas' values make. */
static ls_status write_all(const ls_variable *variable, const ls_value *values,
                           ls_aggregation aggregation, bool adds, ls_error *err)
{
    ls_array *value = NULL;
    ls_status status = aggregate(variable, values, aggregation, &value, err);
    if (status == LS_OK) status = check_value(variable, value, err);
    if (status == LS_OK && variable->locals) {
        const size_t shares = variable->aggregation == LS_AGGREGATE_SUM
                                  ? ls_strategy_replica_count(variable->strategy)
                                  : 1;
        for (size_t i = 0; i < variable->component_count; i++)
            change(local_copy(variable, i), value, adds, (float)shares);
    } else if (status == LS_OK) {
        status = write_stored(variable, value, adds, err);
    }
    ls_array_destroy(value);
    return status;
}

static ls_status write_across(const ls_variable *variable, const ls_array *value, bool adds,
                              ls_error *err)
{
    if (adds && variable->locals && variable->aggregation == LS_AGGREGATE_SUM)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "variable '%s' is a sync-on-read sum, so only a replica can add to it",
                       spec_of(variable)->name);
    ls_value *values = NULL;
    ls_status status = ls_strategy_broadcast(variable->strategy, value, &values, err);
    if (status == LS_OK) status = write_all(variable, values, LS_AGGREGATE_NONE, adds, err);
    ls_value_destroy(values);
    return status;
}

static ls_status write_from_replicas(ls_strategy *strategy, ls_rendezvous *const *all,
                                     const ls_value *arguments, ls_error *err)
{
    (void)strategy;
    const ls_variable *variable = all[0]->extra;
    return write_all(variable, arguments, variable->aggregation, all[0]->call_id.detail, err);
}

static ls_status write_value(const char *call, ls_variable *variable, ls_replica *replica,
                             const ls_array *value, bool adds, ls_error *err)
{
    LS_TRY(check_context(variable, replica, call, err));
    if (replica && !variable->locals)
        return ls_replica_rendezvous(
            replica,
            (ls_rendezvous){.call_id = {.call = call, .subject = variable->number, .detail = adds},
                            .hold = write_from_replicas,
                            .argument = value,
                            .extra = variable},
            NULL, err);
    LS_TRY(check_value(variable, value, err));
    const ls_float_mode callers = ls_float_mode_enter();
    if (replica) change(local_copy(variable, replica->local), value, adds, 1);
    const ls_status status = replica ? LS_OK : write_across(variable, value, adds, err);
    ls_float_mode_leave(&callers);
    return status;
}

ls_status ls_variable_assign(ls_variable *variable, ls_replica *replica, const ls_array *value,
                             ls_error *err)
{
    return write_value(__func__, variable, replica, value, false, err);
}

ls_status ls_variable_assign_add(ls_variable *variable, ls_replica *replica, const ls_array *value,
                                 ls_error *err)
{
    return write_value(__func__, variable, replica, value, true, err);
}

ls_status ls_strategy_settle_variables(ls_strategy *strategy, ls_error *err)
{
    ls_variable *const *list = strategy->variables.data;
    for (size_t i = 0; i < strategy->variables.size / sizeof(ls_variable *); i++) {
        if (!list[i]->locals) continue;
        ls_array *value = NULL;
        LS_TRY(read_across(list[i], &value, err));
        const ls_status status =
            ls_variable_buffer_put(list[i]->buffer, 0, all_rows(list[i]), value->cells, err);
        ls_array_destroy(value);
        LS_TRY(status);
    }
    return LS_OK;
}

/* A sum goes whole to the first replica, since shares of it would round. */
ls_status ls_strategy_spread_variables(ls_strategy *strategy, ls_error *err)
{
    ls_variable *const *list = strategy->variables.data;
    for (size_t i = 0; i < strategy->variables.size / sizeof(ls_variable *); i++) {
        const ls_variable *variable = list[i];
        for (size_t local = 0; variable->locals && local < variable->component_count; local++) {
            if (variable->aggregation == LS_AGGREGATE_SUM &&
                ls_placement_replica(&strategy->placement, local) > 0)
                memset(local_copy(variable, local), 0, size_of(variable) * sizeof(float));
            else
                LS_TRY(ls_variable_buffer_get(variable->buffer, 0, all_rows(variable),
                                              local_copy(variable, local), err));
        }
    }
    return LS_OK;
}
