/* Runs a group's instructions on one tile: finds the operands and calls the kernels. */
#include "backend/cpu/combine.h"
#include "backend/cpu/exchange.h"
#include "backend/cpu/gather.h"
#include "backend/cpu/table_update.h"
#include "base/os/clock.h"

/* A value that other threads computed, or a variable. */
static ls_view whole(const ls_task *task, const ls_tensor *tensor)
{
    const ls_place *place = &task->plan->places[tensor->number];
    if (place->stored && task->replica > 0)
        return ls_stored_view(ls_stored_copy(place->stored, task->replica), 0);
    if (!place->local) return place->view;
    return (ls_view){task->workspace->locals + place->offset, place->view.stride};
}

/* The task's part of a tensor. A single row or column is the same for every tile. */
static ls_view tile(const ls_task *task, const ls_tensor *tensor)
{
    if (task->plan->places[tensor->number].local) return whole(task, tensor);
    return ls_view_from(whole(task, tensor), tensor->rows == 1 ? 0 : task->rows.first,
                        tensor->columns == 1 ? 0 : task->columns.first);
}

static ls_block block(const ls_task *task, const ls_tensor *tensor)
{
    const size_t columns = tensor->rows == LS_BATCH ? tensor->columns : task->columns.count;
    return (ls_block){tile(task, tensor), task->rows.count, columns};
}

static ls_operand stretched(const ls_task *task, const ls_tensor *tensor)
{
    return (ls_operand){tile(task, tensor), tensor->rows == 1, tensor->columns == 1};
}

static ls_grains grains_of(const ls_task *task, const ls_tensor *tensor)
{
    if (tensor->rows != LS_BATCH) return (ls_grains){tensor->rows, ls_grain_rows(tensor->rows)};
    return (ls_grains){task->batch->row_count, ls_grain_rows(task->plan->program.batch_size)};
}

static ls_dropout dropout_of(const ls_task *task, const ls_tensor *tensor)
{
    return ls_dropout_at(tensor, task->plan->program.seed, task->batch->step);
}

static void multiply(const ls_task *task, const ls_instruction *instruction)
{
    const ls_tensor *product = instruction->tensor;
    const bool back = product->op == LS_OP_MATMUL_BACK;
    /* A core's share of the outputs needs all of x, and its own columns of W or Wᵀ. */
    const size_t first = task->columns.first;
    ls_task all_columns = *task;
    all_columns.columns.first = 0;
    ls_matmul job = {.out = block(task, instruction->result),
                     .x = tile(&all_columns, product->operands[0]),
                     .weights = ls_view_from(whole(task, product->operands[1]), back ? first : 0,
                                             back ? 0 : first),
                     .depth = product->operands[0]->columns,
                     .transposed = back,
                     .scratch = task->workspace->product_scratch,
                     .relu = instruction->relu,
                     .gate_scale = 1};
    if (instruction->split) job.out.columns = task->columns.count;
    if (instruction->bias) job.bias = tile(task, instruction->bias);
    if (instruction->gate) job.gate = tile(task, instruction->gate);
    if (instruction->gate_dropout)
        job.gate_scale = dropout_of(task, instruction->gate_dropout).scale;
    if (instruction->next_product && !instruction->split)
        job.next_weights = whole(task, instruction->next_product->operands[1]);
    task->plan->products.matmul(&job);
}

static void concatenate(const ls_task *task, const ls_tensor *tensor, ls_view out)
{
    size_t column = 0;
    for (size_t i = 0; i < tensor->operand_count; i++) {
        const ls_tensor *part = tensor->operands[i];
        if (ls_is_gathered(part))
            ls_gather(task, part, out, column);
        else
            task->plan->kernels->copy((ls_block){out, task->rows.count, part->columns}, column,
                                      tile(task, part), 0);
        column += part->columns;
    }
}

