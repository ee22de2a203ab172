/* How many steps a loop runs before the host gets a turn. It changes no result. */
#ifndef LS_DISTRIBUTE_PLACEMENT_PACE_H
#define LS_DISTRIBUTE_PLACEMENT_PACE_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { LS_PACE_MEMORY = 20 };

typedef struct ls_pace {
    uint64_t steps;                      /* of the next loop */
    double seconds;                      /* that a loop should take; 0 if the count is fixed */
    double step_seconds[LS_PACE_MEMORY]; /* of the latest loops */
    size_t loops;
} ls_pace;

/* From the setting iterations_per_loop: a count, or a time that ends in s, m or h. */
ls_status ls_pace_parse(const char *text, ls_pace *pace, ls_error *err);

/* Learns from a loop that has ended. */
void ls_pace_record(ls_pace *pace, uint64_t steps, double seconds);

#endif
