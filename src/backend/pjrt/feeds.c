/* Stacks a loop's batches for the devices, and takes their outputs apart. */
#include "backend/param_store.h"
#include "backend/pjrt/runner.h"

static ls_dock make_dock(ls_runner *runner, const ls_port *port)
{
    const size_t devices = ls_device_count(&runner->accelerator);
    if (port->kind == LS_PORT_PART || port->kind == LS_PORT_CARRIED) return (ls_dock){0};
    const bool by_replica = (port->kind == LS_PORT_FEED || port->kind == LS_PORT_OUTPUT) &&
                            port->tensor->rows == LS_BATCH;
    const size_t sharing = port->kind == LS_PORT_WORDS ? 1
                           : by_replica                ? runner->script.layout.cores
                                                       : devices;
    /* On a cache line, or the CPU plugin would copy it. */
    const size_t stride = ls_round_up(hlo_size(port->value.type) * sizeof(float), LS_CACHE_LINE);
    return (ls_dock){ls_arena_alloc(&runner->arena, devices / sharing, stride), stride, sharing};
}

static ls_dock *make_docks(ls_runner *runner, const ls_buffer *ports, bool wanted)
{
    ls_dock *docks = wanted ? LS_NEW(&runner->arena, ls_dock, ls_port_count(ports)) : NULL;
    for (size_t i = 0; docks && i < ls_port_count(ports); i++)
        docks[i] = make_dock(runner, (const ls_port *)ports->data + i);
    return docks;
}

void ls_feeds_create(ls_runner *runner, ls_running_stage *stage)
{
    stage->infeed[0] = make_docks(runner, &stage->script->arguments, true);
    stage->infeed[1] =
        make_docks(runner, &stage->script->arguments, runner->script.stage_count == 1);
    stage->outfeed = make_docks(runner, &stage->script->results, true);
}

static ls_range rows_of(const ls_runner *runner, const ls_batch *batch, size_t device)
{
    const ls_range own = ls_own_rows(runner, batch);
    const size_t each = runner->script.rows,
                 before = ls_min(device / runner->script.layout.cores * each, own.count);
    return (ls_range){own.first + before, ls_min(each, own.count - before)};
}

static const ls_window *window_of(const ls_batch *batch, const ls_tensor *table)
{
    return batch->loans->by_tensor[table->number]->window;
}

/* The padding is zeros, or absent ids. */
static void fill_feed(const ls_runner *runner, const ls_port *port, const ls_batch *batch,
                      size_t device, char *to)
{
    const ls_range rows = rows_of(runner, batch, device);
    const size_t size = port->tensor->columns * sizeof(float);
    if (port->table) {
        const ls_id_rows places = ls_window_ids(window_of(batch, port->table), batch, port->tensor);
        memcpy(to, ls_ids_at(&places, rows.first), rows.count * size);
    } else {
        ls_batch_copy_rows(batch, port->tensor, rows, to);
    }
    memset(to + rows.count * size, port->tensor->op == LS_OP_IDS ? -1 : 0,
           (runner->script.rows - rows.count) * size);
}

static void fill_numbers(const ls_runner *runner, const ls_batch *batch, float *to)
{
    const ls_graph *graph = runner->program.graph;
    to[0] = (float)batch->row_count;
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        float *own = to + runner->script.cues[n].number;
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
    const ls_device_layout *layout = &runner->script.layout;
    const ls_range rows = rows_of(runner, batch, device);
    to[LS_WORD_STEP_LOW] = (uint32_t)batch->step;
    to[LS_WORD_STEP_HIGH] = (uint32_t)(batch->step >> 32);
    to[LS_WORD_FIRST_ROW] = (uint32_t)rows.first;
    to[LS_WORD_REAL_ROWS] = (uint32_t)rows.count;
    to[LS_WORD_REPLICA] = (uint32_t)(runner->accelerator.first_replica + device / layout->cores);
    to[LS_WORD_CORE] = layout->spmd ? 0 : (uint32_t)(device % layout->cores);
}

static size_t layer_size(const ls_port *port)
{
    return port->value.type.dims[1] * port->value.type.dims[2] * sizeof(float);
}

static void fill(const ls_runner *runner, const ls_port *port, size_t device, const ls_batch *batch,
                 void *to)
{
    if (port->kind == LS_PORT_FEED) fill_feed(runner, port, batch, device, to);
    if (port->kind == LS_PORT_NUMBERS) fill_numbers(runner, batch, to);
    if (port->kind == LS_PORT_WORDS) fill_words(runner, batch, device, to);
    if (port->kind != LS_PORT_WINDOW) return;
    const ls_window *window = window_of(batch, port->tensor);
    memcpy(to, window->values, window->count * port->tensor->columns * sizeof(float));
}

typedef struct stacking {
    const ls_runner *runner;
    const ls_buffer *ports;
    const ls_dock *docks;
    const ls_batch *batches;
} stacking;

static void stack_steps(void *context, ls_range steps)
{
    const stacking *job = context;
    for (size_t step = steps.first; step < steps.first + steps.count; step++) {
        for (size_t i = 0; i < ls_port_count(job->ports); i++) {
            const ls_port *port = (const ls_port *)job->ports->data + i;
            const ls_dock *dock = &job->docks[i];
            for (size_t device = 0;
                 dock->bytes && device < ls_device_count(&job->runner->accelerator);
                 device += dock->devices_per_copy)
                fill(job->runner, port, device, &job->batches[step],
                     (char *)ls_dock_at(dock, device) + step * layer_size(port));
        }
    }
}

void ls_infeed_stack(const ls_runner *runner, const ls_running_stage *stage, size_t side,
                     const ls_batch *batches, size_t count)
{
    stacking job = {runner, &stage->script->arguments, stage->infeed[side], batches};
    if (count > 1)
        ls_pool_share(runner->pool, count, stack_steps, &job);
    else
        stack_steps(&job, (ls_range){0, count});
}

void ls_outfeed_receive(ls_runner *runner, const ls_running_stage *stage, size_t result)
{
    const ls_port *port = (const ls_port *)stage->script->results.data + result;
    const ls_dock *dock = &stage->outfeed[result];
    for (size_t device = 0; device < ls_device_count(&runner->accelerator);
         device += dock->devices_per_copy)
        ls_queue_receive(&runner->queue, stage->results[device][result], port->value.type,
                         ls_dock_at(dock, device));
}

static void hand_out(const ls_runner *runner, const ls_port *port, const ls_dock *dock,
                     const ls_batch *batch, size_t step)
{
    const ls_tensor *tensor = port->tensor;
    float *to = batch->outputs[port->index];
    for (size_t device = 0; to && device < ls_device_count(&runner->accelerator);
         device += dock->devices_per_copy) {
        const ls_range rows =
            tensor->rows == LS_BATCH ? rows_of(runner, batch, device) : (ls_range){0, tensor->rows};
        memcpy(to + rows.first * tensor->columns,
               (const char *)ls_dock_at(dock, device) + step * layer_size(port),
               rows.count * tensor->columns * sizeof(float));
    }
}

void ls_outfeed_hand_out(const ls_runner *runner, const ls_running_stage *stage,
                         const ls_batch *batches, size_t count)
{
    const ls_port *ports = stage->script->results.data;
    for (size_t i = 0; i < ls_port_count(&stage->script->results); i++)
        for (size_t step = 0; ports[i].kind == LS_PORT_OUTPUT && step < count; step++)
            hand_out(runner, &ports[i], &stage->outfeed[i], &batches[step], step);
}
