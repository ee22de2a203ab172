#include "base/os/thread.h"
#include "base/os/clock.h"

#include <sched.h>
#include <signal.h>
#include <string.h>

ls_status ls_thread_start(pthread_t *thread, void *(*body)(void *), void *context, ls_error *err)
{
    sigset_t all, callers;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &callers);
    const int failure = pthread_create(thread, NULL, body, context);
    (void)pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return failure ? ls_fail(err, LS_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(failure))
                   : LS_OK;
}

void ls_thread_stop_preempting(void)
{
    /* A policy that the user chose is kept. It only affects speed, so it may fail. */
    if (sched_getscheduler(0) == SCHED_OTHER)
        (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
}

void ls_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds)
{
    struct timespec until;
    (void)clock_gettime(CLOCK_MONOTONIC, &until);
    const long nanoseconds = until.tv_nsec + 1000000L * ls_sleep_milliseconds(seconds);
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    (void)pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}
