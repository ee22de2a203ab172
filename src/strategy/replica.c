#include "strategy/strategy.h"

#include <pthread.h>

#include "base/math/float_mode.h"

/* One run. The lock guards all that changes. */
typedef struct ls_replica_group {
    ls_replica_fn *function;
    void *context;
    size_t count;
    ls_replica *replicas;
    ls_value *results;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    ls_rendezvous **waiting; /* by replica */
    size_t arrived, held;    /* replicas at this rendezvous, and the count of those that are over */
    bool paused;             /* a rendezvous is running its function */
    ls_error outcome;        /* of the latest */
    ls_error failure;        /* the first that ends the run */
} group;

ls_status ls_strategy_require_context(const ls_strategy *strategy, const char *call, ls_error *err)
{
    if (!strategy) return ls_refuse(err, "%s: the strategy is NULL", call);
    if (!strategy->group || strategy->group->paused) return LS_OK;
    return ls_refuse(
        err,
        "%s is for the cross-replica context; a replica reaches that through ls_replica_merge_call",
        call);
}

/* Whether this rendezvous can never complete. */
static bool is_hopeless(group *all, const ls_replica *waiter, const ls_rendezvous *rendezvous)
{
    for (size_t i = 0; i < all->count && all->failure.status == LS_OK; i++)
        if (all->replicas[i].returned)
            ls_error_set(&all->failure, LS_INVALID_ARGUMENT,
                         "replica %zu returned after %zu collective calls, while replica %zu makes "
                         "one more, %s; all must make the same calls",
                         ls_replica_id(&all->replicas[i]), all->replicas[i].rendezvous_count,
                         ls_replica_id(waiter), rendezvous->call_id.call);
    return all->failure.status != LS_OK;
}

static bool calls_agree(group *all)
{
    const ls_call_id *first = &all->waiting[0]->call_id;
    for (size_t i = 1; i < all->count; i++) {
        const ls_call_id *other = &all->waiting[i]->call_id;
        const bool same_call = strcmp(other->call, first->call) == 0;
        if (same_call && other->subject == first->subject && other->detail == first->detail)
            continue;
        ls_error_set(&all->failure, LS_INVALID_ARGUMENT,
                     "collective call %zu of replica %zu is %s%s, and that of replica %zu is %s; "
                     "all must make the same calls",
                     all->held + 1, ls_replica_id(&all->replicas[i]), other->call,
                     same_call ? " with other arguments" : "", ls_replica_id(all->replicas),
                     first->call);
        return false;
    }
    return true;
}

static ls_status hold(ls_strategy *strategy, group *all, ls_error *err)
{
    LS_TRY(ls_strategy_checked_gather(strategy, all->waiting[0]->call_id, NULL, NULL, NULL, err));
    ls_value *arguments = ls_value_allocate(all->count);
    if (!arguments) return ls_fail_memory(err);
    for (size_t i = 0; i < all->count; i++)
        arguments->arrays[i] = ls_array_share(all->waiting[i]->argument);
    const ls_scope *outer = strategy->scope;
    strategy->scope = all->replicas[0].scope;
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status = all->waiting[0]->hold(strategy, all->waiting, arguments, err);
    ls_float_mode_leave(&callers);
    strategy->scope = outer;
    ls_value_destroy(arguments);
    if (status != LS_OK) ls_error_prefix(err, "%s", all->waiting[0]->call_id.call);
    return status;
}

/* The first replica runs the rendezvous, so a merge function runs on the thread that began the run.
 */
static const ls_error *wait_at_rendezvous(ls_replica *replica, group *all,
                                          ls_rendezvous *rendezvous)
{
    if (is_hopeless(all, replica, rendezvous)) return &all->failure;
    const size_t number = all->held;
    all->waiting[replica->local] = rendezvous;
    if (++all->arrived == all->count) (void)pthread_cond_broadcast(&all->changed);
    while (all->held == number && !(replica->local == 0 && all->arrived == all->count)) {
        if (is_hopeless(all, replica, rendezvous)) return &all->failure;
        (void)pthread_cond_wait(&all->changed, &all->lock);
    }
    if (all->held == number) {
        if (!calls_agree(all)) return &all->failure;
        all->paused = true;
        (void)pthread_mutex_unlock(&all->lock);
        ls_error outcome = {0};
        outcome.status = hold(replica->strategy, all, &outcome);
        (void)pthread_mutex_lock(&all->lock);
        all->paused = false;
        all->outcome = outcome;
        if (replica->strategy->mismatch.status != LS_OK) all->failure = replica->strategy->mismatch;
        all->arrived = 0;
        all->held++;
    }
    replica->rendezvous_count++;
    return &all->outcome;
}

ls_status ls_replica_rendezvous(ls_replica *replica, ls_rendezvous rendezvous, ls_array **out,
                                ls_error *err)
{
    if (out) *out = NULL;
    if (!replica) return ls_refuse(err, "%s: the replica is NULL", rendezvous.call_id.call);
    group *all = replica->strategy->group;
    if (all->paused)
        return ls_refuse(err, "%s is for a replica, not for a merge function",
                         rendezvous.call_id.call);
    (void)pthread_mutex_lock(&all->lock);
    const ls_error *outcome = wait_at_rendezvous(replica, all, &rendezvous);
    const ls_status status = outcome->status;
    replica->rendezvous_failed = status != LS_OK;
    if (status != LS_OK && err) *err = *outcome;
    if (status != LS_OK || replica->local == 0) (void)pthread_cond_broadcast(&all->changed);
    (void)pthread_mutex_unlock(&all->lock);
    if (out && status == LS_OK)
        *out = rendezvous.result;
    else
        ls_array_destroy(rendezvous.result);
    return status;
}

