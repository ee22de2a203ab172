/* What a run shows in TensorBoard. Nothing here can fail a run: the first failure is a warning, and
 * turns the summaries off. */
#ifndef LS_TRAIN_MONITOR_TENSORBOARD_H
#define LS_TRAIN_MONITOR_TENSORBOARD_H

#include "train/monitor/event_log.h"
#include "train/session.h"

typedef enum ls_tensorboard_log {
    LS_TRAINING_LOG,
    LS_VALIDATION_LOG,
    LS_EVAL_LOG,
    LS_LOG_COUNT
} ls_tensorboard_log;

/* Starts as {0}, which is off, as it stays on every worker but the chief. */
typedef struct ls_tensorboard {
    uint64_t period; /* in steps; 0 when off */
    const ls_session *session;
    ls_warner *warn;
    void *warn_context;
    ls_event_log logs[LS_LOG_COUNT];

    double loss_sum; /* over `loss_count` steps since the last sample */
    uint64_t loss_count;
    ls_buffer samples; /* taken in this loop */

    ls_loop_times times; /* at the end of the last loop */
    struct ls_tensorboard_speed {
        double steps, rows, input_wait, compute; /* each a second */
    } speed;
    uint64_t probed_step; /* or the run's first, before any activation statistics */
    double step_seconds, stats_seconds;
} ls_tensorboard;

void ls_tensorboard_open(ls_tensorboard *tensorboard, const ls_model_dir *directory,
                         const ls_session *session, uint64_t step, ls_warner *warn, void *context);
void ls_tensorboard_close(ls_tensorboard *tensorboard);

/* Removes our event files, and leaves any of TensorFlow's. */
ls_status ls_tensorboard_remove(const ls_model_dir *directory, ls_error *err);

/* Cuts a loop of `steps` from `step` short, if it could then end where activation statistics are
 * due. */
uint64_t ls_tensorboard_fit_loop(const ls_tensorboard *tensorboard, uint64_t step, uint64_t steps);

/* These follow each step, each loop, and the last loop. */
void ls_tensorboard_note_step(ls_tensorboard *tensorboard, uint64_t step, double loss);
void ls_tensorboard_end_loop(ls_tensorboard *tensorboard, uint64_t step, uint64_t steps,
                             uint64_t rows, double seconds);
void ls_tensorboard_finish(ls_tensorboard *tensorboard, uint64_t step);

/* Does nothing unless the step is later than that log's last. */
void ls_tensorboard_add_metrics(ls_tensorboard *tensorboard, ls_tensorboard_log which,
                                uint64_t step, json_t *metrics);

#endif
