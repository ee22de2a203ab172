/* Gives every value its memory. One that never leaves its group needs only a tile's worth, in each
 * thread's scratch, and its space is used again after its last reader. */
#include "backend/cpu/planner.h"

typedef struct layout {
    ls_plan *plan;
    const ls_instruction **last_readers; /* by tensor */
    ls_range *held;                      /* the scratch in use, in order */
    size_t held_count, scratch_size;
} layout;

/* First fit. */
static size_t take(layout *pass, size_t size)
{
    size_t at = 0, offset = 0;
    for (; at < pass->held_count && pass->held[at].first < offset + size; at++)
        offset = pass->held[at].first + pass->held[at].count;
    memmove(pass->held + at + 1, pass->held + at, (pass->held_count++ - at) * sizeof(ls_range));
    pass->held[at] = (ls_range){offset, size};
    pass->scratch_size = ls_max(pass->scratch_size, offset + size);
    return offset;
}

static void give_back(layout *pass, size_t offset)
{
    size_t at = 0;
    while (pass->held[at].first != offset)
        at++;
    memmove(pass->held + at, pass->held + at + 1, (--pass->held_count - at) * sizeof(ls_range));
}

static void place_result(layout *pass, const ls_instruction *instruction)
{
    ls_plan *plan = pass->plan;
    ls_place *place = &plan->places[instruction->result->number];
    const bool by_rows = instruction->rows == LS_BATCH;
    if (instruction->partial || instruction->aliased) return; /* another has its memory */
    const size_t positions = ls_positions(instruction->result);
    if (place->local) {
        const size_t columns =
            by_rows ? instruction->columns : ls_min(instruction->columns, LS_FIXED_TILE);
        place->view.stride = ls_panel_stride(instruction->group->tile_rows * positions);
        place->offset = take(pass, ls_panel_count(columns) * place->view.stride);
        return;
    }
    place->view.stride =
        ls_panel_stride(by_rows ? plan->program.most_rows * positions : instruction->rows);
    place->view.data =
        LS_NEW(&plan->arena, float, ls_panel_count(instruction->columns) * place->view.stride);
}

static void place_group(layout *pass, const ls_group *group)
{
    for (const ls_instruction *each = group->first; each; each = each->next) {
        if (each->result) place_result(pass, each);
        for (size_t i = 0; i < each->read_count; i++) {
            const size_t number = each->reads[i]->number;
            const ls_place *place = &pass->plan->places[number];
            if (!place->local || place->producer->uniform || pass->last_readers[number] != each)
                continue;
            give_back(pass, place->offset);
            pass->last_readers[number] = NULL; /* it may be both operands */
        }
    }
}

static void find_locals(layout *pass)
{
    ls_plan *plan = pass->plan;
    for (size_t n = 0; n < plan->instruction_count; n++) {
        const ls_instruction *instruction = &plan->instructions[n];
        if (instruction->result)
            plan->places[instruction->result->number].local = !instruction->result->stored;
        for (size_t i = 0; i < instruction->read_count; i++) {
            ls_place *place = &plan->places[instruction->reads[i]->number];
            pass->last_readers[instruction->reads[i]->number] = instruction;
            if (place->producer && !place->producer->uniform &&
                place->producer->group != instruction->group)
                place->local = false;
        }
    }
}

/* A slice that starts a panel and must outlast its group, as an embedding's gradient does, needs no
 * copy: the whole outlasts the group instead. */
static void find_aliases(ls_plan *plan)
{
    for (size_t n = plan->instruction_count; n-- > 0;) {
        ls_instruction *each = &plan->instructions[n];
        if (!each->result || each->tensor->op != LS_OP_SLICE || each->rows != LS_BATCH) continue;
        each->aliased =
            each->tensor->index % LS_PANEL == 0 && !plan->places[each->result->number].local;
        if (each->aliased) plan->places[each->reads[0]->number].local = false;
    }
}

static void place_aliases(ls_plan *plan)
{
    for (size_t n = 0; n < plan->instruction_count && !plan->arena.failed; n++) {
        const ls_instruction *each = &plan->instructions[n];
        if (each->aliased)
            plan->places[each->result->number].view =
                ls_view_from(plan->places[each->reads[0]->number].view, 0, each->tensor->index);
    }
}

