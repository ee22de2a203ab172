/* A model's results as a page for people to read. */
#ifndef LOCKSTEP_HTML_H
#define LOCKSTEP_HTML_H

#include "lockstep/model.h"

/* Measures the model on labelled rows, and gives the page of the command `report`: HTML in UTF-8
 * that needs no script and no other file. The caller frees it with free(). ls_output_create_html
 * gives a safe way to save it. `metrics`, which may be NULL, gets those of ls_model_evaluate with
 * `importance`. The model must run on this process's CPUs alone. */
LS_API ls_status ls_model_report(const ls_model *model, const ls_data *data, char **html,
                                 ls_report **metrics, ls_error *err);

/* A point of the `curve` that training reports. NaN stands for a loss that it lacks. */
typedef struct ls_loss_point {
    double step, loss, validation_loss;
} ls_loss_point;

/* Gives that page's chart of these points as an <svg> element, with a mark at `kept_step` unless
 * that is NaN. The caller frees it with free(). */
LS_API ls_status ls_draw_learning_curve(const ls_loss_point *points, size_t count, double kept_step,
                                        char **svg, ls_error *err);

#endif
