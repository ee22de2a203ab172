/* The optimizers that the settings describe. */
#ifndef LS_JOB_OPTIMIZER_SETTINGS_H
#define LS_JOB_OPTIMIZER_SETTINGS_H

#include "graph/optimizer.h"
#include "job/optimizer_tower.h"

ls_optimizer ls_optimizer_of(ls_tower tower);

/* Refuses a setting that the chosen optimizers would ignore, or could not work with. */
ls_status ls_optimizer_check(const ls_settings *given, ls_error *err);

/* Writes the defaults that depend on the optimizer into the job, so that they are stored with it.
 */
void ls_optimizer_fill_defaults(ls_settings *job);

/* Likewise for those that depend on the run's last step, which is UINT64_MAX if it is not known. */
ls_status ls_optimizer_fit_length(ls_settings *job, uint64_t last_step, ls_error *err);

/* Before that, in a job that has inherited an old model's settings at `first_step`: starts each
 * schedule that `given` changes, or that has run out, at that step. */
void ls_optimizer_restart_schedules(const ls_settings *given, ls_settings *job, uint64_t first_step,
                                    uint64_t last_step);

/* Makes each step follow the loss, as the settings say. */
void ls_graph_train(ls_graph *graph, const ls_settings *settings, ls_tensor *loss);

/* The same for a custom loop, which may read and replace the gradients. */
void ls_graph_train_in_custom_loop(ls_graph *graph, const ls_settings *settings, ls_tensor *loss);

#endif
