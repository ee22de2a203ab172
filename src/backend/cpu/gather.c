#include "backend/cpu/planner.h"

#include <math.h>

/* The rows that a lookup reads, from this replica's copy of the table or from the batch's gathered
 * rows, and their numbers. */
typedef struct table_rows {
    const float *first;
    size_t count, stride;
    ls_id_rows ids;
} table_rows;

/* NULL for an absent id. */
static const float *table_row(const table_rows *table, int32_t id)
{
    return (size_t)id < table->count ? table->first + (size_t)id * table->stride : NULL;
}

static table_rows table_of(const ls_tile_context *ctx, const ls_tensor *lookup)
{
    const ls_tensor *table = lookup->operands[0];
    const ls_pulled_var *pulled = ls_pulled_var_of(ctx, table);
    const ls_id_rows ids =
        ls_gathered_rows_ids(pulled ? pulled->gathered : NULL, ctx->batch, lookup->operands[1]);
    if (pulled)
        return (table_rows){.first = pulled->gathered->values,
                            .count = pulled->gathered->count,
                            .stride = table->columns,
                            .ids = ids};
    const ls_place *place = &ctx->plan->places[table->number];
    const ls_variable_buffer *copy = ls_variable_buffer_copy(place->buffer, ctx->replica);
    return (table_rows){.first = ls_variable_buffer_row(copy, place->part, 0),
                        .count = table->rows,
                        .stride = copy->variable->part_count * table->columns,
                        .ids = ids};
}

const void *const *ls_feed_rows(const ls_tile_context *ctx, const ls_tensor *input)
{
    const void **rows = ctx->workspace->row_pointers;
    for (size_t i = 0; i < ctx->rows.count; i++)
        rows[i] = ls_batch_row(ctx->batch, input, ctx->rows.first + i);
    return rows;
}

void ls_clear_indicators(const ls_tile_context *ctx, const ls_tensor *concat, ls_view out)
{
    for (size_t i = 0, end = 0, cleared = 0; i < concat->operand_count; i++) {
        const ls_tensor *part = concat->operands[i];
        const size_t first = ls_max(end, cleared);
        end += part->columns;
        if (part->op != LS_OP_INDICATOR || !ls_is_gathered(part) || first >= end) continue;
        ls_clear_panels(out, ctx->rows.count, (ls_range){first, end - first});
        cleared = ls_round_up(end, LS_PANEL);
    }
}

static void mark_ids(const ls_tile_context *ctx, const ls_tensor *indicator, ls_view weights,
                     ls_view out, size_t column)
{
    const ls_id_rows lists = ls_gathered_rows_ids(NULL, ctx->batch, indicator->operands[0]);
    const size_t length = indicator->operands[0]->columns, size = indicator->columns;
    for (size_t row = 0; row < ctx->rows.count; row++) {
        const int32_t *ids = ls_ids_at(&lists, ctx->rows.first + row);
        for (size_t i = 0; i < length; i++)
            if ((size_t)ids[i] < size)
                *ls_view_at(out, row, column + (size_t)ids[i]) +=
                    weights.data ? *ls_view_at(weights, row, i) : 1;
    }
}

void ls_gather(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view out, size_t column)
{
    const ls_plan *plan = ctx->plan;
    const ls_block block = {.view = out, .rows = ctx->rows.count, .columns = tensor->columns};
    if (tensor->op == LS_OP_INPUT) {
        const float scale = ctx->batch->feeds[tensor->index].byte_scale;
        if (scale != 0)
            plan->kernels->gather_bytes(block, column, ls_feed_rows(ctx, tensor), scale);
        else
            plan->kernels->gather(block, column, ls_feed_rows(ctx, tensor));
        return;
    }
    if (tensor->op == LS_OP_INDICATOR) {
        mark_ids(ctx, tensor, (ls_view){0}, out, column);
        return;
    }
    const table_rows table = table_of(ctx, tensor);
    const void **rows = ctx->workspace->row_pointers;
    for (size_t i = 0; i < block.rows; i++) {
        const float *row = table_row(&table, *ls_ids_at(&table.ids, ctx->rows.first + i));
        rows[i] = row ? row : plan->zeros;
        __builtin_prefetch(rows[i]);
        __builtin_prefetch(ls_view_at(out, i, column), 1);
    }
    plan->kernels->gather(block, column, rows);
}