/* Fills in the task's tile of each part of the variable that `write` writes, and returns it. */
static const ls_variable_spec *parts_of(const ls_task *task, const ls_tensor *write, ls_view *parts)
{
    const ls_stored *stored = task->plan->places[write->variable->tensor->number].stored;
    for (size_t part = 0; part < stored->variable->part_count; part++)
        parts[part] =
            ls_view_from(ls_stored_view(stored, part), task->rows.first, task->columns.first);
    return stored->variable;
}

static void sum_outer_products(const ls_task *task, const ls_instruction *instruction, ls_block out)
{
    const ls_tensor *x = instruction->tensor->operands[0], *y = instruction->tensor->operands[1];
    const ls_tensor *last = instruction->group->last->tensor;
    ls_view parts[LS_MOST_PARTS];
    const size_t count =
        last && ls_op_writes(last->op) ? parts_of(task, last, parts)->part_count : 0;
    task->plan->products.outer_sum(
        &(ls_outer_sum){out,
                        ls_view_from(whole(task, x), 0, task->rows.first),
                        ls_view_from(whole(task, y), 0, task->columns.first),
                        grains_of(task, x),
                        task->workspace->product_scratch,
                        {parts, count}});
}

static float squared_norm_for(const ls_task *task, const ls_tensor *write)
{
    return write->operand_count > 1 ? *whole(task, write->operands[1]).data : 0;
}

static ls_update update_of(const ls_task *task, const ls_tensor *apply)
{
    return ls_update_at(apply->optimizer, task->batch->step, task->batch->learning_rate,
                        squared_norm_for(task, apply));
}

static void update_table(const ls_task *task, const ls_tensor *apply)
{
    const ls_update update = update_of(task, apply);
    ls_table_update(task, apply, &update);
}

/* Leaves what a write would have applied, for the variable's keeper. */
static void hand_over(const ls_task *task, const ls_tensor *write, ls_loan *loan)
{
    if (task->rows.first == 0 && task->columns.first == 0)
        loan->squared_norm = squared_norm_for(task, write);
    if (loan->window) {
        ls_table_hand_over(task, write->operands[0], loan->window);
        return;
    }
    const ls_block from = block(task, write->operands[0]);
    ls_view_read(from.view, from.rows, from.columns,
                 loan->write + task->rows.first * write->columns + task->columns.first,
                 write->columns);
}

static void write_variable(const ls_task *task, const ls_tensor *write)
{
    const ls_kernels *kernels = task->plan->kernels;
    const ls_block source = block(task, write->operands[0]);
    ls_view parts[LS_MOST_PARTS] = {{0}};
    const size_t average = parts_of(task, write, parts)->serving_part;
    if (write->op == LS_OP_ASSIGN) {
        kernels->copy((ls_block){parts[0], source.rows, source.columns}, 0, source.view, 0);
    } else {
        const ls_update update = update_of(task, write);
        kernels->update(&update, source, parts);
        if (average)
            kernels->average(update.average_rate,
                             (ls_block){parts[average], source.rows, source.columns}, parts[0]);
    }
    const ls_stored *stored = task->plan->places[write->variable->tensor->number].stored;
    for (size_t i = 0; i < stored->mirror_count; i++) {
        const ls_view mirror = ls_view_from(ls_stored_view(&stored->mirrors[i], 0),
                                            task->rows.first, task->columns.first);
        kernels->copy((ls_block){mirror, source.rows, source.columns}, 0, parts[0], 0);
    }
}

static void perform_write(const ls_task *task, const ls_tensor *write)
{
    ls_loan *loan = ls_loan_of(task, write->variable->tensor);
    if (loan && loan->written)
        hand_over(task, write, loan);
    else if (write->variable->kind == LS_VARIABLE_TABLE)
        update_table(task, write);
    else
        write_variable(task, write);
}

static void square_table(const ls_task *task, const ls_instruction *instruction, ls_view out)
{
    const ls_exact_sum total = ls_table_squares(task, instruction->tensor->operands[0]);
    if (task->plan->squares)
        task->plan->squares[instruction->slot] = total;
    else
        *out.data = (float)ls_exact_sum_value(&total);
}

