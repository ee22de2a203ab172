#include "backend/reference/reference.h"

#include "backend/elementwise.h"
#include "backend/reference/cell.h"
#include "base/math/exact_sum.h"

/* A sum that may have had no terms, which is not the same as a zero. */
typedef struct partial {
    float sum;
    bool any;
} partial;

static float looked_up(const cell *at)
{
    partial sum = {0, false};
    for (size_t i = 0; i < at->tensor->operands[1]->columns; i++) {
        const size_t id = (size_t)ids_of(at, 1, at->row)[i];
        if (id >= at->tensor->operands[0]->rows) continue;
        const float value = operand(at, 0, id, at->column);
        sum = (partial){sum.any ? sum.sum + value : value, true};
    }
    return sum.sum;
}

static float list_size(const cell *at)
{
    size_t count = 0;
    for (size_t i = 0; i < at->tensor->operands[0]->columns; i++) {
        const int32_t id = ids_of(at, 0, at->row)[i];
        count += id >= 0 && (size_t)id < at->tensor->index;
    }
    return (float)ls_max(count, 1);
}

static float indicated(const cell *at)
{
    float sum = 0;
    for (size_t i = 0; i < at->tensor->operands[0]->columns; i++)
        if ((size_t)ids_of(at, 0, at->row)[i] == at->column)
            sum += at->tensor->operand_count > 1 ? operand(at, 1, at->row, i) : 1;
    return sum;
}

/* These take a cell of a COMBINE or of its gradient, and a place of that row's list. */
static bool is_present(const cell *at, size_t place)
{
    return (size_t)ids_of(at, 1, at->row)[place] < at->tensor->operands[0]->rows &&
           ls_combines_weight(at->tensor, operand(at, 2, at->row, place));
}

static float entry(const cell *at, size_t place, size_t column)
{
    return operand(at, 0, (size_t)ids_of(at, 1, at->row)[place], column);
}

static float squared_length(const cell *at, size_t place)
{
    float sum = 0;
    for (size_t column = 0; column < at->tensor->operands[0]->columns; column++)
        sum += entry(at, place, column) * entry(at, place, column);
    return sum;
}

static bool is_cut(const cell *at, size_t place)
{
    return at->tensor->value != 0 && sqrtf(squared_length(at, place)) > at->tensor->value;
}

static float factor(const cell *at, size_t place)
{
    const size_t combiner = at->tensor->index;
    float total = 0;
    for (size_t i = 0; combiner != LS_COMBINE_SUM && i < at->tensor->operands[1]->columns; i++) {
        const float weight = operand(at, 2, at->row, i);
        if (is_present(at, i)) total += combiner == LS_COMBINE_MEAN ? weight : weight * weight;
    }
    float share = operand(at, 2, at->row, place);
    if (total != 0) share /= combiner == LS_COMBINE_MEAN ? total : sqrtf(total);
    if (is_cut(at, place)) share *= at->tensor->value / sqrtf(squared_length(at, place));
    return share;
}

static float combined(const cell *at)
{
    float sum = 0;
    for (size_t i = 0; i < at->tensor->operands[1]->columns; i++)
        if (is_present(at, i)) sum += factor(at, i) * entry(at, i, at->column);
    return sum;
}

static float term(const cell *at)
{
    const size_t width = at->tensor->operands[0]->columns, spacing = ls_term_spacing(at->tensor);
    const size_t place = at->column / spacing, column = at->column % spacing;
    if (column >= width || !is_present(at, place)) return 0;
    float along = 0;
    if (is_cut(at, place)) {
        for (size_t k = 0; k < width; k++)
            along += entry(at, place, k) * operand(at, 3, at->row, k);
        along /= squared_length(at, place);
    }
    return factor(at, place) * (operand(at, 3, at->row, column) - along * entry(at, place, column));
}

/* The id at a place of a sequence, or -1. */
static int32_t sequence_id(const cell *at, size_t which, size_t row, size_t size, size_t length,
                           size_t place)
{
    const int32_t *ids = ids_of(at, which, row);
    const ls_range places =
        ls_sequence_places(ids, at->tensor->operands[which]->columns, size, length);
    if (place >= places.count || (size_t)ids[places.first + place] >= size) return -1;
    return ids[places.first + place];
}

static float sequence(const cell *at)
{
    const size_t length = at->tensor->width;
    const int32_t id = sequence_id(at, 1, at->row / length, at->tensor->operands[0]->rows, length,
                                   at->row % length);
    return id < 0 ? 0 : operand(at, 0, (size_t)id, at->column);
}

