#include "score/metrics/quantile_figures.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/math/exact_sum.h"

static double weight_of(ls_quantile_rows rows, size_t row)
{
    return rows.labels->weights ? rows.labels->weights[row] : 1;
}

static void quantiles_of(ls_quantile_rows rows, size_t row, double *out)
{
    ls_quantiles_of(rows.head, rows.logits + row * (1 + rows.head->quantiles.count), out);
}

/* A quantile's, and those of the interval from it to the one as far from the other end. */
typedef struct sums {
    ls_exact_sum below, loss, inside, width;
} sums;

static void add_row(ls_quantile_rows rows, size_t row, sums *all)
{
    const size_t count = rows.head->quantiles.count;
    const double label = rows.labels->values[row], weight = weight_of(rows, row);
    double values[LS_MOST_QUANTILES];
    quantiles_of(rows, row, values);
    for (size_t i = 0; weight > 0 && i < count; i++) {
        const bool below = label <= values[i];
        ls_exact_sum_add(&all[i].below, weight * below);
        ls_exact_sum_add(&all[i].loss,
                         weight * (label - values[i]) * (ls_quantile_level(rows.head, i) - below));
        if (i >= count / 2) continue;
        const double top = values[count - 1 - i];
        ls_exact_sum_add(&all[i].inside, weight * (label >= values[i] && label <= top));
        ls_exact_sum_add(&all[i].width, weight * (top - values[i]));
    }
}

ls_figure_key ls_interval_key(const char *metric, double low, double high)
{
    char from[LS_NUMBER_TEXT_SIZE], to[LS_NUMBER_TEXT_SIZE];
    ls_format_number(low, from);
    ls_format_number(high, to);
    ls_figure_key key;
    (void)snprintf(key.text, sizeof key.text, "%.20s/interval_%s_%s", metric, from, to);
    return key;
}

static ls_figure_key quantile_key(const char *metric, double level)
{
    char name[LS_NUMBER_TEXT_SIZE];
    ls_format_number(level, name);
    ls_figure_key key;
    (void)snprintf(key.text, sizeof key.text, "%.20s/quantile_%s", metric, name);
    return key;
}

static json_t *put(json_t *figures, ls_figure_key key, const ls_exact_sum *sum, double weight)
{
    return ls_json_put(figures, key.text, ls_json_number(ls_exact_sum_value(sum) / weight));
}

json_t *ls_quantile_figures(ls_quantile_rows rows)
{
    const size_t count = rows.head->quantiles.count;
    sums *all = calloc(count, sizeof *all);
    if (!all) return NULL;
    ls_exact_sum weights = {0}, losses = {0};
    for (size_t row = 0; row < rows.count; row++) {
        ls_exact_sum_add(&weights, weight_of(rows, row));
        add_row(rows, row, all);
    }
    const double weight = ls_exact_sum_value(&weights);
    for (size_t i = 0; i < count; i++)
        ls_exact_sum_merge(&losses, all[i].loss);
    json_t *figures =
        put(json_object(), (ls_figure_key){"pinball_loss"}, &losses, weight * (double)count);
    for (size_t i = 0; i < count / 2; i++) {
        const double low = ls_quantile_level(rows.head, i),
                     high = ls_quantile_level(rows.head, count - 1 - i);
        figures = put(figures, ls_interval_key("coverage", low, high), &all[i].inside, weight);
        figures = put(figures, ls_interval_key("mean_width", low, high), &all[i].width, weight);
    }
    for (size_t i = 0; i < count; i++) {
        const double level = ls_quantile_level(rows.head, i);
        figures = put(figures, quantile_key("coverage", level), &all[i].below, weight);
        figures = put(figures, quantile_key("pinball_loss", level), &all[i].loss, weight);
    }
    free(all);
    return figures;
}

/* How far a row's label lies above one of its quantiles. */
typedef struct miss {
    double size, weight;
} miss;

static int compare_misses(const void *a, const void *b)
{
    const miss *left = a, *right = b;
    if (left->size != right->size) return left->size < right->size ? -1 : 1;
    return (left->weight > right->weight) - (left->weight < right->weight);
}

/* A new row falls below the k-th of n with a chance of k / (n + 1), so this takes the place
 * level × (n + 1), between two rows if need be. */
static double conformal_quantile(miss *misses, size_t count, double level)
{
    qsort(misses, count, sizeof *misses, compare_misses);
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += misses[i].weight;
    const double mean = total / (double)count, wanted = level * (total + mean);
    double place = (mean + misses[0].weight) / 2;
    if (wanted <= place) return misses[0].size;
    for (size_t i = 1; i < count; i++) {
        const double gap = (misses[i - 1].weight + misses[i].weight) / 2;
        if (wanted <= place + gap)
            return misses[i - 1].size +
                   (misses[i].size - misses[i - 1].size) * ((wanted - place) / gap);
        place += gap;
    }
    return misses[count - 1].size;
}

/* `misses` has room for every row and quantile. NULL when out of memory. */
static json_t *better_shifts(ls_quantile_rows rows, miss *misses)
{
    const ls_head *head = rows.head;
    size_t count = 0;
    for (size_t row = 0; row < rows.count; row++) {
        if (weight_of(rows, row) == 0) continue;
        double values[LS_MOST_QUANTILES];
        quantiles_of(rows, row, values);
        for (size_t i = 0; i < head->quantiles.count; i++)
            misses[i * rows.count + count] =
                (miss){rows.labels->values[row] - values[i], weight_of(rows, row)};
        count++;
    }
    json_t *shifts = json_array();
    for (size_t i = 0; i < head->quantiles.count; i++) {
        const double more = count > 0 ? conformal_quantile(misses + i * rows.count, count,
                                                           ls_quantile_level(head, i))
                                      : 0;
        shifts = ls_json_push(shifts, json_real(ls_quantile_shift(head, i) + more));
    }
    return shifts;
}

ls_status ls_calibrate_quantiles(ls_quantile_rows rows, ls_heads *heads, ls_error *err)
{
    /* One would do, but a shift may change the order of a row's quantiles. */
    enum { ROUNDS = 3 };
    const size_t number = (size_t)(rows.head - heads->list);
    miss *misses = calloc(rows.count + 1, rows.head->quantiles.count * sizeof *misses);
    if (!misses) return ls_fail_memory(err);
    heads->list[number].quantile_shifts = NULL;
    ls_status status = LS_OK;
    for (size_t round = 0; status == LS_OK && round < ROUNDS; round++)
        status = ls_set_quantile_shifts(heads, number, better_shifts(rows, misses), err);
    free(misses);
    return status;
}
