/* Exchanges a CPU plan's partial sums with the other workers. */
#ifndef LS_BACKEND_CPU_EXCHANGE_H
#define LS_BACKEND_CPU_EXCHANGE_H

#include "backend/cpu/planner.h"

/* The last pass. It gives the sums their places. */
ls_status ls_plan_connect(ls_plan *plan, ls_error *err);
void ls_plan_disconnect(ls_plan *plan);

/* The batch's rows in one of this worker's blocks; perhaps none. */
ls_range ls_block_rows(const ls_tile_context *ctx, size_t block);

/* Computes the tile of a dense partial sum, for each block. */
void ls_sum_blocks(const ls_tile_context *ctx, const ls_instruction *instruction);

static inline bool ls_phase_exchanges(const ls_phase *phase)
{
    return phase->reduce || phase->exchanges_tables || phase->exchanges_squares;
}

/* For the first thread: before its tiles, after each, and once all threads have done theirs. A
 * failure is left in the plan. */
void ls_exchange_begin(ls_plan *plan, const ls_phase *phase, const ls_batch *batch);
void ls_exchange_advance(ls_plan *plan, const ls_phase *phase);
void ls_exchange_finish(ls_plan *plan, const ls_phase *phase);

#endif
