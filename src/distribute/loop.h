/* The one loop of steps, for training and scoring alike. The threads run a stretch of steps without
 * coming back, and the caller acts between stretches. */
#ifndef LS_DISTRIBUTE_LOOP_H
#define LS_DISTRIBUTE_LOOP_H

#include "backend/program.h"
#include "data/row_order.h"
#include "distribute/strategy.h"

enum { LS_LONGEST_STRETCH = 256 };

typedef struct ls_loop ls_loop;

/* The program's batch sizes come from `order`. Everything is borrowed. */
ls_status ls_loop_create(const ls_strategy *strategy, ls_program program, const ls_feed *feeds,
                         const ls_row_order *order, ls_loop **out, ls_error *err);
void ls_loop_destroy(ls_loop *loop);

/* Runs one stretch from step `first`, of at most `most` steps, and returns its length. That follows
 * the clock, so that the caller gets a turn every few hundredths of a second, and changes no
 * result. Each output gets the steps' values one after another, a full batch's room for each. */
size_t ls_loop_run(ls_loop *loop, uint64_t first, uint64_t most, float *const *outputs);

/* Floats from one step's values of an output to the next's. */
size_t ls_loop_output_size(const ls_loop *loop, size_t output);

#endif
