/* Brings the rows of the next steps from disk while the steps before them run. It holds two loads,
 * each for a run of steps, and reads a load's rows in the order in which they lie. */
#ifndef LS_DATA_ENCODE_READ_AHEAD_H
#define LS_DATA_ENCODE_READ_AHEAD_H

#include "data/encode/examples.h"
#include "data/encode/row_order.h"

typedef struct ls_read_ahead ls_read_ahead;

/* Only the `own` places of each batch are read. It borrows the examples and the order. */
ls_status ls_read_ahead_create(const ls_examples *examples, const ls_row_order *order, ls_range own,
                               ls_read_ahead **out, ls_error *err);
void ls_read_ahead_destroy(ls_read_ahead *ahead);

const ls_feed *ls_read_ahead_feeds(const ls_read_ahead *ahead);

/* Waits for the step's rows, and says how many steps from it on are ready. No step may be running.
 */
ls_status ls_read_ahead_await(ls_read_ahead *ahead, uint64_t step, size_t *ready, ls_error *err);

/* As ls_rows_of_step, for a step that is ready, but gives rows of its feeds. */
size_t ls_read_ahead_rows(const ls_read_ahead *ahead, uint64_t step, uint32_t *rows);

/* Reads a little of the next load, unless it starts at or after `horizon`. Steps may run meanwhile.
 * False once there is nothing to do. A failure waits for `await`. */
bool ls_read_ahead_work(ls_read_ahead *ahead, uint64_t horizon);

#endif
