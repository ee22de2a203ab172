#include "score/metrics/constant_scores.h"

#include "base/math/exact_sum.h"
#include "base/math/portable_log.h"
#include "model/robust_loss.h"

static double entropy_term(double share)
{
    return share <= 0 ? 0 : -share * ls_portable_log(share);
}

static double binary_entropy(double share)
{
    return entropy_term(share) + entropy_term(1 - share);
}

double ls_constant_class_loss(const ls_class_figures *figures, double weight)
{
    const ls_head *head = figures->head;
    double sum = 0;
    for (size_t i = 0; i < ls_dictionary_size(&head->classes); i++)
        sum += (head->task == LS_MULTILABEL ? binary_entropy
                                            : entropy_term)(figures->totals[i].actual / weight);
    return sum / (double)head->label_width;
}

/* Stirling's, as the Poisson loss has it. */
static double log_factorial(double count)
{
    return count > 1
               ? (count + 0.5) * ls_portable_log(count) - count + ls_portable_log(2 * M_PI) / 2
               : 0;
}

typedef struct quantity {
    const ls_head *head;
    const double *values, *weights;
    size_t rows;
} quantity;

static double sum_over_errors(quantity in, double guess, double (*term)(const ls_head *, double))
{
    ls_exact_sum sum = {0};
    for (size_t row = 0; row < in.rows; row++) {
        const double weight = in.weights ? in.weights[row] : 1;
        if (weight > 0)
            ls_exact_sum_add(&sum,
                             weight * term(in.head, guess - in.values[row * in.head->label_width]));
    }
    return ls_exact_sum_value(&sum);
}

/* The rows' total under the best constant, which lies where the slope changes its sign. */
static double least_robust_loss(quantity in, double low, double high)
{
    enum { HALVINGS = 32 };
    for (size_t i = 0; i < HALVINGS; i++) {
        const double middle = low + (high - low) / 2;
        *(sum_over_errors(in, middle, ls_robust_slope) < 0 ? &low : &high) = middle;
    }
    return sum_over_errors(in, high, ls_robust_loss);
}

static ls_constant_scores score_quantity(const ls_head *head, const double *values,
                                         const double *weights, size_t rows)
{
    ls_exact_sum total = {0}, sum = {0}, squares = {0}, factorials = {0};
    double least = HUGE_VAL, most = -HUGE_VAL;
    for (size_t row = 0; row < rows; row++) {
        const double weight = weights ? weights[row] : 1, value = values[row * head->label_width];
        if (weight == 0) continue;
        ls_exact_sum_add(&total, weight);
        ls_exact_sum_add(&sum, weight * value);
        if (head->task == LS_POISSON) ls_exact_sum_add(&factorials, weight * log_factorial(value));
        if (value < least) least = value;
        if (value > most) most = value;
    }
    /* Rounding must not give equal labels a variance. */
    const double all = ls_exact_sum_value(&total),
                 mean = least == most ? least : ls_exact_sum_value(&sum) / all;
    for (size_t row = 0; row < rows; row++) {
        const double weight = weights ? weights[row] : 1,
                     error = values[row * head->label_width] - mean;
        if (weight > 0) ls_exact_sum_add(&squares, weight * (error * error));
    }
    const double variance = ls_exact_sum_value(&squares) / all;
    if (head->loss != LS_USUAL_LOSS)
        return (ls_constant_scores){
            least_robust_loss((quantity){head, values, weights, rows}, least, most) / all,
            variance};
    const double loss = head->task == LS_REGRESSION ? variance
                        : head->task == LS_LOGISTIC
                            ? binary_entropy(mean)
                            : mean + entropy_term(mean) + ls_exact_sum_value(&factorials) / all;
    return (ls_constant_scores){loss, variance};
}

ls_constant_scores ls_score_constant_quantities(const ls_head *head, const ls_labels *labels,
                                                size_t rows)
{
    ls_constant_scores all = {0};
    for (size_t i = 0; i < head->label_width; i++) {
        const ls_constant_scores own =
            score_quantity(head, labels->values + i, labels->weights, rows);
        all.loss += own.loss / (double)head->label_width;
        all.squared_error += own.squared_error / (double)head->label_width;
    }
    return all;
}
