/* Turns the tensors that the outputs and writes need into instructions, fusing where the bits stay
 * the same. Patterns are matched from their last op, walking the graph backwards. */
#include "backend/cpu/planner.h"

typedef struct fuser {
    ls_plan *plan;
    size_t *uses;               /* by tensor, before fusing */
    bool *needed;               /* by tensor: an instruction reads it */
    const ls_tensor **dropouts; /* by stream: the forward op */
} fuser;

static void count_uses(const fuser *pass)
{
    const ls_program *program = &pass->plan->program;
    for (size_t i = 0; i < program->output_count; i++)
        pass->uses[program->outputs[i]->number]++;
    for (size_t n = ls_graph_size(program->graph); n-- > 0;) {
        const ls_tensor *tensor = ls_graph_tensor(program->graph, n);
        if (tensor->op == LS_OP_DROPOUT) pass->dropouts[tensor->index] = tensor;
        if (pass->uses[n] == 0 && !ls_op_writes(tensor->op)) continue;
        for (size_t i = 0; i < tensor->operand_count; i++)
            pass->uses[tensor->operands[i]->number]++;
    }
}

static bool is_stretched(const ls_tensor *operand, const ls_tensor *result)
{
    return operand->rows != result->rows || operand->columns != result->columns;
}

/* The first operand, if it is this op and nothing else needs it. */
static const ls_tensor *absorb(const fuser *pass, const ls_tensor *tensor, ls_op op)
{
    const ls_tensor *operand = tensor->operands[0];
    return operand->op == op && !is_stretched(operand, tensor) && pass->uses[operand->number] == 1
               ? operand
               : NULL;
}

/* x W + bias, or a convolution and its bias, with or without a ReLU. */
static void fuse_forward(const fuser *pass, ls_instruction *instruction)
{
    const bool relu = instruction->result->op == LS_OP_RELU;
    const ls_tensor *sum =
        relu ? absorb(pass, instruction->result, LS_OP_ADD) : instruction->result;
    const ls_tensor *product = sum ? absorb(pass, sum, LS_OP_MATMUL) : NULL;
    if (sum && !product) product = absorb(pass, sum, LS_OP_CONVOLVE);
    if (!product || sum->operands[1]->rows != 1 || sum->operands[1]->columns != sum->columns)
        return;
    instruction->tensor = product;
    instruction->bias = sum->operands[1];
    instruction->relu = relu;
}

/* The gradient of a ReLU, and of a dropout after it. The dropout's result is positive just where
 * both let the gradient through, so the mask is never drawn again. */
static void fuse_backward(const fuser *pass, ls_instruction *instruction)
{
    const ls_tensor *last = instruction->result, *activation = last->operands[1];
    const ls_tensor *dropout = absorb(pass, last, LS_OP_DROPOUT);
    const ls_tensor *forward = dropout ? pass->dropouts[dropout->index] : NULL;
    if (forward && forward->operands[0] != activation) return;
    const ls_tensor *product = absorb(pass, dropout ? dropout : last, LS_OP_MATMUL_BACK);
    if (!product || activation->op != LS_OP_RELU || is_stretched(activation, last)) return;
    instruction->tensor = product;
    instruction->gate = forward ? forward : activation;
    instruction->gate_dropout = forward;
}

static void add_read(const fuser *pass, ls_instruction *instruction, const ls_tensor *tensor)
{
    if (!tensor || tensor->op == LS_OP_IDS) return;
    instruction->reads[instruction->read_count++] = tensor;
    pass->needed[tensor->number] = true;
}

static void list_reads(const fuser *pass, ls_instruction *instruction)
{
    const ls_tensor *op = instruction->tensor, *scatter = ls_table_gradient_of(instruction);
    const ls_tensor *tensor = scatter && !pass->plan->program.comm ? scatter : op;
    instruction->reads = LS_NEW(&pass->plan->arena, const ls_tensor *, tensor->operand_count + 1);
    if (!instruction->reads) return;
    for (size_t i = 0; i < tensor->operand_count; i++) {
        const ls_tensor *operand = tensor->operands[i];
        if (tensor->op == LS_OP_CONCAT && ls_is_gathered(operand))
            operand = operand->op == LS_OP_LOOKUP ? operand->operands[0] : NULL;
        if (tensor->op == LS_OP_SEQUENCE_GRAD && i == 0) continue; /* it takes only its shape */
        /* Weights, too, say which ids are present. */
        if (tensor->op == LS_OP_SCATTER_SUM && i % 2 == 0 &&
            tensor->operands[i + 1]->op == LS_OP_COMBINE_GRAD)
            operand = tensor->operands[i + 1]->operands[2];
        add_read(pass, instruction, operand);
    }
    if (tensor != op && op->operand_count > 1) add_read(pass, instruction, op->operands[1]);
    add_read(pass, instruction, instruction->bias ? instruction->bias : instruction->gate);
}

