#include "strategy/strategy.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/math/float_mode.h"
#include "job/resolve/resolve.h"

static ls_status start(ls_strategy *strategy, const ls_job *job, ls_error *err)
{
    const ls_placement *placement = &strategy->placement;
    strategy->seed = job->run.seed;
    LS_TRY(ls_placement_resolve(&job->placement, &strategy->placement, err));
    /* An evaluator works alone. */
    if (ls_is_evaluator(placement)) ls_placement_leave_servers(&strategy->placement);
    if (ls_is_server(placement))
        return ls_refuse(
            err, "{peer:%s} is a parameter server, which runs no loop; call ls_worker_serve there",
            placement->cluster.self->name);
    if (ls_is_elastic(placement))
        return ls_refuse(err,
                         "--min-workers is for an estimator; a custom loop needs all its workers");
    LS_TRY(ls_cluster_context_open(&strategy->placement, ls_job_shared_values(job), "a custom loop",
                                   false, &strategy->cluster_ctx, err));
    strategy->cluster_ctx.servers_linger = true;
    strategy->device_names = LS_NEW(&strategy->arena, ls_device_name, placement->replica_count);
    LS_TRY(ls_arena_check(&strategy->arena, err));
    for (size_t i = 0; i < placement->replica_count; i++)
        strategy->device_names[i] = ls_device_full_name(&placement->devices[i]);
    if (strategy->cluster_ctx.coordinator)
        LS_TRY(
            ls_coordinator_send_config(strategy->cluster_ctx.coordinator, json_object(), 0, err));
    strategy->exec = ls_exec_context_of(&strategy->cluster_ctx);
    LS_TRY(ls_exec_context_start(&strategy->exec, SIZE_MAX, err));
    return ls_weights_create(NULL, placement->copies,
                             ls_shard_client_store(strategy->cluster_ctx.shard_client),
                             &strategy->weights, err);
}

ls_status ls_strategy_create(const ls_settings *settings, ls_strategy **out, ls_error *err)
{
    if (!out) return ls_fail_null(err, "out");
    *out = NULL;
    const ls_job *job = NULL;
    ls_error why = {0};
    ls_strategy *strategy = calloc(1, sizeof *strategy);
    why.status = strategy ? ls_job_resolve(&(ls_job_inputs){.settings = settings}, &job, &why)
                          : ls_fail_memory(&why);
    if (why.status == LS_OK) why.status = start(strategy, job, &why);
    ls_job_destroy(job);
    if (why.status == LS_OK) {
        *out = strategy;
        return LS_OK;
    }
    if (strategy) ls_cluster_context_close(&strategy->cluster_ctx, &why);
    ls_strategy_destroy(strategy);
    return ls_error_pass(err, &why);
}

void ls_strategy_destroy(ls_strategy *strategy)
{
    if (!strategy) return;
    for (size_t i = 0; i < strategy->plans.size / sizeof(ls_executable *); i++)
        ls_executable_destroy(((ls_executable **)strategy->plans.data)[i]);
    ls_weights_destroy(strategy->weights);
    for (size_t i = 0; i < strategy->graphs.size / sizeof(ls_graph *); i++)
        ls_graph_destroy(((ls_graph **)strategy->graphs.data)[i]);
    ls_buffer_release(&strategy->plans);
    ls_buffer_release(&strategy->graphs);
    ls_buffer_release(&strategy->variables);
    ls_pool_destroy(strategy->threads);
    ls_exec_context_release(&strategy->exec);
    ls_cluster_context_close(&strategy->cluster_ctx, NULL);
    ls_placement_release(&strategy->placement);
    ls_arena_release(&strategy->arena);
    free(strategy);
}

size_t ls_strategy_replica_count(const ls_strategy *strategy)
{
    return strategy ? ls_placement_replicas(&strategy->placement) : 0;
}

const char *ls_strategy_local_device(const ls_strategy *strategy, size_t index)
{
    return strategy && index < strategy->placement.replica_count
               ? strategy->device_names[index].text
               : NULL;
}

ls_status ls_enter_named_scope(ls_arena *arena, const ls_scope **scope, const char *name,
                               ls_error *err)
{
    if (!name || !*name || ls_utf8_valid_length(name, strlen(name)) < strlen(name))
        return ls_refuse(err, "a scope needs a name in UTF-8");
    return ls_scope_enter(arena, scope, name) ? LS_OK : ls_fail_memory(err);
}

ls_status ls_strategy_enter(ls_strategy *strategy, const char *name, ls_error *err)
{
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    return ls_enter_named_scope(&strategy->arena, &strategy->scope, name, err);
}

void ls_strategy_leave(ls_strategy *strategy)
{
    if (ls_strategy_require_context(strategy, __func__, NULL) == LS_OK && strategy->scope)
        strategy->scope = strategy->scope->enclosing;
}

const char *ls_strategy_scope(const ls_strategy *strategy)
{
    return strategy ? ls_scope_prefix(strategy->scope) : NULL;
}

/* With no reduction, it gathers. */
static ls_status combine(ls_strategy *strategy, const char *call, const ls_reduction *reduction,
                         const ls_value *value, ls_axis axis, ls_array **out, ls_error *err)
{
    if (!out) return ls_refuse(err, "%s: out is NULL", call);
    *out = NULL;
    LS_TRY(ls_strategy_require_context(strategy, call, err));
    const ls_float_mode callers = ls_float_mode_enter();
    ls_value *all = NULL;
    ls_status status = ls_strategy_collect(
        strategy,
        (ls_call_id){.call = call, .subject = reduction ? *reduction : 0, .detail = (uint32_t)axis},
        value, &all, err);
    if (status == LS_OK)
        status = reduction ? ls_value_reduce(all, *reduction, axis, out, err)
                           : ls_value_join(all, axis, out, err);
    ls_value_destroy(all);
    ls_float_mode_leave(&callers);
    return status;
}

