#include "distribute/shards/slice_update.h"

static void update_rows(ls_row_chunk chunk, const ls_update *update, ls_slice_write write)
{
    const size_t columns = chunk.table->variable->columns;
    int32_t ids[LS_CHUNK_ROWS];
    const void *gradients[LS_CHUNK_ROWS];
    chunk.ids = ids;
    for (size_t done = 0; done < write.count; done += chunk.count) {
        chunk.count = ls_min(LS_CHUNK_ROWS, write.count - done);
        for (size_t i = 0; i < chunk.count; i++) {
            ids[i] = write.rows ? write.rows[done + i] : (int32_t)(done + i);
            gradients[i] = write.values + (done + i) * columns;
        }
        /* The next chunk's rows arrive while this one is updated. */
        ls_row_chunk next = chunk;
        next.count = ls_min(LS_CHUNK_ROWS, write.count - done - chunk.count);
        next.ids = write.rows ? write.rows + done + chunk.count : NULL;
        if (next.ids) ls_rows_prefetch(&next, update);
        chunk.kernels->gather(ls_rows_gradient(&chunk), 0, gradients);
        ls_rows_update(&chunk, update);
    }
}

static void update_idle_rows(ls_row_chunk chunk, const ls_update *update, bool *in_batch,
                             ls_slice_write write)
{
    int32_t ids[LS_CHUNK_ROWS];
    chunk.ids = ids;
    for (size_t i = 0; i < write.count; i++)
        in_batch[write.rows[i]] = true;
    for (size_t row = 0; row < chunk.table->held.count;) {
        for (chunk.count = 0; chunk.count < LS_CHUNK_ROWS && row < chunk.table->held.count; row++) {
            if (!in_batch[row]) ids[chunk.count++] = (int32_t)row;
            in_batch[row] = false;
        }
        const ls_block gradient = ls_rows_gradient(&chunk);
        memset(gradient.view.data, 0,
               ls_panel_count(gradient.columns) * gradient.view.stride * sizeof(float));
        ls_rows_update(&chunk, update);
    }
}

void ls_slice_apply(const ls_slice *slice, const ls_optimizer *optimizer, const ls_update *update,
                    ls_slice_write write, const ls_kernels *kernels, const ls_row_room *room)
{
    const ls_row_chunk chunk = {.kernels = kernels, .table = &slice->buffer, .room = room};
    update_rows(chunk, update, write);
    ls_update idle;
    if (slice->in_batch && ls_update_for_idle_rows(optimizer, update, &idle))
        update_idle_rows(chunk, &idle, slice->in_batch, write);
    ls_rows_average(kernels, &slice->buffer, slice->buffer.held, update);
}

void ls_slice_assign(const ls_slice *slice, size_t part, ls_range rows, const float *values,
                     bool adds)
{
    const size_t columns = slice->shape.columns;
    for (size_t row = 0; row < rows.count; row++, values += columns) {
        float *to = ls_variable_buffer_row(&slice->buffer, part, rows.first + row);
        if (!adds) memcpy(to, values, columns * sizeof *to);
        for (size_t i = 0; adds && i < columns; i++)
            to[i] += values[i];
    }
}
