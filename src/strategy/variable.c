/* A custom loop's variables: making, finding, reading and writing them. */
#include "strategy/strategy.h"

#include "backend/weights.h"
#include "base/checksum.h"
#include "base/math/float_mode.h"
#include "lockstep/function.h"

static ls_status name_components(ls_variable *variable, size_t count, ls_error *err)
{
    ls_arena *arena = &variable->strategy->arena;
    const char *name = variable->buffer->variable->name,
               **names = LS_NEW(arena, const char *, count);
    for (size_t i = 0; names && i < count; i++)
        names[i] = i == 0 ? name : ls_arena_format(arena, "%s/replica_%zu", name, i);
    LS_TRY(ls_arena_check(arena, err));
    variable->names = names;
    variable->component_count = count;
    return LS_OK;
}

static size_t handle_count(const ls_strategy *strategy)
{
    return strategy->variables.size / sizeof(ls_variable *);
}

ls_status ls_strategy_adopt_variables(ls_strategy *strategy, const ls_graph *graph, ls_error *err)
{
    ls_weights *weights = strategy->weights;
    LS_TRY(ls_weights_extend(weights, graph, err));
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status =
        ls_weights_initialize(weights, handle_count(strategy), strategy->seed,
                              strategy->exec.kernels, strategy->exec.pool, err);
    ls_float_mode_leave(&callers);
    LS_TRY(status);
    LS_TRY(ls_weights_settle(weights, err));
    for (size_t i = handle_count(strategy); i < weights->count; i++) {
        ls_variable *variable = LS_NEW(&strategy->arena, ls_variable, 1);
        if (!variable) return ls_fail_memory(err);
        *variable =
            (ls_variable){.strategy = strategy, .buffer = &weights->variables[i], .number = i};
        LS_TRY(name_components(variable, weights->copies, err));
        if (!ls_buffer_append(&strategy->variables, &variable, sizeof(ls_variable *)))
            return ls_fail_memory(err);
    }
    return LS_OK;
}

ls_variable *ls_strategy_find_variable(const ls_strategy *strategy, const char *name)
{
    if (!strategy || !name) return NULL;
    const size_t index = (size_t)ls_dictionary_find(&strategy->weights->names, ls_text_of(name));
    return index < handle_count(strategy) ? ((ls_variable **)strategy->variables.data)[index]
                                          : NULL;
}

typedef struct recipe {
    const char *name;
    ls_synchronization synchronization;
    ls_aggregation aggregation;
    const char *scope; /* of the replica that asks */
    ls_variable *made;
} recipe;

static ls_status make(ls_strategy *strategy, recipe *wanted, const ls_array *initial, ls_error *err)
{
    if (!ls_array_values(initial) || (unsigned)wanted->synchronization > LS_SYNC_ON_READ ||
        (unsigned)wanted->aggregation > LS_AGGREGATE_ONLY_FIRST_REPLICA)
        return ls_refuse(
            err, "a variable needs an array of floats, a synchronization and an aggregation");
    ls_graph *graph = ls_strategy_graph(strategy, false);
    const ls_tensor *tensor =
        ls_graph_variable(graph, wanted->name, LS_VARIABLE_MATRIX, initial->rows, initial->columns,
                          LS_INITIAL_FILLED, 0);
    if (!tensor) return ls_graph_check(graph, err);
    const char *name = tensor->variable->name;
    if (ls_weights_find(strategy->weights, name))
        return ls_refuse(
            err, "there already is a variable '%s'; ls_strategy_find_variable gives it", name);
    LS_TRY(ls_strategy_adopt_variables(strategy, graph, err));

    ls_variable *variable = wanted->made = ls_strategy_find_variable(strategy, name);
    if (!variable) return ls_fail(err, LS_CONFLICT, "the variable '%s' was not made", name);
    variable->aggregation = wanted->aggregation;
    if (!ls_is_async_worker(&strategy->placement))
        LS_TRY(ls_variable_buffer_put(variable->buffer, 0, (ls_range){0, initial->rows},
                                      initial->cells, err));
    if (strategy->group) LS_TRY(ls_shard_client_publish(strategy->cluster_ctx.shard_client, err));
    if (wanted->synchronization == LS_SYNC_ON_WRITE) return LS_OK;
    const size_t count = strategy->placement.replica_count, size = ls_array_size(initial);
    variable->locals = LS_NEW(&strategy->arena, float, count *size);
    for (size_t i = 0; variable->locals && i < count; i++)
        memcpy(variable->locals + i * size, initial->cells, size * sizeof(float));
    return name_components(variable, count, err);
}

