/* A logarithm for what a checkpoint holds or a graph is built from. The C library's differs between
 * machines in its last bit. */
#ifndef LS_BASE_MATH_PORTABLE_LOG_H
#define LS_BASE_MATH_PORTABLE_LOG_H

#include <math.h>

static inline double ls_portable_log(double x)
{
    enum { LAST_POWER = 23 };
    int exponent = 0;
    double mantissa = frexp(x, &exponent);
    if (mantissa < M_SQRT1_2) mantissa *= 2, exponent--;
    const double s = (mantissa - 1) / (mantissa + 1);
    double series = 0;
    for (int power = LAST_POWER; power > 0; power -= 2)
        series = series * (s * s) + 1.0 / power;
    return exponent * M_LN2 + 2 * s * series;
}

#endif
