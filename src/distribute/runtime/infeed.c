#include "distribute/runtime/infeed.h"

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
