/* A graph with seeded rows for each of its feeds. */
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include "backend/cpu/plan.h"
#include "backend/reference/reference.h"
#include "graph/ops.h"
#include "support/minimize.h"
#include "support/testing.h"

enum { MOST_FEEDS = 64 };

typedef struct rig {
    ls_graph *graph;
    dice dice;
    size_t rows;
    uint32_t *order; /* 0, 1, 2, ... */
    ls_feed feeds[MOST_FEEDS];
} rig;

rig rig_create(uint64_t seed, size_t rows);

/* Random rows, or the given ones. One id in eight is absent, unless `always_present`. */
ls_tensor *rig_input(rig *on, size_t columns);
ls_tensor *rig_bytes(rig *on, size_t columns);
ls_tensor *rig_ids(rig *on, size_t length, size_t size, bool always_present);
ls_tensor *rig_given_input(rig *on, size_t columns, const float *values);
ls_tensor *rig_given_ids(rig *on, size_t length, const int32_t *ids);

/* Uniform in ±1, with a name of its own. */
ls_tensor *rig_variable(rig *on, ls_variable_kind kind, size_t rows, size_t columns);

/* Initialised. The caller destroys them. */
ls_weights *rig_weights(const rig *on);
ls_weights *rig_mirrored_weights(const rig *on, size_t copies);

void run_plan(ls_executable *plan, ls_step_mode mode, const ls_batch *batches, size_t count);

/* One step over all the rows. NULL kernels mean the reference. */
void rig_step(const rig *on, ls_program program, const ls_kernels *kernels, uint64_t step,
              float *const *outputs);

/* Row-major, in scratch memory. */
float *read_part(const ls_variable_buffer *buffer, size_t part);

#endif
