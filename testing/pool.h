/* The processes that run tasks, by task number. Each starts on first use, and stays for the next
 * case until it is ended. */
#ifndef LS_TESTING_POOL_H
#define LS_TESTING_POOL_H

#include <sys/types.h>

#include "message.h"

typedef struct ls_test_process {
    pid_t id; /* 0 if there is none */
    int channel;
} ls_test_process;

/* Starts as {0}. */
typedef struct ls_test_pool {
    ls_test_process processes[LS_TEST_MOST_TASKS];
} ls_test_pool;

/* Gives the order to the process of its task. */
void ls_test_pool_order(ls_test_pool *pool, const ls_test_order *order, ls_error *failure);

/* Whether the process has died. If so, `how` says how, and it must still be ended. */
bool ls_test_pool_died(const ls_test_pool *pool, size_t number, ls_error *how);

/* Kills the process, if any, with all that it started, and waits until it has gone. */
void ls_test_pool_end(ls_test_pool *pool, size_t number);
void ls_test_pool_end_all(ls_test_pool *pool);

#endif
