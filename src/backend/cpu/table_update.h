/* Updates the rows of a table that a batch used: each distinct id once, by its summed gradient. */
#ifndef LS_BACKEND_CPU_TABLE_UPDATE_H
#define LS_BACKEND_CPU_TABLE_UPDATE_H

#include "backend/cpu/planner.h"

/* Room for one thread to update any of the plan's tables, from the plan's arena. */
struct ls_table_scratch *ls_table_scratch_create(ls_plan *plan);

/* For the ids among the tile's rows. */
void ls_table_update(const ls_tile_context *ctx, const ls_tensor *apply, const ls_update *update);

/* As above, but it leaves the sums with the gathered rows, for the parameter store to apply. */
void ls_table_hand_over(const ls_tile_context *ctx, const ls_tensor *scatter,
                        const ls_gathered_rows *gathered);

/* LS_OP_TABLE_SQUARES, over all the sums that this worker has. */
ls_exact_sum ls_table_squares(const ls_tile_context *ctx, const ls_tensor *scatter);

/* With several workers, this comes first: it adds the sums of each block to the sparse exchange. */
void ls_table_share(const ls_tile_context *ctx, const ls_instruction *scatter);

#endif
