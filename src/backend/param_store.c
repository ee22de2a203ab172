#include "backend/param_store.h"

#include <stdlib.h>

ls_status ls_stored_get(const ls_stored *stored, size_t part, ls_range rows, float *values,
                        ls_error *err)
{
    if (stored->keeper)
        return stored->keeper->calls->get(stored->keeper, stored, part, rows, values, err);
    ls_stored_read(stored, part, rows, values);
    return LS_OK;
}

ls_status ls_stored_put(const ls_stored *stored, size_t part, ls_range rows, const float *values,
                        ls_error *err)
{
    if (stored->keeper)
        return stored->keeper->calls->put(stored->keeper, stored, part, rows, values, false, err);
    ls_stored_write(stored, part, rows, values);
    return LS_OK;
}

ls_status ls_weights_settle(const ls_weights *weights, ls_error *err)
{
    ls_keeper *keeper = weights->keeper;
    return keeper && keeper->calls->settle ? keeper->calls->settle(keeper, err) : LS_OK;
}

ls_status ls_visit_chunks(const ls_stored *stored, size_t part, ls_range rows,
                          ls_chunk_visitor *visit, void *context, ls_error *err)
{
    enum { VALUES = 1 << 18 };
    if (rows.count == 0) return LS_OK;
    const size_t columns = stored->variable->columns,
                 most = ls_min(ls_ceil_div(VALUES, columns), rows.count);
    float *values = malloc(most * columns * sizeof *values);
    ls_status status = values ? LS_OK : ls_fail_memory(err);
    for (size_t done = 0; status == LS_OK && done < rows.count; done += most) {
        const size_t count = ls_min(most, rows.count - done);
        status = visit(
            context, &(ls_chunk){stored, part, {rows.first + done, count}, values, count * columns},
            err);
    }
    free(values);
    return status;
}
