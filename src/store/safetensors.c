#include "store/safetensors.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "comm/collective/small_collectives.h"
#include "remote/fetch.h"
#include "remote/files.h"

/* The header starts with these bytes and the checksum's digits, so a reader can verify a file
 * before it parses anything. The checksum covers the header's length, and all after the digits. */
static const char opening[] = "{\"__metadata__\":{\"lockstep_checksum\":\"";

enum {
    LENGTH_SIZE = 8,
    DIGITS_AT = LENGTH_SIZE + sizeof opening - 1,
    COVERED_FROM = DIGITS_AT + LS_CHECKSUM_DIGITS,
    CHUNK = 1 << 18
};

ls_status ls_tensor_writer_declare(ls_tensor_writer *writer, const char *name, json_t *shape,
                                   size_t count, ls_error *err)
{
    const uint64_t start = writer->declared;
    writer->declared += count * sizeof(float);
    writer->tensors =
        ls_json_put(writer->tensors ? writer->tensors : json_object(), name,
                    json_pack("{ss so s[II]}", "dtype", "F32", "shape", shape, "data_offsets",
                              (json_int_t)start, (json_int_t)writer->declared));
    return writer->tensors ? LS_OK : ls_fail_memory(err);
}

static ls_status append(ls_tensor_writer *writer, const void *bytes, size_t size, ls_error *err)
{
    LS_TRY(ls_atomic_file_write_at(writer->atomic_file, writer->offset, bytes, size, err));
    writer->offset += size;
    ls_checksum_add(&writer->checksum, bytes, size);
    return LS_OK;
}

static char *header_text(json_t *tensors, const json_t *description)
{
    char version[16], blank[LS_CHECKSUM_DIGITS + 1] = "";
    (void)snprintf(version, sizeof version, "%d", LS_FORMAT_VERSION);
    memset(blank, '0', LS_CHECKSUM_DIGITS);
    char *described = json_dumps(description, JSON_COMPACT);
    json_t *header = json_pack("{s{ss ss ss}}", "__metadata__", "lockstep_checksum", blank,
                               "lockstep_format", version, "lockstep", described);
    char *text = json_object_update(header, tensors) == 0 ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    free(described);
    return text;
}

static ls_status check_header_size(size_t size, ls_error *err)
{
    if (size <= LS_LONGEST_HEADER) return LS_OK;
    return ls_fail(err, LS_UNSUPPORTED,
                   "the vocabularies need more than the 100 MB that a checkpoint's header holds; "
                   "leave out the largest with --ignore, give it a hash column, or retrain with a "
                   "lower --max-vocabulary");
}

ls_status ls_tensor_writer_check_header(const ls_tensor_writer *writer, const json_t *description,
                                        size_t spare, ls_error *err)
{
    char *text = header_text(writer->tensors, description);
    const ls_status status =
        text ? check_header_size(strlen(text) + spare, err) : ls_fail_memory(err);
    free(text);
    return status;
}

static ls_status write_header(ls_tensor_writer *writer, const char *text, ls_error *err)
{
    const size_t length = strlen(text), skipped = COVERED_FROM - LENGTH_SIZE;
    const uint64_t padded = ls_round_up(length, 8);
    assert(strncmp(text, opening, sizeof opening - 1) == 0);
    LS_TRY(check_header_size(padded, err));
    ls_checksum_start(&writer->checksum);
    LS_TRY(append(writer, &padded, LENGTH_SIZE, err));
    LS_TRY(ls_atomic_file_write_at(writer->atomic_file, LENGTH_SIZE, text, skipped, err));
    writer->offset = COVERED_FROM;
    LS_TRY(append(writer, text + skipped, length - skipped, err));
    return append(writer, "       ", padded - length, err);
}

ls_status ls_tensor_writer_begin(ls_tensor_writer *writer, ls_atomic_file *atomic_file,
                                 const json_t *description, ls_error *err)
{
    writer->atomic_file = atomic_file;
    char *text = header_text(writer->tensors, description);
    const ls_status status = text ? write_header(writer, text, err) : ls_fail_memory(err);
    free(text);
    return status;
}

ls_status ls_tensor_writer_add(ls_tensor_writer *writer, const float *values, size_t count,
                               ls_error *err)
{
    return append(writer, values, count * sizeof *values, err);
}

ls_status ls_tensor_writer_commit(ls_tensor_writer *writer, ls_error *err)
{
    const ls_digest digest = ls_checksum_finish(&writer->checksum);
    LS_TRY(ls_atomic_file_write_at(writer->atomic_file, DIGITS_AT, digest.hex, LS_CHECKSUM_DIGITS,
                                   err));
    return ls_atomic_file_commit(writer->atomic_file, err);
}

void ls_tensor_writer_release(ls_tensor_writer *writer)
{
    json_decref(writer->tensors);
}

static ls_status damaged(const ls_tensor_file *file, const char *how, ls_error *err)
{
    return ls_fail(err, LS_DAMAGED, "{file:%s} is damaged: %s", file->path, how);
}

