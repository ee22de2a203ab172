/* Puts instructions into groups and phases. A plain dense network comes out as two phases: all of
 * the forward and backward pass by rows, then each weight gradient with its update, by tiles. */
#include "backend/cpu/planner.h"

/* `after` reads what `before` computes, or overwrites a variable that `before` reads. */
typedef struct edge {
    ls_instruction *before, *after;
    bool barrier; /* they touch other tiles than their own */
} edge;

typedef struct edges {
    edge *list;
    size_t count;
} edges;

/* Whether the instruction reads, of operands with its own shape, only the tile that it writes. */
static bool stays_in_tile(const ls_instruction *instruction)
{
    const ls_tensor *tensor = instruction->tensor;
    return !tensor || ls_op_is_elementwise(tensor->op) ||
           (ls_op_writes(tensor->op) && !ls_updates_table(instruction));
}

static bool writes(const ls_instruction *instruction)
{
    return instruction->tensor && ls_op_writes(instruction->tensor->op);
}

static bool share_tiles(const ls_instruction *a, const ls_instruction *b)
{
    if (a->split || b->split || a->partial || b->partial) return false;
    if (ls_squares_table(a)) return false; /* or one thread would take every table */
    return a->rows == b->rows && (a->rows == LS_BATCH || a->columns == b->columns);
}

static void add_data_edges(const ls_plan *plan, ls_instruction *reader, edges *all)
{
    for (size_t i = 0; i < reader->read_count; i++) {
        ls_instruction *producer = plan->places[reader->reads[i]->number].producer;
        if (!producer || producer->uniform) continue;
        const bool own_tile = reader->rows == LS_BATCH || stays_in_tile(reader);
        all->list[all->count++] = (edge){.before = producer,
                                         .after = reader,
                                         .barrier = !(own_tile && share_tiles(producer, reader))};
    }
}

static void add_overwrite_edges(ls_instruction *const *writers, ls_instruction *reader, edges *all)
{
    for (size_t i = 0; i < reader->read_count; i++) {
        ls_instruction *writer = writers[reader->reads[i]->number];
        if (writer)
            all->list[all->count++] =
                (edge){.before = reader,
                       .after = writer,
                       .barrier = !(stays_in_tile(reader) && share_tiles(reader, writer))};
    }
}

/* Every edge into an instruction comes before every edge out of it. */
static edges find_edges(ls_plan *plan)
{
    size_t reads = 0;
    for (size_t i = 0; i < plan->instruction_count; i++)
        reads += plan->instructions[i].read_count;
    edges all = {LS_NEW(&plan->arena, edge, reads), 0};
    ls_instruction **writers =
        LS_NEW(&plan->arena, ls_instruction *, ls_graph_size(plan->program.graph));
    if (!all.list || !writers) return all;

    for (size_t i = 0; i < plan->instruction_count; i++) {
        ls_instruction *instruction = &plan->instructions[i];
        add_data_edges(plan, instruction, &all);
        if (writes(instruction))
            writers[instruction->tensor->variable->tensor->number] = instruction;
    }
    for (size_t i = 0; i < plan->instruction_count; i++)
        add_overwrite_edges(writers, &plan->instructions[i], &all);
    return all;
}

/* A stored gradient is read only by its write and by the norm of all gradients. */
static bool waits_for_caller(const ls_plan *plan, const ls_instruction *instruction)
{
    bool waits = writes(instruction) || ls_squares_table(instruction);
    for (size_t i = 0; instruction->tensor && i < instruction->read_count; i++) {
        const ls_instruction *producer = plan->places[instruction->reads[i]->number].producer;
        waits |= instruction->reads[i]->stored || (producer && producer->deferred);
    }
    return waits;
}

/* Runs the instructions that are deferred, or the others, as early as they can from phase `first`.
 * Returns their last phase. */
