#include "backend/param_store.h"

#include <stdlib.h>

ls_status ls_variable_buffer_get(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                                 float *values, ls_error *err)
{
    if (buffer->store)
        return buffer->store->calls->get(buffer->store, buffer, part, rows, values, err);
    ls_variable_buffer_read(buffer, part, rows, values);
    return LS_OK;
}

ls_status ls_variable_buffer_put(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                                 const float *values, ls_error *err)
{
    if (buffer->store)
        return buffer->store->calls->put(buffer->store, buffer, part, rows, values, false, err);
    ls_variable_buffer_write(buffer, part, rows, values);
    return LS_OK;
}

ls_status ls_weights_settle(const ls_weights *weights, ls_error *err)
{
    ls_param_store *store = weights->store;
    return store && store->calls->settle ? store->calls->settle(store, err) : LS_OK;
}

ls_status ls_visit_blocks(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                          ls_block_visitor *visit, void *context, ls_error *err)
{
    enum { VALUES = 1 << 18 };
    if (rows.count == 0) return LS_OK;
    const size_t columns = buffer->variable->columns,
                 most = ls_min(ls_ceil_div(VALUES, columns), rows.count);
    float *values = malloc(most * columns * sizeof *values);
    ls_status status = values ? LS_OK : ls_fail_memory(err);
    for (size_t done = 0; status == LS_OK && done < rows.count; done += most) {
        const size_t count = ls_min(most, rows.count - done);
        status = visit(context,
                       &(ls_variable_block){.buffer = buffer,
                                            .part = part,
                                            .rows = {rows.first + done, count},
                                            .values = values,
                                            .count = count * columns},
                       err);
    }
    free(values);
    return status;
}