/* The first row present is copied, not added to +0, so that a list of one equals a single id. */
static void add_rows(const table_rows *table, const int32_t *ids, size_t length, size_t columns,
                     ls_view out)
{
    bool any = false;
    for (size_t i = 0; i < length; i++) {
        const float *row = table_row(table, ids[i]);
        if (!row) continue;
        for (size_t column = 0; column < columns; column += LS_PANEL) {
            float *sums = ls_view_at(out, 0, column);
            for (size_t lane = 0; lane < ls_min(LS_PANEL, columns - column); lane++)
                sums[lane] = any ? sums[lane] + row[column + lane] : row[column + lane];
        }
        any = true;
    }
}

static float count_ids(const int32_t *ids, size_t length, size_t size)
{
    size_t present = 0;
    for (size_t i = 0; i < length; i++)
        present += ids[i] >= 0 && (size_t)ids[i] < size;
    return (float)ls_max(present, 1);
}

void ls_reduce_lists(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights,
                     ls_view out)
{
    const ls_tensor *lists = tensor->operands[tensor->op == LS_OP_LOOKUP];
    ls_clear_panels(out, ctx->rows.count, (ls_range){0, tensor->columns});
    if (tensor->op == LS_OP_INDICATOR) {
        mark_ids(ctx, tensor, weights, out, 0);
        return;
    }
    const table_rows table =
        tensor->op == LS_OP_LOOKUP
            ? table_of(ctx, tensor)
            : (table_rows){.ids = ls_gathered_rows_ids(NULL, ctx->batch, lists)};
    for (size_t i = 0; i < ctx->rows.count; i++) {
        const int32_t *ids = ls_ids_at(&table.ids, ctx->rows.first + i);
        if (tensor->op == LS_OP_LOOKUP)
            add_rows(&table, ids, lists->columns, tensor->columns, ls_view_from(out, i, 0));
        else
            *ls_view_at(out, i, 0) = count_ids(ids, lists->columns, tensor->index);
    }
}

void ls_gather_sequences(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view out)
{
    enum { AT_ONCE = 64 };
    const table_rows table = table_of(ctx, tensor);
    const size_t length = tensor->width;
    for (size_t row = 0; row < ctx->rows.count; row++) {
        const int32_t *ids = ls_ids_at(&table.ids, ctx->rows.first + row);
        const ls_range places =
            ls_sequence_places(ids, tensor->operands[1]->columns, table.count, length);
        for (size_t first = 0; first < length; first += AT_ONCE) {
            const ls_block part = {.view = ls_view_from(out, row * length + first, 0),
                                   .rows = ls_min(AT_ONCE, length - first),
                                   .columns = tensor->columns};
            const void *rows[AT_ONCE];
            for (size_t i = 0; i < part.rows; i++) {
                const float *found = first + i < places.count
                                         ? table_row(&table, ids[places.first + first + i])
                                         : NULL;
                rows[i] = found ? found : ctx->plan->zeros;
                __builtin_prefetch(rows[i]);
            }
            ctx->plan->kernels->gather(part, 0, rows);
        }
    }
}

void ls_gather_id_values(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view out)
{
    for (size_t row = 0; row < ctx->rows.count; row++) {
        const int32_t *ids = ls_batch_row(ctx->batch, tensor->operands[0], ctx->rows.first + row);
        const ls_range places =
            ls_sequence_places(ids, tensor->operands[0]->columns, tensor->index, tensor->columns);
        for (size_t i = 0; i < tensor->columns; i++) {
            const int32_t id = i < places.count ? ids[places.first + i] : -1;
            *ls_view_at(out, row, i) = (size_t)id < tensor->index ? (float)id : -1;
        }
    }
}

_Static_assert(LS_TERM_ALIGNMENT % LS_PANEL == 0, "each term starts a panel");

/* One row of the batch, for a combiner. Every sum runs in order over the ids that are present, so
 * padding changes nothing. */
typedef struct list {
    const ls_tensor *op;
    const table_rows *table;
    const int32_t *ids;
    ls_view weights;
    size_t length, width;
} list;

static list list_at(const ls_tile_context *ctx, const ls_tensor *op, const table_rows *table,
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
    const float *row = table_row(items->table, items->ids[i]);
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
    const table_rows table = table_of(ctx, tensor);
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
    const table_rows table = table_of(ctx, tensor);
    for (size_t row = 0; row < ctx->rows.count; row++) {
        const list items = list_at(ctx, tensor, &table, weights, row);
        spread_list(&items, ls_view_from(dy, row, 0), ls_view_from(out, row, 0));
    }
}
