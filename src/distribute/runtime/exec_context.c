#include "distribute/runtime/exec_context.h"

#include "backend/cpu/isa.h"
#include "backend/mixed.h"
#include "backend/pull_push.h"
#include "distribute/remote/remote.h"
#include "graph/describe.h"

static const ls_accelerator *if_open(const ls_accelerator *accelerator)
{
    return accelerator->client ? accelerator : NULL;
}

ls_status ls_exec_context_start(const ls_cluster_context *cluster_ctx, size_t most_threads,
                                ls_exec_context *exec, ls_error *err)
{
    *exec = (ls_exec_context){.placement = cluster_ctx->placement,
                              .comm = cluster_ctx->comm,
                              .remote = cluster_ctx->remote};
    if (cluster_ctx->acceleration) exec->accelerator = if_open(&cluster_ctx->acceleration->own);
    LS_TRY(ls_kernels_choose(&exec->kernels, err));
    LS_TRY(ls_pool_create(ls_min(exec->placement->threads, most_threads), &exec->pool, err));
    if (exec->placement->uses_servers || cluster_ctx->acceleration)
        ls_pool_disable_spinning(exec->pool);
    return LS_OK;
}

void ls_exec_context_release(ls_exec_context *exec)
{
    ls_pool_destroy(exec->pool);
    *exec = (ls_exec_context){0};
}

ls_exec_context ls_exec_context_for_scoring(const ls_exec_context *exec,
                                            const ls_cluster_context *cluster_ctx)
{
    ls_exec_context other = *exec;
    if (!exec->placement->scoring) return other;
    other.accelerator =
        cluster_ctx->acceleration ? if_open(&cluster_ctx->acceleration->scoring) : NULL;
    other.copies_weights = true;
    return other;
}

static json_t *describe_accelerator(const ls_exec_context *exec)
{
    if (exec->remote) return ls_remote_describe_accelerator(exec->remote);
    return exec->accelerator ? ls_accelerator_describe(exec->accelerator) : NULL;
}

json_t *ls_exec_context_describe(const ls_exec_context *exec)
{
    const ls_placement *placement = exec->placement;
    return json_pack("{ss sI so* sI sI ss so*}", "strategy", placement->strategy, "workers",
                     (json_int_t)ls_placement_workers(placement), "servers",
                     placement->uses_servers ? ls_json_count(placement->cluster.server_count)
                                             : NULL,
                     "replicas", (json_int_t)ls_placement_replicas(placement), "threads",
                     (json_int_t)ls_pool_threads(exec->pool), "isa", exec->kernels->isa,
                     "accelerator", describe_accelerator(exec));
}

static ls_status plan_here(const ls_exec_context *exec, const ls_program *program,
                           ls_executable **out, ls_error *err)
{
    if (!exec->accelerator) return ls_plan_create(program, exec->kernels, exec->pool, out, err);
    if (!exec->accelerator->follows_host)
        return ls_accelerator_plan(exec->accelerator, program, exec->pool, out, err);
    return ls_mixed_plan(exec->accelerator, program, exec->kernels, exec->pool,
                         exec->placement->timeout, out, err);
}

ls_status ls_exec_context_plan(const ls_exec_context *exec, ls_program program, ls_executable **out,
                               ls_error *err)
{
    program.cores_per_replica = exec->placement->cores_per_replica;
    program.reduce = exec->placement->reduce;
    if (exec->remote) return ls_remote_plan(exec->remote, &program, out, err);
    if (exec->copies_weights) LS_TRY(ls_exec_context_fetch_all(exec, program.weights, err));
    LS_TRY(plan_here(exec, &program, out, err));
    return program.weights->store ? ls_pull_push_create(&program, *out, exec->pool, out, err)
                                  : LS_OK;
}

ls_status ls_exec_context_fetch(const ls_exec_context *exec, const ls_variable_buffer *buffer,
                                ls_error *err)
{
    return exec->remote ? ls_remote_fetch(exec->remote, buffer, err)
                        : ls_variable_buffer_fetch(buffer, err);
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
