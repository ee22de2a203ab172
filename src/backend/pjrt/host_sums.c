/* Sums that leave the devices: for workers that the plugin cannot reach, or for parameter servers.
 */
#include "backend/param_store.h"
#include "backend/pjrt/runner.h"

static bool is_table_sum(const ls_tensor *tensor)
{
    return tensor->op == LS_OP_SCATTER_SUM;
}

static size_t terms_of_a_replica(const ls_runner *runner, const ls_tensor *scatter)
{
    return runner->lowered.rows * ls_ids_per_row(scatter);
}

static void make_room(ls_runner *runner)
{
    const ls_graph *graph = runner->program.graph;
    size_t dense = 0, terms = 0, sums = 0, columns = 0;
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        const ls_tensor_plan *tensor_plan = &runner->lowered.tensor_plans[n];
        if (tensor_plan->exchanged && !is_table_sum(tensor))
            dense = ls_max(dense, tensor->rows * tensor->columns);
        if (!tensor_plan->carried || !is_table_sum(tensor)) continue;
        terms = ls_max(terms, runner->lowered.layout.replicas * terms_of_a_replica(runner, tensor));
        sums = ls_max(sums, ls_lowered_most_summed(&runner->lowered, tensor));
        columns = ls_max(columns, tensor->columns);
    }
    ls_arena *arena = &runner->arena;
    ls_term_room *room = &runner->term_room;
    runner->dense_room = LS_NEW(arena, float, dense);
    room->ids = LS_NEW(arena, int32_t, terms);
    room->terms = LS_NEW(arena, float, terms *columns);
    room->summed_ids = LS_NEW(arena, int32_t, sums);
    room->sums = LS_NEW(arena, float, sums *columns);
    room->distinct = ls_id_set_create(sums, arena);
}

static size_t panel_floats(const ls_scheduled_sum *sum)
{
    return ls_panel_count(sum->tensor->columns) * sum->stride;
}

static ls_status connect_comm(ls_runner *runner, ls_error *err)
{
    const ls_program *program = &runner->program;
    const ls_reduce_schedule *reduce_schedule = &runner->lowered.reduce_schedule;
    const ls_range *runs = ls_program_runs(program, &runner->arena);
    size_t *sizes = LS_NEW(&runner->arena, size_t, reduce_schedule->count), table_count = 0;
    ls_sparse_table *tables = LS_NEW(&runner->arena, ls_sparse_table, reduce_schedule->count);
    runner->reduces = LS_NEW(&runner->arena, ls_all_reduce *, reduce_schedule->round_count);
    LS_TRY(ls_arena_check(&runner->arena, err));
    runner->block_count = ls_program_blocks(program, runner->blocks);
    const ls_scheduled_sum *sum = reduce_schedule->sums;
    for (size_t round = 0; round < reduce_schedule->round_count; round++) {
        size_t count = 0;
        for (; sum < reduce_schedule->sums + reduce_schedule->count && sum->round == round; sum++) {
            const ls_tensor *tensor = sum->tensor;
            if (is_table_sum(tensor))
                tables[table_count++] = (ls_sparse_table){.rows = tensor->rows,
                                                          .width = tensor->columns,
                                                          .ids_per_row = ls_ids_per_row(tensor)};
            else
                sizes[count++] = panel_floats(sum);
        }
        if (count > 0)
            LS_TRY(ls_all_reduce_create(program->comm, &program->reduce, sizes, count, runs,
                                        &runner->reduces[round], err));
    }
    if (table_count == 0) return LS_OK;
    return ls_sparse_exchange_create(program->comm, tables, table_count, runs,
                                     ls_grain_rows(program->batch_size), &runner->sparse, err);
}

ls_status ls_host_sums_create(ls_runner *runner, ls_error *err)
{
    const bool exchanges = runner->lowered.reduce_schedule.count > 0;
    if (exchanges || ls_hands_writes_over(&runner->lowered)) make_room(runner);
    return exchanges ? connect_comm(runner, err) : ls_arena_check(&runner->arena, err);
}

void ls_host_sums_destroy(ls_runner *runner)
{
    for (size_t round = 0; runner->reduces && round < runner->lowered.reduce_schedule.round_count;
         round++)
        ls_all_reduce_destroy(runner->reduces[round]);
    ls_sparse_exchange_destroy(runner->sparse);
}

static void send_to_all(ls_runner *runner, const ls_tensor *tensor, size_t index, hlo_type type,
                        const void *bytes)
{
    for (size_t device = 0; device < ls_device_count(&runner->accelerator); device++)
        ls_buffer_replace(runner->accelerator.client, ls_carried(runner, tensor, index) + device,
                          ls_queue_send(&runner->queue, device, type, bytes));
}

