/* The ops that read a batch's feeds: inputs, and everything that takes ids. */
#ifndef LS_BACKEND_CPU_GATHER_H
#define LS_BACKEND_CPU_GATHER_H

#include "backend/cpu/planner.h"

/* The tile's rows of a feed, as pointers in its workspace. */
const void *const *ls_feed_rows(const ls_tile_context *ctx, const ls_tensor *input);

/* Writes a tensor for which ls_is_gathered holds into `out`, from `column` on. */
void ls_gather(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view out, size_t column);

/* LS_OP_LOOKUP of lists, LS_OP_LIST_SIZE and LS_OP_INDICATOR. `weights` has no data if there are
 * none. */
void ls_reduce_lists(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights,
                     ls_view out);

/* LS_OP_COMBINE and its gradient. The views are the current tiles. */
void ls_combine(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights, ls_view out);
void ls_combine_back(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights,
                     ls_view dy, ls_view out);

#endif
