/* The life of a task's process. */
#ifndef LS_TESTING_TASK_H
#define LS_TESTING_TASK_H

#include <sys/types.h>

/* Carries out the orders that come on `channel`, until the runner kills the process. */
_Noreturn void ls_test_task_main(int channel, pid_t runner);

#endif