static float sequence_term(const cell *at)
{
    const ls_tensor *dy = at->tensor->operands[2];
    const size_t spacing = ls_term_spacing(at->tensor), column = at->column % spacing;
    return column < dy->columns ? operand(at, 2, at->row * dy->width + at->column / spacing, column)
                                : 0;
}

/* Adds what one row of the batch gives to a cell of an LS_OP_SCATTER_SUM. */
static void scatter_row(const cell *at, size_t row, partial *grain)
{
    for (size_t pair = 0; pair < at->tensor->operand_count; pair += 2) {
        const cell terms = {.run = at->run, .tensor = at->tensor->operands[pair + 1], .row = row};
        const size_t spacing = ls_term_spacing(terms.tensor);
        const size_t count = ls_term_count(at->tensor->operands[pair], terms.tensor);
        for (size_t i = 0; i < count; i++) {
            const int32_t id = terms.tensor->op == LS_OP_SEQUENCE_GRAD
                                   ? sequence_id(at, pair, row, at->tensor->rows, count, i)
                                   : ids_of(at, pair, row)[i];
            if ((size_t)id == at->row &&
                (terms.tensor->op != LS_OP_COMBINE_GRAD || is_present(&terms, i)))
                *grain = (partial){
                    grain->sum + operand(at, pair + 1, row, i * spacing + at->column), true};
        }
    }
}

static size_t rows_of(const run *step, const ls_tensor *tensor)
{
    return tensor->rows == LS_BATCH ? step->batch->row_count * ls_positions(tensor) : tensor->rows;
}

/* Of a cell of a sum over rows. */
static float base_of(const cell *at)
{
    const float *baseline = ls_baseline_of(at->run->program, at->tensor);
    return baseline ? baseline[at->row] : 0;
}

static float start_of_grain(const cell *at, size_t first, size_t end)
{
    if (base_of(at) == 0) return 0;
    float sum = 0;
    for (size_t row = first; row < end; row++)
        sum += operand(at, 1, row, at->column);
    return add_product(at, base_of(at), sum, 0);
}

static void add_row(const cell *at, size_t row, partial *grain)
{
    const ls_tensor *tensor = at->tensor;
    if (tensor->op == LS_OP_SUM_ROWS) {
        *grain = (partial){grain->sum + operand(at, 0, row, at->column), true};
    } else if (tensor->op == LS_OP_OUTER_SUM) {
        const float x = operand(at, 0, row, at->row) - base_of(at),
                    y = operand(at, 1, row, at->column);
        *grain = (partial){add_product(at, x, y, grain->sum), true};
    } else if (tensor->op == LS_OP_CONVOLVE_SUM) {
        const float x = ls_reference_window(at, tensor->operands[1], row, at->row);
        *grain = (partial){add_product(at, x, operand(at, 1, row, at->column), grain->sum), true};
    } else {
        scatter_row(at, row, grain);
    }
}

/* The rows that one tree sums, up to `end`. With several positions, each grain of them is summed
 * by a tree of its own. */
typedef struct tree {
    size_t end, grain_rows, positions;
} tree;

static ls_range whole_tree(size_t first, size_t rows, size_t grain_rows)
{
    return (ls_range){first, ls_max((size_t)1 << ls_ceil_log2(rows), grain_rows)};
}

/* The sum over an aligned block of rows, whose size is a grain times a power of two. */
// NOLINTNEXTLINE(misc-no-recursion): the tree is clearest as it is defined
static partial sum_block(const cell *at, ls_range block, tree over)
{
    partial left = {0, false};
    if (block.first >= over.end) return left;
    const size_t end = ls_min(over.end, block.first + block.count), each = over.positions;
    if (block.count == over.grain_rows && each > 1)
        return sum_block(
            at, whole_tree(block.first * each, (end - block.first) * each, LS_LARGEST_GRAIN),
            (tree){end * each, LS_LARGEST_GRAIN, 1});
    if (block.count == over.grain_rows) {
        left.sum = start_of_grain(at, block.first, end);
        for (size_t row = block.first; row < end; row++)
            add_row(at, row, &left);
        return left;
    }
    const size_t half = block.count / 2;
    left = sum_block(at, (ls_range){block.first, half}, over);
    const partial right = sum_block(at, (ls_range){block.first + half, half}, over);
    if (left.any && right.any) return (partial){left.sum + right.sum, true};
    return left.any ? left : right;
}

static partial sum_over_rows(const cell *at)
{
    const ls_tensor *terms = at->tensor->operands[at->tensor->operand_count - 1];
    const bool of_batch = terms->rows == LS_BATCH;
    const size_t rows = of_batch ? at->run->program->batch_size : terms->rows;
    const tree over = {of_batch ? at->run->batch->row_count : rows, ls_grain_rows(rows),
                       ls_positions(terms)};
    return sum_block(at, whole_tree(0, rows, over.grain_rows), over);
}

