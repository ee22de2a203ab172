#include "data/schema/statistics.h"

#include "base/math/exact_sum.h"
#include "data/load/row_weights.h"

/* The rows are added twice: for their mean, and then for their spread around it. */
typedef struct summing {
    ls_moments moments;
    ls_exact_sum sum, squares, weights;
    const char *weight; /* the column of row weights, or NULL */
    double mean_weight;
    bool has_mean;
    ls_split_walk walk;
} summing;

static void add_row(summing *in, const ls_column *numbers, size_t row, double weight)
{
    ls_moments *moments = &in->moments;
    for (size_t cell = row * numbers->width; cell < (row + 1) * numbers->width; cell++) {
        const double value = ls_number_at(numbers, cell);
        if (isnan(value)) continue;
        if (in->has_mean) {
            ls_exact_sum_add(&in->squares,
                             weight * (value - moments->mean) * (value - moments->mean));
            continue;
        }
        ls_exact_sum_add(&in->sum, weight * value);
        if (in->weight) ls_exact_sum_add(&in->weights, weight);
        moments->count++;
        if (fabs(value) > moments->largest_size) moments->largest_size = fabs(value);
    }
}

static void end_pass(summing *in)
{
    ls_moments *moments = &in->moments;
    const double weights = ls_exact_sum_value(&in->weights),
                 count = weights > 0 ? weights : (double)ls_max(moments->count, 1);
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
            add_row(&in, numbers, ls_rows_at(rows, i), 1);
        end_pass(&in);
    }
    return in.moments;
}

/* Rounded as in training, so that the weights' scale changes no bit. A bad one is refused later. */
static double relative_weight(const summing *in, double weight)
{
    return weight > 0 && !isinf(weight) ? (double)(float)(weight / in->mean_weight) : 0;
}

static ls_status add_chunk(void *context, const ls_table *chunk, const ls_column *numbers,
                           ls_error *err)
{
    summing *in = context;
    ls_table view = *chunk;
    view.arena = (ls_arena){0};
    const double *weights = NULL;
    const ls_status status = ls_peek_weights(&view, in->weight, &weights, err);
    for (size_t row = 0; status == LS_OK && row < chunk->rows; row++)
        if (!ls_is_held_out(&in->walk, chunk->first_row + row))
            add_row(in, numbers, row, weights ? relative_weight(in, weights[row]) : 1);
    ls_arena_release(&view.arena);
    return status;
}

ls_status ls_field_moments(const ls_schema *schema, const ls_field *field, ls_moments *out,
                           ls_error *err)
{
    summing in = {.weight = ls_json_text(field->target, "weight")};
    ls_weight_summary weights;
    LS_TRY(ls_summarize_weights(&schema->chunks, in.weight, &weights, err));
    in.mean_weight = weights.mean;
    for (int pass = 0; pass < 2; pass++) {
        in.walk = (ls_split_walk){schema->split};
        LS_TRY(ls_visit_field(schema, field, add_chunk, &in, err));
        end_pass(&in);
    }
    *out = in.moments;
    return LS_OK;
}