static ls_instruction instruction_for(const fuser *pass, const ls_tensor *tensor)
{
    ls_instruction instruction = {.tensor = tensor,
                                  .result = ls_op_writes(tensor->op) ? NULL : tensor,
                                  .rows = tensor->rows,
                                  .columns = tensor->columns};
    if (tensor->op == LS_OP_RELU || tensor->op == LS_OP_ADD) fuse_forward(pass, &instruction);
    if (tensor->op == LS_OP_RELU_GRAD) fuse_backward(pass, &instruction);
    const ls_op op = instruction.tensor->op;
    instruction.split = pass->plan->program.cores_per_replica > 1 &&
                        (op == LS_OP_MATMUL || op == LS_OP_MATMUL_BACK);
    instruction.partial =
        pass->plan->program.comm &&
        (op == LS_OP_SCATTER_SUM || op == LS_OP_OUTER_SUM || op == LS_OP_CONVOLVE_SUM ||
         (op == LS_OP_SUM_ROWS && tensor->operands[0]->rows == LS_BATCH));
    list_reads(pass, &instruction);
    return instruction;
}

static ls_instruction output_instruction(const fuser *pass, size_t index)
{
    const ls_tensor *output = pass->plan->program.outputs[index];
    ls_instruction instruction = {.reads = LS_NEW(&pass->plan->arena, const ls_tensor *, 1),
                                  .rows = output->rows,
                                  .columns = output->columns,
                                  .output = index};
    if (instruction.reads) add_read(pass, &instruction, output);
    return instruction;
}

static bool is_uniform(const ls_plan *plan, const ls_instruction *instruction)
{
    if (!instruction->result || instruction->result->stored || ls_squares_table(instruction) ||
        instruction->rows != 1 || instruction->columns != 1)
        return false;
    for (size_t i = 0; i < instruction->read_count; i++) {
        const ls_instruction *producer = plan->places[instruction->reads[i]->number].producer;
        if (!producer || !producer->uniform) return false;
    }
    return true;
}

static void link_products(const ls_plan *plan)
{
    const ls_tensor *next = NULL;
    for (size_t i = plan->instruction_count; i-- > 0;) {
        ls_instruction *instruction = &plan->instructions[i];
        if (!instruction->tensor || instruction->tensor->op != LS_OP_MATMUL) continue;
        instruction->next_product = next;
        next = instruction->tensor;
    }
}

void ls_plan_fuse(ls_plan *plan)
{
    const ls_graph *graph = plan->program.graph;
    const size_t size = ls_graph_size(graph), room = size + plan->program.output_count;
    const fuser pass = {.plan = plan,
                        .uses = LS_NEW(&plan->arena, size_t, size),
                        .needed = LS_NEW(&plan->arena, bool, size),
                        .dropouts = LS_NEW(&plan->arena, const ls_tensor *, graph->dropout_count)};
    ls_instruction *list = LS_NEW(&plan->arena, ls_instruction, room);
    if (plan->arena.failed) return;
    count_uses(&pass);

    /* Filled from the end. Writes come last, after everything that reads their variables. */
    ls_instruction *first = list + room;
    for (size_t n = size; n-- > 0;)
        if (ls_op_writes(ls_graph_tensor(graph, n)->op))
            *--first = instruction_for(&pass, ls_graph_tensor(graph, n));
    for (size_t i = plan->program.output_count; i-- > 0;)
        *--first = output_instruction(&pass, i);
    for (size_t n = size; n-- > 0;)
        if (pass.needed[n] && ls_graph_tensor(graph, n)->op != LS_OP_VARIABLE)
            *--first = instruction_for(&pass, ls_graph_tensor(graph, n));

    plan->instructions = first;
    plan->instruction_count = (size_t)(list + room - first);
    link_products(plan);
    for (ls_instruction *instruction = first; instruction < list + room; instruction++) {
        instruction->uniform = is_uniform(plan, instruction);
        if (instruction->result) plan->places[instruction->result->number].producer = instruction;
    }
}
