/* The outcome of a job, from the way in which each of its tasks ended. */
#ifndef LS_CLI_LAUNCH_OUTCOME_H
#define LS_CLI_LAUNCH_OUTCOME_H

#include <signal.h>

#include "launch/launch.h"

/* In rising order of priority. Of two equals the first counts, as the likelier cause. */
typedef enum outcome_kind {
    OUTCOME_SUCCESS,
    OUTCOME_EVALUATOR_FAILED,
    OUTCOME_STOPPED, /* by a signal that asks for it */
    OUTCOME_FAILED,
    OUTCOME_CHIEF_STOPPED, /* the chief writes the checkpoint, so nothing was lost */
    OUTCOME_MISUSED
} outcome_kind;

/* Starts as {0}. */
typedef struct job_outcome {
    outcome_kind kind;
    int exit_code;
    char reason[160];
} job_outcome;

job_outcome judge_end(const task_name *name, const siginfo_t *end);

/* Of a task that we had to end, though nothing had failed. */
job_outcome judge_stuck(const task_name *name, bool frozen);

#endif
