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

#endif
