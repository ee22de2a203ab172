#include "store/checkpoint.h"

#include "backend/param_store.h"
#include "store/file_tables.h"

static json_t *shape_of(const ls_variable_spec *variable)
{
    if (variable->kind == LS_VARIABLE_VECTOR || variable->kind == LS_VARIABLE_STATISTIC)
        return json_pack("[I]", (json_int_t)variable->columns);
    return json_pack("[II]", (json_int_t)variable->rows, (json_int_t)variable->columns);
}

static ls_status visit_blocks(const ls_variable_buffer *buffer, size_t part,
                              ls_block_visitor *visit, void *context, ls_error *err)
{
    return ls_visit_blocks(buffer, part, (ls_range){0, buffer->variable->rows}, visit, context,
                           err);
}

static ls_status write_block(void *writer, const ls_variable_block *piece, ls_error *err)
{
    LS_TRY(ls_variable_block_get(piece, err));
    for (size_t i = 0; i < piece->count; i++)
        if (!isfinite(piece->values[i]))
            return ls_fail(err, LS_DIVERGED, "'%s' is no longer finite",
                           piece->buffer->variable->parts[piece->part].name);
    return ls_tensor_writer_add(writer, piece->values, piece->count, err);
}

static ls_range parts_to_write(const ls_variable_spec *variable, bool serving)
{
    return serving ? (ls_range){variable->serving_part, 1} : (ls_range){0, variable->part_count};
}

static ls_status declare_tensors(ls_tensor_writer *writer, const ls_weights *weights, bool serving,
                                 ls_error *err)
{
    for (size_t i = 0; i < weights->count; i++) {
        const ls_variable_spec *variable = weights->variables[i].variable;
        for (size_t n = 0; n < parts_to_write(variable, serving).count; n++)
            LS_TRY(ls_tensor_writer_declare(writer, variable->parts[n].name, shape_of(variable),
                                            variable->rows * variable->columns, err));
    }
    return LS_OK;
}

ls_status ls_checkpoint_check_header(const json_t *description, const ls_weights *weights,
                                     ls_error *err)
{
    enum { ROOM_FOR_PROGRESS = 1 << 20 };
    ls_tensor_writer writer = {0};
    ls_status status = declare_tensors(&writer, weights, false, err);
    if (status == LS_OK)
        status = ls_tensor_writer_check_header(&writer, description, ROOM_FOR_PROGRESS, err);
    ls_tensor_writer_release(&writer);
    return status;
}

static ls_status write_tensors(ls_tensor_writer *writer, ls_atomic_file *atomic_file,
                               const json_t *description, const ls_weights *weights, bool serving,
                               ls_error *err)
{
    LS_TRY(declare_tensors(writer, weights, serving, err));
    LS_TRY(ls_tensor_writer_begin(writer, atomic_file, description, err));
    for (size_t i = 0; i < weights->count; i++) {
        const ls_range parts = parts_to_write(weights->variables[i].variable, serving);
        for (size_t n = 0; n < parts.count; n++)
            LS_TRY(visit_blocks(&weights->variables[i], parts.first + n, write_block, writer, err));
    }
    return ls_tensor_writer_commit(writer, err);
}

ls_status ls_checkpoint_commit(ls_atomic_file *atomic_file, const json_t *description,
                               const ls_weights *weights, bool serving, ls_error *err)
{
    ls_tensor_writer writer = {0};
    const ls_status status =
        write_tensors(&writer, atomic_file, description, weights, serving, err);
    ls_tensor_writer_release(&writer);
    return status;
}

ls_status ls_checkpoint_write(const char *path, const json_t *description,
                              const ls_weights *weights, ls_error *err)
{
    ls_atomic_file *atomic_file = NULL;
    LS_TRY(ls_atomic_file_open(path, (ls_access){0}, &atomic_file, err));
    const ls_status status = ls_checkpoint_commit(atomic_file, description, weights, false, err);
    ls_atomic_file_destroy(atomic_file);
    return status;
}

static ls_status find(const ls_tensor_file *file, const char *name,
                      const ls_variable_spec *variable, uint64_t *offset, ls_error *err)
{
    json_t *shape = shape_of(variable);
    const ls_status status =
        shape && name ? ls_tensor_file_find(file, name, shape, offset, err) : ls_fail_memory(err);
    json_decref(shape);
    return status;
}

