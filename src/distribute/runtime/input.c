#include "distribute/runtime/input.h"

#include <inttypes.h>

#include "base/math/float_mode.h"

struct ls_input {
    const ls_input_source *source;
    uint64_t step;
    ls_range rows; /* of the batch */
    size_t caller, caller_count;
    int replica;
};

uint64_t ls_input_step(const ls_input *input)
{
    return input ? input->step : 0;
}

uint64_t ls_input_first_row(const ls_input *input)
{
    return input ? input->step * input->source->batch_size + input->rows.first : 0;
}

size_t ls_input_row_count(const ls_input *input)
{
    return input ? input->rows.count : 0;
}

size_t ls_input_caller(const ls_input *input)
{
    return input ? input->caller : 0;
}

size_t ls_input_caller_count(const ls_input *input)
{
    return input ? input->caller_count : 0;
}

int ls_input_replica(const ls_input *input)
{
    return input ? input->replica : -1;
}

const char *ls_input_mode(const ls_input *input)
{
    return input ? ls_input_mode_names[input->source->mode] : NULL;
}

/* With servers, a worker's rows are the whole batch, but it is still one of several callers. */
static ls_input among_workers(ls_input input)
{
    const ls_placement *placement = input.source->placement;
    if (!placement->uses_servers) return input;
    input.caller += placement->cluster.rank * input.caller_count;
    input.caller_count *= placement->cluster.trainer_count;
    return input;
}

static ls_status call(const ls_input *input, ls_data *rows, ls_error *err)
{
    const ls_data *data = input->source->data;
    ls_error cause = {0};
    const ls_float_mode ours = ls_float_mode_enter();
    const ls_input told = among_workers(*input);
    const ls_status status = data->input_fn(data->input_context, &told, rows, &cause);
    ls_float_mode_leave(&ours);
    if (status != LS_OK) return ls_error_from_user(err, status, &cause);
    if (rows->paths.size > 0 || !ls_frame_is_empty(&rows->frame) || rows->input_fn)
        return ls_refuse(err, "it may add only columns in memory");
    if (rows->mistake.status != LS_OK) return ls_data_check(rows, err);
    if (rows->memory.rows <= input->rows.count) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "it gave %zu rows, and %zu were wanted", rows->memory.rows,
                   input->rows.count);
}

static ls_status ask_once(const ls_input *input, ls_rows_taker *take, void *context,
                          ls_supply *supply, ls_error *err)
{
    if (input->rows.count == 0) return LS_OK;
    ls_data *rows = ls_data_create();
    if (!rows) return ls_fail_memory(err);
    ls_status status = call(input, rows, err);
    const size_t count = rows->memory.rows, end = input->rows.first + count;
    if (status == LS_OK && count > 0) status = take(context, rows, input->rows.first, err);
    ls_data_destroy(rows);
    *supply = ls_supply_join(
        *supply, (ls_supply){.first_missing = count < input->rows.count ? end : UINT64_MAX,
                             .end = count > 0 ? end : 0});
    if (status == LS_OK) return LS_OK;
    ls_error_prefix(err, "the input_fn, at step %" PRIu64 " for %s %zu", input->step,
                    input->replica < 0 ? "host" : "replica",
                    input->replica < 0 ? input->caller : (size_t)input->replica);
    return status;
}

