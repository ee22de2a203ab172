#include "import/tensorflow/ftrl_rates.h"

#include <math.h>

#include "base/text/digits.h"

enum { MOST_SAMPLES = 512, SAMPLES_OF_ONE = 64, TERMS = 3 };

/* A few roundings of float32. */
static const double tolerance = 1e-6;

/* Each row times (1 / learning_rate, l1, l2) is 1. */
typedef struct equations {
    double rows[MOST_SAMPLES][TERMS];
    size_t count;
} equations;

static void sample(const ls_variable_buffer *buffer, equations *all)
{
    const ls_variable_spec *variable = buffer->variable;
    const size_t end = ls_min(all->count + SAMPLES_OF_ONE, MOST_SAMPLES);
    for (size_t i = 0; i < variable->rows * variable->columns && all->count < end; i++) {
        double parts[3];
        for (size_t part = 0; part < 3; part++)
            parts[part] = fabs((double)*ls_variable_buffer_at(buffer, part, i / variable->columns,
                                                              i % variable->columns));
        /* A row that no batch has touched keeps its first weights. */
        if (!(parts[0] > 1e-30 && parts[2] > 1e-30)) continue;
        double *row = all->rows[all->count++];
        row[0] = parts[0] * sqrt(parts[1]) / parts[2];
        row[1] = 1 / parts[2];
        row[2] = 2 * parts[0] / parts[2];
    }
}

/* Least squares over the terms whose bits are set, with the others at 0. */
static ls_ftrl_rates solve(const equations *all, unsigned terms)
{
    double system[TERMS][TERMS + 1] = {{0}};
    for (size_t i = 0; i < TERMS; i++) {
        system[i][i] = !(terms >> i & 1);
        for (size_t n = 0; (terms >> i & 1) && n < all->count; n++)
            for (size_t j = 0; j <= TERMS; j++)
                system[i][j] += all->rows[n][i] * (j < TERMS ? all->rows[n][j] : 1);
    }
    for (size_t pivot = 0; pivot < TERMS; pivot++) {
        for (size_t i = 0; i < TERMS; i++) {
            const double factor = i == pivot ? 0 : system[i][pivot] / system[pivot][pivot];
            for (size_t j = 0; j <= TERMS; j++)
                system[i][j] -= factor * system[pivot][j];
        }
    }
    return (ls_ftrl_rates){.learning_rate = system[0][0] / system[0][TERMS],
                           .l1 = system[1][TERMS] / system[1][1],
                           .l2 = system[2][TERMS] / system[2][2]};
}

static bool explain(ls_ftrl_rates rates, const equations *all)
{
    bool good =
        rates.learning_rate > 1e-30 && rates.learning_rate < 1e30 && rates.l1 >= 0 && rates.l2 >= 0;
    for (size_t n = 0; good && n < all->count; n++) {
        const double *row = all->rows[n];
        good = fabs(row[0] / rates.learning_rate + row[1] * rates.l1 + row[2] * rates.l2 - 1) <
               tolerance;
    }
    return good;
}

bool ls_recover_ftrl_rates(const ls_weights *weights, bool (*wanted)(const char *variable),
                           ls_ftrl_rates *out)
{
    equations all = {.count = 0};
    for (size_t i = 0; i < weights->count; i++) {
        const ls_variable_spec *variable = weights->variables[i].variable;
        if (variable->part_count >= 3 && wanted(variable->name))
            sample(&weights->variables[i], &all);
    }
    /* The simplest explanation, in the fewest digits. */
    for (unsigned terms = 1; terms < 1U << TERMS; terms += 2) {
        if (all.count <= (size_t)__builtin_popcount(terms)) return false;
        const ls_ftrl_rates exact = solve(&all, terms);
        for (int digits = 1; digits <= 9; digits++) {
            *out = (ls_ftrl_rates){.learning_rate = ls_round_to_digits(exact.learning_rate, digits),
                                   .l1 = ls_round_to_digits(exact.l1, digits),
                                   .l2 = ls_round_to_digits(exact.l2, digits)};
            if (explain(*out, &all)) return true;
        }
    }
    return false;
}
