#include "backend/cpu/gather.h"

const void *const *ls_feed_rows(const ls_task *task, const ls_tensor *input)
{
    const void **rows = task->workspace->row_pointers;
    for (size_t i = 0; i < task->rows.count; i++)
        rows[i] = ls_batch_row(task->batch, input, task->rows.first + i);
    return rows;
}

void ls_gather(const ls_task *task, const ls_tensor *tensor, ls_view out, size_t column)
{
    const ls_plan *plan = task->plan;
    const ls_block block = {out, task->rows.count, tensor->columns};
    if (tensor->op == LS_OP_INPUT) {
        const float scale = task->batch->feeds[tensor->index].byte_scale;
        if (scale != 0)
            plan->kernels->gather_bytes(block, column, ls_feed_rows(task, tensor), scale);
        else
            plan->kernels->gather(block, column, ls_feed_rows(task, tensor));
        return;
    }
    const ls_readable table = ls_table_of(task, tensor);
    const void **rows = task->workspace->row_pointers;
    for (size_t i = 0; i < block.rows; i++) {
        const int32_t *id = ls_batch_row(task->batch, tensor->operands[1], task->rows.first + i);
        const float *row = ls_table_row(table, *id);
        rows[i] = row ? row : plan->zeros;
        __builtin_prefetch(rows[i]);
    }
    plan->kernels->gather(block, column, rows);
}

/* The first row present is copied, not added to +0, so that a list of one equals a single id. */
static void add_rows(ls_readable table, const int32_t *ids, size_t length, ls_view out)
{
    const size_t columns = table.stored->variable->columns;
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

void ls_reduce_lists(const ls_task *task, const ls_tensor *tensor, ls_view weights, ls_view out)
{
    const ls_tensor *lists = tensor->operands[tensor->op == LS_OP_LOOKUP];
    for (size_t column = 0; column < tensor->columns; column += LS_PANEL)
        memset(ls_view_at(out, 0, column), 0, task->rows.count * LS_PANEL * sizeof(float));
    for (size_t i = 0; i < task->rows.count; i++) {
        const int32_t *ids = ls_batch_row(task->batch, lists, task->rows.first + i);
        if (tensor->op == LS_OP_LOOKUP)
            add_rows(ls_table_of(task, tensor), ids, lists->columns, ls_view_from(out, i, 0));
        else if (tensor->op == LS_OP_LIST_SIZE)
            *ls_view_at(out, i, 0) = count_ids(ids, lists->columns, tensor->index);
        else
            mark_ids(ids, lists->columns, weights, i,
                     (ls_block){out, task->rows.count, tensor->columns});
    }
}
