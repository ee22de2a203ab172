#include <float.h>

#include "base/math/exact_sum.h"
#include "support/testing.h"

static double sum_of(const double *values, size_t count)
{
    ls_exact_sum sum = {0};
    for (size_t i = 0; i < count; i++)
        ls_exact_sum_add(&sum, values[i]);
    return ls_exact_sum_value(&sum);
}

TEST(nothing_is_lost_to_cancellation)
{
    assert_true(sum_of((double[]){1e300, 1, -1e300}, 3) == 1);
    assert_true(sum_of((double[]){DBL_MAX, DBL_MAX, -0x1p-1074, -DBL_MAX, -DBL_MAX}, 5) ==
                -0x1p-1074);
    assert_true(sum_of((double[]){0.1}, 1) == 0.1);
    assert_true(sum_of((double[]){-2.5, 0.25}, 2) == -2.25);
    assert_true(sum_of((double[]){1, (double)INFINITY}, 2) == (double)INFINITY);
    assert_true(isnan(sum_of((double[]){1, (double)NAN}, 2)));
}

TEST(the_order_does_not_matter)
{
    enum { COUNT = 1000 };
    dice from = {1, 0};
    double forward[COUNT], backward[COUNT];
    long double plain = 0;
    for (size_t i = 0; i < COUNT; i++) {
        const double mantissa = (double)roll_float(&from) / 3;
        forward[i] = backward[COUNT - 1 - i] = ldexp(mantissa, (int)roll(&from, 80));
        plain += (long double)forward[i];
    }
    assert_true(sum_of(forward, COUNT) == sum_of(backward, COUNT));
    CLOSE(sum_of(forward, COUNT), plain, 1e-15);
}

RUN_TESTS(CASE(nothing_is_lost_to_cancellation), CASE(the_order_does_not_matter))
