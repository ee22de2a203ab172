/* Stacks a loop's batches for the devices, and takes their outputs apart. */
#include "backend/param_store.h"
#include "backend/pjrt/runner.h"

static ls_staging_buffer make_staging_buffer(ls_runner *runner, const ls_arg_spec *arg)
{
    const size_t devices = ls_device_count(&runner->accelerator);
    if (arg->kind == LS_ARG_PART || arg->kind == LS_ARG_CARRIED) return (ls_staging_buffer){0};
    const bool by_replica =
        (arg->kind == LS_ARG_FEED || arg->kind == LS_ARG_OUTPUT) && arg->tensor->rows == LS_BATCH;
    const size_t sharing = arg->kind == LS_ARG_WORDS ? 1
                           : by_replica              ? runner->lowered.layout.cores
                                                     : devices;
    /* On a cache line, or the CPU plugin would copy it. */
    const size_t stride = ls_round_up(hlo_size(arg->value.type) * sizeof(float), LS_CACHE_LINE);
    return (ls_staging_buffer){.bytes = ls_arena_alloc(&runner->arena, devices / sharing, stride),
                               .stride = stride,
                               .devices_per_copy = sharing};
}

static ls_staging_buffer *make_staging_buffers(ls_runner *runner, const ls_buffer *args,
                                               bool wanted)
{
    ls_staging_buffer *staging_buffers =
        wanted ? LS_NEW(&runner->arena, ls_staging_buffer, ls_arg_count(args)) : NULL;
    for (size_t i = 0; staging_buffers && i < ls_arg_count(args); i++)
        staging_buffers[i] = make_staging_buffer(runner, (const ls_arg_spec *)args->data + i);
    return staging_buffers;
}

void ls_feeds_create(ls_runner *runner, ls_running_stage *stage)
{
    stage->infeed[0] = make_staging_buffers(runner, &stage->lowered->arguments, true);
    stage->infeed[1] =
        make_staging_buffers(runner, &stage->lowered->arguments, runner->lowered.stage_count == 1);
    stage->outfeed = make_staging_buffers(runner, &stage->lowered->results, true);
}

static ls_range rows_of(const ls_runner *runner, const ls_batch *batch, size_t device)
{
    const ls_range own = ls_own_rows(runner, batch);
    const size_t each = runner->lowered.rows,
                 before = ls_min(device / runner->lowered.layout.cores * each, own.count);
    return (ls_range){own.first + before, ls_min(each, own.count - before)};
}

static const ls_gathered_rows *gathered_rows_of(const ls_batch *batch, const ls_tensor *table)
{
    return batch->pulled_vars->by_tensor[table->number]->gathered;
}

/* The padding is zeros, or absent ids. */
static void fill_feed(const ls_runner *runner, const ls_arg_spec *arg, const ls_batch *batch,
                      size_t device, char *to)
{
    const ls_range rows = rows_of(runner, batch, device);
    const size_t size = arg->tensor->columns * sizeof(float);
    if (arg->table) {
        const ls_id_rows places =
            ls_gathered_rows_ids(gathered_rows_of(batch, arg->table), batch, arg->tensor);
        memcpy(to, ls_ids_at(&places, rows.first), rows.count * size);
    } else {
        ls_batch_copy_rows(batch, arg->tensor, rows, to);
    }
    memset(to + rows.count * size, arg->tensor->op == LS_OP_IDS ? -1 : 0,
           (runner->lowered.rows - rows.count) * size);
}

static void fill_numbers(const ls_runner *runner, const ls_batch *batch, float *to)
{
    const ls_graph *graph = runner->program.graph;
    to[0] = (float)batch->row_count;
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        float *own = to + runner->lowered.tensor_plans[n].number;
        if (own == to) continue;
        if (tensor->op == LS_OP_AVERAGE_RATE) {
            *own = ls_statistic_rate(batch->step, tensor->value, batch->row_count,
                                     runner->program.batch_size);
            continue;
        }
        const ls_update update =
            ls_update_at(tensor->optimizer, batch->step, batch->learning_rate, 0);
        own[LS_NUMBER_RATE] = update.rate;
        own[LS_NUMBER_SHRINK] = update.shrink;
        own[LS_NUMBER_PACE] = update.ftrl.pace;
        own[LS_NUMBER_AVERAGE_RATE] = update.average_rate;
    }
}

