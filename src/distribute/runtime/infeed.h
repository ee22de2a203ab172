/* A bounded queue of batches from an input_fn, encoded and waiting for their steps. Step s has slot
 * s mod `slots` of the examples. */
#ifndef LS_DISTRIBUTE_RUNTIME_INFEED_H
#define LS_DISTRIBUTE_RUNTIME_INFEED_H

#include "distribute/runtime/input.h"

typedef struct ls_infeed {
    ls_input_source source;
    ls_rows_taker *encode; /* is told a row of the examples, not of the batch */
    void *context;
    size_t slots;        /* at least 2 */
    ls_supply *supplies; /* by slot */
    char *records;       /* the examples' bytes, for broadcasting */
    size_t record_size;
    uint64_t first_step; /* the one that the input knows as step 0 */

    uint64_t filled; /* steps before this have been asked for */
    uint64_t ready;  /* steps before this may run */
    bool in_doubt;   /* the batch after those is short, and must prove to be the last */
    bool closed;     /* no more will become ready, because the input ended or failed */
    ls_error failure;
} ls_infeed;

/* Empties the queue, to go on from `step`. */
void ls_infeed_restart(ls_infeed *infeed, uint64_t step);

/* Asks for the next batch, if there is room and it is needed. The slots of steps before `freed` may
 * be used again, and no step from `horizon` on will run. False if it did nothing. */
bool ls_infeed_fill(ls_infeed *infeed, uint64_t freed, uint64_t horizon);

/* Makes ready the batches that are known to be sound. Among synchronous workers, it is collective.
 */
void ls_infeed_admit(ls_infeed *infeed);

static inline size_t ls_infeed_rows(const ls_infeed *infeed, uint64_t step)
{
    return infeed->supplies[step % infeed->slots].end;
}

#endif
