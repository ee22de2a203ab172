#include "train/monitor/event_log.h"

#include <math.h>

#include "base/numbers.h"

/* The fields of Summary, Summary.Value and HistogramProto. */
enum { VALUE = 1 };
enum { TAG = 1, SCALAR = 2, HISTOGRAM = 5 };
enum { LEAST = 1, MOST, COUNT, SUM, SUM_OF_SQUARES, UPPER_LIMITS, COUNTS };

/* Of equal width, and as many as TensorBoard draws. */
enum { BUCKETS = 30 };

void ls_summary_add_scalar(ls_summary *summary, const char *tag, double value)
{
    if (!isfinite(value)) return;
    ls_proto_writer entry = {0};
    ls_proto_put_bytes(&entry, TAG, tag, strlen(tag));
    ls_proto_put_float(&entry, SCALAR, (float)value);
    ls_proto_put_message(summary, VALUE, &entry);
}

typedef struct totals {
    double least, most, count, sum, squares;
} totals;

static totals add_up(const float *values, size_t count)
{
    totals all = {.least = HUGE_VAL, .most = -HUGE_VAL};
    for (size_t i = 0; i < count; i++) {
        const double value = (double)values[i];
        if (!isfinite(value)) continue;
        all.least = value < all.least ? value : all.least;
        all.most = value > all.most ? value : all.most;
        all.count++;
        all.sum += value;
        all.squares += value * value;
    }
    return all;
}

void ls_summary_add_histogram(ls_summary *summary, const char *tag, const float *values,
                              size_t count)
{
    const totals all = add_up(values, count);
    if (all.count == 0) return;
    const size_t buckets = all.most > all.least ? BUCKETS : 1;
    const double width = (all.most - all.least) / BUCKETS, scale = buckets > 1 ? 1 / width : 0;
    double limits[BUCKETS], counts[BUCKETS] = {0};
    for (size_t i = 0; i < buckets; i++)
        limits[i] = i + 1 == buckets ? all.most : all.least + (double)(i + 1) * width;
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            counts[ls_min((size_t)(((double)values[i] - all.least) * scale), buckets - 1)]++;

    ls_proto_writer entry = {0}, histogram = {0};
    ls_proto_put_double(&histogram, LEAST, all.least);
    ls_proto_put_double(&histogram, MOST, all.most);
    ls_proto_put_double(&histogram, COUNT, all.count);
    ls_proto_put_double(&histogram, SUM, all.sum);
    ls_proto_put_double(&histogram, SUM_OF_SQUARES, all.squares);
    ls_proto_put_bytes(&histogram, UPPER_LIMITS, limits, buckets * sizeof(double));
    ls_proto_put_bytes(&histogram, COUNTS, counts, buckets * sizeof(double));
    ls_proto_put_bytes(&entry, TAG, tag, strlen(tag));
    ls_proto_put_message(&entry, HISTOGRAM, &histogram);
    ls_proto_put_message(summary, VALUE, &entry);
}
