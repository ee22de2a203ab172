/* The numbers of one step of an optimizer, shared by all back ends. */
#ifndef LS_BACKEND_UPDATE_H
#define LS_BACKEND_UPDATE_H

#include "graph/optimizer.h"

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
