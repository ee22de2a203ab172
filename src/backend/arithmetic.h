/* The constants and per-step numbers that fix every result, shared by all back ends.
 * docs/reference/reproducibility.md states the rules that they belong to. */
#ifndef LS_BACKEND_ARITHMETIC_H
#define LS_BACKEND_ARITHMETIC_H

#include <stddef.h>
#include <stdint.h>

#include "base/math/grain.h"
#include "base/math/random.h"
#include "graph/optimizer.h"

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
ls_range ls_rows_of_grains(ls_range grains, size_t batch_size, size_t rows);

/* The rate at which a batch's statistics enter their moving average, at `step`, counted from 0.
 * Those of a last batch of very few rows count for less. */
float ls_statistic_rate(uint64_t step, float least, size_t rows, size_t batch_size);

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

/* An optimizer state smaller than this becomes +0. It would otherwise decay into the denormals,
 * which are slow, and which CPUs flush by different rules. */
#define LS_SMALLEST_STATE 0x1p-100F

typedef struct ls_update {
    ls_rule rule;
    float rate;             /* with the schedule and Adam's bias correction, but see `ftrl` */
    float shrink;           /* -learning rate × weight decay */
    float keep[2], take[2]; /* the decay of gradients, then of their squares; and one minus each */
    float momentum, epsilon, average_rate;

    /* If `adjusts`, the rule's gradient is scale × g + l1 × sign(w) + twice_l2 × w. */
    bool adjusts;
    float scale, l1, twice_l2;

    /* FTRL's weights are proportional to its rate, so a falling one would wipe them out. `rate`
     * stays, and the schedule is the `pace` at which gradients enter the linear term. */
    struct {
        float pace, power, beta, l1, twice_l2, twice_shrinkage;
    } ftrl;
} ls_update;

/* The share of the learning rate that is used at `step`, counted from 0. */
double ls_schedule_at(const ls_schedule *schedule, uint64_t step);

/* `learning_rate`, unless NULL, replaces the optimizer's and its schedule. `squared_norm` is that
 * of all the step's gradients, if the optimizer clips them. */
ls_update ls_update_at(const ls_optimizer *optimizer, uint64_t step, const double *learning_rate,
                       float squared_norm);

/* Whether table rows outside the batch change too. If so, they take `idle` with a gradient of +0.
 */
bool ls_update_for_idle_rows(const ls_optimizer *optimizer, const ls_update *update,
                             ls_update *idle);

#endif