static void fill_words(const ls_runner *runner, const ls_batch *batch, size_t device, uint32_t *to)
{
    const ls_device_layout *layout = &runner->lowered.layout;
    const ls_range rows = rows_of(runner, batch, device);
    to[LS_WORD_STEP_LOW] = (uint32_t)batch->step;
    to[LS_WORD_STEP_HIGH] = (uint32_t)(batch->step >> 32);
    to[LS_WORD_FIRST_ROW] = (uint32_t)rows.first;
    to[LS_WORD_REAL_ROWS] = (uint32_t)rows.count;
    to[LS_WORD_REPLICA] = (uint32_t)(runner->accelerator.first_replica + device / layout->cores);
    to[LS_WORD_CORE] = layout->spmd ? 0 : (uint32_t)(device % layout->cores);
}

static size_t layer_size(const ls_arg_spec *arg)
{
    return arg->value.type.dims[1] * arg->value.type.dims[2] * sizeof(float);
}

static void fill(const ls_runner *runner, const ls_arg_spec *arg, size_t device,
                 const ls_batch *batch, void *to)
{
    if (arg->kind == LS_ARG_FEED) fill_feed(runner, arg, batch, device, to);
    if (arg->kind == LS_ARG_NUMBERS) fill_numbers(runner, batch, to);
    if (arg->kind == LS_ARG_WORDS) fill_words(runner, batch, device, to);
    if (arg->kind != LS_ARG_GATHERED_ROWS) return;
    const ls_gathered_rows *gathered = gathered_rows_of(batch, arg->tensor);
    memcpy(to, gathered->values, gathered->count * arg->tensor->columns * sizeof(float));
}

typedef struct stacking {
    const ls_runner *runner;
    const ls_buffer *args;
    const ls_staging_buffer *staging_buffers;
    const ls_batch *batches;
} stacking;

static void stack_steps(void *context, ls_range steps)
{
    const stacking *job = context;
    for (size_t step = steps.first; step < steps.first + steps.count; step++) {
        for (size_t i = 0; i < ls_arg_count(job->args); i++) {
            const ls_arg_spec *arg = (const ls_arg_spec *)job->args->data + i;
            const ls_staging_buffer *staging = &job->staging_buffers[i];
            for (size_t device = 0;
                 staging->bytes && device < ls_device_count(&job->runner->accelerator);
                 device += staging->devices_per_copy)
                fill(job->runner, arg, device, &job->batches[step],
                     (char *)ls_staging_buffer_at(staging, device) + step * layer_size(arg));
        }
    }
}

void ls_infeed_stack(const ls_runner *runner, const ls_running_stage *stage, size_t side,
                     const ls_batch *batches, size_t count)
{
    stacking job = {.runner = runner,
                    .args = &stage->lowered->arguments,
                    .staging_buffers = stage->infeed[side],
                    .batches = batches};
    if (count > 1)
        ls_pool_share(runner->pool, count, stack_steps, &job);
    else
        stack_steps(&job, (ls_range){0, count});
}

void ls_outfeed_receive(ls_runner *runner, const ls_running_stage *stage, size_t result)
{
    const ls_arg_spec *arg = (const ls_arg_spec *)stage->lowered->results.data + result;
    const ls_staging_buffer *staging = &stage->outfeed[result];
    for (size_t device = 0; device < ls_device_count(&runner->accelerator);
         device += staging->devices_per_copy)
        ls_queue_receive(&runner->queue, stage->results[device][result], arg->value.type,
                         ls_staging_buffer_at(staging, device));
}

static void hand_out(const ls_runner *runner, const ls_arg_spec *arg,
                     const ls_staging_buffer *staging, const ls_batch *batch, size_t step)
{
    const ls_tensor *tensor = arg->tensor;
    float *to = batch->outputs[arg->index];
    for (size_t device = 0; to && device < ls_device_count(&runner->accelerator);
         device += staging->devices_per_copy) {
        const ls_range rows =
            tensor->rows == LS_BATCH ? rows_of(runner, batch, device) : (ls_range){0, tensor->rows};
        memcpy(to + rows.first * tensor->columns,
               (const char *)ls_staging_buffer_at(staging, device) + step * layer_size(arg),
               rows.count * tensor->columns * sizeof(float));
    }
}

void ls_outfeed_hand_out(const ls_runner *runner, const ls_running_stage *stage,
                         const ls_batch *batches, size_t count)
{
    const ls_arg_spec *args = stage->lowered->results.data;
    for (size_t i = 0; i < ls_arg_count(&stage->lowered->results); i++)
        for (size_t step = 0; args[i].kind == LS_ARG_OUTPUT && step < count; step++)
            hand_out(runner, &args[i], &stage->outfeed[i], &batches[step], step);
}
