#include "lockstep/dataset.h"

#include <stdlib.h>

#include "job/resolve/resolve.h"
#include "strategy/strategy.h"

struct ls_dataset {
    ls_row_order order;
    size_t count;
    ls_array *arrays[];
};

static ls_status check_arrays(ls_array *const *arrays, size_t count, ls_error *err)
{
    if (!arrays || count == 0 || count > LS_MOST_COLUMNS || ls_array_rows(arrays[0]) == 0)
        return ls_refuse(err, "a dataset needs at least one array, with at least one row");
    for (size_t i = 1; i < count; i++)
        if (ls_array_rows(arrays[i]) != arrays[0]->rows)
            return ls_refuse(err, "array %zu of the dataset has %zu rows, and array 0 has %zu", i,
                             ls_array_rows(arrays[i]), arrays[0]->rows);
    return LS_OK;
}

ls_status ls_strategy_distribute(ls_strategy *strategy, ls_array *const *arrays, size_t count,
                                 const ls_settings *settings, ls_dataset **out, ls_error *err)
{
    if (!out) return ls_fail_null(err, "out");
    *out = NULL;
    LS_TRY(ls_strategy_require_context(strategy, __func__, err));
    LS_TRY(check_arrays(arrays, count, err));
    const ls_job *job = NULL;
    LS_TRY(ls_job_resolve(&(ls_job_inputs){.settings = settings}, &job, err));
    const ls_row_order order = ls_job_row_order(job, arrays[0]->rows);
    ls_job_destroy(job);
    ls_dataset *dataset = calloc(1, sizeof *dataset + count * sizeof(ls_array *));
    if (!dataset) return ls_fail_memory(err);
    dataset->order = order;
    dataset->count = count;
    for (size_t i = 0; i < count; i++)
        dataset->arrays[i] = ls_array_share(arrays[i]);
    *out = dataset;
    return LS_OK;
}

void ls_dataset_destroy(ls_dataset *dataset)
{
    for (size_t i = 0; dataset && i < dataset->count; i++)
        ls_array_destroy(dataset->arrays[i]);
    free(dataset);
}

size_t ls_dataset_epoch_steps(const ls_dataset *dataset)
{
    return dataset ? ls_epoch_steps(&dataset->order) : 0;
}

static ls_array *take_rows(const ls_array *from, const uint32_t *rows, size_t count)
{
    ls_array *taken = ls_array_allocate(count, from->columns, from->holds_ids);
    for (size_t i = 0; taken && i < count; i++)
        memcpy(taken->cells + i * from->columns, from->cells + rows[i] * from->columns,
               from->columns * sizeof(float));
    return taken;
}

ls_status ls_replica_batch(const ls_replica *replica, const ls_dataset *dataset, uint64_t step,
                           ls_array **arrays, size_t count, ls_error *err)
{
    for (size_t i = 0; arrays && i < count; i++)
        arrays[i] = NULL;
    if (!replica || !dataset || !arrays) return ls_fail_null(err, "an argument");
    if (count != dataset->count)
        return ls_refuse(err, "the dataset has %zu arrays, not %zu", dataset->count, count);
    const ls_placement *placement = &replica->strategy->placement;
    const ls_replica_coord coord =
        placement->training_input == LS_INPUT_BROADCAST
            ? (ls_replica_coord){.worker = 0, .worker_count = 1, .replica = 0, .replica_count = 1}
            : ls_coord_of_replica(placement, ls_replica_id(replica));
    const size_t size = dataset->order.batch_size;
    uint32_t *rows = malloc(size * sizeof *rows);
    const size_t total =
        rows ? ls_rows_of_step(&dataset->order, step, ls_coord_rows(coord, size, size), rows) : 0;
    const ls_range own = ls_coord_rows(coord, size, total);
    bool whole = true;
    for (size_t i = 0; i < dataset->count; i++) {
        arrays[i] = rows ? take_rows(dataset->arrays[i], rows + own.first, own.count) : NULL;
        whole &= arrays[i] != NULL;
    }
    free(rows);
    for (size_t i = 0; !whole && i < dataset->count; i++) {
        ls_array_destroy(arrays[i]);
        arrays[i] = NULL;
    }
    return whole ? LS_OK : ls_fail_memory(err);
}
