/* Compiles a graph, and runs it for the replicas. They pool their rows, so the step is the one that
 * a single replica would take. */

#include "lockstep/function.h"
#include "base/checksum.h"
#include "base/math/float_mode.h"
#include "job/resolve/resolve.h"
#include "strategy/strategy.h"

struct ls_function {
    ls_strategy *strategy;
    ls_program program;
    ls_executable *plan;
    size_t number;            /* its place in the strategy, which is the same on every worker */
    const ls_tensor **inputs; /* in the order of their feeds */
    float **input_rows;       /* for each, room for the global batch */
    ls_batch batch;
    double learning_rate;
    bool has_gradients; /* they are computed, and not yet applied */
};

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
    if (!ours) return ls_refuse(err, "the graph belongs to another strategy");
    if (graph->compiled) return ls_refuse(err, "a graph can be compiled only once");
    return graph->feed_count > 0 ? LS_OK : ls_refuse(err, "the graph has no input");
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
            return ls_refuse(err, "variable '%s' is sync-on-read, which a graph cannot use",
                             wanted->name);
        if (wanted->writer)
            return ls_refuse(
                err,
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
        kept[i] = outputs[i] && ls_has_positions(outputs[i]) ? ls_graph_flatten(graph, outputs[i])
                                                             : outputs[i];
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
        if (!given) return ls_refuse(err, "input %zu of replica %zu is NULL", i, replica);
        if (given->holds_ids != (input->op == LS_OP_IDS) || given->columns != input->columns ||
            given->rows != *rows)
            return ls_refuse(
                err,
                "input %zu of replica %zu is %s of shape [%zu, %zu], and must be %s of "
                "shape [%zu, %zu]",
                i, replica, given->holds_ids ? "ids" : "floats", given->rows, given->columns,
                input->op == LS_OP_IDS ? "ids" : "floats", *rows, input->columns);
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
        return ls_refuse(
            err,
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
                                                          .replica_count = 1},
                                       size, total)
                             .count;
        size_t given = 0;
        for (size_t i = 0; i < placement->replica_count; i++)
            given += ls_array_rows(counts->arrays[first + i]);
        if (given != wanted)
            return ls_refuse(err,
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
    return ls_refuse(err,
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
        return ls_refuse(err, "the function has %zu inputs and %zu outputs, not %zu and %zu",
                         program->graph->feed_count, program->output_count,
                         inputs ? input_count : 0, count);
    const ls_status status = ls_replica_rendezvous(
        replica,
        (ls_rendezvous){.call_id = {.call = __func__, .subject = function->number, .detail = step},
                        .hold = compute,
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
    return ls_refuse(err, function->program.deferred_writes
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
                        .extra = function},
        NULL, err);
}

ls_status ls_function_set_learning_rate(ls_function *function, double rate, ls_error *err)
{
    if (!function) return ls_fail_null(err, "the function");
    LS_TRY(ls_strategy_require_context(function->strategy, __func__, err));
    if (!(rate >= 0 && rate <= 1e30))
        return ls_refuse(err, "a learning rate must be from 0 to 1e30, not %g", rate);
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
    if (!function || !variable) return ls_refuse(err, "the function or the variable is NULL");
    LS_TRY(require_gradients(function, err));
    const ls_variable_spec *spec = variable->buffer->variable;
    const ls_tensor *write = spec->writer;
    if (!write || write->graph != function->program.graph || write->op != LS_OP_APPLY)
        return ls_refuse(err, "the function's loss has no gradient for '%s'", spec->name);
    if (spec->kind == LS_VARIABLE_TABLE)
        return ls_refuse(err, "'%s' is a table, and its gradient is sparse", spec->name);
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
        return ls_refuse(err, "the gradient of '%s' must be floats of shape [%zu, %zu]",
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
