#include "data/table/borrowed_numbers.h"

#include <math.h>
#include <string.h>

#include "data/values/typed_text.h"

/* The values need not be aligned. Adding zero turns -0 into 0, as it is spelt in a file. */
#define CONVERT(type, widen)                                          \
    for (size_t i = 0; i < count; i++) {                              \
        type value;                                                   \
        memcpy(&value, values + (ptrdiff_t)i * stride, sizeof value); \
        out[i] = widen(value) + 0.0;                                  \
    }                                                                 \
    return

static void convert(ls_number_type type, const char *values, ptrdiff_t stride, size_t count,
                    double *out)
{
    switch (type) {
    case LS_NUMBER_INT8: CONVERT(int8_t, (double));
    case LS_NUMBER_INT16: CONVERT(int16_t, (double));
    case LS_NUMBER_INT32: CONVERT(int32_t, (double));
    case LS_NUMBER_INT64: CONVERT(int64_t, (double));
    case LS_NUMBER_UINT8: CONVERT(uint8_t, (double));
    case LS_NUMBER_UINT16: CONVERT(uint16_t, (double));
    case LS_NUMBER_UINT32: CONVERT(uint32_t, (double));
    case LS_NUMBER_UINT64: CONVERT(uint64_t, (double));
    case LS_NUMBER_FLOAT32: CONVERT(float, ls_widen_float);
    case LS_NUMBER_FLOAT64: CONVERT(double, (double));
    }
}

static void read_sparse(ls_number_type type, const ls_number_run *run, ls_range rows, double *out)
{
    memset(out, 0, rows.count * sizeof *out);
    size_t low = 0;
    for (size_t high = run->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if ((size_t)run->positions[middle] < rows.first)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < run->count && (size_t)run->positions[i] - rows.first < rows.count; i++)
        convert(type, run->values + (ptrdiff_t)i * run->stride, 0, 1,
                &out[(size_t)run->positions[i] - rows.first]);
}

/* These rows count from the run's first. */
static void read_run(const ls_borrowed_numbers *numbers, const ls_number_run *run, ls_range rows,
                     double *out)
{
    if (run->positions) {
        read_sparse(numbers->type, run, rows, out);
        return;
    }
    const char *first = run->values + (ptrdiff_t)rows.first * run->stride;
    if (numbers->width == 1) convert(numbers->type, first, run->stride, rows.count, out);
    for (size_t row = 0; numbers->width > 1 && row < rows.count; row++)
        convert(numbers->type, first + (ptrdiff_t)row * run->stride,
                (ptrdiff_t)ls_number_size(numbers->type), numbers->width,
                out + row * numbers->width);
    for (size_t row = 0; run->validity && row < rows.count; row++) {
        const size_t bit = run->first_bit + rows.first + row;
        if (!(run->validity[bit / 8] >> bit % 8 & 1)) out[row] = (double)NAN;
    }
}

/* The last run that starts at or before the row. */
static const ls_number_run *run_at(const ls_borrowed_numbers *numbers, size_t row)
{
    size_t low = 0;
    for (size_t high = numbers->run_count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        if (numbers->runs[middle].rows.first <= row)
            low = middle;
        else
            high = middle;
    }
    return &numbers->runs[low];
}

void ls_borrowed_numbers_read(const ls_borrowed_numbers *numbers, ls_range rows, double *out)
{
    for (size_t row = rows.first, end = rows.first + rows.count; row < end;) {
        const ls_number_run *run = run_at(numbers, row);
        const size_t count = ls_min(end, run->rows.first + run->rows.count) - row;
        read_run(numbers, run, (ls_range){row - run->rows.first, count},
                 out + (row - rows.first) * numbers->width);
        row += count;
    }
}

bool ls_borrowed_numbers_fit(const ls_borrowed_numbers *numbers)
{
    if (numbers->type != LS_NUMBER_INT64 && numbers->type != LS_NUMBER_UINT64) return true;
    const uint64_t limit = (uint64_t)1 << 53;
    const uint64_t shift = numbers->type == LS_NUMBER_INT64 ? limit - 1 : 0;
    bool fit = true;
    for (const ls_number_run *run = numbers->runs; run < numbers->runs + numbers->run_count; run++)
        for (size_t row = 0; row < (run->positions ? run->count : run->rows.count); row++)
            for (size_t i = 0; i < numbers->width; i++) {
                uint64_t bits = 0;
                memcpy(&bits, run->values + (ptrdiff_t)row * run->stride + i * sizeof bits,
                       sizeof bits);
                fit &= bits + shift < limit + shift;
            }
    return fit;
}