static float weight_at(const cell *at, size_t k)
{
    return at->tensor->op == LS_OP_MATMUL_BACK ? operand(at, 1, at->column, k)
                                               : operand(at, 1, k, at->column);
}

static float product(const cell *at)
{
    const float *baseline = ls_baseline_of(at->run->program, at->tensor);
    float sum = 0, of_baseline = 0;
    const size_t depth = at->tensor->operands[0]->columns;
    for (size_t i = 0; i < ls_round_up(depth, LS_BF16_RUN); i++) {
        const size_t k = term_of_product(at, i);
        if (k >= depth) continue;
        const float base = baseline ? baseline[k] : 0;
        sum = add_product(at, operand(at, 0, at->row, k) - base, weight_at(at, k), sum);
        if (baseline) of_baseline = add_product(at, base, weight_at(at, k), of_baseline);
    }
    return sum + (of_baseline + 0);
}

static float concatenated(const cell *at)
{
    size_t which = 0, column = at->column;
    while (column >= at->tensor->operands[which]->columns)
        column -= at->tensor->operands[which++]->columns;
    return operand(at, which, at->row, column);
}

static float dropped(const cell *at)
{
    const ls_dropout dropout =
        ls_dropout_at(at->tensor, at->run->program->seed, at->run->batch->step);
    const ls_random_words words =
        ls_dropout_words(&dropout, (uint32_t)at->row, (uint32_t)(at->column / LS_DROPOUT_SPAN),
                         at->column % LS_VIRTUAL_LANES);
    const size_t draw = at->column % LS_DROPOUT_SPAN / LS_VIRTUAL_LANES;
    const bool kept = (words.v[draw / 2] >> draw % 2 * 16 & 0xffffU) >= dropout.threshold;
    return kept ? operand(at, 0, at->row, at->column) * dropout.scale : 0;
}

static float table_squares(const cell *at)
{
    ls_exact_sum total = {0};
    for (size_t id = 0; id < at->tensor->operands[0]->rows; id++)
        ls_exact_sum_add(
            &total, ls_reference_squares(&(cell){.run = at->run, .tensor = at->tensor, .row = id}));
    return (float)ls_exact_sum_value(&total);
}

static float fed(const cell *at)
{
    const void *row = ls_batch_row(at->run->batch, at->tensor, at->row);
    const float scale = at->run->batch->feeds[at->tensor->index].byte_scale;
    return scale != 0 ? (float)((const uint8_t *)row)[at->column] * scale
                      : ((const float *)row)[at->column];
}

static float compute(const cell *at)
{
    const ls_tensor *tensor = at->tensor;
    switch (tensor->op) {
        LS_CASES(LS_ELEMENTWISE_OPS)
        return ls_elementwise_formula(tensor->op, operand(at, 0, at->row, at->column),
                                      operand(at, tensor->operand_count - 1, at->row, at->column));
    case LS_OP_INPUT: return fed(at);
    case LS_OP_CONSTANT: return tensor->value;
    case LS_OP_ROW_COUNT: return (float)at->run->batch->row_count;
    case LS_OP_ROW_NUMBER: return (float)at->row;
    case LS_OP_COLUMN_NUMBER: return (float)at->column;
    case LS_OP_AVERAGE_RATE:
        return ls_statistic_rate(at->run->batch->step, tensor->value, at->run->batch->row_count,
                                 at->run->program->batch_size);
    case LS_OP_MATMUL:
    case LS_OP_MATMUL_BACK: return product(at);
    case LS_OP_CONCAT: return concatenated(at);
    case LS_OP_SLICE: return operand(at, 0, at->row, tensor->index + at->column);
    case LS_OP_DROPOUT: return dropped(at);
    case LS_OP_LOOKUP: return looked_up(at);
    case LS_OP_COMBINE: return combined(at);
    case LS_OP_COMBINE_GRAD: return term(at);
    case LS_OP_LIST_SIZE: return list_size(at);
    case LS_OP_INDICATOR: return indicated(at);
    case LS_OP_SEQUENCE: return sequence(at);
    case LS_OP_SEQUENCE_GRAD: return sequence_term(at);
    case LS_OP_ID_VALUES:
        return (float)sequence_id(at, 0, at->row, tensor->index, tensor->columns, at->column);
        LS_CASES(LS_POSITION_OPS) return ls_reference_position_op(at);
    case LS_OP_SOFTMAX:
    case LS_OP_LOG_SUM_EXP:
    case LS_OP_SOFTMAX_LOSS: return ls_reference_softmax(at);
    case LS_OP_SOFTMAX_GRAD: return ls_reference_softmax_back(at);
    case LS_OP_NORMALIZE:
    case LS_OP_NORMALIZE_GRAD: return ls_reference_normalize(at);
    case LS_OP_SUM_COLUMNS: return ls_reference_sum(at);
    case LS_OP_CONVOLVE_SUM:
    case LS_OP_OUTER_SUM: return sum_over_rows(at).sum + 0;
    case LS_OP_SUM_ROWS:
    case LS_OP_SCATTER_SUM: return sum_over_rows(at).sum;
    case LS_OP_TABLE_SQUARES: return table_squares(at);
    case LS_OP_VARIABLE: /* read whole */
    case LS_OP_IDS:
    case LS_OP_ASSIGN:
    case LS_OP_APPLY: break;
    }
    return 0;
}

