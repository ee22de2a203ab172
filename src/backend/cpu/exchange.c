#include "backend/cpu/planner.h"

#include "backend/program.h"
#include "base/wire.h"

/* A matrix product may transpose whole squares of its weights. Nothing else needs padded rows. */
static void choose_strides(const ls_plan *plan)
{
    for (size_t i = 0; i < plan->instruction_count; i++) {
        const ls_instruction *each = &plan->instructions[i];
        if (each->partial) plan->places[each->result->number].view.stride = each->rows * LS_PANEL;
        if (!each->tensor || each->tensor->op != LS_OP_MATMUL_BACK) continue;
        const ls_tensor *weights = each->tensor->operands[1];
        ls_place *place = &plan->places[weights->number];
        if (place->producer && place->producer->partial)
            place->view.stride = ls_panel_stride(weights->rows);
    }
}

static bool is_dense_sum(const ls_instruction *instruction, size_t phase)
{
    return instruction->partial && instruction->phase == phase && !ls_sums_table(instruction);
}

static ls_status connect_phase(ls_plan *plan, size_t index, const ls_range *runs, size_t *sizes,
                               ls_error *err)
{
    ls_phase *phase = &plan->phases[index];
    ls_instruction *const end = plan->instructions + plan->instruction_count;
    for (ls_instruction *each = plan->instructions; each < end; each++) {
        if (!is_dense_sum(each, index)) continue;
        const size_t stride = plan->places[each->result->number].view.stride;
        each->slot = phase->sum_count++;
        sizes[each->slot] = ls_panel_count(each->columns) * stride;
    }
    if (phase->sum_count == 0) return LS_OK;
    phase->tile_counts = LS_NEW(&plan->arena, size_t, phase->sum_count);
    phase->tiles_done = LS_NEW(&plan->arena, atomic_size_t, phase->sum_count);
    LS_TRY(ls_arena_check(&plan->arena, err));
    for (size_t i = 0; i < phase->starts[ls_pool_threads(plan->pool)]; i++)
        if (is_dense_sum(phase->tiles[i].group->first, index))
            phase->tile_counts[phase->tiles[i].group->first->slot]++;
    LS_TRY(ls_all_reduce_create(plan->program.comm, &plan->program.reduce, sizes, phase->sum_count,
                                runs, &phase->reduce, err));
    for (const ls_instruction *each = plan->instructions; each < end; each++)
        if (is_dense_sum(each, index))
            plan->places[each->result->number].view.data =
                ls_all_reduce_output(phase->reduce, each->slot);
    return LS_OK;
}

/* Only the writes and the norm read a table's sum, so all of them fall in one phase. */
static ls_status connect_tables(ls_plan *plan, const ls_range *runs, ls_error *err)
{
    ls_sparse_table *tables = LS_NEW(&plan->arena, ls_sparse_table, plan->instruction_count);
    if (!tables) return ls_fail_memory(err);
    size_t count = 0;
    for (ls_instruction *each = plan->instructions;
         each < plan->instructions + plan->instruction_count; each++) {
        if (!ls_sums_table(each)) continue;
        each->slot = count++;
        tables[each->slot] = (ls_sparse_table){.rows = each->rows,
                                               .width = each->columns,
                                               .ids_per_row = ls_ids_per_row(each->tensor),
                                               .sharded = ls_shards_tables(plan)};
        plan->phases[each->phase].exchanges_tables = true;
    }
    if (count == 0) return LS_OK;
    return ls_sparse_exchange_create(plan->program.comm, tables, count, runs,
                                     ls_grain_rows(plan->program.batch_size), &plan->sparse, err);
}

static ls_status connect_squares(ls_plan *plan, ls_error *err)
{
    size_t count = 0;
    for (ls_instruction *each = plan->instructions;
         each < plan->instructions + plan->instruction_count; each++) {
        if (!ls_squares_table(each)) continue;
        each->slot = count++;
        plan->phases[each->phase].exchanges_squares = true;
    }
    if (count == 0) return LS_OK;
    ls_comm *comm = plan->program.comm;
    plan->all_squares = LS_NEW(&plan->arena, ls_buffer, ls_comm_size(comm));
    plan->squares = LS_NEW(&plan->arena, ls_exact_sum, count * ls_comm_size(comm));
    LS_TRY(ls_arena_check(&plan->arena, err));
    const size_t size = count * sizeof *plan->squares;
    for (size_t rank = 0; rank < ls_comm_size(comm); rank++)
        plan->all_squares[rank] =
            (ls_buffer){.data = plan->squares + rank * count, .size = size, .capacity = size};
    plan->squares += ls_comm_rank(comm) * count;
    return LS_OK;
}

ls_status ls_plan_connect(ls_plan *plan, ls_error *err)
{
    const ls_program *program = &plan->program;
    if (!program->comm) return LS_OK;
    choose_strides(plan);
    const ls_range *runs = ls_program_runs(program, &plan->arena);
    size_t *sizes = LS_NEW(&plan->arena, size_t, plan->instruction_count);
    LS_TRY(ls_arena_check(&plan->arena, err));
    plan->block_count = ls_program_blocks(program, plan->blocks);
    for (size_t i = 0; i < plan->phase_count; i++)
        LS_TRY(connect_phase(plan, i, runs, sizes, err));
    if (ls_shards_tables(plan)) LS_TRY(connect_squares(plan, err));
    return connect_tables(plan, runs, err);
}