static ls_status verify_checksum(const ls_tensor_file *file, const char *start, ls_error *err)
{
    char *chunk = malloc(CHUNK);
    ls_status status = chunk ? LS_OK : ls_fail_memory(err);
    ls_checksum checksum;
    ls_checksum_start(&checksum);
    ls_checksum_add(&checksum, start, LENGTH_SIZE);
    for (uint64_t at = COVERED_FROM; status == LS_OK && at < file->size; at += CHUNK) {
        const size_t size = ls_min(CHUNK, file->size - at);
        status = ls_file_read_at(file->descriptor, file->path, at, chunk, size, err);
        if (status == LS_OK) ls_checksum_add(&checksum, chunk, size);
    }
    free(chunk);
    if (status != LS_OK ||
        memcmp(ls_checksum_finish(&checksum).hex, start + DIGITS_AT, LS_CHECKSUM_DIGITS) == 0)
        return status;
    return damaged(file, "its checksum does not match, so it was cut short or altered", err);
}

/* Jansson calls a failed allocation a syntax error at times, and a caller must not set a sound file
 * aside as damaged. Text that passed the checksum is known to parse. */
static ls_status parse(const ls_tensor_file *file, const char *text, size_t length, json_t **out,
                       ls_error *err)
{
    json_error_t mistake;
    *out = text ? json_loadb(text, length, 0, &mistake) : NULL;
    if (json_is_object(*out)) return LS_OK;
    return ls_fail(err, LS_UNSUPPORTED, "cannot read the header of {file:%s}: %s", file->path,
                   text && !*out ? mistake.text : "it is not one that lockstep wrote");
}

static ls_status read_header(ls_tensor_file *file, size_t length, ls_error *err)
{
    char *text = malloc(length + 1);
    if (!text) return ls_fail_memory(err);
    ls_status status =
        ls_file_read_at(file->descriptor, file->path, LENGTH_SIZE, text, length, err);
    if (status == LS_OK) status = parse(file, text, length, &file->header, err);
    free(text);
    if (status != LS_OK) return status;

    const json_t *metadata = json_object_get(file->header, "__metadata__");
    const char *version = ls_json_text(metadata, "lockstep_format");
    const long number = version ? strtol(version, NULL, 10) : 0;
    if (number < 1 || number > LS_FORMAT_VERSION)
        return ls_fail(
            err, LS_UNSUPPORTED,
            "{file:%s} has format %.20s, and this release reads up to %d; use a newer lockstep",
            file->path, version ? version : "unknown", LS_FORMAT_VERSION);
    const json_t *described = json_object_get(metadata, "lockstep");
    return parse(file, json_string_value(described), json_string_length(described),
                 &file->description, err);
}

/* The tensors must lie end to end and fill the file, so no header can ask for more memory than the
 * file's own size, even one whose checksum was made to match. */
static ls_status check_layout(const ls_tensor_file *file, ls_error *err)
{
    json_int_t reached = 0;
    bool sound = true;
    for (void *each = json_object_iter(file->header); each;
         each = json_object_iter_next(file->header, each)) {
        if (strcmp(json_object_iter_key(each), "__metadata__") == 0) continue;
        const json_t *offsets = json_object_get(json_object_iter_value(each), "data_offsets");
        const json_int_t end = json_integer_value(json_array_get(offsets, 1));
        sound &= json_integer_value(json_array_get(offsets, 0)) == reached && end >= reached;
        reached = end;
    }
    if (sound && (uint64_t)reached == file->size - file->data_start) return LS_OK;
    return damaged(file, "the sizes of its tensors do not add up to its own", err);
}

static ls_status read_file(ls_tensor_file *file, bool verify, ls_error *err)
{
    struct stat facts;
    if (fstat(file->descriptor, &facts) != 0) return ls_system_error(err, "read", file->path);
    file->size = (uint64_t)facts.st_size;
    char start[COVERED_FROM] = "";
    if (file->size >= sizeof start)
        LS_TRY(ls_file_read_at(file->descriptor, file->path, 0, start, sizeof start, err));
    if (memcmp(start + LENGTH_SIZE, opening, sizeof opening - 1) != 0)
        return ls_fail(err, LS_DAMAGED, "{file:%s} is damaged, or is not a lockstep checkpoint",
                       file->path);

    file->stamp.modified = facts.st_mtim;
    memcpy(file->stamp.checksum, start + DIGITS_AT, LS_CHECKSUM_DIGITS);
    uint64_t length = 0;
    memcpy(&length, start, sizeof length);
    if (length > LS_LONGEST_HEADER || length > file->size - LENGTH_SIZE)
        return damaged(file, "it ends inside its header", err);
    file->data_start = LENGTH_SIZE + length;
    if (verify) LS_TRY(verify_checksum(file, start, err));
    LS_TRY(read_header(file, length, err));
    return verify ? check_layout(file, err) : LS_OK;
}