ls_status ls_checkpoint_check_variable(const ls_tensor_file *file, const ls_variable_spec *variable,
                                       ls_error *err)
{
    for (size_t part = 0; part < variable->part_count; part++) {
        const char *name = variable->parts[part].name;
        uint64_t offset = 0;
        const ls_status status = find(file, name, variable, &offset, err);
        if (status == LS_DAMAGED)
            return ls_fail(err, LS_CONFLICT, "{file:%s} has no tensor '%s' of %zu by %zu",
                           file->path, name, variable->rows, variable->columns);
        if (status != LS_OK) return status;
    }
    return LS_OK;
}

ls_status ls_checkpoint_check(const ls_tensor_file *file, const ls_graph *graph, bool exactly,
                              ls_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        LS_TRY(ls_checkpoint_check_variable(file, ls_graph_variable_at(graph, i), err));
        count += ls_graph_variable_at(graph, i)->part_count;
    }
    const size_t stored = json_object_size(file->header) - 1;
    if (!exactly || stored == count) return LS_OK;
    return ls_fail(err, LS_CONFLICT, "{file:%s} has %zu tensors, and the model %zu", file->path,
                   stored, count);
}

json_t *ls_weights_describe(const ls_weights *weights)
{
    json_t *list = json_array();
    for (size_t i = 0; i < weights->count; i++) {
        const ls_variable_spec *variable = weights->variables[i].variable;
        list = ls_json_push(
            list, json_pack("{ss so}", "name", variable->name, "shape", shape_of(variable)));
    }
    return list;
}

typedef struct source {
    const ls_tensor_file *file;
    uint64_t offset;
} source;

static ls_status read_block(void *context, const ls_variable_block *piece, ls_error *err)
{
    source *from = context;
    const size_t size = piece->count * sizeof(float);
    LS_TRY(ls_tensor_file_read(from->file, from->offset, piece->values, size, err));
    from->offset += size;
    return ls_variable_block_put(piece, err);
}

ls_status ls_checkpoint_restore(const ls_tensor_file *file, bool serving, ls_weights *weights,
                                ls_error *err)
{
    for (ls_variable_buffer *buffer = weights->variables;
         buffer < weights->variables + weights->count; buffer++) {
        for (size_t part = 0; part < buffer->variable->part_count; part++) {
            const char *name = buffer->variable->parts[part].name;
            if (serving && buffer->variable->part_count == 1) {
                const char *average = ls_arena_format(&weights->arena, "%s/" LS_AVERAGE_PART, name);
                if (!average ||
                    (json_object_get(file->header, average) && !ls_weights_find(weights, average)))
                    name = average;
            }
            source from = {file, 0};
            LS_TRY(find(file, name, buffer->variable, &from.offset, err));
            if (!ls_file_tables_bind(buffer, from.offset))
                LS_TRY(visit_blocks(buffer, part, read_block, &from, err));
        }
    }
    LS_TRY(ls_tensor_file_check_unchanged(file, err));
    return ls_weights_settle(weights, err);
}

static ls_status hash_block(void *checksum, const ls_variable_block *piece, ls_error *err)
{
    LS_TRY(ls_variable_block_get(piece, err));
    ls_checksum_add(checksum, piece->values, piece->count * sizeof(float));
    return LS_OK;
}

ls_status ls_weights_digest(const ls_weights *weights, ls_digest *out, ls_error *err)
{
    ls_checksum checksum;
    ls_checksum_start(&checksum);
    for (size_t i = 0; i < weights->count; i++) {
        const ls_variable_spec *variable = weights->variables[i].variable;
        const uint64_t shape[] = {variable->rows, variable->columns};
        ls_checksum_add(&checksum, variable->name, strlen(variable->name) + 1);
        ls_checksum_add(&checksum, shape, sizeof shape);
        LS_TRY(visit_blocks(&weights->variables[i], variable->serving_part, hash_block, &checksum,
                            err));
    }
    *out = ls_checksum_finish(&checksum);
    return LS_OK;
}
