/* Predictions are spelt as printf would spell them. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "score/figures.h"
#include "support/testing.h"

static void expect_float(float value)
{
    char got[LS_FIGURES_ROOM], wanted[LS_FIGURES_ROOM];
    *ls_write_float(got, value) = '\0';
    (void)snprintf(wanted, sizeof wanted, "%.9g", (double)value);
    assert_string_equal(got, wanted);
}

TEST(floats_of_any_bits_have_nine_figures)
{
    dice from = {1, 0};
    for (size_t i = 0; i < 200000; i++) {
        const uint32_t bits = (uint32_t)(roll(&from, 1 << 16) << 16 | roll(&from, 1 << 16));
        float value = 0;
        memcpy(&value, &bits, sizeof value);
        expect_float(value);
    }
}

TEST(ties_and_the_edges_of_each_form_round_as_printf_does)
{
    for (int power = -45; power <= 38; power++) {
        const float value = (float)pow(10, power);
        expect_float(value);
        expect_float(nextafterf(value, 0));
        expect_float(-nextafterf(value, INFINITY));
    }
    for (int power = -149; power <= 105; power++)
        for (int odd = 1; odd < 1 << 22; odd = 3 * odd + 2)
            expect_float(ldexpf((float)odd, power));
    const float others[] = {0,   -0.0F,   INFINITY,     -INFINITY,
                            NAN, FLT_MAX, 1234567.125F, 1234567.375F};
    for (size_t i = 0; i < LS_COUNT(others); i++)
        expect_float(others[i]);
}

TEST(doubles_have_seventeen)
{
    dice from = {2, 0};
    for (int power = -320; power <= 308; power++) {
        const double value = (power % 3 ? (double)roll_float(&from) : 1) * pow(10, power);
        char got[LS_FIGURES_ROOM], wanted[LS_FIGURES_ROOM];
        *ls_write_double(got, value) = '\0';
        (void)snprintf(wanted, sizeof wanted, "%.17g", value);
        assert_string_equal(got, wanted);
    }
}

RUN_TESTS(CASE(floats_of_any_bits_have_nine_figures),
          CASE(ties_and_the_edges_of_each_form_round_as_printf_does), CASE(doubles_have_seventeen))
