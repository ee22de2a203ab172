#include "base/os/clock.h"

#include <math.h>

double ls_now(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int ls_sleep_milliseconds(double seconds)
{
    return (int)ceil(1e3 * fmin(fmax(seconds, 0), 1));
}
