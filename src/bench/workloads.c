#include "bench/workloads.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/math/functions.h"
#include "base/math/random.h"
#include "base/text/text.h"

typedef struct workload {
    const char *name;
    size_t numbers, table_count, table_width;
    size_t table_rows[8]; /* repeated, where there are more tables */
    const char *hidden_units;
    size_t classes, batch_size;
    const char *optimizer;
} workload;

enum { LARGE = 100000 };

static const workload workloads[] = {
    {"census", 6, 8, 8, {9, 16, 7, 15, 6, 5, 2, 42}, "[256,128,64]", 2, 256, "adam"},
    {"fashion", 784, 0, 0, {0}, "[512,256]", 10, 256, "adam"},
    {"clicks",
     13,
     26,
     16,
     {LARGE, LARGE, LARGE, LARGE, LARGE, LARGE, LARGE, LARGE},
     "[256,128]",
     2,
     1024,
     "adagrad"},
    {"wide", 1024, 0, 0, {0}, "[1024,1024,1024]", 10, 1024, "adam"}};

static float power(float base, float exponent)
{
    return ls_exp(exponent * ls_log(base));
}

/* A rank by Zipf's law with exponent 1.1: the whole part of a Pareto draw, corrected by rejection.
 * Ranks too large for a float to count are all different anyway. */
static uint64_t zipf_rank(ls_random_key key, size_t row)
{
    const float excess = 0.1F, first = power(2, excess);
    for (uint64_t round = 0;; round++) {
        const ls_random_words words = ls_random(key, row, round);
        const float rank = floorf(power(((float)words.v[0] + 1) * 0x1p-32F, -1 / excess));
        /* rank × (ratio - 1) tends to the excess, and rounding would swamp it. */
        const float ratio = power(1 + 1 / rank, excess);
        const float scaled = rank < 1000 ? rank * (ratio - 1) : excess;
        if ((float)words.v[1] * 0x1p-32F * scaled / (first - 1) <= ratio / first)
            return rank < 0x1p24F ? (uint64_t)rank : words.v[2];
    }
}

static ls_random_key key_for(size_t column)
{
    return ls_random_key_for(0, LS_FOR_GENERATED_DATA, (uint32_t)column);
}

static json_t *generate(const workload *work, float *values, ls_data *data)
{
    const size_t rows = work->batch_size * LS_WORKLOAD_BATCHES;
    for (size_t i = 0; i < rows * work->numbers; i++)
        values[i] = ls_random_normal(key_for(0), i, INFINITY);
    ls_data_add_floats(data, "x", values, rows, work->numbers);
    for (size_t row = 0; row < rows; row++)
        values[row] = (float)(ls_random(key_for(1), row, 0).v[0] % work->classes);
    ls_data_add_floats(data, "y", values, rows, 1);

    json_t *columns = json_pack("[{ss ss sI}]", "type", "numeric", "key", "x", "shape",
                                (json_int_t)work->numbers);
    for (size_t table = 0; table < work->table_count; table++) {
        const size_t size = work->table_rows[table % LS_COUNT(work->table_rows)];
        for (size_t row = 0; row < rows; row++)
            values[row] =
                (float)(zipf_rank(key_for(2 + table), row) * 2654435761U % (1U << 31) % size);
        char name[32];
        (void)snprintf(name, sizeof name, "c%zu", table);
        ls_data_add_floats(data, name, values, rows, 1);
        columns = ls_json_push(columns,
                               json_pack("{ss s{ss ss sI} sI}", "type", "embedding", "of", "type",
                                         "identity", "key", name, "num_buckets", (json_int_t)size,
                                         "dimension", (json_int_t)work->table_width));
    }
    return columns;
}

static ls_status prepare(const workload *work, ls_data *data, json_t **imposed, ls_error *err)
{
    float *values = calloc(work->batch_size * LS_WORKLOAD_BATCHES, work->numbers * sizeof(float));
    json_t *columns = values ? generate(work, values, data) : NULL;
    free(values);
    *imposed = json_pack("{so ss so ss sf sf sb si sI}", "dnn_columns", columns, "label", "y",
                         "hidden_units", json_loads(work->hidden_units, 0, NULL), "optimizer",
                         work->optimizer, "learning_rate", 0.001, "dropout", 0.0, "average_weights",
                         false, "epochs", 1, "batch_size", (json_int_t)work->batch_size);
    return *imposed ? LS_OK : ls_fail_memory(err);
}

ls_status ls_workload_prepare(const char *name, ls_data *data, json_t **imposed, ls_error *err)
{
    const char *names[LS_COUNT(workloads)];
    for (size_t i = 0; i < LS_COUNT(workloads); i++) {
        names[i] = workloads[i].name;
        if (strcmp(name, names[i]) == 0) return prepare(&workloads[i], data, imposed, err);
    }
    ls_error_set(err, LS_INVALID_ARGUMENT, "unknown workload '%s'", name);
    ls_error_suggest(err, name, names, LS_COUNT(names));
    return LS_INVALID_ARGUMENT;
}
