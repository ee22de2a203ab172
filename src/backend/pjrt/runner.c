#include "backend/pjrt/runner.h"

#include <stdlib.h>

/* Where an argument's buffers stay between stages, by device; or NULL if it has none. */
static PJRT_Buffer **home_of(const ls_runner *runner, const ls_arg_spec *arg)
{
    if (arg->kind == LS_ARG_PART)
        return ls_resident_part(runner->residents[arg->tensor->number], arg->index);
    return arg->kind == LS_ARG_CARRIED ? ls_carried(runner, arg->tensor, arg->index) : NULL;
}

static void bring_variables(ls_runner *runner)
{
    for (const ls_stage *stage = runner->lowered.stages;
         stage < runner->lowered.stages + runner->lowered.stage_count; stage++) {
        const ls_arg_spec *args = stage->arguments.data;
        for (size_t i = 0; i < ls_arg_count(&stage->arguments); i++) {
            if (args[i].kind != LS_ARG_PART) continue;
            const size_t number = args[i].tensor->number;
            ls_resident_bring(runner->residents[number], runner->buffers[number], args[i].index,
                              &runner->queue);
        }
    }
}

static void launch(ls_runner *runner, const ls_running_stage *stage, size_t side, size_t steps)
{
    const ls_arg_spec *args = stage->lowered->arguments.data;
    const size_t count = ls_arg_count(&stage->lowered->arguments),
                 devices = ls_device_count(&runner->accelerator);
    for (size_t i = 0; i < count; i++) {
        PJRT_Buffer *const *home = home_of(runner, &args[i]);
        if (args[i].kind == LS_ARG_STEPS)
            *(int32_t *)ls_staging_buffer_at(&stage->infeed[side][i], 0) = (int32_t)steps;
        for (size_t device = 0; device < devices; device++)
            stage->arguments[device][i] =
                home
                    ? home[device]
                    : ls_queue_send_in_place(&runner->queue, device, args[i].value.type,
                                             ls_staging_buffer_at(&stage->infeed[side][i], device));
    }
    ls_queue_execute(&runner->queue, stage->code, stage->arguments, count, stage->results);
    for (size_t i = 0; i < count; i++)
        for (size_t device = 0; !home_of(runner, &args[i]) && device < devices; device++)
            ls_buffer_replace(runner->accelerator.client, &stage->arguments[device][i], NULL);
}

/* The old buffers of the variables were donated, so after a failure their values are nowhere. */
static ls_status land(ls_runner *runner, const ls_running_stage *stage, ls_error *err)
{
    const ls_arg_spec *args = stage->lowered->results.data;
    const size_t count = ls_arg_count(&stage->lowered->results);
    for (size_t i = 0; i < count; i++)
        if (args[i].kind == LS_ARG_OUTPUT) ls_outfeed_receive(runner, stage, i);
    const ls_status status = ls_queue_await(&runner->queue, err);
    for (size_t i = 0; i < count; i++) {
        PJRT_Buffer **home = home_of(runner, &args[i]);
        for (size_t device = 0; device < ls_device_count(&runner->accelerator); device++) {
            PJRT_Buffer **result = &stage->results[device][i];
            ls_buffer_replace(runner->accelerator.client, home ? &home[device] : result,
                              home ? *result : NULL);
            *result = NULL;
        }
        if (args[i].kind != LS_ARG_PART) continue;
        *runner->buffers[args[i].tensor->number]->freshness = LS_NEWER_ON_DEVICE;
        (void)ls_error_pass(&runner->residents[args[i].tensor->number]->loss,
                            &runner->queue.failure);
    }
    return status;
}

/* While the devices take these batches, the host stacks the `next`. */
static ls_status run_loop(ls_runner *runner, const ls_batch *batches, size_t count,
                          const ls_batch *next, size_t next_count, ls_error *err)
{
    const ls_running_stage *stage = runner->stages;
    if (!stage->code) return LS_OK;
    if (runner->filled_count < count || runner->filled_step != batches->step)
        ls_infeed_stack(runner, stage, runner->side, batches, count);
    launch(runner, stage, runner->side, count);
    runner->side = 1 - runner->side;
    runner->filled_count = ls_min(next_count, runner->lowered.steps);
    if (next_count > 0) {
        runner->filled_step = next->step;
        ls_infeed_stack(runner, stage, runner->side, next, runner->filled_count);
    }
    LS_TRY(land(runner, stage, err));
    ls_outfeed_hand_out(runner, stage, batches, count);
    return LS_OK;
}

