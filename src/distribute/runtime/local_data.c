#include "data/table/append.h"
#include "data/table/pack.h"
#include "distribute/runtime/input.h"

static const size_t longest_table = PTRDIFF_MAX / 4;

/* It says that the first worker has an input_fn. No rows are ever asked of it. */
static ls_status stand_in(void *context, const ls_input *input, ls_data *rows, ls_error *err)
{
    (void)context, (void)input, (void)rows;
    return ls_fail(err, LS_CONFLICT, "only the chief has the input");
}

static ls_status write_rows(const ls_data_options *options, const ls_data *data,
                            ls_local_data *local, ls_writer *message, ls_error *err)
{
    LS_TRY(ls_data_check(data, err));
    if (data->input_fn) return LS_OK;
    LS_TRY(ls_data_hold(data, options, &local->shared, err));
    ls_table_pack(&local->shared->memory, message);
    return message->failed ? ls_fail_memory(err) : LS_OK;
}

static ls_status read_rows(const ls_buffer *message, const char *sender, ls_local_data *local,
                           ls_error *err)
{
    local->shared = ls_data_create();
    ls_reader reader = ls_reader_of(message);
    if (message->size == 0) ls_data_set_input_fn(local->shared, stand_in, NULL);
    if (!local->shared || (message->size > 0 && !ls_table_unpack(&reader, &local->shared->memory)))
        return ls_fail_memory(err);
    return ls_reader_finish(&reader, sender, err);
}

static ls_status broadcast_rows(ls_comm *comm, const ls_data_options *options, const ls_data *data,
                                ls_local_data *local, ls_error *err)
{
    ls_writer message = {0};
    ls_status status =
        ls_comm_is_leader(comm) ? write_rows(options, data, local, &message, err) : LS_OK;
    if (status == LS_OK)
        status = ls_comm_broadcast_buffer(comm, 0, longest_table, &message.bytes, err);
    if (status == LS_OK && !ls_comm_is_leader(comm))
        status = read_rows(&message.bytes, ls_comm_name(comm, 0), local, err);
    ls_buffer_release(&message.bytes);
    if (local->shared) local->data = local->shared;
    return status;
}

ls_status ls_local_data_for_training(const ls_cluster_context *cluster_ctx,
                                     const ls_data_options *options, const ls_data *data,
                                     ls_local_data *local, ls_error *err)
{
    *local = (ls_local_data){.data = data};
    ls_comm *comm = cluster_ctx->comm;
    if (comm && cluster_ctx->placement->training_input == LS_INPUT_BROADCAST)
        return broadcast_rows(comm, options, data, local, err);
    LS_TRY(ls_data_check(data, err));
    return comm ? ls_comm_agree(comm,
                                json_pack("{sb}", "the use of an input_fn", data->input_fn != NULL),
                                err)
                : LS_OK;
}

static ls_status append_rows(void *table, const ls_data *rows, size_t first, ls_error *err)
{
    (void)first;
    return ls_table_append(table, &rows->memory, err);
}

static ls_status take_chunk(const ls_input_source *source, const ls_rank_messages *received,
                            size_t rank, ls_table *all, ls_supply *supply, ls_error *err)
{
    ls_table chunk = {0};
    ls_reader reader = ls_reader_of(&received->by_rank[rank]);
    *supply = ls_supply_join(*supply, ls_read_supply(&reader, source->batch_size));
    ls_status status = ls_table_unpack(&reader, &chunk)
                           ? ls_reader_finish(&reader, ls_comm_name(source->comm, rank), err)
                           : ls_fail_memory(err);
    if (status == LS_OK && chunk.rows > 0) status = ls_table_append(all, &chunk, err);
    ls_table_release(&chunk);
    return status;
}

static ls_status collect_batch(const ls_input_source *source, uint64_t step, ls_table *all,
                               ls_supply *supply, ls_error *err)
{
    if (!source->comm) return ls_input_ask(source, step, append_rows, all, supply, err);
    ls_table own = {0};
    ls_writer message = {0};
    ls_rank_messages received = {0};
    ls_status status = ls_input_ask(source, step, append_rows, &own, supply, err);
    if (status == LS_OK) {
        ls_write_supply(&message, *supply);
        ls_table_pack(&own, &message);
        status = ls_comm_all_gather_bytes(source->comm, &message, longest_table, &received, err);
    }
    for (size_t rank = 0; status == LS_OK && rank < received.count; rank++)
        status = take_chunk(source, &received, rank, all, supply, err);
    ls_rank_messages_release(&received);
    ls_table_release(&own);
    return status;
}

/* An input that repeats for ever, as one for training may, would otherwise take all the memory. */
static bool seems_endless(const ls_table *all, uint64_t step)
{
    size_t bytes = 0;
    for (size_t i = 0; i < ls_table_column_count(all); i++)
        bytes += ls_table_column_at(all, i)->cells.size;
    return step >= 100000 || bytes >= 1 << 30;
}

static ls_status collect(const ls_input_source *source, const ls_data_options *options,
                         ls_table *all, ls_error *err)
{
    const uint64_t steps = options->eval_steps;
    ls_supply before = {.first_missing = source->batch_size, .end = 0}, supply;
    for (uint64_t step = 0; steps > 0 ? step < steps : !seems_endless(all, step);
         step++, before = supply) {
        LS_TRY(collect_batch(source, step, all, &supply, err));
        if (supply.end == 0)
            return step > 0 ? LS_OK : ls_fail(err, LS_BAD_DATA, "the input_fn gave no rows");
        if (before.first_missing < source->batch_size)
            return ls_input_refuse_gap(source, step - 1, before, err);
        if (supply.end > supply.first_missing)
            return ls_input_refuse_gap(source, step, supply, err);
    }
    if (steps > 0) return LS_OK;
    return ls_refuse(
        err,
        "the input_fn has not ended after %zu rows; say how many batches to score with eval_steps",
        all->rows);
}

ls_status ls_local_data_for_scoring(const ls_cluster_context *cluster_ctx,
                                    const ls_data_options *options, const ls_data *data,
                                    ls_local_data *local, ls_error *err)
{
    LS_TRY(ls_local_data_for_training(cluster_ctx, options, data, local, err));
    if (!local->data->input_fn) return LS_OK;
    const ls_input_source source = {.data = local->data,
                                    .placement = cluster_ctx->placement,
                                    .mode = cluster_ctx->placement->scoring_input,
                                    .batch_size = options->eval_batch_size,
                                    .comm = cluster_ctx->comm};
    local->data = local->collected = ls_data_create();
    return local->collected ? collect(&source, options, &local->collected->memory, err)
                            : ls_fail_memory(err);
}

void ls_local_data_release(ls_local_data *local)
{
    ls_data_destroy(local->collected);
    ls_data_destroy(local->shared);
    *local = (ls_local_data){0};
}
