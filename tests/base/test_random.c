#include "base/math/permutation.h"
#include "support/testing.h"

static ls_random_key key(void)
{
    return ls_random_key_for(1, LS_FOR_GENERATED_DATA, 0);
}

TEST(draws_have_the_right_moments)
{
    enum { DRAWS = 100000 };
    double uniform[2] = {0}, normal[2] = {0}, truncated = 0;
    for (size_t i = 0; i < DRAWS; i++) {
        const double u = (double)ls_random_uniform(key(), i);
        const double n = (double)ls_random_normal(key(), i, INFINITY);
        const double t = (double)ls_random_normal(key(), i, 2);
        assert_true(fabs(u) < 1 && fabs(t) <= 2);
        uniform[0] += u;
        uniform[1] += u * u;
        normal[0] += n;
        normal[1] += n * n;
        truncated += t * t;
    }
    CLOSE(uniform[0] / DRAWS, 0, 0.008);
    CLOSE(uniform[1] / DRAWS, 1 / 3.0, 0.003);
    CLOSE(normal[0] / DRAWS, 0, 0.013);
    CLOSE(normal[1] / DRAWS, 1, 0.009);
    CLOSE(truncated / DRAWS, 0.7737, 0.007);
}

TEST(a_permutation_has_each_value_once)
{
    static const size_t sizes[] = {1, 2, 3, 63, 64, 65, 1000, 4097};
    for (size_t i = 0; i < LS_COUNT(sizes); i++) {
        const ls_permutation order = ls_permutation_draw(key(), i, sizes[i]);
        bool *seen = scratch_memory(sizes[i], sizeof *seen);
        for (size_t place = 0; place < sizes[i]; place++) {
            const uint64_t value = ls_permutation_at(&order, place);
            REQUIRE(value < sizes[i] && !seen[value]);
            seen[value] = true;
        }
    }
}

/* Pearson's statistic over the first two places, which has a mean of about the count of cells. */
TEST(neighbouring_places_are_independent)
{
    static const size_t sizes[] = {4, 40};
    enum { DRAWS = 40000 };
    for (size_t i = 0; i < LS_COUNT(sizes); i++) {
        const size_t size = sizes[i];
        double *counts = scratch_memory(size * size, sizeof *counts), statistic = 0;
        for (size_t draw = 0; draw < DRAWS; draw++) {
            const ls_permutation order = ls_permutation_draw(key(), draw, size);
            counts[ls_permutation_at(&order, 0) * size + ls_permutation_at(&order, 1)]++;
        }
        const double cells = (double)(size * (size - 1)), expected = DRAWS / cells;
        for (size_t cell = 0; cell < size * size; cell++)
            if (cell / size != cell % size)
                statistic += (counts[cell] - expected) * (counts[cell] - expected) / expected;
        assert_true(statistic < cells + 4 * sqrt(2 * cells));
    }
}

RUN_TESTS(CASE(draws_have_the_right_moments), CASE(a_permutation_has_each_value_once),
          CASE(neighbouring_places_are_independent))
