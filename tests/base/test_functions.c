/* Our polynomials against the C library, in double precision. */
#include "base/math/functions.h"
#include "support/testing.h"

enum { POINTS = 40000 };

static float between(double low, double high, int index)
{
    return (float)(low + (high - low) * index / POINTS);
}

static void expect_relative(float got, double wanted)
{
    if (!(fabs((double)got - wanted) <= 4e-7 * fabs(wanted)))
        FAIL("%.9g is not %.9g", (double)got, wanted);
}

TEST(each_is_within_a_few_units_of_the_last_place)
{
    for (int i = 0; i <= POINTS; i++) {
        const float wide = between(-86, 88.7, i), near = between(-12, 12, i);
        const float tiny = (float)exp((double)between(-103, 88, i)), unit = between(-0.5, 1, i);
        expect_relative(ls_exp(wide), exp((double)wide));
        expect_relative(ls_log(tiny), log((double)tiny));
        expect_relative(ls_log(unit + 1), log((double)(unit + 1)));
        expect_relative(ls_log1p(unit), log1p((double)unit));
        expect_relative(ls_tanh(near), tanh((double)near));
        expect_relative(ls_tanh(near * 1e-6F), tanh((double)(near * 1e-6F)));
        expect_relative(ls_sigmoid(near * 7), 1 / (1 + exp(-(double)(near * 7))));
        assert_true(fabs((double)ls_normal_probability(near) - erfc(-(double)near / sqrt(2)) / 2) <
                    3e-7);
    }
}

TEST(the_edges)
{
    assert_true(ls_exp(0) == 1 && ls_exp(-87) == 0 && ls_exp(-INFINITY) == 0);
    assert_true(ls_exp(88.8F) == INFINITY && ls_exp(INFINITY) == INFINITY);
    assert_true(ls_log(1) == 0 && ls_log(0) == -INFINITY && ls_log(INFINITY) == INFINITY);
    assert_true(ls_tanh(INFINITY) == 1 && ls_tanh(-50) == -1 && signbit(ls_tanh(-0.0F)));
    assert_true(ls_sigmoid(INFINITY) == 1 && ls_sigmoid(-INFINITY) == 0 && ls_sigmoid(0) == 0.5F);
    const float results[] = {ls_log(-1),   ls_log(NAN),     ls_exp(NAN),
                             ls_tanh(NAN), ls_sigmoid(NAN), ls_relu(NAN)};
    for (size_t i = 0; i < LS_COUNT(results); i++)
        assert_true(isnan(results[i]));
}

RUN_TESTS(CASE(each_is_within_a_few_units_of_the_last_place), CASE(the_edges))
