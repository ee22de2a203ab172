/* What the ends of its tasks say about a job. */
#ifndef LS_CLI_LAUNCH_OUTCOME_H
#define LS_CLI_LAUNCH_OUTCOME_H

#include <signal.h>

#include "launch/launch.h"

/* From the least telling to the most. Of two equals the first counts, as the likelier cause. */
typedef enum verdict_kind {
    VERDICT_SUCCESS,
    VERDICT_EVALUATOR_FAILED,
    VERDICT_STOPPED, /* by a signal that asks for it */
    VERDICT_FAILED,
    VERDICT_CHIEF_STOPPED, /* the chief writes the checkpoint, so nothing was lost */
    VERDICT_MISUSED
} verdict_kind;

/* Starts as {0}. */
typedef struct verdict {
    verdict_kind kind;
    int exit_code;
    char reason[160];
} verdict;

verdict judge_end(const task_name *name, const siginfo_t *end);

/* Of a task that we had to end, though nothing had failed. */
verdict judge_stuck(const task_name *name, bool frozen);

#endif
