#ifndef LS_BASE_OS_CLOCK_H
#define LS_BASE_OS_CLOCK_H

#include <time.h>

/* Seconds from an arbitrary start. Never goes back. */
static inline double ls_now(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A hundredth of a second, between looks at something that is in no hurry. */
static inline void ls_nap(void)
{
    (void)nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}

#endif