static ls_status evaluate(run *step, const ls_tensor *tensor, ls_error *err)
{
    const size_t rows = rows_of(step, tensor);
    float *values = LS_NEW(&step->arena, float, rows * tensor->columns);
    if (!values) return ls_fail_memory(err);
    step->values[tensor->number] = values;
    if (tensor->op == LS_OP_VARIABLE) {
        const ls_variable_buffer *buffer = NULL;
        LS_TRY(ls_weights_match(step->program->weights, tensor->variable, &buffer, err));
        const size_t part = step->program->serving ? buffer->variable->serving_part : 0;
        ls_variable_buffer_read(buffer, part, (ls_range){0, rows}, values);
        return LS_OK;
    }
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < tensor->columns; column++)
            *values++ =
                compute(&(cell){.run = step, .tensor = tensor, .row = row, .column = column});
    return LS_OK;
}

static void apply_to_cell(const cell *at, const ls_variable_buffer *buffer)
{
    const ls_tensor *write = at->tensor, *gradient = write->operands[0];
    const ls_update update =
        ls_update_at(write->optimizer, at->run->batch->step, at->run->batch->learning_rate,
                     write->operand_count > 1 ? operand(at, 1, 0, 0) : 0);
    ls_update idle;
    const size_t average = buffer->variable->serving_part;
    float parts[LS_MOST_PARTS] = {0};
    for (size_t part = 0; part < buffer->variable->part_count; part++)
        parts[part] = *ls_variable_buffer_at(buffer, part, at->row, at->column);

    if (gradient->op != LS_OP_SCATTER_SUM ||
        sum_over_rows(
            &(cell){.run = at->run, .tensor = gradient, .row = at->row, .column = at->column})
            .any)
        ls_reference_update(&update, operand(at, 0, at->row, at->column), parts);
    else if (ls_update_for_idle_rows(write->optimizer, &update, &idle))
        ls_reference_update(&idle, 0, parts);
    if (average)
        parts[average] = fmaf(update.average_rate, parts[0] - parts[average], parts[average]);

    for (size_t part = 0; part < buffer->variable->part_count; part++)
        *ls_variable_buffer_at(buffer, part, at->row, at->column) = parts[part];
}

static void perform(const run *step, const ls_tensor *write)
{
    const ls_variable_buffer *buffer =
        ls_weights_find(step->program->weights, write->variable->name);
    if (write->op == LS_OP_ASSIGN) {
        ls_variable_buffer_write(buffer, 0, (ls_range){0, write->rows},
                                 step->values[write->operands[0]->number]);
        return;
    }
    for (size_t row = 0; row < write->rows; row++)
        for (size_t column = 0; column < write->columns; column++)
            apply_to_cell(&(cell){.run = step, .tensor = write, .row = row, .column = column},
                          buffer);
}

static ls_status run_step(run *step, ls_error *err)
{
    const ls_graph *graph = step->program->graph;
    step->values = LS_NEW(&step->arena, float *, ls_graph_size(graph));
    if (!step->values) return ls_fail_memory(err);
    for (size_t n = 0; n < ls_graph_size(graph); n++)
        LS_TRY(evaluate(step, ls_graph_tensor(graph, n), err));
    for (size_t n = 0; n < ls_graph_size(graph); n++)
        if (ls_op_writes(ls_graph_tensor(graph, n)->op)) perform(step, ls_graph_tensor(graph, n));
    for (size_t i = 0; i < step->program->output_count; i++) {
        const ls_tensor *output = step->program->outputs[i];
        memcpy(step->batch->outputs[i], step->values[output->number],
               rows_of(step, output) * output->columns * sizeof(float));
    }
    return LS_OK;
}

ls_status ls_reference_run(const ls_program *program, const ls_batch *batch, ls_error *err)
{
    LS_TRY(ls_graph_check(program->graph, err));
    run step = {.program = program, .batch = batch};
    const ls_status status = run_step(&step, err);
    ls_arena_release(&step.arena);
    return status;
}
