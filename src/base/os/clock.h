/* The clock of every timeout. The tests of timeouts link in their own form of its two functions. */
#ifndef LS_BASE_OS_CLOCK_H
#define LS_BASE_OS_CLOCK_H

#include <poll.h>
#include <time.h>

/* Seconds from an arbitrary start. Never goes back. */
double ls_now(void);

/* How long to sleep for a wait of `seconds`, before looking at the clock again. */
int ls_sleep_milliseconds(double seconds);

/* Like every timed wait, it may end early. */
static inline int ls_poll(struct pollfd *entries, size_t count, double seconds)
{
    return poll(entries, count, ls_sleep_milliseconds(seconds));
}

/* A hundredth of a second, between looks at something that is in no hurry. */
static inline void ls_nap(void)
{
    (void)ls_poll(NULL, 0, 0.01);
}

#endif
