/* Weighted rows that follow from their numbers, in memory or from an input_fn, and a job for them.
 */
#ifndef TESTS_SUPPORT_STREAM_H
#define TESTS_SUPPORT_STREAM_H

#include "support/expect.h"

enum { MOST_STREAM_ROWS = 1024 };

/* The number "x", the list of ids "c", the weight "w" and the two-class label "y". */
void add_stream_rows(ls_data *data, uint64_t first, size_t count);

/* The context points to a uint64_t: how many rows there are. */
ls_input_fn stream_input_fn;

ls_data *stream_in_memory(size_t count);
ls_data *stream_of(ls_input_fn *input_fn, void *context);

/* Adds the label, the weight, the columns, a fresh model directory and no shuffling. */
ls_settings *stream_job(ls_settings *settings, const char **directory);

/* Two towers with batch norm, dropout, a table of its own, a penalty and a named output. */
ls_model_fn tower_model_fn;

#endif
