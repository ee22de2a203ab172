/* Rows that a function of yours supplies, step by step. */
#ifndef LOCKSTEP_INPUT_H
#define LOCKSTEP_INPUT_H

#include <stdint.h>

#include "lockstep/data.h"

/* What is wanted, and who is asking. It lasts until the input_fn returns. */
typedef struct ls_input ls_input;

/* Adds the wanted rows to `rows`, as columns in memory. The input is one sequence of rows, which a
 * function that repeats its data never ends. To end it, add fewer rows than are wanted, or none,
 * and none for any later row. Calls come from the thread that called lockstep, one at a time. */
typedef ls_status ls_input_fn(void *context, const ls_input *input, ls_data *rows, ls_error *err);

/* Makes the data come from the function, in place of files or columns. */
LS_API void ls_data_set_input_fn(ls_data *data, ls_input_fn *input_fn, void *context);

/* The step, from 0, and the rows of the sequence that are wanted: part or all of those from
 * step × batch size on. A function that gives just these gets the same bits in any placement. */
LS_API uint64_t ls_input_step(const ls_input *input);
LS_API uint64_t ls_input_first_row(const ls_input *input);
LS_API size_t ls_input_row_count(const ls_input *input);

/* Which of how many independent callers this is: there is one for each replica in the input mode
 * per-replica, and otherwise one for each host. A function with streams of its own keeps one each.
 */
LS_API size_t ls_input_caller(const ls_input *input);
LS_API size_t ls_input_caller_count(const ls_input *input);

/* The replica that the rows are for, or -1 if they will be sliced among several. */
LS_API int ls_input_replica(const ls_input *input);

/* The input mode in force, or "sliced". */
LS_API const char *ls_input_mode(const ls_input *input);

#endif
