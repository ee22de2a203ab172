#include "train/warm_start/copy_matches.h"

#include <stdlib.h>

#include "backend/param_store.h"

enum { BYTES_AT_A_TIME = 64 << 20 };

static const json_t *shape_in(const ls_tensor_file *file, const char *name)
{
    return json_object_get(json_object_get(file->header, name), "shape");
}

ls_stored_shape ls_stored_shape_of(const ls_tensor_file *file, const char *name)
{
    const json_t *shape = shape_in(file, name);
    const size_t rank = json_array_size(shape);
    if (rank < 1 || rank > 2) return (ls_stored_shape){0};
    return (ls_stored_shape){rank == 1 ? 1 : (size_t)json_integer_value(json_array_get(shape, 0)),
                             (size_t)json_integer_value(json_array_get(shape, rank - 1))};
}

static ls_status find(const ls_copy *copy, uint64_t *offset, ls_error *err)
{
    const ls_stored_shape stored = ls_stored_shape_of(copy->file, copy->name);
    const json_t *shape = shape_in(copy->file, copy->name);
    if (stored.rows == copy->remap->rows.old_count && stored.rows <= INT32_MAX &&
        stored.columns == copy->remap->columns.old_count && stored.columns <= INT32_MAX)
        return ls_tensor_file_find(copy->file, copy->name, shape, offset, err);
    const ls_variable_spec *variable = copy->buffer->variable;
    char old[80];
    (void)ls_report_json(ls_report_view(shape), old, sizeof old);
    if (variable->kind == LS_VARIABLE_VECTOR || variable->kind == LS_VARIABLE_STATISTIC)
        ls_error_set(err, LS_CONFLICT, "'%s' is [%zu]", variable->name, variable->columns);
    else
        ls_error_set(err, LS_CONFLICT, "'%s' is [%zu, %zu]", variable->name, variable->rows,
                     variable->columns);
    ls_error_append(err, " here, and %s in {file:%s}", old, copy->file->path);
    return LS_CONFLICT;
}

/* Some rows of the stored tensor. */
typedef struct old_rows {
    const ls_copy *copy;
    ls_range rows;
    float *values;
} old_rows;

/* NULL unless these hold the match. */
static const float *row_of(const old_rows *old, ls_match down)
{
    const size_t place = (size_t)down.from - old->rows.first;
    return down.from != LS_NO_MATCH && place < old->rows.count
               ? old->values + place * old->copy->remap->columns.old_count
               : NULL;
}

static bool is_new(ls_match down, ls_match across)
{
    return down.is_new || across.is_new;
}

static bool is_copied(const ls_copy *copy, ls_match down, ls_match across)
{
    if (across.from == LS_NO_MATCH) return false;
    /* A constant, such as a linear weight's 0, is the better start. */
    if (is_new(down, across))
        return copy->starts_new_ids && !copy->is_state &&
               copy->buffer->variable->initializer != LS_INITIAL_FILLED;
    /* A momentum would point the wrong way for classes that changed places. */
    return !copy->is_state || across.scale > 0;
}

static ls_status copy_block(void *context, const ls_variable_block *block, ls_error *err)
{
    const old_rows *old = context;
    const ls_copy *copy = old->copy;
    const size_t columns = block->buffer->variable->columns;
    bool any = false;
    for (size_t i = 0; i < block->rows.count; i++) {
        const ls_match down = ls_axis_at(&copy->remap->rows, block->rows.first + i);
        const float *from = row_of(old, down);
        if (!from) continue;
        if (!any) LS_TRY(ls_variable_block_get(block, err));
        any = true;
        for (size_t j = 0; j < columns; j++) {
            const ls_match across = ls_axis_at(&copy->remap->columns, j);
            if (!is_copied(copy, down, across)) continue;
            const float value = from[across.from];
            block->values[i * columns + j] =
                copy->is_state ? value : value * across.scale * down.scale;
        }
    }
    return any ? ls_variable_block_put(block, err) : LS_OK;
}

/* Over all the rows, whoever holds them. */
static void tally(const old_rows *old)
{
    const ls_copy *copy = old->copy;
    const ls_variable_spec *variable = copy->buffer->variable;
    for (size_t i = 0; i < variable->rows; i++) {
        const ls_match down = ls_axis_at(&copy->remap->rows, i);
        const float *from = row_of(old, down);
        for (size_t j = 0; from && j < variable->columns; j++) {
            const ls_match across = ls_axis_at(&copy->remap->columns, j);
            if (across.from == LS_NO_MATCH || is_new(down, across)) continue;
            if (copy->owed)
                copy->owed[j] += (double)(from[across.from] * across.scale) * (double)down.shift;
            ++*copy->count;
        }
    }
}

ls_status ls_copy_matches(const ls_copy *copy, ls_error *err)
{
    uint64_t offset = 0;
    LS_TRY(find(copy, &offset, err));
    const size_t rows = copy->remap->rows.old_count,
                 size = copy->remap->columns.old_count * sizeof(float),
                 most = ls_min(ls_ceil_div(BYTES_AT_A_TIME, ls_max(size, 1)), rows);
    old_rows old = {.copy = copy, .values = malloc(ls_max(most * size, 1))};
    ls_status status = old.values ? LS_OK : ls_fail_memory(err);
    for (; status == LS_OK && old.rows.first < rows; old.rows.first += most) {
        old.rows.count = ls_min(most, rows - old.rows.first);
        status = ls_tensor_file_read(copy->file, offset + old.rows.first * size, old.values,
                                     old.rows.count * size, err);
        if (status == LS_OK)
            status =
                ls_visit_blocks(copy->buffer, copy->part,
                                ls_variable_buffer_owned_rows(copy->buffer), copy_block, &old, err);
        if (status == LS_OK && copy->count) tally(&old);
    }
    free(old.values);
    return status;
}
