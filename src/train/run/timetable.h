/* When things happen in a run. It counts steps and reads no clock, so the weights that a run keeps
 * do not depend on its speed. */
#ifndef LS_TRAIN_RUN_TIMETABLE_H
#define LS_TRAIN_RUN_TIMETABLE_H

#include "job/job.h"
#include "train/progress.h"

#define LS_NEVER UINT64_MAX

/* Any count of steps may be LS_NEVER. */
typedef struct ls_timetable {
    uint64_t epoch_steps, last_step, patience_steps, checkpoint_steps, eval_steps, listen_steps;
    uint64_t validations; /* in an epoch */
    double least_gain;    /* as a share of the score */
    bool patience_grows;  /* with the run, up to `patience_steps` */
    bool cut_short;       /* a request to finish has brought the last step forward */
} ls_timetable;

ls_timetable ls_timetable_of(const ls_job *job, uint64_t epoch_steps);

/* The first validation after so many steps. Both count the steps on this run's rows. */
uint64_t ls_next_validation(const ls_timetable *timetable, uint64_t steps);

/* The step at which patience runs out unless the score gains again, or LS_NEVER. */
uint64_t ls_end_of_patience(const ls_timetable *timetable, const ls_progress *progress);

#endif
