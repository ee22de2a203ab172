#include "backend/cpu/gather.h"

ls_readable ls_table_of(const ls_tile_context *ctx, const ls_tensor *lookup)
{
    const ls_tensor *table = lookup->operands[0];
    const ls_pulled_var *pulled = ls_pulled_var_of(ctx, table);
    const ls_id_rows ids =
        ls_gathered_rows_ids(pulled ? pulled->gathered : NULL, ctx->batch, lookup->operands[1]);
    if (pulled)
        return (ls_readable){.first = pulled->gathered->values,
                             .count = pulled->gathered->count,
                             .stride = table->columns,
                             .ids = ids};
    const ls_place *place = &ctx->plan->places[table->number];
    const ls_variable_buffer *copy = ls_variable_buffer_copy(place->buffer, ctx->replica);
    return (ls_readable){.first = ls_variable_buffer_row(copy, place->part, 0),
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
    const ls_readable table = ls_table_of(ctx, tensor);
    const void **rows = ctx->workspace->row_pointers;
    for (size_t i = 0; i < block.rows; i++) {
        const float *row = ls_table_row(&table, *ls_ids_at(&table.ids, ctx->rows.first + i));
        rows[i] = row ? row : plan->zeros;
        __builtin_prefetch(rows[i]);
        __builtin_prefetch(ls_view_at(out, i, column), 1);
    }
    plan->kernels->gather(block, column, rows);
}

/* The first row present is copied, not added to +0, so that a list of one equals a single id. */
static void add_rows(const ls_readable *table, const int32_t *ids, size_t length, size_t columns,
                     ls_view out)
{
    bool any = false;
    for (size_t i = 0; i < length; i++) {
        const float *row = ls_table_row(table, ids[i]);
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

static void mark_ids(const int32_t *ids, size_t length, ls_view weights, size_t row, ls_block out)
{
    for (size_t i = 0; i < length; i++)
        if ((size_t)ids[i] < out.columns)
            *ls_view_at(out.view, row, (size_t)ids[i]) +=
                weights.data ? *ls_view_at(weights, row, i) : 1;
}

void ls_reduce_lists(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights,
                     ls_view out)
{
    const ls_tensor *lists = tensor->operands[tensor->op == LS_OP_LOOKUP];
    for (size_t column = 0; column < tensor->columns; column += LS_PANEL)
        memset(ls_view_at(out, 0, column), 0, ctx->rows.count * LS_PANEL * sizeof(float));
    const ls_readable table =
        tensor->op == LS_OP_LOOKUP
            ? ls_table_of(ctx, tensor)
            : (ls_readable){.ids = ls_gathered_rows_ids(NULL, ctx->batch, lists)};
    for (size_t i = 0; i < ctx->rows.count; i++) {
        const int32_t *ids = ls_ids_at(&table.ids, ctx->rows.first + i);
        if (tensor->op == LS_OP_LOOKUP)
            add_rows(&table, ids, lists->columns, tensor->columns, ls_view_from(out, i, 0));
        else if (tensor->op == LS_OP_LIST_SIZE)
            *ls_view_at(out, i, 0) = count_ids(ids, lists->columns, tensor->index);
        else
            mark_ids(ids, lists->columns, weights, i,
                     (ls_block){.view = out, .rows = ctx->rows.count, .columns = tensor->columns});
    }
}