ls_status ls_tensor_file_adopt(int descriptor, const char *path, bool verify, ls_tensor_file **out,
                               ls_error *err)
{
    *out = NULL;
    ls_tensor_file *file = calloc(1, sizeof *file);
    if (!file) {
        (void)close(descriptor);
        return ls_fail_memory(err);
    }
    *file = (ls_tensor_file){.path = strdup(path), .descriptor = descriptor};
    const ls_status status = file->path ? read_file(file, verify, err) : ls_fail_memory(err);
    if (status == LS_OK)
        *out = file;
    else
        ls_tensor_file_close(file);
    return status;
}

ls_status ls_tensor_file_open(const char *path, bool verify, ls_tensor_file **out, ls_error *err)
{
    *out = NULL;
    int descriptor = -1;
    LS_TRY(ls_open_for_reading(path, &descriptor, err));
    return ls_tensor_file_adopt(descriptor, ls_public_name_of(path).text, verify, out, err);
}

ls_status ls_tensor_file_open_memory(const ls_atomic_file *memory, ls_tensor_file **out,
                                     ls_error *err)
{
    *out = NULL;
    const int descriptor = fcntl(ls_atomic_file_descriptor(memory), F_DUPFD_CLOEXEC, 0);
    return descriptor < 0 ? ls_system_error(err, "read", LS_IN_MEMORY)
                          : ls_tensor_file_adopt(descriptor, LS_IN_MEMORY, true, out, err);
}

void ls_tensor_file_close(ls_tensor_file *file)
{
    if (!file) return;
    if (file->descriptor >= 0) (void)close(file->descriptor);
    json_decref(file->header);
    json_decref(file->description);
    free(file->path);
    free(file);
}

/* The time alone can be too coarse, or be set back by whatever copies. */
ls_status ls_tensor_file_check_unchanged(const ls_tensor_file *file, ls_error *err)
{
    if (file->descriptor < 0) return LS_OK;
    struct stat facts;
    char checksum[LS_CHECKSUM_DIGITS];
    if (fstat(file->descriptor, &facts) != 0) return ls_system_error(err, "read", file->path);
    if (facts.st_mtim.tv_sec == file->stamp.modified.tv_sec &&
        facts.st_mtim.tv_nsec == file->stamp.modified.tv_nsec &&
        ls_file_read_at(file->descriptor, file->path, DIGITS_AT, checksum, sizeof checksum, NULL) ==
            LS_OK &&
        memcmp(checksum, file->stamp.checksum, sizeof checksum) == 0)
        return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "{file:%s} was overwritten while it was in use; load it again, and replace a "
                   "model's file by a rename, as mv and 'lockstep export' do",
                   file->path);
}

ls_status ls_tensor_file_find(const ls_tensor_file *file, const char *name, const json_t *shape,
                              uint64_t *offset, ls_error *err)
{
    const json_t *entry = json_object_get(file->header, name);
    const json_t *offsets = json_object_get(entry, "data_offsets");
    const uint64_t start = (uint64_t)json_integer_value(json_array_get(offsets, 0));
    const uint64_t end = (uint64_t)json_integer_value(json_array_get(offsets, 1));
    uint64_t size = sizeof(float);
    for (size_t i = 0; i < json_array_size(shape); i++)
        if (__builtin_mul_overflow(size, json_integer_value(json_array_get(shape, i)), &size))
            size = UINT64_MAX;
    *offset = file->data_start + start;
    if (ls_json_text_is(entry, "dtype", "F32") &&
        json_equal(json_object_get(entry, "shape"), shape) && start <= end && end - start == size &&
        end <= file->size - file->data_start)
        return LS_OK;
    return ls_fail(err, LS_DAMAGED,
                   "{file:%s} is damaged: tensor '%s' is absent or has the wrong size", file->path,
                   name);
}

static bool is_tensor_object(const char *url)
{
    const size_t size = LENGTH_SIZE + sizeof opening - 1;
    ls_buffer start = {0};
    const bool ours =
        ls_object_peek(url, size, (ls_haste){0}, &start, &(ls_object_facts){0}, NULL) == LS_OK &&
        start.size == size &&
        memcmp((const char *)start.data + LENGTH_SIZE, opening, sizeof opening - 1) == 0;
    ls_buffer_release(&start);
    return ours;
}

bool ls_is_tensor_file(const char *path)
{
    if (ls_is_url(path)) return is_tensor_object(path);
    /* Reading a pipe would take its first bytes from whoever reads it next. */
    if (!ls_is_plain_file(path)) return false;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    char start[sizeof opening - 1];
    const ls_status status =
        ls_file_read_at(descriptor, path, LENGTH_SIZE, start, sizeof start, NULL);
    (void)close(descriptor);
    return status == LS_OK && memcmp(start, opening, sizeof start) == 0;
}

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
        facts =
            json_pack("[oIIOO]", ls_json_printable((*file)->path), (json_int_t)(*file)->data_start,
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
