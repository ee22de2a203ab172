/* The constants and per-step numbers that fix every result, shared by all back ends.
 * docs/reference/reproducibility.md states the rules that they belong to. */
#ifndef LS_BACKEND_ARITHMETIC_H
#define LS_BACKEND_ARITHMETIC_H

#include <stddef.h>
#include <stdint.h>

#include "backend/update.h"
#include "base/math/grain.h"
#include "base/math/random.h"
#include "base/numbers.h"

enum {
    LS_VIRTUAL_LANES = 16, /* of a sum across a row */
    LS_BF16_RUN = 32,      /* of a product's depth, whose two halves pair up */
    LS_TREE_LEVELS = 32    /* enough for any count of grains */
};

/* One of the replicas of one of the workers. */
typedef struct ls_replica_coord {
    size_t worker, worker_count, replica, replica_count;
} ls_replica_coord;

/* A full batch's grains are dealt in runs to the workers, and each run to that worker's replicas. A
 * replica may get none. Its rows are those of its grains, in a batch that has `rows`. */
ls_range ls_coord_grains(ls_replica_coord coord, size_t batch_size);
ls_range ls_coord_rows(ls_replica_coord coord, size_t batch_size, size_t rows);

/* A moving average's rate at `step`, counted from 0. It starts at 1, so the initial value counts
 * for nothing, and falls so that the average spans about the last tenth of the steps. */
float ls_average_rate(uint64_t step, float least);

/* The same for a batch's statistics. Those of a last batch of very few rows count for less. */
static inline float ls_statistic_rate(uint64_t step, float least, size_t rows, size_t batch_size)
{
    const size_t enough = ls_min(batch_size, 32);
    return ls_average_rate(step, least) *
           (step == 0 ? 1 : (float)ls_min(rows, enough) / (float)enough);
}

/* A value is kept when its 16-bit draw is at least `threshold`. One call of the generator gives
 * eight draws, for columns 16 apart, so that vector lanes fill a span of 128 columns together. */
enum { LS_DROPOUT_SPAN = 8 * LS_VIRTUAL_LANES };

typedef struct ls_dropout {
    ls_random_key key;
    uint64_t step;
    uint32_t threshold;
    float scale;
} ls_dropout;

ls_dropout ls_dropout_at(const ls_tensor *dropout, uint64_t seed, uint64_t step);

static inline __attribute__((always_inline)) ls_random_words
ls_dropout_words(const ls_dropout *dropout, uint32_t row, uint32_t span, uint32_t lane)
{
    return ls_random_at(dropout->key, (ls_random_words){{span * LS_VIRTUAL_LANES + lane, row,
                                                         (uint32_t)dropout->step,
                                                         (uint32_t)(dropout->step >> 32)}});
}

#endif
