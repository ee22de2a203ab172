/* The ops that read a batch's feeds: inputs, and everything that takes ids. */
#ifndef LS_BACKEND_CPU_GATHER_H
#define LS_BACKEND_CPU_GATHER_H

#include "backend/cpu/planner.h"

/* The rows that a lookup reads, from this replica's copy of the table or from the batch's gathered
 * rows, and their numbers. */
typedef struct ls_readable {
    const float *first;
    size_t count, stride;
    ls_id_rows ids;
} ls_readable;

ls_readable ls_table_of(const ls_tile_context *ctx, const ls_tensor *lookup);

/* NULL for an absent id. */
static inline const float *ls_table_row(const ls_readable *table, int32_t id)
{
    return (size_t)id < table->count ? table->first + (size_t)id * table->stride : NULL;
}

/* The tile's rows of a feed, as pointers in its workspace. */
const void *const *ls_feed_rows(const ls_tile_context *ctx, const ls_tensor *input);

/* Writes a tensor for which ls_is_gathered holds into `out`, from `column` on. */
void ls_gather(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view out, size_t column);

/* LS_OP_LOOKUP of lists, LS_OP_LIST_SIZE and LS_OP_INDICATOR. `weights` has no data if there are
 * none. */
void ls_reduce_lists(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights,
                     ls_view out);

#endif
