/* Runs a group's instructions on one tile: finds the operands and calls the kernels. */
#include "backend/cpu/planner.h"
#include "base/os/clock.h"

static ls_block block(const ls_tile_context *ctx, const ls_tensor *tensor)
{
    const size_t columns = tensor->rows == LS_BATCH ? tensor->columns : ctx->columns.count;
    return (ls_block){.view = ls_tile_of(ctx, tensor),
                      .rows = ctx->rows.count * ls_positions(tensor),
                      .columns = columns};
}

static ls_operand stretched(const ls_tile_context *ctx, const ls_tensor *tensor)
{
    return (ls_operand){.view = ls_tile_of(ctx, tensor),
                        .one_row = tensor->rows == 1,
                        .one_column = tensor->columns == 1};
}

static ls_dropout dropout_of(const ls_tile_context *ctx, const ls_tensor *tensor)
{
    return ls_dropout_at(tensor, ctx->plan->program.seed, ctx->batch->step);
}

static void take_baseline(const ls_tile_context *ctx, const ls_tensor *x, ls_matmul *job)
{
    job->baseline = x->baseline;
    job->baseline_product = (ls_view){ctx->workspace->baseline_product, LS_PANEL};
    ctx->plan->products.matmul(
        &(ls_matmul){.out = {.view = job->baseline_product, .rows = 1, .columns = job->out.columns},
                     .x = {x->baseline, LS_PANEL},
                     .weights = job->weights,
                     .depth = job->depth,
                     .scratch = job->scratch});
}

static void multiply(const ls_tile_context *ctx, const ls_instruction *instruction)
{
    const ls_tensor *product = instruction->tensor;
    const bool back = product->op == LS_OP_MATMUL_BACK;
    /* A core's share of the outputs needs all of x, and its own columns of W or Wᵀ. */
    const size_t first = ctx->columns.first;
    ls_tile_context all_columns = *ctx;
    all_columns.columns.first = 0;
    ls_matmul job = {.out = block(ctx, instruction->result),
                     .x = ls_tile_of(&all_columns, product->operands[0]),
                     .weights = ls_view_from(ls_whole_of(ctx, product->operands[1]),
                                             back ? first : 0, back ? 0 : first),
                     .depth = product->operands[0]->columns,
                     .transposed = back,
                     .scratch = ctx->workspace->product_scratch,
                     .relu = instruction->relu,
                     .gate_scale = 1};
    if (instruction->split) job.out.columns = ctx->columns.count;
    if (ls_baseline_of(&ctx->plan->program, product))
        take_baseline(ctx, product->operands[0], &job);
    if (instruction->bias) job.bias = ls_tile_of(ctx, instruction->bias);
    if (instruction->gate) job.gate = ls_tile_of(ctx, instruction->gate);
    if (instruction->gate_dropout)
        job.gate_scale = dropout_of(ctx, instruction->gate_dropout).scale;
    if (instruction->next_product && !instruction->split)
        job.next_weights = ls_whole_of(ctx, instruction->next_product->operands[1]);
    ctx->plan->products.matmul(&job);
}

static void concatenate(const ls_tile_context *ctx, const ls_tensor *tensor, ls_block out)
{
    size_t column = 0;
    ls_clear_indicators(ctx, tensor, out.view);
    for (size_t i = 0; i < tensor->operand_count; i++) {
        const ls_tensor *part = tensor->operands[i];
        if (ls_is_gathered(part))
            ls_gather(ctx, part, out.view, column);
        else
            ctx->plan->kernels->copy(
                (ls_block){.view = out.view, .rows = out.rows, .columns = part->columns}, column,
                ls_tile_of(ctx, part), 0);
        column += part->columns;
    }
}

/* Fills in the tile of each part of the variable that `write` writes, and returns it. */
static const ls_variable_spec *parts_of(const ls_tile_context *ctx, const ls_tensor *write,
                                        ls_view *parts)
{
    const ls_variable_buffer *buffer = ctx->plan->places[write->variable->tensor->number].buffer;
    for (size_t part = 0; part < buffer->variable->part_count; part++)
        parts[part] = ls_view_from(ls_variable_buffer_view(buffer, part), ctx->rows.first,
                                   ctx->columns.first);
    return buffer->variable;
}

static void sum_over_rows(const ls_tile_context *ctx, const ls_instruction *instruction,
                          ls_block out)
{
    const size_t declared = instruction->tensor->operands[0]->rows;
    const ls_tensor *last = instruction->group->last->tensor;
    ls_view parts[LS_MOST_PARTS];
    const size_t count =
        last && ls_op_writes(last->op) ? parts_of(ctx, last, parts)->part_count : 0;
    ls_sum_over_rows(ctx, instruction->tensor,
                     (ls_range){0, declared == LS_BATCH ? ctx->batch->row_count : declared}, out,
                     (ls_upcoming){parts, count});
}