static ls_reduce_schedule list_sums(const ls_plan *plan, ls_arena *arena)
{
    ls_reduce_schedule reduce_schedule = {
        .sums = LS_NEW(arena, ls_scheduled_sum, plan->instruction_count)};
    for (size_t phase = 0; reduce_schedule.sums && phase < plan->phase_count; phase++) {
        const size_t before = reduce_schedule.count;
        for (const ls_instruction *each = plan->instructions;
             each < plan->instructions + plan->instruction_count; each++)
            if (each->partial && each->phase == phase)
                reduce_schedule.sums[reduce_schedule.count++] =
                    (ls_scheduled_sum){.tensor = each->result,
                                       .round = reduce_schedule.round_count,
                                       .stride = plan->places[each->result->number].view.stride};
        reduce_schedule.round_count += reduce_schedule.count > before;
    }
    return reduce_schedule;
}

ls_reduce_schedule ls_reduce_schedule_of(const ls_program *program, ls_arena *arena)
{
    ls_plan plan = {.program = *program};
    plan.places = LS_NEW(&plan.arena, ls_place, ls_graph_size(program->graph));
    if (!plan.arena.failed) ls_plan_fuse(&plan);
    if (!plan.arena.failed) ls_plan_schedule(&plan);
    if (!plan.arena.failed) choose_strides(&plan);
    arena->failed |= plan.arena.failed;
    const ls_reduce_schedule reduce_schedule =
        arena->failed ? (ls_reduce_schedule){0} : list_sums(&plan, arena);
    ls_arena_release(&plan.arena);
    return reduce_schedule;
}

void ls_plan_disconnect(ls_plan *plan)
{
    for (size_t i = 0; plan->phases && i < plan->phase_count; i++)
        ls_all_reduce_destroy(plan->phases[i].reduce);
    ls_sparse_exchange_destroy(plan->sparse);
}

ls_range ls_block_rows(const ls_tile_context *ctx, size_t block)
{
    return ls_rows_of_grains(ctx->plan->blocks[block], ctx->plan->program.batch_size,
                             ctx->batch->row_count);
}

/* An aligned block is a whole subtree, so the kernels sum it as if it were a batch. */
void ls_sum_blocks(const ls_tile_context *ctx, const ls_instruction *instruction)
{
    const ls_plan *plan = ctx->plan;
    const ls_phase *phase = &plan->phases[instruction->phase];
    const ls_tensor *sum = instruction->tensor;
    for (size_t block = 0; block < plan->block_count; block++) {
        const ls_range rows = ls_block_rows(ctx, block);
        if (rows.count == 0) break;
        const ls_view whole = {ls_all_reduce_input(phase->reduce, instruction->slot, block),
                               plan->places[sum->number].view.stride};
        const ls_block out = {.view = ls_view_from(whole, ctx->rows.first, ctx->columns.first),
                              .rows = ctx->rows.count,
                              .columns = ctx->columns.count};
        ls_sum_over_rows(ctx, sum, rows, out, (ls_upcoming){&out.view, 1});
    }
    atomic_fetch_add_explicit(&phase->tiles_done[instruction->slot], 1, memory_order_release);
}

void ls_exchange_begin(ls_plan *plan, const ls_phase *phase, const ls_batch *batch)
{
    const size_t grains = ls_ceil_div(batch->row_count, ls_grain_rows(plan->program.batch_size));
    plan->sums_ready = 0;
    if (phase->reduce)
        plan->failure.status = ls_all_reduce_begin(phase->reduce, grains, &plan->failure);
}

void ls_exchange_advance(ls_plan *plan, const ls_phase *phase)
{
    if (!phase->reduce || plan->failure.status != LS_OK) return;
    size_t *ready = &plan->sums_ready;
    while (*ready < phase->sum_count &&
           atomic_load_explicit(&phase->tiles_done[*ready], memory_order_acquire) ==
               phase->tile_counts[*ready])
        ++*ready;
    plan->failure.status = ls_all_reduce_advance(phase->reduce, *ready, &plan->failure);
}

static ls_status finish_squares(const ls_plan *plan, const ls_phase *phase, ls_error *err)
{
    ls_comm *comm = plan->program.comm;
    const size_t size = plan->all_squares->capacity;
    LS_TRY(ls_comm_all_gather(comm, size, plan->all_squares, err));
    for (size_t rank = 0; rank < ls_comm_size(comm); rank++)
        if (plan->all_squares[rank].size != size)
            return ls_fail_malformed(err, ls_comm_name(comm, rank));
    for (const ls_instruction *each = plan->instructions;
         each < plan->instructions + plan->instruction_count; each++) {
        if (!ls_squares_table(each) || &plan->phases[each->phase] != phase) continue;
        ls_exact_sum total = {0};
        for (size_t rank = 0; rank < ls_comm_size(comm); rank++)
            ls_exact_sum_merge(&total,
                               ((const ls_exact_sum *)plan->all_squares[rank].data)[each->slot]);
        *plan->places[each->result->number].view.data = (float)ls_exact_sum_value(&total);
    }
    return LS_OK;
}

void ls_exchange_finish(ls_plan *plan, const ls_phase *phase)
{
    ls_error *outcome = &plan->failure;
    ls_exchange_advance(plan, phase);
    if (outcome->status == LS_OK && phase->exchanges_tables)
        outcome->status = ls_sparse_exchange_run(plan->sparse, outcome);
    if (outcome->status == LS_OK && phase->reduce)
        outcome->status = ls_all_reduce_finish(phase->reduce, outcome);
    if (outcome->status == LS_OK && phase->exchanges_squares)
        outcome->status = finish_squares(plan, phase, outcome);
    for (size_t slot = 0; slot < phase->sum_count; slot++)
        atomic_store_explicit(&phase->tiles_done[slot], 0, memory_order_relaxed);
    plan->failed = outcome->status != LS_OK;
}