static ls_status make_from_first(ls_strategy *strategy, recipe *wanted, const ls_value *initials,
                                 ls_error *err)
{
    ls_value *all = NULL;
    ls_array *first = NULL;
    const uint64_t name = ls_hash(ls_text_of(ls_strategy_scope(strategy))) ^
                          ls_hash(ls_text_of(wanted->name ? wanted->name : ""));
    ls_status status = ls_strategy_collect(
        strategy,
        (ls_call_id){.call = "the making of a variable",
                     .subject = name,
                     .detail = (uint64_t)wanted->synchronization << 32 | wanted->aggregation},
        initials, &all, err);
    if (status == LS_OK)
        status = ls_value_aggregate(all, LS_AGGREGATE_ONLY_FIRST_REPLICA, &first, err);
    if (status == LS_OK) status = make(strategy, wanted, first, err);
    ls_array_destroy(first);
    ls_value_destroy(all);
    return status;
}

ls_status ls_strategy_create_variable(ls_strategy *strategy, const char *name,
                                      const ls_array *initial, ls_synchronization synchronization,
                                      ls_aggregation aggregation, ls_variable **out, ls_error *err)
{
    if (out) *out = NULL;
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (!initial) return ls_fail_null(err, "the initial value");
    recipe wanted = {.name = name, .synchronization = synchronization, .aggregation = aggregation};
    ls_value *initials = NULL;
    ls_status status = ls_strategy_broadcast(strategy, initial, &initials, err);
    if (status == LS_OK) status = make_from_first(strategy, &wanted, initials, err);
    ls_value_destroy(initials);
    if (out && status == LS_OK) *out = wanted.made;
    return status;
}

static ls_status make_for_all(ls_strategy *strategy, ls_rendezvous *const *all,
                              const ls_value *arguments, ls_error *err)
{
    recipe *first = all[0]->extra;
    for (size_t i = 1; i < arguments->count; i++) {
        const recipe *other = all[i]->extra;
        if (strcmp(other->name, first->name) != 0 || strcmp(other->scope, first->scope) != 0)
            return ls_refuse(err, "replica %zu makes '%s%s', and the first replica '%s%s'",
                             ls_placement_replica(&strategy->placement, i), other->scope,
                             other->name, first->scope, first->name);
    }
    LS_TRY(make_from_first(strategy, first, arguments, err));
    for (size_t i = 1; i < arguments->count; i++)
        ((recipe *)all[i]->extra)->made = first->made;
    return LS_OK;
}

ls_status ls_replica_create_variable(ls_replica *replica, const char *name, const ls_array *initial,
                                     ls_synchronization synchronization, ls_aggregation aggregation,
                                     ls_variable **out, ls_error *err)
{
    recipe wanted = {.name = name ? name : "",
                     .synchronization = synchronization,
                     .aggregation = aggregation,
                     .scope = ls_replica_scope(replica)};

    const ls_status status = ls_replica_rendezvous(
        replica,
        (ls_rendezvous){
            .call_id = {.call = __func__, .subject = synchronization, .detail = aggregation},
            .hold = make_for_all,
            .argument = initial,
            .extra = &wanted},
        NULL, err);
    if (out) *out = status == LS_OK ? wanted.made : NULL;
    return status;
}

size_t ls_variable_component_count(const ls_variable *variable)
{
    return variable ? variable->component_count : 0;
}

const char *ls_variable_component_name(const ls_variable *variable, size_t index)
{
    return index < ls_variable_component_count(variable) ? variable->names[index] : NULL;
}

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
    if (!variable) return ls_refuse(err, "%s: the variable is NULL", call);
    if (replica && replica->strategy != variable->strategy)
        return ls_refuse(err, "variable '%s' belongs to another strategy", spec_of(variable)->name);
    if (replica || ls_strategy_require_context(variable->strategy, call, NULL) == LS_OK)
        return LS_OK;
    return ls_refuse(err, "%s: a replica's function must pass its replica, not NULL", call);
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
    return ls_refuse(err, "variable '%s' takes floats of shape [%zu, %zu], not %s[%zu, %zu]",
                     spec->name, spec->rows, spec->columns, ls_array_ids(value) ? "ids of " : "",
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
        return ls_refuse(err,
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