static void softmax(const ls_tile_context *ctx, const ls_tensor *tensor, ls_block out)
{
    ls_visibility seen = {.causal_width = tensor->index == 1 ? tensor->width : 0};
    if (tensor->operand_count > 1) {
        seen.mask = ls_tile_of(ctx, tensor->operands[1]);
        seen.rows_per_mask = ls_positions(tensor) / ls_positions(tensor->operands[1]);
    }
    ctx->plan->kernels->softmax(out, ls_tile_of(ctx, tensor->operands[0]), seen);
}

static void number(const ls_tile_context *ctx, ls_block out)
{
    for (size_t row = 0; row < out.rows; row++)
        for (size_t column = 0; column < out.columns; column++)
            *ls_view_at(out.view, row, column) =
                (float)(ctx->rows.first + row + ctx->columns.first + column);
}

/* Each term starts a panel, so this reshapes the rows with their padding. */
static void spread_terms(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view out)
{
    const ls_tensor *dy = tensor->operands[2];
    ls_images terms = ls_images_of(ls_tile_of(ctx, dy), dy);
    terms.columns = ls_term_spacing(tensor);
    ctx->plan->kernels->reshape(ls_images_of(out, tensor), terms, ctx->rows.count);
}

static float squared_norm_for(const ls_tile_context *ctx, const ls_tensor *write)
{
    return write->operand_count > 1 ? *ls_whole_of(ctx, write->operands[1]).data : 0;
}

static ls_update update_of(const ls_tile_context *ctx, const ls_tensor *apply)
{
    return ls_update_at(apply->optimizer, ctx->batch->step, ctx->batch->learning_rate,
                        squared_norm_for(ctx, apply));
}

static void update_table(const ls_tile_context *ctx, const ls_tensor *apply)
{
    const ls_update update = update_of(ctx, apply);
    ls_table_update(ctx, apply, &update);
}

/* Outputs what a write would have applied, to be pushed to the variable's parameter store. */
static void hand_over(const ls_tile_context *ctx, const ls_tensor *write, ls_pulled_var *pulled)
{
    if (ctx->rows.first == 0 && ctx->columns.first == 0)
        pulled->squared_norm = squared_norm_for(ctx, write);
    if (pulled->gathered) {
        ls_table_hand_over(ctx, write->operands[0], pulled->gathered);
        return;
    }
    const ls_block from = block(ctx, write->operands[0]);
    ls_view_read(from.view, from.rows, from.columns,
                 pulled->write + ctx->rows.first * write->columns + ctx->columns.first,
                 write->columns);
}

static ls_block shaped_like(ls_block other, ls_view view)
{
    return (ls_block){.view = view, .rows = other.rows, .columns = other.columns};
}

static void write_variable(const ls_tile_context *ctx, const ls_tensor *write)
{
    const ls_kernels *kernels = ctx->plan->kernels;
    const ls_block source = block(ctx, write->operands[0]);
    ls_view parts[LS_MOST_PARTS] = {{0}};
    const size_t average = parts_of(ctx, write, parts)->serving_part;
    if (write->op == LS_OP_ASSIGN) {
        kernels->copy(shaped_like(source, parts[0]), 0, source.view, 0);
    } else {
        const ls_update update = update_of(ctx, write);
        kernels->update(&update, source, parts, average ? parts[average] : (ls_view){0});
    }
    const ls_variable_buffer *buffer = ctx->plan->places[write->variable->tensor->number].buffer;
    for (size_t i = 0; i < buffer->mirror_count; i++) {
        const ls_view mirror = ls_view_from(ls_variable_buffer_view(&buffer->mirrors[i], 0),
                                            ctx->rows.first, ctx->columns.first);
        kernels->copy(shaped_like(source, mirror), 0, parts[0], 0);
    }
}

static void perform_write(const ls_tile_context *ctx, const ls_tensor *write)
{
    ls_pulled_var *pulled = ls_pulled_var_of(ctx, write->variable->tensor);
    if (pulled && pulled->written)
        hand_over(ctx, write, pulled);
    else if (write->variable->kind == LS_VARIABLE_TABLE)
        update_table(ctx, write);
    else
        write_variable(ctx, write);
}

static void square_table(const ls_tile_context *ctx, const ls_instruction *instruction, ls_view out)
{
    const ls_exact_sum total = ls_table_squares(ctx, instruction->tensor->operands[0]);
    if (ctx->plan->squares)
        ctx->plan->squares[instruction->slot] = total;
    else
        *out.data = (float)ls_exact_sum_value(&total);
}

static void write_output(const ls_tile_context *ctx, const ls_instruction *instruction)
{
    const ls_block from = block(ctx, instruction->reads[0]);
    float *to = ctx->batch->outputs[instruction->output] + ctx->rows.first * instruction->columns +
                ctx->columns.first;
    ls_view_read(from.view, from.rows, from.columns, to, instruction->columns);
}

