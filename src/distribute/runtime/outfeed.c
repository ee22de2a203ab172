#include "distribute/runtime/outfeed.h"

uint64_t ls_outfeed_steps_taken(const ls_outfeed *outfeed)
{
    return outfeed ? outfeed->batch->step + 1 : 0;
}

size_t ls_outfeed_local_count(const ls_outfeed *outfeed)
{
    return outfeed ? outfeed->placement->replica_count : 0;
}

const float *ls_outfeed_values(const ls_outfeed *outfeed, const char *name, size_t index,
                               size_t *rows, size_t *columns)
{
    if (rows) *rows = 0;
    if (columns) *columns = 0;
    if (!name || index >= ls_outfeed_local_count(outfeed)) return NULL;
    const ls_replica_coord coord =
        ls_coord_of_replica(outfeed->placement, ls_placement_replica(outfeed->placement, index));
    for (size_t i = 0; i < outfeed->count; i++) {
        if (strcmp(outfeed->names[i], name) != 0) continue;
        const ls_tensor *tensor = outfeed->tensors[i];
        const ls_range own = tensor->rows == LS_BATCH ? ls_coord_rows(coord, outfeed->batch_size,
                                                                      outfeed->batch->row_count)
                                                      : (ls_range){0, tensor->rows};
        if (rows) *rows = own.count;
        if (columns) *columns = tensor->columns;
        return outfeed->batch->outputs[i] + own.first * tensor->columns;
    }
    return NULL;
}
