#include "backend/cpu/planner.h"

#include <stdlib.h>

static ls_status bind_variables(ls_plan *plan, ls_error *err)
{
    const ls_program *program = &plan->program;
    for (size_t i = 0; i < ls_graph_variable_count(program->graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(program->graph, i);
        ls_place *place = &plan->places[variable->tensor->number];
        LS_TRY(ls_weights_match(program->weights, variable, &place->stored, err));
        if (variable->writer && place->stored->variable != variable)
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "only the graph that made variable '%s' may write it", variable->name);
        place->part = program->serving ? place->stored->variable->serving_part : 0;
        if (variable->kind != LS_TABLE) place->view = ls_stored_view(place->stored, place->part);
    }
    return LS_OK;
}

static ls_status build(ls_plan *plan, ls_error *err)
{
    static void (*const passes[])(ls_plan *) = {ls_plan_fuse, ls_plan_schedule, ls_plan_cut_tiles,
                                                ls_plan_lay_out};
    plan->places = LS_NEW(&plan->arena, ls_place, ls_graph_size(plan->program.graph));
    LS_TRY(ls_arena_check(&plan->arena, err));
    LS_TRY(bind_variables(plan, err));
    for (size_t i = 0; i < LS_COUNT(passes); i++) {
        passes[i](plan);
        LS_TRY(ls_arena_check(&plan->arena, err));
    }
    return LS_OK;
}

ls_status ls_plan_create(const ls_program *program, const ls_kernels *kernels, ls_pool *pool,
                         ls_plan **out, ls_error *err)
{
    *out = NULL;
    LS_TRY(ls_graph_check(program->graph, err));
    LS_TRY(ls_program_check_outputs(program, err));
    ls_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return ls_fail_memory(err);
    *plan = (ls_plan){.program = *program, .kernels = kernels, .pool = pool};
    const ls_status status = build(plan, err);
    if (status == LS_OK)
        *out = plan;
    else
        ls_plan_destroy(plan);
    return status;
}

void ls_plan_destroy(ls_plan *plan)
{
    if (!plan) return;
    ls_arena_release(&plan->arena);
    free(plan);
}

size_t ls_plan_phase_count(const ls_plan *plan)
{
    return plan->phase_count;
}

static void run_tile(ls_task *task, const ls_tile *tile)
{
    task->rows = tile->rows;
    task->columns = tile->columns;
    task->replica = tile->replica;
    if (tile->group->rows == LS_BATCH) {
        if (tile->rows.first >= task->batch->row_count) return;
        task->rows.count = ls_min(tile->rows.count, task->batch->row_count - tile->rows.first);
    }
    ls_group_run(tile->group, task);
}

/* A thread runs its own tiles, then helps its next few neighbours with theirs. */
static void run_phase(ls_task *task, const ls_phase *phase, size_t thread, size_t turn)
{
    enum { MOST_SHARES = 4 };
    const ls_plan *plan = task->plan;
    const size_t threads = ls_pool_threads(plan->pool);
    atomic_store_explicit(&task->workspace->taken[1 - turn], 0, memory_order_relaxed);
    for (size_t i = 0; i < ls_min(threads, MOST_SHARES); i++) {
        const size_t owner = (thread + i) % threads;
        const size_t first = phase->starts[owner], count = phase->starts[owner + 1] - first;
        atomic_size_t *taken = &plan->workspaces[owner].taken[turn];
        while (atomic_load_explicit(taken, memory_order_relaxed) < count) {
            const size_t next = atomic_fetch_add_explicit(taken, 1, memory_order_relaxed);
            if (next < count) run_tile(task, &phase->tiles[first + next]);
        }
    }
}

typedef struct steps {
    const ls_plan *plan;
    const ls_batch *batches;
    size_t count;
    ls_range phases;
} steps;

static void run_steps(void *context, size_t thread)
{
    const steps *all = context;
    const ls_plan *plan = all->plan;
    size_t turn = 0;
    for (size_t step = 0; step < all->count; step++) {
        ls_task task = {plan, &all->batches[step], &plan->workspaces[thread], {0, 1}, {0, 1}};
        ls_group_run(&plan->uniform, &task);
        for (size_t i = 0; i < all->phases.count; i++, turn = 1 - turn) {
            run_phase(&task, &plan->phases[all->phases.first + i], thread, turn);
            ls_pool_barrier(plan->pool);
        }
    }
    atomic_store_explicit(&plan->workspaces[thread].taken[1 - turn], 0, memory_order_relaxed);
}

void ls_plan_run(ls_plan *plan, const ls_batch *batches, size_t count)
{
    ls_pool_run(plan->pool, run_steps, &(steps){plan, batches, count, {0, plan->phase_count}});
}

void ls_plan_compute(ls_plan *plan, const ls_batch *batch)
{
    ls_pool_run(plan->pool, run_steps, &(steps){plan, batch, 1, {0, plan->phase_count - 1}});
}

void ls_plan_write(ls_plan *plan, const ls_batch *batch)
{
    ls_pool_run(plan->pool, run_steps, &(steps){plan, batch, 1, {plan->phase_count - 1, 1}});
}

ls_view ls_plan_stored(const ls_plan *plan, const ls_tensor *tensor)
{
    return plan->places[tensor->number].view;
}