static void compute(const ls_tile_context *ctx, const ls_instruction *instruction)
{
    const ls_kernels *kernels = ctx->plan->kernels;
    const ls_tensor *tensor = instruction->tensor;
    const ls_block out = block(ctx, instruction->result);
    const size_t count = tensor->operand_count;
    const ls_tensor *a = count ? tensor->operands[0] : tensor,
                    *b = count ? tensor->operands[count - 1] : tensor;
    switch (tensor->op) {
        LS_CASES(LS_ELEMENTWISE_OPS)
        kernels->elementwise(tensor->op, out, stretched(ctx, a), stretched(ctx, b));
        break;
    case LS_OP_INPUT: ls_gather(ctx, tensor, out.view, 0); break;
    case LS_OP_CONSTANT: *out.view.data = tensor->value; break;
    case LS_OP_ROW_COUNT: *out.view.data = (float)ctx->batch->row_count; break;
    case LS_OP_ROW_NUMBER:
    case LS_OP_COLUMN_NUMBER: number(ctx, out); break;
    case LS_OP_AVERAGE_RATE:
        *out.view.data = ls_statistic_rate(ctx->batch->step, tensor->value, ctx->batch->row_count,
                                           ctx->plan->program.batch_size);
        break;
    case LS_OP_MATMUL:
    case LS_OP_MATMUL_BACK: multiply(ctx, instruction); break;
    case LS_OP_CONCAT: concatenate(ctx, tensor, out); break;
    case LS_OP_SLICE: kernels->copy(out, 0, ls_tile_of(ctx, a), tensor->index); break;
    case LS_OP_DROPOUT: {
        const ls_dropout dropout = dropout_of(ctx, tensor);
        kernels->dropout(out, ls_tile_of(ctx, a), &dropout, ctx->rows.first * ls_positions(tensor));
        break;
    }
    case LS_OP_LOOKUP:
    case LS_OP_LIST_SIZE:
    case LS_OP_INDICATOR:
        if (tensor->op == LS_OP_LOOKUP && ls_is_gathered(tensor))
            ls_gather(ctx, tensor, out.view, 0);
        else
            ls_reduce_lists(ctx, tensor, b->op == LS_OP_IDS ? (ls_view){0} : ls_tile_of(ctx, b),
                            out.view);
        break;
    case LS_OP_COMBINE: ls_combine(ctx, tensor, ls_tile_of(ctx, b), out.view); break;
    case LS_OP_COMBINE_GRAD:
        ls_combine_back(ctx, tensor, ls_tile_of(ctx, tensor->operands[2]), ls_tile_of(ctx, b),
                        out.view);
        break;
    case LS_OP_TABLE_SQUARES: square_table(ctx, instruction, out.view); break;
    case LS_OP_SEQUENCE: ls_gather_sequences(ctx, tensor, out.view); break;
    case LS_OP_SEQUENCE_GRAD: spread_terms(ctx, tensor, out.view); break;
    case LS_OP_ID_VALUES:
        ls_gather_id_values(ctx, tensor, out.view);
        break;
        LS_CASES(LS_POSITION_OPS)
        ls_run_position_op(ctx, instruction);
        break;
    case LS_OP_SOFTMAX: softmax(ctx, tensor, out); break;
    case LS_OP_SOFTMAX_GRAD:
        kernels->softmax_back(out, ls_tile_of(ctx, a), ls_tile_of(ctx, b));
        break;
    case LS_OP_NORMALIZE:
    case LS_OP_NORMALIZE_GRAD:
        kernels->normalize(out, count > 1 ? ls_tile_of(ctx, a) : (ls_view){0}, ls_tile_of(ctx, b),
                           tensor->value);
        break;
    case LS_OP_LOG_SUM_EXP: kernels->log_sum_exp(out.view, block(ctx, a)); break;
    case LS_OP_SOFTMAX_LOSS:
        kernels->softmax_loss(out.view, block(ctx, a), ls_feed_rows(ctx, b));
        break;
    case LS_OP_SUM_COLUMNS:
        kernels->sum_columns(
            out.view,
            (ls_block){.view = ls_tile_of(ctx, a), .rows = out.rows, .columns = a->columns});
        break;
    case LS_OP_SUM_ROWS:
    case LS_OP_OUTER_SUM:
    case LS_OP_CONVOLVE_SUM: sum_over_rows(ctx, instruction, out); break;
    case LS_OP_IDS: /* none of these has a result of its own to compute */
    case LS_OP_VARIABLE:
    case LS_OP_SCATTER_SUM: LS_CASES(LS_WRITE_OPS) break;
    }
}

void ls_group_run(const ls_group *group, const ls_tile_context *ctx)
{
    const bool timed = ctx->plan->program.profile != NULL;
    double then = timed ? ls_now() : 0;
    for (const ls_instruction *each = group->first; each; each = each->next) {
        if (each->aliased) continue;
        if (each->partial)
            (ls_sums_table(each) ? ls_table_share : ls_sum_blocks)(ctx, each);
        else if (each->result)
            compute(ctx, each);
        else if (!each->tensor)
            write_output(ctx, each);
        else
            perform_write(ctx, each->tensor);
        if (!timed) continue;
        const double now = ls_now();
        ctx->workspace->profile.seconds[ls_activity_of(each->tensor)] += now - then;
        then = now;
    }
}
