/* Lookups with weights or a longest row. */
#ifndef LS_BACKEND_CPU_COMBINE_H
#define LS_BACKEND_CPU_COMBINE_H

#include "backend/cpu/planner.h"

/* LS_OP_COMBINE and its gradient. The views are the current tiles. */
void ls_combine(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights, ls_view out);
void ls_combine_back(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights,
                     ls_view dy, ls_view out);

#endif
