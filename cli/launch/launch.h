/* What the files of `lockstep launch` share. */
#ifndef LS_CLI_LAUNCH_LAUNCH_H
#define LS_CLI_LAUNCH_LAUNCH_H

#include "cli.h"

enum { MOST_OF_A_JOB = 256, MOST_TASKS = 2 * MOST_OF_A_JOB + 1 };

/* Tasks are numbered in this order. */
typedef enum task_kind { TASK_CHIEF, TASK_WORKER, TASK_PS, TASK_EVALUATOR, TASK_KINDS } task_kind;

typedef struct launch_plan {
    size_t counts[TASK_KINDS];
    const char **words; /* the program and its arguments, up to a NULL */
    bool own;           /* the program is this one */
    bool elastic;       /* its command has --min-workers */
    double grace;       /* seconds */
} launch_plan;

typedef struct task_name {
    task_kind kind;
    size_t index;
    char text[32]; /* "worker:1" */
} task_name;

static inline const char *job_name(task_kind kind)
{
    return (const char *const[TASK_KINDS]){"chief", "worker", "ps", "evaluator"}[kind];
}

static inline size_t task_count(const launch_plan *plan)
{
    const size_t *of = plan->counts;
    return of[TASK_CHIEF] + of[TASK_WORKER] + of[TASK_PS] + of[TASK_EVALUATOR];
}

static inline task_name name_task(const launch_plan *plan, size_t number)
{
    task_name name = {.kind = TASK_CHIEF, .index = number};
    while (name.kind < TASK_EVALUATOR && name.index >= plan->counts[name.kind])
        name.index -= plan->counts[name.kind++];
    (void)snprintf(name.text, sizeof name.text, "%s:%zu", job_name(name.kind), name.index);
    return name;
}

#endif
