#include "backend/program.h"

#include <math.h>

ls_status ls_program_check_outputs(const ls_program *program, ls_error *err)
{
    for (size_t i = 0; i < program->output_count; i++) {
        const ls_tensor *output = program->outputs[i];
        if (!output || output->graph != program->graph || !ls_holds_numbers(output))
            return ls_refuse(err, "output %zu must be a dense tensor of numbers from this graph",
                             i);
        if (ls_has_positions(output))
            return ls_refuse(err, "output %zu has the shape %s; flatten it", i,
                             ls_shape_of(output).text);
    }
    for (size_t n = 0; n < ls_graph_size(program->graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(program->graph, n);
        if (tensor->op == LS_OP_ROW_NUMBER && program->graph->training &&
            tensor->index < program->batch_size)
            return ls_refuse(err,
                             "the graph sees across a batch of %zu rows, but the batch has %zu",
                             tensor->index, program->batch_size);
    }
    return LS_OK;
}

ls_replica_coord ls_program_coord(const ls_program *program)
{
    return (ls_replica_coord){.worker = program->comm ? ls_comm_rank(program->comm) : 0,
                              .worker_count = program->comm ? ls_comm_size(program->comm) : 1,
                              .replica_count = 1};
}

const ls_range *ls_program_runs(const ls_program *program, ls_arena *arena)
{
    ls_replica_coord coord = ls_program_coord(program);
    ls_range *runs = LS_NEW(arena, ls_range, coord.worker_count);
    for (coord.worker = 0; runs && coord.worker < coord.worker_count; coord.worker++)
        runs[coord.worker] = ls_coord_grains(coord, program->batch_size);
    return runs;
}

size_t ls_program_blocks(const ls_program *program, ls_range blocks[LS_MOST_BLOCKS])
{
    const size_t size = program->batch_size;
    return ls_aligned_blocks(ls_coord_grains(ls_program_coord(program), size),
                             ls_ceil_div(size, ls_grain_rows(size)), blocks);
}

const bool *ls_program_needs(const ls_program *program, ls_arena *arena)
{
    const ls_graph *graph = program->graph;
    bool *needed = LS_NEW(arena, bool, ls_graph_size(graph));
    if (!needed) return NULL;
    for (size_t i = 0; i < program->output_count; i++)
        needed[program->outputs[i]->number] = true;
    for (size_t n = 0; n < ls_graph_size(graph); n++)
        needed[n] |= ls_op_writes(ls_graph_tensor(graph, n)->op);
    ls_graph_mark_operands(graph, needed);
    return needed;
}

const ls_tensor **ls_program_inputs(const ls_program *program, ls_arena *arena)
{
    const ls_graph *graph = program->graph;
    const ls_tensor **inputs = LS_NEW(arena, const ls_tensor *, graph->feed_count);
    const bool *needed = ls_program_needs(program, arena);
    if (!inputs || !needed) return NULL;
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        if (needed[n] && (tensor->op == LS_OP_INPUT || tensor->op == LS_OP_IDS))
            inputs[tensor->index] = tensor;
    }
    return inputs;
}

void ls_batch_copy_rows(const ls_batch *batch, const ls_tensor *input, ls_range rows, void *to)
{
    const float scale = batch->feeds[input->index].byte_scale;
    float *next = to;
    for (size_t row = rows.first; row < rows.first + rows.count; row++, next += input->columns) {
        const uint8_t *from = ls_batch_row(batch, input, row);
        /* The rows are shuffled, so the CPU cannot foresee the next. */
        if (row + 1 < rows.first + rows.count)
            __builtin_prefetch(ls_batch_row(batch, input, row + 1));
        if (scale == 0) memcpy(next, from, input->columns * sizeof(float));
        for (size_t i = 0; scale != 0 && i < input->columns; i++)
            next[i] = (float)from[i] * scale;
    }
}

ls_activity ls_activity_of(const ls_tensor *op)
{
    switch (op ? op->op : LS_OP_BROADCAST) {
    case LS_OP_IDS:
    case LS_OP_VARIABLE:
    case LS_OP_CONSTANT:
    case LS_OP_ROW_COUNT:
    case LS_OP_AVERAGE_RATE:
    case LS_OP_ROW_NUMBER:
    case LS_OP_COLUMN_NUMBER:
    case LS_OP_ID_VALUES:
    case LS_OP_LOG_SUM_EXP:
    case LS_OP_SOFTMAX_GRAD:
    case LS_OP_NORMALIZE:
    case LS_OP_NORMALIZE_GRAD:
    case LS_OP_RESHAPE:
    case LS_OP_TRANSPOSE:
    case LS_OP_PRODUCT:
    case LS_OP_TRIANGLE:
    case LS_OP_TRIANGLE_BACK:
    case LS_OP_SUM_POOL:
    case LS_OP_SUM_POOL_BACK:
    case LS_OP_MAX_POOL:
    case LS_OP_MAX_POOL_BACK:
    case LS_OP_SLICE:
    case LS_OP_DROPOUT:
    case LS_OP_LIST_SIZE:
    case LS_OP_SOFTMAX:
    case LS_OP_SOFTMAX_LOSS:
    case LS_OP_SUM_COLUMNS:
    case LS_OP_ASSIGN: LS_CASES(LS_ELEMENTWISE_OPS) break;
    case LS_OP_INPUT:
    case LS_OP_CONCAT:
    case LS_OP_LOOKUP:
    case LS_OP_COMBINE:
    case LS_OP_SEQUENCE:
    case LS_OP_INDICATOR: return LS_GATHERING;
    case LS_OP_CONVOLVE:
    case LS_OP_MATMUL: return LS_FORWARD_PRODUCTS;
    case LS_OP_CONVOLVE_BACK:
    case LS_OP_MATMUL_BACK: return LS_BACKWARD_PRODUCTS;
    case LS_OP_OUTER_SUM:
    case LS_OP_CONVOLVE_SUM:
    case LS_OP_SUM_ROWS: return LS_WEIGHT_GRADIENTS;
    case LS_OP_COMBINE_GRAD:
    case LS_OP_SEQUENCE_GRAD:
    case LS_OP_SCATTER_SUM:
    case LS_OP_TABLE_SQUARES: return LS_TABLE_UPDATES;
    case LS_OP_APPLY:
        return op->variable->kind == LS_VARIABLE_TABLE ? LS_TABLE_UPDATES : LS_OPTIMIZER;
    }
    return LS_OTHER_OPS;
}

json_t *ls_step_times_describe(const ls_step_times *profile, double total)
{
    static const char *const names[LS_ACTIVITY_COUNT] = {
        "gathering", "forward_products", "backward_products", "weight_gradients",
        "optimizer", "table_updates",    "other_ops"};
    json_t *shares = json_object();
    double rest = 1;
    for (size_t i = 0; i < LS_ACTIVITY_COUNT; i++) {
        const double share = profile->seconds[i] / total;
        shares = ls_json_put(shares, names[i], json_real(share));
        rest -= share;
    }
    return ls_json_put(shares, "waiting", json_real(fmax(rest, 0)));
}