static size_t start_early(ls_plan *plan, edges all, bool deferred, size_t first)
{
    size_t last = first;
    for (size_t i = 0; i < plan->instruction_count; i++)
        if (plan->instructions[i].deferred == deferred) plan->instructions[i].phase = first;
    for (const edge *e = all.list; e < all.list + all.count; e++) {
        if (e->after->deferred != deferred) continue;
        e->after->phase = ls_max(e->after->phase, e->before->phase + e->barrier);
        last = ls_max(last, e->after->phase);
    }
    return last;
}

/* Work on rows runs as early as it can. The rest runs as late as it can, which brings each weight
 * gradient into the phase of its update. It also puts every write after the last sum among workers,
 * so a step that loses a worker changes no weight. */
static void assign_phases(ls_plan *plan, edges all)
{
    const bool defers = plan->program.deferred_writes;
    for (size_t i = 0; defers && i < plan->instruction_count; i++)
        plan->instructions[i].deferred = waits_for_caller(plan, &plan->instructions[i]);
    const size_t last_prompt = start_early(plan, all, false, 0);
    const size_t last = defers ? start_early(plan, all, true, last_prompt + 1) : last_prompt;
    for (size_t i = 0; i < plan->instruction_count; i++) {
        ls_instruction *instruction = &plan->instructions[i];
        if (instruction->rows != LS_BATCH)
            instruction->phase = instruction->deferred ? last : last_prompt;
    }
    for (size_t i = all.count; i-- > 0;) {
        const edge *e = &all.list[i];
        e->before->phase = ls_min(e->before->phase, e->after->phase - e->barrier);
    }
    plan->first_deferred_phase = last_prompt + 1;
    plan->phase_count = last + 1;
}

static size_t leader_of(size_t *leaders, size_t i)
{
    while (leaders[i] != i)
        i = leaders[i] = leaders[leaders[i]];
    return i;
}

static bool is_by_rows(const ls_instruction *instruction)
{
    return instruction->rows == LS_BATCH && !instruction->split;
}

static void append(ls_group *group, ls_instruction *instruction)
{
    if (group->last)
        group->last->next = instruction;
    else
        *group = (ls_group){.first = instruction,
                            .phase = instruction->phase,
                            .rows = instruction->rows,
                            .columns = is_by_rows(instruction) ? 0 : instruction->columns};
    group->last = instruction;
    instruction->group = group;
}

/* A phase has one group for its rows, and one for each connected set of other instructions. */
static void form_groups(ls_plan *plan, edges all)
{
    const size_t count = plan->instruction_count;
    size_t *leaders = LS_NEW(&plan->arena, size_t, count);
    ls_group **by_leader = LS_NEW(&plan->arena, ls_group *, count);
    ls_group **by_phase = LS_NEW(&plan->arena, ls_group *, plan->phase_count);
    plan->groups = LS_NEW(&plan->arena, ls_group, count);
    if (plan->arena.failed) return;

    for (size_t i = 0; i < count; i++)
        leaders[i] = i;
    for (const edge *e = all.list; e < all.list + all.count; e++) {
        if (e->before->phase != e->after->phase) continue;
        const size_t joined = leader_of(leaders, (size_t)(e->before - plan->instructions));
        leaders[leader_of(leaders, (size_t)(e->after - plan->instructions))] = joined;
    }
    for (size_t i = 0; i < count; i++) {
        ls_instruction *instruction = &plan->instructions[i];
        if (instruction->uniform) {
            append(&plan->uniform, instruction);
            continue;
        }
        ls_group **group = is_by_rows(instruction) ? &by_phase[instruction->phase]
                                                   : &by_leader[leader_of(leaders, i)];
        if (!*group) *group = &plan->groups[plan->group_count++];
        append(*group, instruction);
    }
}

void ls_plan_schedule(ls_plan *plan)
{
    const edges all = find_edges(plan);
    if (plan->arena.failed) return;
    assign_phases(plan, all);
    form_groups(plan, all);
}
