/* Keeps a cluster that the whole test program runs in, or a stale variable, from reaching cases. */
#ifndef LS_TESTING_ENVIRONMENT_H
#define LS_TESTING_ENVIRONMENT_H

#include "store.h"

enum { LS_TEST_HIDDEN_COUNT = 6 };

/* Starts as {0}. */
typedef struct ls_test_environment {
    const char *hidden[LS_TEST_HIDDEN_COUNT];
} ls_test_environment;

/* The values lie in `store`, so restore them before it is released. */
void ls_test_hide_cluster(ls_test_store *store, ls_test_environment *saved);
void ls_test_restore_cluster(ls_test_environment *saved);

#endif
