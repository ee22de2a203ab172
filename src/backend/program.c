#include "backend/program.h"

ls_status ls_program_check_outputs(const ls_program *program, ls_error *err)
{
    for (size_t i = 0; i < program->output_count; i++) {
        const ls_tensor *output = program->outputs[i];
        if (!output || output->graph != program->graph || !ls_holds_numbers(output))
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "output %zu must be a dense tensor of numbers from this graph", i);
    }
    return LS_OK;
}

ls_seat ls_program_seat(const ls_program *program)
{
    if (!program->team) return (ls_seat){0, 1, 0, 1};
    return (ls_seat){ls_team_rank(program->team), ls_team_size(program->team), 0, 1};
}

const ls_tensor **ls_program_inputs(const ls_program *program, ls_arena *arena)
{
    const ls_graph *graph = program->graph;
    const ls_tensor **inputs = LS_NEW(arena, const ls_tensor *, graph->feed_count);
    bool *needed = LS_NEW(arena, bool, ls_graph_size(graph));
    if (!inputs || !needed) return NULL;
    for (size_t i = 0; i < program->output_count; i++)
        needed[program->outputs[i]->number] = true;
    for (size_t n = ls_graph_size(graph); n-- > 0;) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        if (!needed[n] && !ls_op_writes(tensor->op)) continue;
        if (tensor->op == LS_OP_INPUT || tensor->op == LS_OP_IDS) inputs[tensor->index] = tensor;
        for (size_t i = 0; i < tensor->operand_count; i++)
            needed[tensor->operands[i]->number] = true;
    }
    return inputs;
}