static ls_status run_stages(ls_runner *runner, ls_step_mode mode, const ls_batch *batch,
                            ls_error *err)
{
    const ls_lowered_program *lowered = &runner->lowered;
    const size_t first = mode == LS_WRITES ? lowered->first_deferred_stage : 0,
                 end = mode == LS_BEFORE_WRITES ? lowered->first_deferred_stage
                                                : lowered->stage_count;
    for (size_t index = first; index < end; index++) {
        const ls_running_stage *stage = &runner->stages[index];
        if (!stage->code) continue;
        ls_infeed_stack(runner, stage, 0, batch, 1);
        launch(runner, stage, 0, 1);
        LS_TRY(land(runner, stage, err));
        ls_outfeed_hand_out(runner, stage, batch, 1);
        if (index < lowered->reduce_schedule.round_count)
            LS_TRY(ls_sum_over_workers(runner, index, batch, err));
    }
    const bool hands_over = ls_hands_writes_over(lowered) && mode != LS_BEFORE_WRITES;
    return hands_over ? ls_hand_writes_over(runner, batch, err) : LS_OK;
}

static ls_status run(ls_executable *self, ls_step_mode mode, const ls_batch *batches, size_t count,
                     size_t *done, ls_error *err)
{
    ls_runner *runner = (ls_runner *)self;
    const size_t expected = runner->expected_count;
    runner->expected_count = *done = 0;
    bring_variables(runner);
    LS_TRY(ls_queue_await(&runner->queue, err));
    const bool loops = runner->lowered.stage_count == 1 && !ls_hands_writes_over(&runner->lowered);
    while (*done < count) {
        const size_t some = ls_min(runner->lowered.steps, count - *done),
                     left = count - *done - some;
        const ls_batch *these = batches + *done;
        LS_TRY(loops ? run_loop(runner, these, some, left > 0 ? these + some : runner->expected,
                                left > 0 ? left : expected, err)
                     : run_stages(runner, mode, these, err));
        *done += some;
    }
    return LS_OK;
}

static void expect(ls_executable *self, const ls_batch *batches, size_t count)
{
    ((ls_runner *)self)->expected = batches;
    ((ls_runner *)self)->expected_count = count;
}

static ls_status read_stored(ls_executable *self, const ls_tensor *tensor, float *values,
                             ls_error *err)
{
    ls_runner *runner = (ls_runner *)self;
    if (!*ls_carried(runner, tensor, 0)) return ls_refuse(err, "no step has made that gradient");
    return ls_carried_read(runner, tensor, values, err);
}

static ls_status write_stored(ls_executable *self, const ls_tensor *tensor, const float *values,
                              ls_error *err)
{
    return ls_carried_write((ls_runner *)self, tensor, values, err);
}

static void destroy(ls_executable *self)
{
    ls_runner *runner = (ls_runner *)self;
    const size_t tensors = ls_graph_size(runner->program.graph);
    for (size_t i = 0; runner->carried && i < 2 * tensors * ls_device_count(&runner->accelerator);
         i++)
        ls_buffer_replace(runner->accelerator.client, &runner->carried[i], NULL);
    for (size_t n = 0; runner->accelerator.copies_weights && runner->residents && n < tensors; n++)
        if (runner->residents[n]) runner->residents[n]->copy.destroy(&runner->residents[n]->copy);
    for (size_t i = 0; runner->stages && i < runner->lowered.stage_count; i++)
        if (runner->stages[i].code) ls_compiled_release(runner->stages[i].code);
    ls_queue_release(&runner->queue);
    ls_host_sums_destroy(runner);
    ls_lowered_release(&runner->lowered);
    if (!runner->queue.abandoned) ls_arena_release(&runner->arena);
    free(runner);
}