ls_status ls_carried_read(ls_runner *runner, const ls_tensor *tensor, float *values, ls_error *err)
{
    /* Its own, since replicas may read at once. */
    ls_device_queue queue = {.accelerator = &runner->accelerator};
    ls_queue_receive(&queue, *ls_carried(runner, tensor, 0),
                     HLO_MATRIX(HLO_F32, tensor->rows, tensor->columns), values);
    ls_queue_release(&queue);
    return ls_error_pass(err, &queue.failure);
}

ls_status ls_carried_write(ls_runner *runner, const ls_tensor *tensor, const float *values,
                           ls_error *err)
{
    send_to_all(runner, tensor, 0, HLO_MATRIX(HLO_F32, tensor->rows, tensor->columns), values);
    return ls_queue_await(&runner->queue, err);
}

/* Every replica's, so that they are in the order of this process's rows. */
static ls_status read_terms(ls_runner *runner, const ls_tensor *scatter, ls_error *err)
{
    const size_t each = terms_of_a_replica(runner, scatter);
    for (size_t replica = 0; replica < runner->lowered.layout.replicas; replica++) {
        const size_t device = replica * runner->lowered.layout.cores;
        ls_queue_receive(&runner->queue, ls_carried(runner, scatter, 0)[device],
                         HLO_MATRIX(HLO_F32, each, scatter->columns),
                         runner->term_room.terms + replica * each * scatter->columns);
        ls_queue_receive(&runner->queue, ls_carried(runner, scatter, 1)[device],
                         HLO_MATRIX(HLO_I32, each, 1), runner->term_room.ids + replica * each);
    }
    return ls_queue_await(&runner->queue, err);
}

/* Adds to the room's sums, whose set has been cleared. */
static void add_by_id(ls_term_room *room, const int32_t *ids, const float *terms, size_t count,
                      size_t columns)
{
    for (size_t i = 0; i < count; i++, terms += columns) {
        if (ids[i] < 0) continue;
        ls_id_slot *slot = ls_id_set_add(&room->distinct, ids[i]);
        const bool is_new = slot->value < 0;
        if (is_new) slot->value = (int32_t)room->distinct.count - 1;
        room->summed_ids[slot->value] = ids[i];
        float *sum = room->sums + (size_t)slot->value * columns;
        for (size_t column = 0; column < columns; column++)
            sum[column] = is_new ? terms[column] : sum[column] + terms[column];
    }
}

/* Rows count from this process's first. */
static void sum_own_rows(ls_runner *runner, const ls_tensor *scatter, ls_range rows)
{
    ls_term_room *room = &runner->term_room;
    const size_t each = ls_ids_per_row(scatter), first = rows.first * each;
    ls_id_set_clear(&room->distinct, ls_lowered_most_summed(&runner->lowered, scatter));
    add_by_id(room, room->ids + first, room->terms + first * scatter->columns, rows.count * each,
              scatter->columns);
}

static ls_status offer_table(ls_runner *runner, const ls_tensor *scatter, size_t slot,
                             const ls_batch *batch, ls_error *err)
{
    LS_TRY(read_terms(runner, scatter, err));
    const ls_term_room *room = &runner->term_room;
    for (size_t block = 0; block < runner->block_count; block++) {
        ls_range rows =
            ls_rows_of_grains(runner->blocks[block], runner->program.batch_size, batch->row_count);
        rows.first -= ls_own_rows(runner, batch).first;
        sum_own_rows(runner, scatter, rows);
        const size_t count = room->distinct.count;
        if (count == 0) continue;
        ls_sparse_piece *piece = ls_sparse_exchange_add(runner->sparse, slot, block, count);
        memcpy(piece->ids, room->summed_ids, count * sizeof *piece->ids);
        memcpy(ls_sparse_sums(piece), room->sums, count * scatter->columns * sizeof(float));
    }
    return LS_OK;
}

static void take_table(ls_runner *runner, const ls_tensor *scatter, size_t slot)
{
    ls_term_room *room = &runner->term_room;
    const size_t most = ls_lowered_most_summed(&runner->lowered, scatter),
                 columns = scatter->columns;
    ls_id_set_clear(&room->distinct, most);
    for (size_t block = 0; block < ls_sparse_block_count(runner->sparse); block++)
        for (ls_sparse_piece *piece = ls_sparse_first(runner->sparse, slot, block); piece;
             piece = ls_sparse_next(piece))
            add_by_id(room, piece->ids, ls_sparse_sums(piece), piece->count, columns);
    const size_t count = room->distinct.count;
    memset(room->summed_ids + count, -1, (most - count) * sizeof(int32_t));
    memset(room->sums + count * columns, 0, (most - count) * columns * sizeof(float));
    send_to_all(runner, scatter, 0, HLO_MATRIX(HLO_F32, most, columns), room->sums);
    send_to_all(runner, scatter, 1, HLO_MATRIX(HLO_I32, most, 1), room->summed_ids);
}