static void run_replica(void *context, size_t thread)
{
    group *all = context;
    ls_replica *replica = &all->replicas[thread];
    ls_error cause = {0};
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status =
        all->function(all->context, replica, &all->results->arrays[thread], &cause);
    ls_float_mode_leave(&callers);

    (void)pthread_mutex_lock(&all->lock);
    replica->returned = true;
    if (status != LS_OK && all->failure.status == LS_OK) {
        /* A rendezvous's failure is everyone's, and already names whom it should. */
        const bool shared =
            replica->rendezvous_failed && status == all->outcome.status && cause.status == status;
        (void)ls_error_from_user(&all->failure, status, &cause);
        if (!shared) ls_error_prefix(&all->failure, "replica %zu", ls_replica_id(replica));
    }
    (void)pthread_cond_broadcast(&all->changed);
    (void)pthread_mutex_unlock(&all->lock);
}

static ls_status run(ls_strategy *strategy, group *all, ls_arena *arena, ls_error *err)
{
    if (!strategy->threads) LS_TRY(ls_pool_create(all->count, &strategy->threads, err));
    all->replicas = LS_NEW(arena, ls_replica, all->count);
    all->waiting = LS_NEW(arena, ls_rendezvous *, all->count);
    all->results = ls_value_allocate(all->count);
    if (!all->replicas || !all->waiting || !all->results) return ls_fail_memory(err);
    for (size_t i = 0; i < all->count; i++)
        all->replicas[i] = (ls_replica){.strategy = strategy, .local = i, .scope = strategy->scope};
    strategy->group = all;
    strategy->mismatch.status = LS_OK;
    ls_pool_run(strategy->threads, run_replica, all);
    /* Workers that were found in different calls have already ended the run together. */
    const bool settled = strategy->mismatch.status != LS_OK;
    const ls_status status =
        settled
            ? ls_error_pass(err, &all->failure)
            : ls_strategy_checked_gather(strategy, (ls_call_id){.call = "the end of its function"},
                                         &all->failure, NULL, NULL, err);
    strategy->group = NULL;
    for (size_t i = 0; i < all->count; i++)
        ls_arena_release(&all->replicas[i].arena);
    return status;
}

ls_status ls_strategy_run(ls_strategy *strategy, ls_replica_fn *function, void *context,
                          ls_value **results, ls_error *err)
{
    if (results) *results = NULL;
    if (!strategy || !function) return ls_fail_null(err, "an argument");
    if (strategy->group)
        return ls_refuse(
            err, "ls_strategy_run cannot be called while the strategy's replicas are running");
    LS_TRY(ls_shard_client_publish(strategy->cluster_ctx.shard_client, err));
    group all = {.function = function,
                 .context = context,
                 .count = strategy->placement.replica_count,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .changed = PTHREAD_COND_INITIALIZER};
    ls_arena arena = {0};
    const ls_status status = run(strategy, &all, &arena, err);
    ls_arena_release(&arena);
    (void)pthread_cond_destroy(&all.changed);
    (void)pthread_mutex_destroy(&all.lock);
    if (results && status == LS_OK)
        *results = all.results;
    else
        ls_value_destroy(all.results);
    return status;
}

/* What a replica's function calls: who it is, and the plain collectives. */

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

/* The call's detail is the axis, and its `extra` the reduction; with none, it gathers. */
static ls_status combine_for_all(ls_strategy *strategy, ls_rendezvous *const *all,
                                 const ls_value *arguments, ls_error *err)
{
    const ls_reduction *reduction = all[0]->extra;
    const ls_axis axis = (ls_axis)all[0]->call_id.detail;
    ls_array *result = NULL;
    LS_TRY(reduction ? ls_strategy_reduce(strategy, *reduction, arguments, axis, &result, err)
                     : ls_strategy_gather(strategy, arguments, axis, &result, err));
    for (size_t i = 0; i < arguments->count; i++)
        all[i]->result = ls_array_share(result);
    ls_array_destroy(result);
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
            .extra = &reduction},
        out, err);
}

ls_status ls_replica_all_gather(ls_replica *replica, const ls_array *array, ls_axis axis,
                                ls_array **out, ls_error *err)
{
    return ls_replica_rendezvous(
        replica,
        (ls_rendezvous){.call_id = {.call = __func__, .detail = (uint32_t)axis},
                        .hold = combine_for_all,
                        .argument = array},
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
            return ls_refuse(
                err, "replica %zu gave no merge function, or another than the first replica's",
                ls_placement_replica(&strategy->placement, i));
    }
    ls_value *results = NULL;
    ls_error cause = {0};
    ls_status status = first->function(first->context, strategy, arguments, &results, &cause);
    if (status != LS_OK)
        status = ls_error_from_user(err, status, &cause);
    else if (results && results->count != arguments->count)
        status = ls_refuse(err, "the results belong to a strategy with another count of replicas");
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
