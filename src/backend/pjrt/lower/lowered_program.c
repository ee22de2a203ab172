#include "backend/pjrt/lower/lowered_program.h"

#include "backend/gathered_rows.h"
#include "backend/pjrt/lower/lowering.h"

/* Every task's replicas get the first task's count, which is the largest, so that all have one
 * text. Scoring rounds it up, so that few sizes are ever compiled. */
static size_t rows_of_a_replica(const ls_script *script)
{
    const ls_program *program = script->program;
    const ls_seat first = {0, ls_program_seat(program).worker_count, 0, 1};
    const size_t rows =
        ls_ceil_div(ls_seat_rows(first, program->batch_size, program->most_rows).count,
                    script->layout.replicas);
    return program->most_rows < program->batch_size && program->serving
               ? (size_t)1 << ls_ceil_log2(ls_max(rows, 16))
               : rows;
}

static size_t steps_of_the_loop(const ls_script *script)
{
    enum { MOST_BYTES = 64 << 20 };
    const ls_program *program = script->program;
    if (script->stage_count > 1 || program->weights->keeper) return 1;
    size_t values = 1;
    for (size_t i = 0; i < program->graph->feed_count; i++)
        if (script->inputs[i]) values += script->rows * script->inputs[i]->columns;
    for (size_t i = 0; i < program->output_count; i++)
        values += ls_program_output_size(program, i) / script->layout.replicas;
    return ls_max(ls_min(program->loop_steps, MOST_BYTES / sizeof(float) / values), 1);
}

/* A stored gradient is read only by its write and by the norm of all gradients. */
static size_t earliest_stage(const ls_script *script, const ls_tensor *tensor)
{
    if (ls_op_writes(tensor->op)) return script->stage_count - 1;
    const bool defers = script->program->deferred_writes;
    size_t stage = defers && tensor->op == LS_OP_TABLE_SQUARES ? script->first_deferred_stage : 0;
    for (size_t i = 0; i < tensor->operand_count; i++) {
        const ls_cue *operand = &script->cues[tensor->operands[i]->number];
        stage = ls_max(stage, defers && tensor->operands[i]->stored
                                  ? script->first_deferred_stage
                                  : operand->stage + operand->exchanged);
    }
    return stage;
}

static void give_cues(ls_script *script, const bool *needed)
{
    const ls_graph *graph = script->program->graph;
    for (size_t i = 0; i < script->agenda.count; i++)
        script->cues[script->agenda.sums[i].tensor->number] =
            (ls_cue){.exchanged = true, .carried = true, .stage = script->agenda.sums[i].round};
    script->number_count = 1; /* the count of rows */
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        ls_cue *cue = &script->cues[n];
        cue->needed = needed[n];
        if (!cue->needed) continue;
        if (!cue->exchanged) cue->stage = earliest_stage(script, tensor);
        cue->carried |= tensor->stored && script->program->deferred_writes;
        const bool handed = ls_op_writes(tensor->op) && ls_hands_writes_over(script);
        for (size_t i = 0; handed && i < tensor->operand_count; i++)
            script->cues[tensor->operands[i]->number].carried = true;
        if (tensor->op != LS_OP_AVERAGE_RATE && tensor->op != LS_OP_APPLY) continue;
        cue->number = script->number_count;
        script->number_count += tensor->op == LS_OP_APPLY ? LS_UPDATE_NUMBERS : 1;
    }
}

ls_status ls_script_write(const ls_program *program, ls_device_layout layout, ls_script *script,
                          ls_error *err)
{
    *script = (ls_script){program, layout};
    ls_arena *arena = &script->arena;
    if (program->team && layout.all_replicas == layout.replicas)
        script->agenda = ls_agenda_of(program, arena);
    script->first_deferred_stage = script->agenda.round_count + 1;
    script->stage_count = script->first_deferred_stage + program->deferred_writes;
    script->inputs = ls_program_inputs(program, arena);
    const bool *needed = ls_program_needs(program, arena);
    script->cues = LS_NEW(arena, ls_cue, ls_graph_size(program->graph));
    script->stages = LS_NEW(arena, ls_stage, script->stage_count);
    LS_TRY(ls_arena_check(arena, err));
    script->rows = rows_of_a_replica(script);
    script->steps = steps_of_the_loop(script);
    give_cues(script, needed);
    /* From the last, since what a stage uses decides what the earlier ones must carry. */
    for (size_t stage = script->stage_count; stage-- > 0;)
        LS_TRY(ls_lower_stage(script, stage, err));
    return LS_OK;
}

void ls_script_release(ls_script *script)
{
    for (size_t i = 0; script->stages && i < script->stage_count; i++) {
        ls_buffer_release(&script->stages[i].text);
        ls_buffer_release(&script->stages[i].arguments);
        ls_buffer_release(&script->stages[i].results);
    }
    ls_arena_release(&script->arena);
    *script = (ls_script){0};
}

size_t ls_script_table_rows(const ls_script *script, const ls_tensor *table)
{
    if (!ls_is_borrowed(script, table)) return table->rows;
    return ls_window_capacity(table, script->inputs, script->rows * script->layout.replicas);
}

size_t ls_script_most_summed(const ls_script *script, const ls_tensor *scatter)
{
    const size_t size = script->program->batch_size;
    return ls_min(scatter->rows, ls_ids_per_row(scatter) * ls_round_up(size, ls_grain_rows(size)));
}

const ls_tensor *ls_script_table_of(const ls_script *script, const ls_tensor *scatter)
{
    const ls_graph *graph = script->program->graph;
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(graph, i);
        if (variable->writer && variable->writer->operands[0] == scatter) return variable->tensor;
    }
    return scatter; /* which has a table's shape, and is never borrowed */
}