static ls_status find_variables(ls_runner *runner, ls_error *err)
{
    const ls_graph *graph = runner->program.graph;
    runner->buffers = LS_NEW(&runner->arena, const ls_variable_buffer *, ls_graph_size(graph));
    runner->residents = LS_NEW(&runner->arena, ls_resident *, ls_graph_size(graph));
    LS_TRY(ls_arena_check(&runner->arena, err));
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(graph, i);
        const size_t number = variable->tensor->number;
        LS_TRY(ls_weights_bind(runner->program.weights, variable, &runner->buffers[number], err));
        runner->residents[number] = ls_resident_of(&runner->accelerator, runner->buffers[number]);
        if (!runner->residents[number]) return ls_fail_memory(err);
    }
    return LS_OK;
}

static PJRT_Buffer ***make_lists(ls_runner *runner, const ls_buffer *args)
{
    PJRT_Buffer ***lists =
        LS_NEW(&runner->arena, PJRT_Buffer **, ls_device_count(&runner->accelerator));
    for (size_t device = 0; lists && device < ls_device_count(&runner->accelerator); device++)
        lists[device] = LS_NEW(&runner->arena, PJRT_Buffer *, ls_arg_count(args));
    return lists;
}

static ls_status prepare_stage(ls_runner *runner, size_t index, ls_error *err)
{
    ls_running_stage *stage = &runner->stages[index];
    stage->lowered = &runner->lowered.stages[index];
    if (ls_arg_count(&stage->lowered->results) == 0) return LS_OK;
    stage->arguments = make_lists(runner, &stage->lowered->arguments);
    stage->results = make_lists(runner, &stage->lowered->results);
    ls_feeds_create(runner, stage);
    const char *kind = runner->program.graph->training ? "train" : "score";
    const char *purpose = runner->lowered.stage_count == 1
                              ? kind
                              : ls_arena_format(&runner->arena, "%s-stage%zu", kind, index);
    LS_TRY(ls_arena_check(&runner->arena, err));
    return ls_compile(&runner->accelerator, purpose, &stage->lowered->text, &stage->code, err);
}

static ls_status build(ls_runner *runner, ls_error *err)
{
    LS_TRY(find_variables(runner, err));
    LS_TRY(ls_lower_program(&runner->program, runner->accelerator.layout, &runner->lowered, err));
    runner->stages = LS_NEW(&runner->arena, ls_running_stage, runner->lowered.stage_count);
    runner->carried =
        LS_NEW(&runner->arena, PJRT_Buffer *,
               2 * ls_graph_size(runner->program.graph) * ls_device_count(&runner->accelerator));
    LS_TRY(ls_arena_check(&runner->arena, err));
    for (size_t index = 0; index < runner->lowered.stage_count; index++)
        LS_TRY(prepare_stage(runner, index, err));
    return ls_host_sums_create(runner, err);
}

ls_status ls_accelerator_plan(const ls_accelerator *accelerator, const ls_program *program,
                              ls_pool *pool, ls_executable **out, ls_error *err)
{
    static const ls_backend backend = {.run = run,
                                       .read_stored = read_stored,
                                       .write_stored = write_stored,
                                       .destroy = destroy,
                                       .expect = expect};
    *out = NULL;
    LS_TRY(ls_graph_check(program->graph, err));
    LS_TRY(ls_program_check_outputs(program, err));
    ls_runner *runner = calloc(1, sizeof *runner);
    if (!runner) return ls_fail_memory(err);
    *runner = (ls_runner){.executable = {&backend},
                          .program = *program,
                          .accelerator = *accelerator,
                          .pool = pool,
                          .queue = {.accelerator = &runner->accelerator}};
    if (!program->comm) { /* this process alone */
        runner->accelerator.layout.all_replicas = accelerator->layout.replicas;
        runner->accelerator.all_ids = NULL;
        runner->accelerator.first_replica = 0;
    }
    return ls_executable_finish(&runner->executable, build(runner, err), out);
}
