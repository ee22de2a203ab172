#include "distribute/infeed.h"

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
        ls_input_ask(&infeed->source, step, encode_into_slot, infeed,
                     &infeed->supplies[step % infeed->slots], &infeed->failure);
    infeed->filled += infeed->failure.status == LS_OK;
    return true;
}

void ls_infeed_admit(ls_infeed *infeed)
{
    if (infeed->closed) return;
    while (infeed->ready < infeed->filled && !is_short(infeed, infeed->ready))
        infeed->ready++;
    const uint64_t step = infeed->ready;
    infeed->closed = infeed->failure.status != LS_OK;
    if (step == infeed->filled) return;

    const ls_supply supply = supply_at(infeed, step);
    const bool next_known = step + 1 < infeed->filled;
    const bool gap =
        supply.end > supply.first_missing || (next_known && supply_at(infeed, step + 1).end > 0);
    infeed->in_doubt = !gap && supply.end > 0 && !next_known;
    if (infeed->in_doubt) return;
    infeed->closed = true;
    infeed->failure.status =
        gap ? ls_input_refuse_gap(&infeed->source, step, supply, &infeed->failure) : LS_OK;
    infeed->ready += !gap && supply.end > 0;
}
