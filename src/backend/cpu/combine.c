/* Every sum here runs in order over the ids that are present, so padding changes nothing. */
#include "backend/cpu/combine.h"

#include <math.h>

#include "backend/cpu/gather.h"

_Static_assert(LS_TERM_ALIGNMENT % LS_PANEL == 0, "each term starts a panel");

/* One row of the batch. */
typedef struct list {
    const ls_tensor *op;
    const ls_readable *table;
    const int32_t *ids;
    ls_view weights;
    size_t length, width;
} list;

static list list_at(const ls_tile_context *ctx, const ls_tensor *op, const ls_readable *table,
                    ls_view weights, size_t row)
{
    return (list){.op = op,
                  .table = table,
                  .ids = ls_ids_at(&table->ids, ctx->rows.first + row),
                  .weights = ls_view_from(weights, row, 0),
                  .length = op->operands[1]->columns,
                  .width = op->operands[0]->columns};
}

static float weight_of(const list *items, size_t i)
{
    return *ls_view_at(items->weights, 0, i);
}

/* NULL for an absent id. */
static const float *row_of(const list *items, size_t i)
{
    const float *row = ls_table_row(items->table, items->ids[i]);
    return row && ls_combines_weight(items->op, weight_of(items, i)) ? row : NULL;
}

static float divisor_of(const list *items)
{
    if (items->op->index == LS_COMBINE_SUM) return 1;
    const bool mean = items->op->index == LS_COMBINE_MEAN;
    float total = 0;
    for (size_t i = 0; i < items->length; i++)
        if (row_of(items, i)) total += weight_of(items, i) * (mean ? 1 : weight_of(items, i));
    if (total == 0) return 1;
    return mean ? total : sqrtf(total);
}

/* The row's squared length if that must be cut, and otherwise 0. */
static float excessive_squares(const list *items, const float *row)
{
    if (items->op->value == 0) return 0;
    float squares = 0;
    for (size_t column = 0; column < items->width; column++)
        squares += row[column] * row[column];
    return sqrtf(squares) > items->op->value ? squares : 0;
}

static float factor_of(const list *items, size_t i, float divisor, float squares)
{
    const float share = weight_of(items, i) / divisor;
    return squares == 0 ? share : share * (items->op->value / sqrtf(squares));
}

static void add_scaled(float *restrict sums, const float *restrict row, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += factor * row[i];
}

static void combine_list(const list *items, ls_view out)
{
    for (size_t column = 0; column < items->width; column += LS_PANEL)
        memset(ls_view_at(out, 0, column), 0, LS_PANEL * sizeof(float));
    const float divisor = divisor_of(items);
    for (size_t i = 0; i < items->length; i++) {
        const float *row = row_of(items, i);
        if (!row) continue;
        const float factor = factor_of(items, i, divisor, excessive_squares(items, row));
        for (size_t column = 0; column < items->width; column += LS_PANEL)
            add_scaled(ls_view_at(out, 0, column), row + column,
                       ls_min(LS_PANEL, items->width - column), factor);
    }
}

void ls_combine(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights, ls_view out)
{
    const ls_readable table = ls_table_of(ctx, tensor);
    for (size_t row = 0; row < ctx->rows.count; row++) {
        const list items = list_at(ctx, tensor, &table, weights, row);
        combine_list(&items, ls_view_from(out, row, 0));
    }
}

/* A row that was cut keeps its length, so the part of dy that lies along it is taken out. Nothing
 * reads the term of an absent id. */
static void spread_list(const list *items, ls_view dy, ls_view out)
{
    const float divisor = divisor_of(items);
    for (size_t i = 0; i < items->length; i++) {
        const float *row = row_of(items, i);
        if (!row) continue;
        const float squares = excessive_squares(items, row);
        const float factor = factor_of(items, i, divisor, squares);
        float along = 0;
        for (size_t column = 0; squares != 0 && column < items->width; column++)
            along += row[column] * *ls_view_at(dy, 0, column);
        if (squares != 0) along /= squares;
        const ls_view term = ls_view_from(out, 0, i * ls_term_spacing(items->op));
        for (size_t column = 0; column < items->width; column++)
            *ls_view_at(term, 0, column) =
                factor * (*ls_view_at(dy, 0, column) - along * row[column]);
    }
}

void ls_combine_back(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights,
                     ls_view dy, ls_view out)
{
    const ls_readable table = ls_table_of(ctx, tensor);
    for (size_t row = 0; row < ctx->rows.count; row++) {
        const list items = list_at(ctx, tensor, &table, weights, row);
        spread_list(&items, ls_view_from(dy, row, 0), ls_view_from(out, row, 0));
    }
}
