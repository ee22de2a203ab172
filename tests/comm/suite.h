/* What every transport must pass. */
#ifndef TESTS_COMM_SUITE_H
#define TESTS_COMM_SUITE_H

#include "comm/task_group.h"

/* suite_sums.c */
void check_every_algorithm(carrier by, size_t size);
void check_tree_bits(carrier by, size_t size, size_t plans);

/* suite_calls.c */
void check_collectives(carrier by, size_t size);
void check_mismatches(carrier by);
void check_leaving(carrier by);

#endif
