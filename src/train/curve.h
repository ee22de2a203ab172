/* A learning curve of bounded size. It is a function of the losses alone, so a checkpoint can hold
 * it and still be the same after any stops. */
#ifndef LS_TRAIN_CURVE_H
#define LS_TRAIN_CURVE_H

#include "base/json.h"

enum { LS_CURVE_POINTS = 64 };

/* Starts as {0}. A point covers a power of two of steps, which doubles when all are used. */
typedef struct ls_curve {
    uint64_t steps;
    double loss_sums[LS_CURVE_POINTS];
    double validation_losses[LS_CURVE_POINTS]; /* the last in each point's steps */
    bool validated[LS_CURVE_POINTS];
} ls_curve;

void ls_curve_add_step(ls_curve *curve, double loss);
void ls_curve_add_validation(ls_curve *curve, double loss);

/* To and from a checkpoint's description. The first gives NULL when out of memory. */
json_t *ls_curve_describe(const ls_curve *curve);
void ls_curve_parse(const json_t *description, uint64_t steps, ls_curve *curve);

/* A list with each point's last `step`, mean `loss` times `scale`, and any `validation_loss`. */
json_t *ls_curve_report(const ls_curve *curve, uint64_t first_step, double scale);

#endif
