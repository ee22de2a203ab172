/* Makes a function of a graph. */
#include "base/math/float_mode.h"
#include "job/resolve/resolve.h"
#include "strategy/function.h"
#include "strategy/variable.h"

ls_graph *ls_strategy_graph(ls_strategy *strategy, bool training)
{
    const ls_status context = ls_strategy_require_context(strategy, __func__, NULL);
    if (context != LS_OK || !ls_buffer_reserve(&strategy->graphs, sizeof(ls_graph *))) return NULL;
    ls_graph *graph = ls_graph_create(training);
    if (!graph) return NULL;
    (void)ls_buffer_append(&strategy->graphs, &graph, sizeof(ls_graph *));
    /* Entered afresh, as a replica's scope does not outlive its run. */
    const char *prefix = ls_scope_prefix(strategy->scope);
    if (*prefix) ls_graph_enter(graph, "%.*s", (int)strlen(prefix) - 1, prefix);
    return graph;
}

static ls_status check_graph(const ls_strategy *strategy, const ls_graph *graph, ls_error *err)
{
    LS_TRY(ls_graph_check(graph, err));
    bool ours = false;
    for (size_t i = 0; i < strategy->graphs.size / sizeof(ls_graph *); i++)
        ours |= ((ls_graph **)strategy->graphs.data)[i] == graph;
    if (!ours) return ls_fail(err, LS_INVALID_ARGUMENT, "the graph belongs to another strategy");
    if (graph->compiled)
        return ls_fail(err, LS_INVALID_ARGUMENT, "a graph can be compiled only once");
    return graph->feed_count > 0 ? LS_OK
                                 : ls_fail(err, LS_INVALID_ARGUMENT, "the graph has no input");
}

static ls_status check_shared_variables(const ls_strategy *strategy, const ls_graph *graph,
                                        ls_error *err)
{
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        const ls_variable_spec *wanted = ls_graph_variable_at(graph, i);
        const ls_variable *held = ls_strategy_find_variable(strategy, wanted->name);
        const ls_variable_buffer *buffer = NULL;
        if (!held) continue;
        LS_TRY(ls_weights_match(strategy->weights, wanted, &buffer, err));
        if (held->locals)
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "variable '%s' is sync-on-read, which a graph cannot use", wanted->name);
        if (wanted->writer)
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "variable '%s' already exists, and a function can train only those that "
                           "it makes; compile it first, or freeze it with ls_graph_stop_gradient",
                           wanted->name);
    }
    return LS_OK;
}

static ls_status make_room(ls_function *function, ls_error *err)
{
    const ls_program *program = &function->program;
    ls_arena *arena = &function->strategy->arena;
    const size_t input_count = program->graph->feed_count, size = program->batch_size;
    ls_feed *feeds = LS_NEW(arena, ls_feed, input_count);
    uint32_t *rows = LS_NEW(arena, uint32_t, size);
    float **outputs = LS_NEW(arena, float *, program->output_count);
    function->inputs = LS_NEW(arena, const ls_tensor *, input_count);
    function->input_rows = LS_NEW(arena, float *, input_count);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t n = 0; n < ls_graph_size(program->graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(program->graph, n);
        if (tensor->op != LS_OP_INPUT && tensor->op != LS_OP_IDS) continue;
        function->inputs[tensor->index] = tensor;
        function->input_rows[tensor->index] = LS_NEW(arena, float, size * tensor->columns);
        feeds[tensor->index] = (ls_feed){.data = function->input_rows[tensor->index],
                                         .stride = tensor->columns * sizeof(float)};
    }
    for (size_t i = 0; i < program->output_count; i++)
        outputs[i] = LS_NEW(arena, float, ls_program_output_size(program, i));
    for (size_t row = 0; row < size; row++)
        rows[row] = (uint32_t)row;
    function->batch = (ls_batch){.feeds = feeds, .rows = rows, .outputs = outputs};
    return ls_arena_check(arena, err);
}

static ls_status compile(ls_function *function, ls_graph *graph, ls_tensor *loss, const ls_job *job,
                         ls_error *err)
{
    ls_strategy *strategy = function->strategy;
    ls_program *program = &function->program;
    LS_TRY(ls_program_check_outputs(program, err));
    if (loss) ls_graph_train(graph, job, loss);
    graph->compiled = true;
    LS_TRY(ls_graph_check(graph, err));
    LS_TRY(check_shared_variables(strategy, graph, err));
    LS_TRY(ls_strategy_adopt_variables(strategy, graph, err));
    program->batch_size = program->most_rows = job->run.batch_size;
    program->bf16 = loss && job->run.bf16;
    if (!ls_buffer_reserve(&strategy->plans, sizeof(ls_executable *))) return ls_fail_memory(err);
    function->number = strategy->plans.size / sizeof(ls_executable *);
    LS_TRY(ls_strategy_checked_gather(strategy,
                                      (ls_call_id){.call = "ls_strategy_compile",
                                                   .subject = program->batch_size,
                                                   .detail = program->output_count},
                                      NULL, NULL, NULL, err));
    LS_TRY(ls_exec_context_agree_on_graph(&strategy->exec, graph, err));
    LS_TRY(ls_exec_context_plan(&strategy->exec, *program, &function->plan, err));
    (void)ls_buffer_append(&strategy->plans, &function->plan, sizeof(ls_executable *));
    if (strategy->group) LS_TRY(ls_shard_client_publish(strategy->cluster_ctx.shard_client, err));
    return make_room(function, err);
}

ls_status ls_strategy_compile(ls_strategy *strategy, ls_graph *graph, ls_tensor *loss,
                              ls_tensor *const *outputs, size_t output_count,
                              const ls_settings *settings, ls_function **out, ls_error *err)
{
    if (out) *out = NULL;
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    if (!out || (!outputs && output_count > 0)) return ls_fail_null(err, "an argument");

    LS_TRY(check_graph(strategy, graph, err));
    ls_function *function = LS_NEW(&strategy->arena, ls_function, 1);
    ls_tensor **kept = LS_NEW(&strategy->arena, ls_tensor *, output_count);
    LS_TRY(ls_arena_check(&strategy->arena, err));
    for (size_t i = 0; i < output_count; i++)
        kept[i] = outputs[i];
    *function = (ls_function){.strategy = strategy,
                              .program = {.graph = graph,
                                          .outputs = kept,
                                          .output_count = output_count,
                                          .weights = strategy->weights,
                                          .serving = !loss && !graph->training,
                                          .seed = strategy->seed,
                                          .deferred_writes = loss != NULL,
                                          .comm = strategy->exec.comm}};

    const ls_job_inputs inputs = {.settings = settings,
                                  .use = loss ? LS_FOR_CUSTOM_LOOP : LS_AS_STATED};
    const ls_job *job = NULL;
    const ls_float_mode callers = ls_float_mode_enter();
    ls_status status = ls_job_resolve(&inputs, &job, err);
    if (status == LS_OK) status = compile(function, graph, loss, job, err);
    ls_job_destroy(job);
    ls_float_mode_leave(&callers);
    if (status == LS_OK) *out = function;
    return status;
}
