/* Making and finding variables. */
#include "strategy/variable.h"

#include "backend/initial_values.h"
#include "base/checksum.h"
#include "base/math/float_mode.h"
#include "lockstep/function.h"
#include "strategy/combine.h"
#include "strategy/replica.h"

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
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "a variable needs an array of floats, a synchronization and an aggregation");
    ls_graph *graph = ls_strategy_graph(strategy, false);
    const ls_tensor *tensor =
        ls_graph_variable(graph, wanted->name, LS_VARIABLE_MATRIX, initial->rows, initial->columns,
                          LS_INITIAL_FILLED, 0);
    if (!tensor) return ls_graph_check(graph, err);
    const char *name = tensor->variable->name;
    if (ls_weights_find(strategy->weights, name))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "there already is a variable '%s'; ls_strategy_find_variable gives it",
                       name);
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
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "replica %zu makes '%s%s', and the first replica '%s%s'",
                           ls_placement_replica(&strategy->placement, i), other->scope, other->name,
                           first->scope, first->name);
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
