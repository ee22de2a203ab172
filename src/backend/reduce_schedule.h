/* The order in which a team's members exchange a step's sums. The CPU's planner sets it, and other
 * back ends follow, so that one team can have both. */
#ifndef LS_BACKEND_REDUCE_SCHEDULE_H
#define LS_BACKEND_REDUCE_SCHEDULE_H

#include "backend/program.h"

typedef struct ls_agenda_sum {
    const ls_tensor *tensor;
    size_t round;  /* all tables have the same */
    size_t stride; /* between the panels that a dense one travels in */
} ls_agenda_sum;

/* A round has one all-reduce, of its dense sums in this order. */
typedef struct ls_agenda {
    ls_agenda_sum *sums;
    size_t count, round_count;
} ls_agenda;

/* For a program with a team. A failure is left in the arena. */
ls_agenda ls_agenda_of(const ls_program *program, ls_arena *arena);

#endif
