#include "score/metrics/query_figures.h"

#include "base/buffer.h"
#include "base/math/exact_sum.h"
#include "base/math/portable_log.h"
#include "base/numbers.h"
#include "data/encode/queries.h"
#include "score/metrics/areas.h"

enum { TOP = 10 };

/* A mean over the queries that have the figure. */
typedef struct mean {
    ls_exact_sum sum, weight;
} mean;

typedef struct measuring {
    ls_query_rows rows;
    double discounts[TOP];
    mean auc, ndcg, recall;
    ls_query_figures *figures;
    ls_buffer grades; /* one query's, and as much room again */
} measuring;

static void add_to_mean(mean *to, double value, double weight)
{
    ls_exact_sum_add(&to->sum, weight * value);
    ls_exact_sum_add(&to->weight, weight);
}

static double mean_or(const mean *of, double otherwise)
{
    const double weight = ls_exact_sum_value(&of->weight);
    return weight > 0 ? ls_exact_sum_value(&of->sum) / weight : otherwise;
}

static size_t row_of(uint64_t key)
{
    return key & INT32_MAX;
}

/* A merge sort, with the best first. It counts the pairs that were the other way round. */
static uint64_t sort_grades(double *grades, size_t count, double *spare)
{
    uint64_t wrong = 0;
    for (size_t width = 1; width < count; width *= 2)
        for (size_t first = 0; first + width < count; first += 2 * width) {
            const size_t end = ls_min(first + 2 * width, count);
            memcpy(spare, grades + first, width * sizeof *spare);
            for (size_t left = 0, right = first + width, to = first; left < width; to++) {
                const bool passes = right < end && grades[right] > spare[left];
                wrong += passes ? width - left : 0;
                grades[to] = passes ? grades[right++] : spare[left++];
            }
        }
    return wrong;
}

/* What some rows hold. Their grades are sorted, so the sum does not follow the order of the rows.
 */
typedef struct contents {
    uint64_t unequal_pairs;
    double gain, relevant;
} contents;

static contents contents_of(const double *grades, size_t count)
{
    contents found = {0};
    for (size_t i = 0, better = 0; i < count; i++) {
        if (i > 0 && grades[i] != grades[i - 1]) better = i;
        found.unequal_pairs += better;
        found.gain += fmax(grades[i], 0);
        found.relevant += grades[i] > 0;
    }
    return found;
}

static double mean_weight(const ls_query_rows *rows, const uint64_t *keys, size_t count)
{
    if (!rows->weights) return 1;
    ls_exact_sum sum = {0};
    for (size_t i = 0; i < count; i++)
        ls_exact_sum_add(&sum, rows->weights[row_of(keys[i])]);
    return ls_exact_sum_value(&sum) / (double)count;
}

/* Rows with one score share their places evenly, which gives the mean over all their orders. */
static bool add_query(measuring *in, uint64_t *keys, size_t count)
{
    const ls_query_rows *rows = &in->rows;
    if (!ls_buffer_reserve(&in->grades, 2 * count * sizeof(double))) return false;
    double *grades = in->grades.data, *spare = grades + count, gain = 0, found = 0, ideal = 0;
    for (size_t i = 0; i < count; i++)
        keys[i] = ls_rank_key(rows->scores[row_of(keys[i])], false, row_of(keys[i]));
    (void)ls_sort_keys(keys, count);
    for (size_t i = 0; i < count; i++) {
        const double label = rows->labels[row_of(keys[i])];
        grades[i] = rows->grades ? rows->grades[(size_t)label] : label;
    }
    uint64_t tied_pairs = 0;
    for (size_t first = 0, size = 0; first < count; first += size) {
        size = ls_count_ties(keys + first, count - first);
        (void)sort_grades(grades + first, size, spare);
        const contents tied = contents_of(grades + first, size);
        tied_pairs += tied.unequal_pairs;
        for (size_t place = first; place < ls_min(first + size, TOP); place++) {
            gain += in->discounts[place] * tied.gain / (double)size;
            found += tied.relevant / (double)size;
        }
    }
    const double wrong = (double)sort_grades(grades, count, spare) + (double)tied_pairs / 2;
    const contents all = contents_of(grades, count);
    for (size_t place = 0; place < ls_min(count, TOP); place++)
        ideal += in->discounts[place] * fmax(grades[place], 0);

    const double weight = mean_weight(rows, keys, count);
    in->figures->queries++;
    in->figures->ranked += all.unequal_pairs > 0;
    if (all.unequal_pairs > 0) add_to_mean(&in->auc, 1 - wrong / (double)all.unequal_pairs, weight);
    if (all.relevant == 0) return true;
    add_to_mean(&in->ndcg, fmin(gain / ideal, 1), weight);
    add_to_mean(&in->recall, fmin(found / all.relevant, 1), weight);
    return true;
}

typedef bool run_work(measuring *in, uint64_t *keys, size_t count);

/* A key has room for half of a hash, so rows are parted by one half and then by the other. */
static bool part_by(measuring *in, uint64_t *keys, size_t count, unsigned shift, run_work *work)
{
    for (size_t i = 0; i < count; i++)
        keys[i] = in->rows.queries[row_of(keys[i])] >> shift << 32 | row_of(keys[i]);
    (void)ls_sort_keys(keys, count);
    for (size_t first = 0, size = 0; first < count; first += size) {
        size = ls_count_ties(keys + first, count - first);
        if (!work(in, keys + first, size)) return false;
    }
    return true;
}

static bool add_queries(measuring *in, uint64_t *keys, size_t count)
{
    return part_by(in, keys, count, 0, add_query);
}

bool ls_measure_queries(ls_query_rows rows, uint64_t *room, ls_query_figures *out)
{
    *out = (ls_query_figures){0};
    measuring in = {.rows = rows, .figures = out};
    for (size_t place = 0; place < TOP; place++)
        in.discounts[place] = M_LN2 / ls_portable_log((double)place + 2);
    size_t count = 0;
    for (size_t row = 0; row < rows.count; row++)
        if (rows.queries[row] != LS_NO_QUERY && !isnan(rows.scores[row]) &&
            (!rows.weights || rows.weights[row] > 0))
            room[count++] = row;
    const bool whole = part_by(&in, room, count, 32, add_queries);
    ls_buffer_release(&in.grades);
    out->auc = mean_or(&in.auc, 0.5);
    out->ndcg = mean_or(&in.ndcg, 0);
    out->recall = mean_or(&in.recall, 0);
    return whole;
}
