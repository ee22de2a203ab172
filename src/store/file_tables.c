#include "store/file_tables.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* A table's `number` is its offset in the file. */
typedef struct file_tables {
    ls_param_store store;
    ls_tensor_file file; /* with no header */
    char path[];
} file_tables;

static ls_status add(ls_param_store *self, const ls_graph *graph, ls_variable_buffer *added,
                     size_t count, ls_error *err)
{
    (void)self, (void)graph, (void)err;
    for (size_t i = 0; i < count; i++)
        added[i].partition = (ls_partition){.rows = added[i].variable->rows, .count = 1};
    return LS_OK;
}

static ls_status read_rows(const ls_tensor_file *file, const ls_variable_buffer *buffer,
                           ls_range rows, float *values, ls_error *err)
{
    const size_t size = buffer->variable->columns * sizeof(float);
    return ls_file_read_at(file->descriptor, file->path, buffer->number + rows.first * size, values,
                           rows.count * size, err);
}

static ls_status get(ls_param_store *self, const ls_variable_buffer *buffer, size_t part,
                     ls_range rows, float *values, ls_error *err)
{
    (void)part; /* a loaded model has only one */
    const ls_tensor_file *file = &((file_tables *)self)->file;
    const ls_status status = read_rows(file, buffer, rows, values, err);
    LS_TRY(ls_tensor_file_check_unchanged(file, err));
    return status;
}

static ls_status request(ls_param_store *self, const ls_pulled_vars *pulled_vars, ls_error *err)
{
    (void)self, (void)pulled_vars, (void)err;
    return LS_OK;
}

static ls_status receive(ls_param_store *self, const ls_pulled_vars *pulled_vars, ls_error *err)
{
    const ls_tensor_file *file = &((file_tables *)self)->file;
    ls_status status = LS_OK;
    for (const ls_pulled_var *pulled = pulled_vars->list;
         pulled < pulled_vars->list + pulled_vars->count; pulled++)
        for (size_t place = 0; status == LS_OK && place < pulled->gathered->count; place++)
            status = read_rows(
                file, pulled->buffer, (ls_range){(size_t)pulled->gathered->rows[place], 1},
                pulled->gathered->values + place * pulled->buffer->variable->columns, err);
    LS_TRY(ls_tensor_file_check_unchanged(file, err));
    return status;
}

static const ls_param_store_calls calls = {
    .add = add, .get = get, .request = request, .receive = receive};

ls_status ls_file_tables_open(const ls_tensor_file *file, ls_param_store **out, ls_error *err)
{
    const size_t size = strlen(file->path) + 1;
    file_tables *self = malloc(sizeof *self + size);
    if (!self) return ls_fail_memory(err);
    *self = (file_tables){.store = {&calls},
                          .file = {.path = self->path,
                                   .descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0),
                                   .stamp = file->stamp}};
    memcpy(self->path, file->path, size);
    *out = &self->store;
    return self->file.descriptor < 0 ? ls_system_error(err, "read", file->path) : LS_OK;
}

void ls_file_tables_close(ls_param_store *store)
{
    file_tables *self = (file_tables *)store;
    if (self && self->file.descriptor >= 0) (void)close(self->file.descriptor);
    free(self);
}

bool ls_file_tables_bind(ls_variable_buffer *buffer, uint64_t offset)
{
    if (!buffer->store || buffer->store->calls != &calls) return false;
    buffer->number = offset;
    return true;
}
