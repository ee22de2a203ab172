#include "data/statistics.h"

#include <stdlib.h>

#include "base/exact_sum.h"

/* The rows are added twice: for their mean, and then for their spread around it. */
typedef struct summing {
    ls_moments moments;
    ls_exact_sum sum, squares;
    bool has_mean;
    ls_split_walk walk;
} summing;

static void add_row(summing *in, const ls_column *numbers, size_t row)
{
    ls_moments *moments = &in->moments;
    for (size_t cell = row * numbers->width; cell < (row + 1) * numbers->width; cell++) {
        const double value = ls_number_at(numbers, cell);
        if (isnan(value)) continue;
        if (in->has_mean) {
            ls_exact_sum_add(&in->squares, (value - moments->mean) * (value - moments->mean));
            continue;
        }
        ls_exact_sum_add(&in->sum, value);
        moments->count++;
        if (fabs(value) > moments->largest_size) moments->largest_size = fabs(value);
    }
}

static void end_pass(summing *in)
{
    ls_moments *moments = &in->moments;
    const double count = (double)ls_max(moments->count, 1);
    in->has_mean = true;
    moments->mean = ls_exact_sum_value(&in->sum) / count;
    moments->deviation = sqrt(ls_exact_sum_value(&in->squares) / count);
    /* The mean's own rounding gives a constant column a deviation near 1e-16 of its size. */
    moments->constant = moments->deviation < 1e-30 + 1e-15 * moments->largest_size;
    if (moments->constant) moments->deviation = 1;
}

ls_moments ls_column_moments(const ls_column *numbers, ls_rows rows)
{
    summing in = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < rows.count; i++)
            add_row(&in, numbers, ls_rows_at(rows, i));
        end_pass(&in);
    }
    return in.moments;
}

static ls_status add_part(void *context, const ls_table *part, const ls_column *numbers,
                          ls_error *err)
{
    (void)err;
    summing *in = context;
    for (size_t row = 0; row < part->rows; row++)
        if (!ls_is_held_out(&in->walk, part->first_row + row)) add_row(in, numbers, row);
    return LS_OK;
}

ls_status ls_field_moments(const ls_schema *schema, const ls_field *field, ls_moments *out,
                           ls_error *err)
{
    summing in = {0};
    for (int pass = 0; pass < 2; pass++) {
        in.walk = (ls_split_walk){schema->split};
        LS_TRY(ls_visit_field(schema, field, add_part, &in, err));
        end_pass(&in);
    }
    *out = in.moments;
    return LS_OK;
}