ls_status ls_input_ask(const ls_input_source *source, uint64_t step, ls_rows_taker *take,
                       void *context, ls_supply *supply, ls_error *err)
{
    const ls_placement *placement = source->placement;
    const size_t size = source->batch_size;
    *supply = (ls_supply){.first_missing = size, .end = 0};
    ls_input input = {.source = source,
                      .step = step,
                      .rows = ls_coord_rows(ls_coord_of_worker(placement), size, size),
                      .caller = placement->worker,
                      .caller_count = placement->worker_count,
                      .replica = -1};
    if (source->mode >= LS_INPUT_BROADCAST)
        input = (ls_input){.source = source,
                           .step = step,
                           .rows = {0, placement->worker == 0 ? size : 0},
                           .caller = 0,
                           .caller_count = 1,
                           .replica = -1};
    if (source->mode != LS_INPUT_PER_REPLICA && source->mode != LS_INPUT_PER_HOST_V2)
        return ask_once(&input, take, context, supply, err);

    for (size_t local = 0; local < placement->replica_count; local++) {
        const size_t replica = ls_placement_replica(placement, local);
        input.replica = (int)replica;
        input.rows = ls_coord_rows(ls_coord_of_replica(placement, replica), size, size);
        if (source->mode == LS_INPUT_PER_REPLICA) {
            input.caller = replica;
            input.caller_count = ls_placement_replicas(placement);
        }
        LS_TRY(ask_once(&input, take, context, supply, err));
    }
    return LS_OK;
}

ls_status ls_input_refuse_gap(const ls_input_source *source, uint64_t step, ls_supply supply,
                              ls_error *err)
{
    const size_t size = source->batch_size;
    size_t replica = 0;
    for (;; replica++) {
        const ls_range rows =
            ls_coord_rows(ls_coord_of_replica(source->placement, replica), size, size);
        if (supply.first_missing < rows.first + rows.count) break;
    }
    return ls_fail(err, LS_BAD_DATA,
                   "the input_fn ended early for replica %zu, at step %" PRIu64 ": row %" PRIu64
                   " is missing, and later rows came; only the end of the input may be short",
                   replica, step, step * size + supply.first_missing);
}

void ls_write_supply(ls_writer *writer, ls_supply supply)
{
    ls_write_word(writer, supply.first_missing);
    ls_write_word(writer, supply.end);
}

ls_supply ls_read_supply(ls_reader *reader, size_t batch_size)
{
    const uint64_t first_missing = ls_read_word(reader, batch_size);
    return (ls_supply){.first_missing = first_missing, .end = ls_read_word(reader, batch_size)};
}

void ls_infeed_restart(ls_infeed *infeed, uint64_t step)
{
    infeed->filled = infeed->ready = step;
    infeed->in_doubt = infeed->closed = false;
    infeed->failure.status = LS_OK;
}

static ls_supply supply_at(const ls_infeed *infeed, uint64_t step)
{
    return infeed->supplies[step % infeed->slots];
}

static bool is_short(const ls_infeed *infeed, uint64_t step)
{
    return supply_at(infeed, step).first_missing < infeed->source.batch_size;
}

static ls_status encode_into_slot(void *context, const ls_data *rows, size_t first, ls_error *err)
{
    const ls_infeed *infeed = context;
    const size_t slot = infeed->filled % infeed->slots;
    return infeed->encode(infeed->context, rows, slot * infeed->source.batch_size + first, err);
}

bool ls_infeed_fill(ls_infeed *infeed, uint64_t freed, uint64_t horizon)
{
    const uint64_t step = infeed->filled;
    /* Past a short batch, one more settles whether the input has ended. */
    const bool settles = infeed->in_doubt && step == infeed->ready + 1;
    const bool wanted = step < horizon && (step == infeed->ready || !is_short(infeed, step - 1));
    if (infeed->closed || infeed->failure.status != LS_OK || step >= freed + infeed->slots ||
        !(wanted || settles))
        return false;
    infeed->failure.status =
        ls_input_ask(&infeed->source, step - infeed->first_step, encode_into_slot, infeed,
                     &infeed->supplies[step % infeed->slots], &infeed->failure);
    infeed->filled += infeed->failure.status == LS_OK;
    return true;
}

/* What every worker has: the steps before `filled`, and perhaps a failure at that one. */
typedef struct stock {
    uint64_t filled;
    ls_error failure;
} stock;

static void write_stock(const ls_infeed *infeed, ls_writer *message)
{
    ls_write_word(message, infeed->filled - infeed->ready);
    ls_write_outcome(message, &infeed->failure);
    for (uint64_t step = infeed->ready; step < infeed->filled; step++)
        ls_write_supply(message, supply_at(infeed, step));
}

