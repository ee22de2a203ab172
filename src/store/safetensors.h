/* Safetensors files of float32 tensors, with our description and a checksum in their metadata.
 * docs/reference/checkpoints.md gives the format. */
#ifndef LS_STORE_SAFETENSORS_H
#define LS_STORE_SAFETENSORS_H

#include <time.h>

#include "base/checksum.h"
#include "base/json.h"
#include "base/os/file.h"
#include "comm/collective/communicator.h"

enum { LS_FORMAT_VERSION = 3, LS_LONGEST_HEADER = 100000000 /* the format's own limit */ };

/* What messages call a file that has no path. */
#define LS_IN_MEMORY "the model in memory"

/* The values follow in the order in which the tensors were declared. Starts as {0}. */
typedef struct ls_tensor_writer {
    ls_checksum checksum;
    json_t *tensors;
    uint64_t declared, offset;
    ls_atomic_file *atomic_file; /* borrowed */
} ls_tensor_writer;

/* `shape` is taken over. */
ls_status ls_tensor_writer_declare(ls_tensor_writer *writer, const char *name, json_t *shape,
                                   size_t count, ls_error *err);

/* Refuses a header that would leave the format's limit less than `spare` bytes. */
ls_status ls_tensor_writer_check_header(const ls_tensor_writer *writer, const json_t *description,
                                        size_t spare, ls_error *err);
ls_status ls_tensor_writer_begin(ls_tensor_writer *writer, ls_atomic_file *atomic_file,
                                 const json_t *description, ls_error *err);
ls_status ls_tensor_writer_add(ls_tensor_writer *writer, const float *values, size_t count,
                               ls_error *err);
ls_status ls_tensor_writer_commit(ls_tensor_writer *writer, ls_error *err);
void ls_tensor_writer_release(ls_tensor_writer *writer);

/* What tells that a file was written to in place. */
typedef struct ls_file_stamp {
    struct timespec modified;
    char checksum[LS_CHECKSUM_DIGITS];
} ls_file_stamp;

typedef struct ls_tensor_file {
    char *path;
    int descriptor;
    uint64_t data_start, size;
    json_t *header, *description;
    ls_comm *comm;       /* if it is shared, only the first task has the descriptor */
    ls_file_stamp stamp; /* from before it was verified */
} ls_tensor_file;

/* Takes a path or a URL. Unless `verify` is false, this reads the whole file against its checksum.
 */
ls_status ls_tensor_file_open(const char *path, bool verify, ls_tensor_file **out, ls_error *err);

/* The same for a descriptor, which it takes over. `path` is only for messages. */
ls_status ls_tensor_file_adopt(int descriptor, const char *path, bool verify, ls_tensor_file **out,
                               ls_error *err);

/* The same for a file in memory, which stays the caller's. */
ls_status ls_tensor_file_open_memory(const ls_atomic_file *memory, ls_tensor_file **out,
                                     ls_error *err);
void ls_tensor_file_close(ls_tensor_file *file);

/* Call it after reading: it fails unless the bytes were those of the file that was opened. */
ls_status ls_tensor_file_check_unchanged(const ls_tensor_file *file, ls_error *err);

/* Collective, unless the communicator is NULL. Gives the others the first task's file, which may be
 * NULL. Reading it is then collective too. */
ls_status ls_tensor_file_share(ls_comm *comm, ls_tensor_file **file, ls_error *err);
ls_status ls_tensor_file_read(const ls_tensor_file *file, uint64_t offset, void *bytes, size_t size,
                              ls_error *err);

/* Where a tensor's values start in the file. It must exist, with exactly this shape. */
ls_status ls_tensor_file_find(const ls_tensor_file *file, const char *name, const json_t *shape,
                              uint64_t *offset, ls_error *err);

/* Whether the file starts as ours do. */
bool ls_is_tensor_file(const char *path);

#endif
