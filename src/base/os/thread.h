/* Starts threads, and waits on conditions by the clock of base/os/clock.h. */
#ifndef LS_BASE_OS_THREAD_H
#define LS_BASE_OS_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* The thread blocks every signal, which leaves the program's handlers on its own threads. */
ls_status ls_thread_start(pthread_t *thread, void *(*body)(void *), void *context, ls_error *err);

/* Puts the calling thread, and any that it starts, under SCHED_BATCH: on waking, it does not
 * interrupt a running thread. One that wakes for every packet would otherwise keep stopping a
 * pool's thread, for which the whole pool then waits. */
void ls_thread_stop_preempting(void);

/* Like every timed wait, it may end early. */
void ls_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds);

#endif
