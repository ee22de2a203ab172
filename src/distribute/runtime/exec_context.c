#include "distribute/runtime/exec_context.h"

#include "backend/cpu/plan.h"
#include "backend/param_store.h"
#include "graph/describe.h"

ls_exec_context ls_exec_context_of(const ls_cluster_context *cluster_ctx)
{
    const ls_device_set cpus = {.driver = &ls_cpu_driver};
    return (ls_exec_context){.placement = cluster_ctx->placement,
                             .comm = cluster_ctx->comm,
                             .devices = cluster_ctx->devices.driver ? cluster_ctx->devices : cpus,
                             .scoring_devices = cluster_ctx->scoring_devices};
}

ls_status ls_exec_context_start(ls_exec_context *exec, size_t most_threads, ls_error *err)
{
    const ls_device_driver *scoring = exec->scoring_devices.driver;
    LS_TRY(ls_kernels_choose(&exec->kernels, err));
    LS_TRY(ls_pool_create(ls_min(exec->placement->threads, most_threads), &exec->pool, err));
    if (exec->placement->uses_servers || exec->devices.driver->has_own_threads ||
        (scoring && scoring->has_own_threads))
        ls_pool_disable_spinning(exec->pool);
    return LS_OK;
}

void ls_exec_context_release(ls_exec_context *exec)
{
    ls_pool_destroy(exec->pool);
    *exec = (ls_exec_context){0};
}

ls_exec_context ls_exec_context_for_scoring(const ls_exec_context *exec)
{
    ls_exec_context other = *exec;
    other.copies_weights = exec->scoring_devices.driver != NULL;
    if (other.copies_weights) other.devices = exec->scoring_devices;
    return other;
}

json_t *ls_exec_context_describe(const ls_exec_context *exec)
{
    const ls_placement *placement = exec->placement;
    const ls_device_set devices = exec->devices;
    return json_pack(
        "{ss sI so* sI sI ss so*}", "strategy", placement->strategy, "workers",
        (json_int_t)ls_placement_workers(placement), "servers",
        placement->uses_servers ? ls_json_count(placement->cluster.server_count) : NULL, "replicas",
        (json_int_t)ls_placement_replicas(placement), "threads",
        (json_int_t)ls_pool_threads(exec->pool), "isa", exec->kernels->isa, "accelerator",
        devices.driver->describe ? devices.driver->describe(devices.state) : NULL);
}

ls_status ls_exec_context_plan(const ls_exec_context *exec, ls_program program, ls_executable **out,
                               ls_error *err)
{
    program.cores_per_replica = exec->placement->cores_per_replica;
    program.reduce = exec->placement->reduce;
    if (exec->copies_weights) LS_TRY(ls_exec_context_fetch_all(exec, program.weights, err));
    LS_TRY(exec->devices.driver->compile(exec->devices.state, &program, exec->kernels, exec->pool,
                                         out, err));
    return program.weights->store ? ls_pull_push_create(&program, *out, exec->pool, out, err)
                                  : LS_OK;
}

ls_status ls_exec_context_fetch(const ls_exec_context *exec, const ls_variable_buffer *buffer,
                                ls_error *err)
{
    return exec->devices.driver->fetch(exec->devices.state, buffer, err);
}

ls_status ls_exec_context_fetch_all(const ls_exec_context *exec, const ls_weights *weights,
                                    ls_error *err)
{
    for (size_t i = 0; i < weights->count; i++)
        LS_TRY(ls_exec_context_fetch(exec, &weights->variables[i], err));
    return LS_OK;
}

ls_status ls_exec_context_agree_on_graph(const ls_exec_context *exec, const ls_graph *graph,
                                         ls_error *err)
{
    if (!exec->comm) return LS_OK;
    json_t *facts = json_pack("{so}", "the hash of the model's graph", ls_graph_digest(graph));
    return ls_comm_agree(exec->comm, facts, err);
}