/* The devices have one sum for all this process's blocks, which stands as the first one's. */
static ls_status offer_dense(ls_runner *runner, const ls_scheduled_sum *sum, size_t slot,
                             ls_error *err)
{
    const ls_tensor *tensor = sum->tensor;
    LS_TRY(ls_carried_read(runner, tensor, runner->dense_room, err));
    for (size_t block = 0; block < runner->block_count; block++) {
        const ls_view to = {ls_all_reduce_input(runner->reduces[sum->round], slot, block),
                            sum->stride};
        memset(to.data, 0, panel_floats(sum) * sizeof(float));
        if (block == 0) ls_view_write(to, tensor->rows, tensor->columns, runner->dense_room);
    }
    return LS_OK;
}

static void take_dense(ls_runner *runner, const ls_scheduled_sum *sum, size_t slot)
{
    const ls_tensor *tensor = sum->tensor;
    const ls_view total = {ls_all_reduce_output(runner->reduces[sum->round], slot), sum->stride};
    ls_view_read(total, tensor->rows, tensor->columns, runner->dense_room, tensor->columns);
    send_to_all(runner, tensor, 0, HLO_MATRIX(HLO_F32, tensor->rows, tensor->columns),
                runner->dense_room);
}

ls_status ls_sum_over_workers(ls_runner *runner, size_t round, const ls_batch *batch, ls_error *err)
{
    const ls_reduce_schedule *reduce_schedule = &runner->lowered.reduce_schedule;
    const ls_scheduled_sum *const end = reduce_schedule->sums + reduce_schedule->count;
    ls_all_reduce *reduce = runner->reduces[round];
    const size_t grains = ls_ceil_div(batch->row_count, ls_grain_rows(runner->program.batch_size));
    if (reduce) LS_TRY(ls_all_reduce_begin(reduce, grains, err));
    size_t dense = 0, tables = 0;
    for (const ls_scheduled_sum *sum = reduce_schedule->sums; sum < end; sum++)
        if (sum->round == round)
            LS_TRY(is_table_sum(sum->tensor)
                       ? offer_table(runner, sum->tensor, tables++, batch, err)
                       : offer_dense(runner, sum, dense++, err));
    if (tables > 0) LS_TRY(ls_sparse_exchange_run(runner->sparse, err));
    if (reduce) LS_TRY(ls_all_reduce_finish(reduce, err));
    dense = tables = 0;
    for (const ls_scheduled_sum *sum = reduce_schedule->sums; sum < end; sum++) {
        if (sum->round == round && is_table_sum(sum->tensor))
            take_table(runner, sum->tensor, tables++);
        if (sum->round == round && !is_table_sum(sum->tensor)) take_dense(runner, sum, dense++);
    }
    return ls_queue_await(&runner->queue, err);
}

/* Its ids are places among the gathered rows. */
static ls_status hand_table_over(ls_runner *runner, const ls_tensor *scatter, const ls_batch *batch,
                                 const ls_gathered_rows *gathered, ls_error *err)
{
    LS_TRY(read_terms(runner, scatter, err));
    sum_own_rows(runner, scatter, (ls_range){0, batch->row_count});
    const ls_term_room *room = &runner->term_room;
    for (size_t i = 0; i < room->distinct.count; i++) {
        const size_t place = (size_t)room->summed_ids[i];
        gathered->summed[place] = true;
        memcpy(gathered->sums + place * scatter->columns, room->sums + i * scatter->columns,
               scatter->columns * sizeof(float));
    }
    return LS_OK;
}

ls_status ls_hand_writes_over(ls_runner *runner, const ls_batch *batch, ls_error *err)
{
    const ls_graph *graph = runner->program.graph;
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(graph, i);
        const ls_tensor *write = variable->writer;
        if (!write) continue;
        ls_pulled_var *pulled = batch->pulled_vars->by_tensor[variable->tensor->number];
        if (write->operand_count > 1)
            LS_TRY(ls_carried_read(runner, write->operands[1], &pulled->squared_norm, err));
        LS_TRY(pulled->gathered
                   ? hand_table_over(runner, write->operands[0], batch, pulled->gathered, err)
                   : ls_carried_read(runner, write->operands[0], pulled->write, err));
    }
    return LS_OK;
}
