#include "backend/pjrt/lower/lowered_program.h"

#include "backend/gathered_rows.h"
#include "backend/pjrt/lower/lowering.h"

/* Every task's replicas get the first task's count, which is the largest, so that all have one
 * text. Scoring rounds it up, so that few sizes are ever compiled. */
static size_t rows_of_a_replica(const ls_lowered_program *lowered)
{
    const ls_program *program = lowered->program;
    ls_replica_coord first = ls_program_coord(program);
    first.worker = 0;
    const size_t rows =
        ls_ceil_div(ls_coord_rows(first, program->batch_size, program->most_rows).count,
                    lowered->layout.replicas);
    return program->most_rows < program->batch_size && program->serving
               ? (size_t)1 << ls_ceil_log2(ls_max(rows, 16))
               : rows;
}

static size_t steps_of_the_loop(const ls_lowered_program *lowered)
{
    enum { MOST_BYTES = 64 << 20 };
    const ls_program *program = lowered->program;
    if (lowered->stage_count > 1 || program->weights->store) return 1;
    size_t values = 1;
    for (size_t i = 0; i < program->graph->feed_count; i++)
        if (lowered->inputs[i]) values += lowered->rows * lowered->inputs[i]->columns;
    for (size_t i = 0; i < program->output_count; i++)
        values += ls_program_output_size(program, i) / lowered->layout.replicas;
    return ls_max(ls_min(program->loop_steps, MOST_BYTES / sizeof(float) / values), 1);
}

/* A stored gradient is read only by its write and by the norm of all gradients. */
static size_t earliest_stage(const ls_lowered_program *lowered, const ls_tensor *tensor)
{
    if (ls_op_writes(tensor->op)) return lowered->stage_count - 1;
    const bool defers = lowered->program->deferred_writes;
    size_t stage = defers && tensor->op == LS_OP_TABLE_SQUARES ? lowered->first_deferred_stage : 0;
    for (size_t i = 0; i < tensor->operand_count; i++) {
        const ls_tensor_plan *operand = &lowered->tensor_plans[tensor->operands[i]->number];
        stage = ls_max(stage, defers && tensor->operands[i]->stored
                                  ? lowered->first_deferred_stage
                                  : operand->stage + operand->exchanged);
    }
    return stage;
}

static void plan_tensors(ls_lowered_program *lowered, const bool *needed)
{
    const ls_graph *graph = lowered->program->graph;
    for (size_t i = 0; i < lowered->reduce_schedule.count; i++)
        lowered->tensor_plans[lowered->reduce_schedule.sums[i].tensor->number] = (ls_tensor_plan){
            .exchanged = true, .carried = true, .stage = lowered->reduce_schedule.sums[i].round};
    lowered->number_count = 1; /* the count of rows */
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        ls_tensor_plan *tensor_plan = &lowered->tensor_plans[n];
        tensor_plan->needed = needed[n];
        if (!tensor_plan->needed) continue;
        if (!tensor_plan->exchanged) tensor_plan->stage = earliest_stage(lowered, tensor);
        tensor_plan->carried |= tensor->stored && lowered->program->deferred_writes;
        const bool handed = ls_op_writes(tensor->op) && ls_hands_writes_over(lowered);
        for (size_t i = 0; handed && i < tensor->operand_count; i++)
            lowered->tensor_plans[tensor->operands[i]->number].carried = true;
        if (tensor->op != LS_OP_AVERAGE_RATE && tensor->op != LS_OP_APPLY) continue;
        tensor_plan->number = lowered->number_count;
        lowered->number_count += tensor->op == LS_OP_APPLY ? LS_UPDATE_NUMBERS : 1;
    }
}

ls_status ls_lower_program(const ls_program *program, ls_device_layout layout,
                           ls_lowered_program *lowered, ls_error *err)
{
    *lowered = (ls_lowered_program){.program = program, .layout = layout};
    ls_arena *arena = &lowered->arena;
    if (program->comm && layout.all_replicas == layout.replicas)
        lowered->reduce_schedule = ls_reduce_schedule_of(program, arena);
    lowered->first_deferred_stage = lowered->reduce_schedule.round_count + 1;
    lowered->stage_count = lowered->first_deferred_stage + program->deferred_writes;
    lowered->inputs = ls_program_inputs(program, arena);
    const bool *needed = ls_program_needs(program, arena);
    lowered->tensor_plans = LS_NEW(arena, ls_tensor_plan, ls_graph_size(program->graph));
    lowered->stages = LS_NEW(arena, ls_stage, lowered->stage_count);
    LS_TRY(ls_arena_check(arena, err));
    lowered->rows = rows_of_a_replica(lowered);
    lowered->steps = steps_of_the_loop(lowered);
    plan_tensors(lowered, needed);
    /* From the last, since what a stage uses decides what the earlier ones must carry. */
    for (size_t stage = lowered->stage_count; stage-- > 0;)
        LS_TRY(ls_lower_stage(lowered, stage, err));
    return LS_OK;
}

void ls_lowered_release(ls_lowered_program *lowered)
{
    for (size_t i = 0; lowered->stages && i < lowered->stage_count; i++) {
        ls_buffer_release(&lowered->stages[i].text);
        ls_buffer_release(&lowered->stages[i].arguments);
        ls_buffer_release(&lowered->stages[i].results);
    }
    ls_arena_release(&lowered->arena);
    *lowered = (ls_lowered_program){0};
}

size_t ls_lowered_table_rows(const ls_lowered_program *lowered, const ls_tensor *table)
{
    if (!ls_is_pulled(lowered, table)) return table->rows;
    return ls_gathered_rows_capacity(table, lowered->inputs,
                                     lowered->rows * lowered->layout.replicas);
}

size_t ls_lowered_most_summed(const ls_lowered_program *lowered, const ls_tensor *scatter)
{
    const size_t size = lowered->program->batch_size;
    return ls_min(scatter->rows, ls_ids_per_row(scatter) * ls_round_up(size, ls_grain_rows(size)));
}

const ls_tensor *ls_lowered_table_of(const ls_lowered_program *lowered, const ls_tensor *scatter)
{
    const ls_graph *graph = lowered->program->graph;
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(graph, i);
        if (variable->writer && variable->writer->operands[0] == scatter) return variable->tensor;
    }
    return scatter; /* which has a table's shape, and is never pulled */
}