static void write_output(const ls_task *task, const ls_instruction *instruction)
{
    const ls_block from = block(task, instruction->reads[0]);
    float *to = task->batch->outputs[instruction->output] +
                task->rows.first * instruction->columns + task->columns.first;
    ls_view_read(from.view, from.rows, from.columns, to, instruction->columns);
}

static void compute_source(const ls_task *task, const ls_tensor *tensor, ls_view out)
{
    if (tensor->op == LS_OP_INPUT)
        ls_gather(task, tensor, out, 0);
    else if (tensor->op == LS_OP_ROW_COUNT)
        *out.data = (float)task->batch->row_count;
    else if (tensor->op == LS_OP_AVERAGE_RATE)
        *out.data = ls_statistic_rate(task->batch->step, tensor->value, task->batch->row_count,
                                      task->plan->program.batch_size);
    else
        *out.data = tensor->value;
}

static void compute(const ls_task *task, const ls_instruction *instruction)
{
    const ls_kernels *kernels = task->plan->kernels;
    const ls_tensor *tensor = instruction->tensor;
    const ls_block out = block(task, instruction->result);
    if (tensor->operand_count == 0) {
        compute_source(task, tensor, out.view);
        return;
    }
    const ls_tensor *a = tensor->operands[0], *b = tensor->operands[tensor->operand_count - 1];
    switch (tensor->op) {
    case LS_OP_MATMUL:
    case LS_OP_MATMUL_BACK: multiply(task, instruction); break;
    case LS_OP_CONCAT: concatenate(task, tensor, out.view); break;
    case LS_OP_SLICE: kernels->copy(out, 0, tile(task, a), tensor->index); break;
    case LS_OP_DROPOUT: {
        const ls_dropout dropout = dropout_of(task, tensor);
        kernels->dropout(out, tile(task, a), &dropout, task->rows.first);
        break;
    }
    case LS_OP_LOOKUP:
    case LS_OP_LIST_SIZE:
    case LS_OP_INDICATOR:
        if (ls_is_gathered(tensor))
            ls_gather(task, tensor, out.view, 0);
        else
            ls_reduce_lists(task, tensor, b->op == LS_OP_IDS ? (ls_view){0} : tile(task, b),
                            out.view);
        break;
    case LS_OP_COMBINE: ls_combine(task, tensor, tile(task, b), out.view); break;
    case LS_OP_COMBINE_GRAD:
        ls_combine_back(task, tensor, tile(task, tensor->operands[2]), tile(task, b), out.view);
        break;
    case LS_OP_TABLE_SQUARES: square_table(task, instruction, out.view); break;
    case LS_OP_SOFTMAX: kernels->softmax(out, tile(task, a)); break;
    case LS_OP_SOFTMAX_LOSS:
        kernels->softmax_loss(out.view, block(task, a), ls_feed_rows(task, b));
        break;
    case LS_OP_SUM_COLUMNS:
        kernels->sum_columns(out.view, (ls_block){tile(task, a), out.rows, a->columns});
        break;
    case LS_OP_SUM_ROWS:
        kernels->sum_rows(out, ls_view_from(whole(task, a), 0, task->columns.first),
                          grains_of(task, a));
        break;
    case LS_OP_OUTER_SUM: sum_outer_products(task, instruction, out); break;
    default: kernels->elementwise(tensor->op, out, stretched(task, a), stretched(task, b)); break;
    }
}

void ls_group_run(const ls_group *group, const ls_task *task)
{
    const bool timed = task->plan->program.profile != NULL;
    double then = timed ? ls_now() : 0;
    for (const ls_instruction *each = group->first; each; each = each->next) {
        if (each->aliased) continue;
        if (each->partial)
            (ls_sums_table(each) ? ls_table_share : ls_sum_blocks)(task, each);
        else if (each->result)
            compute(task, each);
        else if (!each->tensor)
            write_output(task, each);
        else
            perform_write(task, each->tensor);
        if (!timed) continue;
        const double now = ls_now();
        task->workspace->profile.seconds[ls_activity_of(each->tensor)] += now - then;
        then = now;
    }
}
