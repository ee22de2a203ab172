#include "data/fit/noise.h"

#include "base/text/unicode.h"

enum { MOST_ROWS = 2048, ROWS_PER_COLUMN = 10, ROUNDS = 8 };

/* Gives the sum of squares. A missing number counts as the mean. */
static double take_centred(const ls_schema *schema, const ls_column *numbers, size_t count,
                           double *values)
{
    double sum = 0, present = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t drawn = ls_draw_evenly(schema->training.count, count, i);
        values[i] = ls_number_at(numbers, ls_rows_at(schema->training, drawn));
        sum += isnan(values[i]) ? 0 : values[i];
        present += !isnan(values[i]);
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = isnan(values[i]) ? 0 : values[i] - sum / present;
        squares += values[i] * values[i];
    }
    return squares;
}

/* One step of coordinate descent. Gives what is left of the sum of squares. */
static double regress(const double *column, double squares, size_t count, double *residuals)
{
    double product = 0, left = 0;
    for (size_t i = 0; i < count; i++)
        product += column[i] * residuals[i];
    const double slope = squares > 0 ? product / squares : 0;
    for (size_t i = 0; i < count; i++) {
        residuals[i] -= slope * column[i];
        left += residuals[i] * residuals[i];
    }
    return left;
}

static void estimate(const ls_schema *schema, const ls_field *label, ls_arena *arena, double *out)
{
    const size_t rows = ls_min(schema->training.count, MOST_ROWS);
    const char **names = LS_NEW(arena, const char *, schema->count);
    size_t count = 0;
    for (const ls_field *each = schema->fields; names && each < schema->fields + schema->count;
         each++)
        if (ls_is_input(each) && each->kind == LS_NUMERIC && each->values->width == 1)
            names[count++] = each->name;
    if (count == 0 || ROWS_PER_COLUMN * (count + 1) > rows) return;
    ls_sort_names(names, count);
    double *residuals = LS_NEW(arena, double, rows), *columns = LS_NEW(arena, double, count *rows),
           *squares = LS_NEW(arena, double, count);
    if (arena->failed) return;
    const double total = take_centred(schema, label->values, rows, residuals);
    for (size_t i = 0; i < count; i++)
        squares[i] = take_centred(schema, ls_schema_field(schema, names[i])->values, rows,
                                  columns + i * rows);
    double left = total;
    for (size_t step = 0; step < ROUNDS * count; step++)
        left = regress(columns + step % count * rows, squares[step % count], rows, residuals);
    if (total > 0) *out = fmin(sqrt(left / total), 1);
}

ls_status ls_estimate_noise(const ls_schema *schema, const ls_field *label, double *out,
                            ls_error *err)
{
    *out = 1;
    ls_arena arena = {0};
    if (label->kind == LS_NUMERIC && label->values->width == 1)
        estimate(schema, label, &arena, out);
    const ls_status status = ls_arena_check(&arena, err);
    ls_arena_release(&arena);
    return status;
}
