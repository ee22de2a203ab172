/* Calls an input_fn from the places that the input mode gives, for the rows that belong there. */
#ifndef LS_DISTRIBUTE_RUNTIME_INPUT_H
#define LS_DISTRIBUTE_RUNTIME_INPUT_H

#include "data/load/data.h"
#include "distribute/runtime/cluster_context.h"

/* What came for one batch. It is sound if no row follows a missing one. */
typedef struct ls_supply {
    uint64_t first_missing; /* the batch size, if none is */
    uint64_t end;           /* one past the last row that came */
} ls_supply;

static inline ls_supply ls_supply_join(ls_supply a, ls_supply b)
{
    return (ls_supply){.first_missing = ls_min(a.first_missing, b.first_missing),
                       .end = ls_max(a.end, b.end)};
}

void ls_write_supply(ls_writer *writer, ls_supply supply);
ls_supply ls_read_supply(ls_reader *reader, size_t batch_size);

/* Gets one call's rows, at least one, which start at row `first` of the batch. */
typedef ls_status ls_rows_taker(void *context, const ls_data *rows, size_t first, ls_error *err);

typedef struct ls_input_source {
    const ls_data *data; /* has the function */
    const ls_placement *placement;
    ls_input_mode_kind mode;
    size_t batch_size;
    ls_comm *comm; /* or NULL */
} ls_input_source;

/* Makes this worker's calls for one step. */
ls_status ls_input_ask(const ls_input_source *source, uint64_t step, ls_rows_taker *take,
                       void *context, ls_supply *supply, ls_error *err);

/* The error for input that went on after the missing row of this step's supply. */
ls_status ls_input_refuse_gap(const ls_input_source *source, uint64_t step, ls_supply supply,
                              ls_error *err);

/* A bounded queue of batches from an input_fn, encoded and waiting for their steps. Step s has slot
 * s mod `slots` of the examples. */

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

/* Gets the rows that a task needs to where it can read them. */

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_local_data {
    const ls_data *data; /* what to use: the caller's own, or one of these */
    ls_data *shared, *collected;
} ls_local_data;

/* Both are collective. Under broadcast input, the first worker's rows go to the others, whose own
 * data is ignored. For scoring, all that an input_fn gives is gathered in memory on every worker.
 */
ls_status ls_local_data_for_training(const ls_cluster_context *cluster_ctx,
                                     const ls_data_options *options, const ls_data *data,
                                     ls_local_data *local, ls_error *err);
ls_status ls_local_data_for_scoring(const ls_cluster_context *cluster_ctx,
                                    const ls_data_options *options, const ls_data *data,
                                    ls_local_data *local, ls_error *err);
void ls_local_data_release(ls_local_data *local);

#endif
