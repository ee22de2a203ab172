/* What a replica's function calls: who it is, and the plain collectives. */
#include "strategy/replica.h"

size_t ls_replica_id(const ls_replica *replica)
{
    return replica ? ls_placement_replica(&replica->strategy->placement, replica->local) : 0;
}

size_t ls_replica_count(const ls_replica *replica)
{
    return replica ? ls_strategy_replica_count(replica->strategy) : 0;
}

const ls_array *ls_replica_local(const ls_replica *replica, const ls_value *value)
{
    return replica ? ls_value_local(value, replica->local) : NULL;
}

void ls_replica_rows(const ls_replica *replica, size_t batch_size, size_t *first, size_t *count)
{
    ls_range rows = {0};
    if (replica && batch_size > 0)
        rows = ls_coord_rows(
            ls_coord_of_replica(&replica->strategy->placement, ls_replica_id(replica)), batch_size,
            batch_size);
    if (first) *first = rows.first;
    if (count) *count = rows.count;
}

ls_status ls_replica_enter(ls_replica *replica, const char *name, ls_error *err)
{
    if (!replica) return ls_fail_null(err, "the replica");
    return ls_enter_named_scope(&replica->arena, &replica->scope, name, err);
}

void ls_replica_leave(ls_replica *replica)
{
    if (replica && replica->scope) replica->scope = replica->scope->enclosing;
}

const char *ls_replica_scope(const ls_replica *replica)
{
    return replica ? ls_scope_prefix(replica->scope) : NULL;
}

typedef struct combination {
    bool reduces;
    ls_reduction reduction;
    ls_axis axis;
} combination;

static ls_status combine_for_all(ls_strategy *strategy, ls_rendezvous *const *all,
                                 const ls_value *arguments, ls_error *err)
{
    const combination *how = all[0]->extra;
    ls_array *result = NULL;
    LS_TRY(how->reduces
               ? ls_strategy_reduce(strategy, how->reduction, arguments, how->axis, &result, err)
               : ls_strategy_gather(strategy, arguments, how->axis, &result, err));
    ls_rendezvous_give_all(strategy, all, result);
    return LS_OK;
}

ls_status ls_replica_all_reduce(ls_replica *replica, ls_reduction reduction, const ls_array *array,
                                ls_axis axis, ls_array **out, ls_error *err)
{

    return ls_replica_rendezvous(
        replica,
        (ls_rendezvous){
            .call_id = {.call = __func__, .subject = reduction, .detail = (uint32_t)axis},
            .hold = combine_for_all,
            .argument = array,
            .extra = &(combination){.reduces = true, .reduction = reduction, .axis = axis}},
        out, err);
}

ls_status ls_replica_all_gather(ls_replica *replica, const ls_array *array, ls_axis axis,
                                ls_array **out, ls_error *err)
{
    return ls_replica_rendezvous(
        replica,
        (ls_rendezvous){.call_id = {.call = __func__, .subject = 0, .detail = (uint32_t)axis},
                        .hold = combine_for_all,
                        .argument = array,
                        .extra = &(combination){.axis = axis}},
        out, err);
}

typedef struct merge {
    ls_merge_fn *function;
    void *context;
} merge;

static ls_status call_merge_function(ls_strategy *strategy, ls_rendezvous *const *all,
                                     const ls_value *arguments, ls_error *err)
{
    const merge *first = all[0]->extra;
    for (size_t i = 0; i < arguments->count; i++) {
        const merge *each = all[i]->extra;
        if (!each->function || each->function != first->function)
            return ls_fail(
                err, LS_INVALID_ARGUMENT,
                "replica %zu gave no merge function, or another than the first replica's",
                ls_placement_replica(&strategy->placement, i));
    }
    ls_value *results = NULL;
    ls_error cause = {0};
    ls_status status = first->function(first->context, strategy, arguments, &results, &cause);
    if (status != LS_OK)
        status = ls_error_from_user(err, status, &cause);
    else if (results && results->count != arguments->count)
        status = ls_fail(err, LS_INVALID_ARGUMENT,
                         "the results belong to a strategy with another count of replicas");
    for (size_t i = 0; status == LS_OK && i < arguments->count; i++)
        all[i]->result = ls_array_share(ls_value_local(results, i));
    ls_value_destroy(results);
    return status;
}

ls_status ls_replica_merge_call(ls_replica *replica, ls_merge_fn *function, void *context,
                                const ls_array *argument, ls_array **out, ls_error *err)
{
    return ls_replica_rendezvous(replica,
                                 (ls_rendezvous){.call_id = {.call = __func__},
                                                 .hold = call_merge_function,
                                                 .argument = argument,
                                                 .extra = &(merge){function, context}},
                                 out, err);
}
