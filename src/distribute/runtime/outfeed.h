#ifndef LS_DISTRIBUTE_RUNTIME_OUTFEED_H
#define LS_DISTRIBUTE_RUNTIME_OUTFEED_H

#include "backend/program.h"
#include "distribute/placement/placement.h"
#include "lockstep/outfeed.h"

/* A step's outputs by name and by replica. All is borrowed. */
struct ls_outfeed {
    const ls_placement *placement;
    size_t batch_size;
    const char *const *names;
    ls_tensor *const *tensors;
    size_t count;
    const ls_batch *batch;
};

#endif
