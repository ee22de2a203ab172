/* The state of a training run, which train.c drives, steps.c advances and events.c reports. */
#ifndef LS_ESTIMATOR_RUN_H
#define LS_ESTIMATOR_RUN_H

#include "estimator/progress.h"
#include "estimator/session.h"
#include "estimator/train.h"

#define LS_NEVER UINT64_MAX

typedef struct ls_run {
    ls_estimator *estimator;
    const char *directory;
    int lock;
    ls_session session;
    ls_progress progress;
    json_t *given; /* the names of the settings that the first run gave */
    ls_pace pace;

    uint64_t epoch_steps, last_step, patience_steps, checkpoint_steps; /* each may be LS_NEVER */
    uint64_t saved_step;                                               /* likewise */
    double saved_at;

    uint64_t first_examples; /* those of earlier runs */
    double step_seconds;
    double loss_sum; /* over `loss_count` batches: this epoch's or, with no epochs, this loop's */
    size_t loss_count;
    double last_loss, first_shard_loss; /* of the latest step */
    bool diverged;
} ls_run;

/* Runs one loop, which ends where the host has something to do. */
ls_status ls_run_loop(ls_run *run, ls_error *err);

/* Adds the step and the likely cause to the message, and returns LS_DIVERGED. */
ls_status ls_run_diverged(const ls_run *run, uint64_t step, ls_error *err);

/* An event of this kind at the current step, in the manner of ls_json_put. */
json_t *ls_run_event(const ls_run *run, const char *kind);

/* Takes the event over. One that ran out of memory is dropped, as it is only news. */
void ls_run_emit(const ls_run *run, json_t *event);
void ls_run_warn(void *run, const char *message);
void ls_run_announce(const ls_run *run);
void ls_run_report_loop(const ls_run *run, uint64_t steps);
double ls_run_examples_per_second(const ls_run *run);

#endif