static ls_status join_stock(ls_infeed *infeed, const ls_buffer *message, const char *sender,
                            stock *common, ls_error *err)
{
    ls_reader reader = ls_reader_of(message);
    stock theirs = {infeed->ready + ls_read_word(&reader, infeed->slots)};
    if (ls_read_outcome(&reader, &theirs.failure) != LS_OK)
        ls_error_prefix(&theirs.failure, "%s", sender);
    for (uint64_t step = infeed->ready; step < theirs.filled; step++) {
        const ls_supply supply = ls_read_supply(&reader, infeed->source.batch_size);
        if (step < infeed->filled)
            infeed->supplies[step % infeed->slots] =
                ls_supply_join(supply_at(infeed, step), supply);
    }
    if (theirs.filled < common->filled ||
        (theirs.filled == common->filled && common->failure.status == LS_OK))
        *common = theirs;
    return ls_reader_finish(&reader, sender, err);
}

static ls_status take_stock(ls_infeed *infeed, stock *common, ls_error *err)
{
    ls_comm *comm = infeed->source.comm;
    *common = (stock){comm ? UINT64_MAX : infeed->filled};
    if (!comm) {
        if (infeed->failure.status != LS_OK) common->failure = infeed->failure;
        return LS_OK;
    }
    ls_writer own = {0};
    ls_rank_messages received;
    write_stock(infeed, &own);
    ls_status status =
        ls_comm_all_gather_bytes(comm, &own, LS_LONGEST_CONTROL_MESSAGE, &received, err);
    for (size_t rank = 0; status == LS_OK && rank < received.count; rank++)
        status = join_stock(infeed, &received.by_rank[rank], ls_comm_name(comm, rank), common, err);
    ls_rank_messages_release(&received);
    return status;
}

static void judge(ls_infeed *infeed, const stock *common)
{
    while (infeed->ready < common->filled && !is_short(infeed, infeed->ready))
        infeed->ready++;
    const uint64_t step = infeed->ready;
    infeed->closed = common->failure.status != LS_OK;
    if (infeed->closed) infeed->failure = common->failure;
    if (step == common->filled) return;

    const ls_supply supply = supply_at(infeed, step);
    const bool next_known = step + 1 < common->filled;
    const bool gap =
        supply.end > supply.first_missing || (next_known && supply_at(infeed, step + 1).end > 0);
    infeed->in_doubt = !gap && supply.end > 0 && !next_known;
    if (infeed->in_doubt) return;
    infeed->closed = true;
    infeed->failure.status = gap ? ls_input_refuse_gap(&infeed->source, step - infeed->first_step,
                                                       supply, &infeed->failure)
                                 : LS_OK;
    infeed->ready += !gap && supply.end > 0;
}

static ls_status broadcast_batches(const ls_infeed *infeed, uint64_t first, ls_error *err)
{
    const ls_input_source *source = &infeed->source;
    for (uint64_t step = first;
         source->comm && source->mode == LS_INPUT_BROADCAST && step < infeed->ready; step++) {
        char *slot =
            infeed->records + step % infeed->slots * source->batch_size * infeed->record_size;
        LS_TRY(ls_comm_broadcast(source->comm, 0, slot,
                                 ls_infeed_rows(infeed, step) * infeed->record_size, err));
    }
    return LS_OK;
}

void ls_infeed_admit(ls_infeed *infeed)
{
    if (infeed->closed) return;
    const uint64_t first = infeed->ready;
    stock common;
    ls_error trouble;
    ls_status status = take_stock(infeed, &common, &trouble);
    if (status == LS_OK) judge(infeed, &common);
    if (status == LS_OK) status = broadcast_batches(infeed, first, &trouble);
    if (status == LS_OK) return;
    infeed->ready = first;
    infeed->closed = true;
    infeed->failure = trouble;
}