ls_status ls_strategy_reduce(ls_strategy *strategy, ls_reduction reduction, const ls_value *value,
                             ls_axis axis, ls_array **out, ls_error *err)
{
    return combine(strategy, __func__, &reduction, value, axis, out, err);
}

ls_status ls_strategy_gather(ls_strategy *strategy, const ls_value *value, ls_axis axis,
                             ls_array **out, ls_error *err)
{
    return combine(strategy, __func__, NULL, value, axis, out, err);
}

ls_status ls_strategy_broadcast(ls_strategy *strategy, const ls_array *array, ls_value **out,
                                ls_error *err)
{
    if (out) *out = NULL;
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (!array || !out) return ls_fail_null(err, "an argument");
    *out = ls_value_allocate(strategy->placement.replica_count);
    if (!*out) return ls_fail_memory(err);
    for (size_t i = 0; i < (*out)->count; i++)
        (*out)->arrays[i] = ls_array_share(array);
    return LS_OK;
}

ls_status ls_strategy_make_value(ls_strategy *strategy, ls_array *const *arrays, size_t count,
                                 ls_value **out, ls_error *err)
{
    if (out) *out = NULL;
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (!arrays || !out) return ls_fail_null(err, "an argument");
    if (count != strategy->placement.replica_count)
        return ls_refuse(err, "%zu arrays were given for this process's %zu replicas", count,
                         strategy->placement.replica_count);
    *out = ls_value_allocate(count);
    for (size_t i = 0; *out && i < count; i++)
        (*out)->arrays[i] = ls_array_share(arrays[i]);
    return *out ? LS_OK : ls_fail_memory(err);
}

/* The steps of a custom loop. */

static ls_status take_as_chief(ls_strategy *strategy, uint64_t first, ls_claim claim, ls_error *err)
{
    const ls_cluster_context *cluster_ctx = &strategy->cluster_ctx;
    LS_TRY(ls_shard_client_publish(cluster_ctx->shard_client, err));
    ls_coordinator_return(cluster_ctx->coordinator, &strategy->lease);
    ls_coordinator_offer(cluster_ctx->coordinator, first, claim.before);
    /* A custom loop has no listener. */
    json_decref(ls_coordinator_take_warnings(cluster_ctx->coordinator));
    while (strategy->lease.steps.count == 0 &&
           ls_coordinator_state_of(cluster_ctx->coordinator).unfinished < claim.before) {
        LS_TRY(ls_shard_client_check(cluster_ctx->shard_client, err));
        const char *stopper = ls_shard_client_stopper(cluster_ctx->shard_client);
        if (stopper) return ls_fail(err, LS_INTERRUPTED, "{peer:%s} was asked to stop", stopper);
        strategy->lease.steps = ls_coordinator_grant(cluster_ctx->coordinator, claim);
    }
    return LS_OK;
}

/* A slow worker's step is not repeated, since a program's step may do more than write variables. */
static ls_status take_with_servers(ls_strategy *strategy, uint64_t first, uint64_t end,
                                   uint64_t *step, ls_error *err)
{
    ls_cluster_context *cluster_ctx = &strategy->cluster_ctx;
    ls_lease *lease = &strategy->lease;
    const ls_claim claim = {.steps = 1, .before = end, .patience = (double)INFINITY};
    if (!cluster_ctx->shard_client) return LS_OK; /* the job was over when it came */
    ls_shard_client_end_step(cluster_ctx->shard_client);
    lease->done = lease->steps.count;
    LS_TRY(cluster_ctx->coordinator
               ? take_as_chief(strategy, first, claim, err)
               : ls_async_worker_renew_lease(&cluster_ctx->async_worker, lease, claim, NULL, err));
    if (lease->steps.count == 0) return LS_OK;
    *step = lease->steps.first;
    ls_shard_client_begin_step(cluster_ctx->shard_client, *step);
    return LS_OK;
}

ls_status ls_strategy_require_rest(const ls_strategy *strategy, const char *call, ls_error *err)
{
    if (!strategy->cluster_ctx.coordinator) return LS_OK;
    const ls_coordinator_state state = ls_coordinator_state_of(strategy->cluster_ctx.coordinator);
    if (state.unfinished >= state.horizon) return LS_OK;
    return ls_refuse(err,
                     "%s: workers may be taking any step before %" PRIu64 "; call it once "
                     "ls_strategy_next_step has given its end, and then go on with a later end",
                     call, state.horizon);
}

ls_status ls_strategy_next_step(ls_strategy *strategy, uint64_t first, uint64_t end, uint64_t *step,
                                ls_error *err)
{
    if (!step) return ls_fail_null(err, "the step");
    *step = end;
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (strategy->group) return ls_refuse(err, "%s is not for a merge function", __func__);
    if (first > INT64_MAX) return ls_refuse(err, "%s: a step must be below 2^63", __func__);
    if (strategy->placement.uses_servers) return take_with_servers(strategy, first, end, step, err);
    strategy->next_step = ls_max(strategy->next_step, first);
    if (strategy->next_step < end) *step = strategy->next_step++;
    return LS_OK;
}
