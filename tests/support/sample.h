/* A small table to train on through the public API. */
#ifndef TESTS_SUPPORT_SAMPLE_H
#define TESTS_SUPPORT_SAMPLE_H

#include "support/testing.h"

enum { SAMPLE_ROWS = 600 };

/* Some rows of one fixed table: the number "x", the category "c" and the two-class label "y". */
ls_data *sample_rows(size_t first, size_t count);

/* Trains, and destroys the settings. `out` may be NULL. */
ls_status train_sample(ls_settings *settings, const char *directory, const ls_data *data,
                       ls_report **out);

#endif
