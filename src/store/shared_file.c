/* Shares a checkpoint that only rank 0 can open with the other workers. */
#include <stdlib.h>

#include "comm/collective/small_collectives.h"
#include "store/safetensors.h"

static ls_status make_copy(ls_comm *comm, json_t *facts, ls_tensor_file **out, ls_error *err)
{
    const char *path = NULL;
    json_int_t data_start = 0, size = 0;
    json_t *header = NULL, *description = NULL;
    if (json_unpack(facts, "[sIIoo]", &path, &data_start, &size, &header, &description) != 0 ||
        data_start < 0 || size < data_start)
        return ls_fail_malformed(err, ls_comm_name(comm, 0));
    *out = calloc(1, sizeof **out);
    if (!*out) return ls_fail_memory(err);
    **out = (ls_tensor_file){.path = strdup(path),
                             .descriptor = -1,
                             .data_start = (uint64_t)data_start,
                             .size = (uint64_t)size,
                             .header = json_incref(header),
                             .description = json_incref(description)};
    return (*out)->path ? LS_OK : ls_fail_memory(err);
}

ls_status ls_tensor_file_share(ls_comm *comm, ls_tensor_file **file, ls_error *err)
{
    if (!comm) return LS_OK;
    json_t *facts = NULL;
    if (*file) {
        ls_error path; /* as text that JSON can hold */
        ls_error_set(&path, LS_OK, "%s", (*file)->path);
        facts = json_pack("[sIIOO]", path.message, (json_int_t)(*file)->data_start,
                          (json_int_t)(*file)->size, (*file)->header, (*file)->description);
        if (!facts) return ls_fail_memory(err);
    }
    ls_status status = ls_comm_broadcast_json(comm, &facts, err);
    if (status == LS_OK && facts && !ls_comm_is_leader(comm))
        status = make_copy(comm, facts, file, err);
    if (*file) (*file)->comm = comm;
    json_decref(facts);
    return status;
}

ls_status ls_tensor_file_read(const ls_tensor_file *file, uint64_t offset, void *bytes, size_t size,
                              ls_error *err)
{
    if (ls_comm_is_leader(file->comm))
        LS_TRY(ls_file_read_at(file->descriptor, file->path, offset, bytes, size, err));
    return file->comm ? ls_comm_broadcast(file->comm, 0, bytes, size, err) : LS_OK;
}