/* Scoring needs little, which spares each caller of a served model a mapping. */
static size_t product_scratch_size(const ls_plan *plan)
{
    bool large = plan->program.bf16;
    for (size_t i = 0; i < plan->instruction_count; i++) {
        const ls_tensor *tensor = plan->instructions[i].tensor;
        large |= tensor && (tensor->op == LS_OP_MATMUL_BACK || tensor->op == LS_OP_OUTER_SUM ||
                            tensor->op == LS_OP_CONVOLVE_SUM);
    }
    return large ? LS_PRODUCT_SCRATCH : LS_FORWARD_SCRATCH;
}

static size_t widest_baseline_product(const ls_plan *plan)
{
    size_t columns = 0;
    for (size_t i = 0; i < plan->instruction_count; i++) {
        const ls_tensor *tensor = plan->instructions[i].tensor;
        if (tensor && tensor->op == LS_OP_MATMUL && ls_baseline_of(&plan->program, tensor))
            columns = ls_max(columns, tensor->columns);
    }
    return ls_round_up(columns, LS_PANEL);
}

static void make_workspaces(ls_plan *plan, size_t scratch_size)
{
    size_t block_rows = 0, widest_table = 0;
    for (size_t i = 0; i < plan->group_count; i++)
        if (plan->groups[i].rows == LS_BATCH)
            block_rows = ls_max(block_rows, plan->groups[i].tile_rows);
    for (size_t i = 0; i < ls_graph_variable_count(plan->program.graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(plan->program.graph, i);
        if (variable->kind == LS_VARIABLE_TABLE)
            widest_table = ls_max(widest_table, variable->columns);
    }
    plan->zeros = LS_NEW(&plan->arena, float, widest_table);

    size_t patches = 0, turned = 0, subtrees = 0;
    for (size_t i = 0; i < plan->instruction_count; i++) {
        const ls_tensor *op = plan->instructions[i].tensor;
        if (!op) continue;
        patches = ls_max(patches, ls_patches_size(op));
        subtrees = ls_max(subtrees, ls_subtrees_size(plan, op));
        if (op->op != LS_OP_CONVOLVE_BACK) continue;
        const ls_tensor *kernel = op->operands[1];
        turned = ls_max(turned, ls_panel_count(kernel->rows) * ls_panel_stride(kernel->columns));
    }

    const size_t threads = ls_pool_threads(plan->pool);
    plan->workspaces = LS_NEW(&plan->arena, ls_workspace, threads);
    for (size_t i = 0; i < threads && !plan->arena.failed; i++) {
        ls_workspace *workspace = &plan->workspaces[i];
        workspace->locals = LS_NEW(&plan->arena, float, scratch_size);
        workspace->product_scratch = LS_NEW(&plan->arena, float, product_scratch_size(plan));
        workspace->baseline_product = LS_NEW(&plan->arena, float, widest_baseline_product(plan));
        workspace->patches = LS_NEW(&plan->arena, float, patches);
        workspace->turned_kernel = LS_NEW(&plan->arena, float, turned);
        workspace->subtrees = LS_NEW(&plan->arena, float, subtrees);
        workspace->row_pointers =
            LS_NEW(&plan->arena, const void *, ls_round_up(block_rows, LS_CACHE_LINE));
        workspace->table = ls_table_scratch_create(plan);
    }
}

void ls_plan_lay_out(ls_plan *plan)
{
    layout pass = {.plan = plan,
                   .last_readers = LS_NEW(&plan->arena, const ls_instruction *,
                                          ls_graph_size(plan->program.graph)),
                   .held = LS_NEW(&plan->arena, ls_range, plan->instruction_count)};
    if (plan->arena.failed) return;
    plan->arena.for_threads = ls_pool_threads(plan->pool) > 1;
    find_locals(&pass);
    find_aliases(plan);
    place_group(&pass, &plan->uniform);
    for (size_t i = 0; i < plan->group_count; i++)
        place_group(&pass, &plan->groups[i]);
    place_aliases(plan);
    make_workspaces(plan, pass.scratch_size);
}
