/* The order in which the workers exchange a step's sums. The CPU's planner sets it, and other back
 * ends follow, so that workers on CPUs and on accelerators can train together. A sum's round is
 * the CPU's phase for it, which depends on fusing and on every barrier, so only those passes know
 * it. */
#ifndef LS_BACKEND_REDUCE_SCHEDULE_H
#define LS_BACKEND_REDUCE_SCHEDULE_H

#include "backend/program.h"

typedef struct ls_scheduled_sum {
    const ls_tensor *tensor;
    size_t round;  /* all tables have the same */
    size_t stride; /* between the panels that a dense one travels in */
} ls_scheduled_sum;

/* A round has one all-reduce, of its dense sums in this order. */
typedef struct ls_reduce_schedule {
    ls_scheduled_sum *sums;
    size_t count, round_count;
} ls_reduce_schedule;

/* For a program with a communicator. A failure is left in the arena. */
ls_reduce_schedule ls_reduce_schedule_of(const ls_program *program, ls_arena *arena);

#endif
