#include "import/tensorflow/bundle.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/crc32c.h"
#include "base/os/file.h"
#include "base/text/text.h"

/* The .index file is a LevelDB table. A visitor's key is valid during the call, and the value as
 * long as the arena. */
typedef ls_status leveldb_visitor(void *context, ls_text key, ls_proto value, ls_error *err);

enum { FOOTER = 48, TRAILER = 5, LONGEST_KEY = 4096, LARGEST_FILE = 1 << 30 };
static const uint64_t magic = 0xdb4775248b80fb57;

#define damaged(err, ...) ls_fail(err, LS_DAMAGED, __VA_ARGS__)

typedef struct table {
    const unsigned char *bytes;
    size_t size;        /* without the footer */
    uint64_t next_data; /* blocks follow each other, so no byte is unchecked or read twice */
    uint64_t key_budget;
    leveldb_visitor *visit;
    void *context;
} table;

/* Opens the block that the handle points to, which must start at `*at`, and moves that past it. */
static ls_status open_block(const table *in, ls_proto *handle, uint64_t *at, ls_proto *entries,
                            ls_error *err)
{
    const uint64_t offset = ls_proto_varint(handle), size = ls_proto_varint(handle);
    ls_proto rest = {.next = in->bytes, .left = in->size};
    (void)ls_proto_take(&rest, offset);
    const ls_proto block = ls_proto_take(&rest, size);
    const uint64_t compression = ls_proto_fixed(&rest, 1), crc = ls_proto_fixed(&rest, 4);
    if (handle->failed || rest.failed || offset != *at || size < 4)
        return damaged(err, "a block is out of place");
    if (crc != ls_crc_masked(ls_crc32c(0, block.next, size + 1)))
        return damaged(err, "a block fails its checksum");
    if (compression != 0)
        return ls_fail(err, LS_UNSUPPORTED, "the index is compressed, as no Estimator's is");
    *at = offset + size + TRAILER;
    const uint64_t restarts =
        ls_proto_fixed(&(ls_proto){.next = block.next + size - 4, .left = 4}, 4);
    if (restarts >= size / 4) return damaged(err, "a block is malformed");
    *entries = (ls_proto){.next = block.next, .left = size - 4 * (restarts + 1)};
    return LS_OK;
}

static ls_status visit_entries(table *in, ls_proto entries, leveldb_visitor *visit, void *context,
                               ls_error *err)
{
    char key[LONGEST_KEY];
    for (size_t length = 0; entries.left > 0;) {
        const uint64_t shared = ls_proto_varint(&entries), added = ls_proto_varint(&entries),
                       size = ls_proto_varint(&entries);
        const ls_proto ending = ls_proto_take(&entries, added),
                       value = ls_proto_take(&entries, size);
        if (entries.failed || shared > length || added > LONGEST_KEY - shared ||
            shared + added > in->key_budget)
            return damaged(err, "an entry is malformed");
        if (added > 0) memcpy(key + shared, ending.next, added);
        length = shared + added;
        in->key_budget -= length;
        LS_TRY(visit(context, (ls_text){key, length}, value, err));
    }
    return LS_OK;
}

static ls_status visit_block(void *context, ls_text key, ls_proto handle, ls_error *err)
{
    (void)key;
    table *in = context;
    ls_proto entries = {0};
    LS_TRY(open_block(in, &handle, &in->next_data, &entries, err));
    return visit_entries(in, entries, in->visit, in->context, err);
}

static ls_status visit_table(table *in, ls_error *err)
{
    ls_proto footer = {.next = in->bytes + in->size, .left = FOOTER}, index = {0};
    ls_proto handles = ls_proto_take(&footer, FOOTER - sizeof magic), first = handles;
    if (ls_proto_fixed(&footer, sizeof magic) != magic)
        return damaged(err, "it is cut short, or is not the index of a checkpoint");
    const uint64_t data_end = ls_proto_varint(&first);
    uint64_t at = data_end;
    /* The first is the index of filters, which reading in order does not need. */
    LS_TRY(open_block(in, &handles, &at, &index, err));
    LS_TRY(open_block(in, &handles, &at, &index, err));
    while (handles.left > 0)
        if (ls_proto_fixed(&handles, 1) != 0) return damaged(err, "its footer is malformed");
    LS_TRY(visit_entries(in, index, visit_block, in, err));
    return at == in->size && in->next_data == data_end ? LS_OK
                                                       : damaged(err, "a block is out of place");
}

static ls_status read_file(int file, const char *path, ls_arena *arena, table *in, ls_error *err)
{
    struct stat facts;
    if (fstat(file, &facts) != 0) return ls_system_error(err, "read", path);
    if (!S_ISREG(facts.st_mode) || facts.st_size < FOOTER || facts.st_size > LARGEST_FILE)
        return damaged(err, "it is cut short, or is not the index of a checkpoint");
    const size_t size = (size_t)facts.st_size;
    unsigned char *bytes = LS_NEW(arena, unsigned char, size);
    if (!bytes) return ls_fail_memory(err);
    in->bytes = bytes;
    in->size = size - FOOTER;
    /* Keys share their beginnings, but one in 16 is written in full. */
    in->key_budget = 32 * (uint64_t)size;
    return ls_file_read_at(file, path, 0, bytes, size, err);
}

/* Visits each entry, in the file's order. A change to any byte gives LS_DAMAGED, with a message
 * that does not name the file. */
static ls_status read_leveldb_table(const char *path, ls_arena *arena, leveldb_visitor *visit,
                                    void *context, ls_error *err)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return ls_system_error(err, "open", path);
    table in = {.visit = visit, .context = context};
    const ls_status status = read_file(file, path, arena, &in, err);
    (void)close(file);
    return status == LS_OK && in.bytes ? visit_table(&in, err) : status;
}

enum { MOST_FILES = 99999, CHUNK = 1 << 18 };

/* The fields of TensorFlow's BundleHeaderProto and BundleEntryProto. */
enum { HEADER_FILES = 1, HEADER_BIG_ENDIAN };
enum { ENTRY_TYPE = 1, ENTRY_SHAPE, ENTRY_FILE, ENTRY_OFFSET, ENTRY_SIZE, ENTRY_CRC, ENTRY_SLICE };

#define malformed(err, name) ls_fail(err, LS_DAMAGED, "the entry of '%s' is malformed", name)

typedef struct entry {
    ls_bundle_tensor tensor;
    ls_bundle_piece whole;
    ls_proto message;
    size_t slice_count;
} entry;

typedef struct index_reader {
    ls_bundle *bundle;
    ls_dictionary keys;
    ls_buffer entries; /* in the order of the keys */
} index_reader;

static ls_status read_header(ls_bundle *bundle, ls_proto message, ls_error *err)
{
    for (ls_proto_field field; ls_proto_next(&message, &field);) {
        if (field.number == HEADER_FILES) bundle->file_count = field.value;
        if (field.number == HEADER_BIG_ENDIAN && field.value != 0)
            return ls_fail(err, LS_UNSUPPORTED, "a big-endian machine wrote it");
    }
    return message.failed ? ls_fail(err, LS_DAMAGED, "its header is malformed") : LS_OK;
}

static bool read_shape(ls_proto shape, ls_bundle_tensor *tensor)
{
    for (ls_proto axis; ls_proto_next_of(&shape, 2, &axis);) {
        tensor->rank++;
        tensor->rows = tensor->columns;
        tensor->columns = 0;
        for (ls_proto_field field; ls_proto_next(&axis, &field);)
            if (field.number == 1) tensor->columns = field.value;
        if (axis.failed || tensor->columns > INT64_MAX) return false;
    }
    return !shape.failed;
}

static ls_status add_entry(void *context, ls_text key, ls_proto message, ls_error *err)
{
    index_reader *in = context;
    if (key.length == 0) return read_header(in->bundle, message, err);
    const char *name = ls_arena_text(&in->bundle->arena, key.bytes, key.length);
    const int32_t number = ls_dictionary_add(&in->keys, key);
    if (!name || number < 0) return ls_fail_memory(err);
    entry made = {.tensor = {.name = name, .rows = 1, .columns = 1}, .message = message};
    bool sound = (size_t)number == in->entries.size / sizeof made &&
                 (!*name || ls_utf8_valid_length(name, strlen(name)) == key.length);
    for (ls_proto_field field; ls_proto_next(&message, &field);) {
        if (field.number == ENTRY_TYPE) made.tensor.type = field.value;
        if (field.number == ENTRY_SHAPE) sound &= read_shape(field.bytes, &made.tensor);
        if (field.number == ENTRY_FILE) made.whole.file = field.value;
        if (field.number == ENTRY_OFFSET) made.whole.offset = field.value;
        if (field.number == ENTRY_SIZE) made.whole.size = field.value;
        if (field.number == ENTRY_CRC) made.whole.crc = (uint32_t)field.value;
        made.slice_count += field.number == ENTRY_SLICE;
    }
    if (!sound || message.failed) return malformed(err, name);
    made.whole.rows.count = made.tensor.rows;
    made.whole.columns.count = made.tensor.columns;
    return ls_buffer_append(&in->entries, &made, sizeof made) ? LS_OK : ls_fail_memory(err);
}

/* TensorFlow's ordered code: the fewest bytes that hold the number after as many inverted bits. */
static bool append_ordered(ls_buffer *key, int64_t number)
{
    unsigned size = 1;
    while (size < 8 && number >= INT64_C(1) << (7 * size - 1))
        size++;
    const uint64_t code = (uint64_t)number ^ ((UINT64_C(1) << size) - 1) << 7 * size;
    unsigned char bytes[8];
    for (unsigned i = 0; i < size; i++)
        bytes[i] = (unsigned char)(code >> 8 * (size - 1 - i));
    return ls_buffer_append(key, bytes, size);
}

/* Reads where a slice lies in its tensor, and makes the key of its own entry. */
static ls_status read_slice(const ls_bundle_tensor *tensor, ls_proto slice, ls_range place[2],
                            ls_buffer *key, ls_error *err)
{
    const unsigned char after_name[] = {0, 1, 1, (unsigned char)tensor->rank};
    bool whole = ls_buffer_append(key, "", 1) &&
                 ls_buffer_append(key, tensor->name, strlen(tensor->name)) &&
                 ls_buffer_append(key, after_name, sizeof after_name);
    size_t axis = 2 - tensor->rank;
    for (ls_proto extent; ls_proto_next_of(&slice, 1, &extent);) {
        if (axis == 2) return malformed(err, tensor->name);
        const size_t size = place[axis].count;
        uint64_t start = 0, length = UINT64_MAX; /* all */
        for (ls_proto_field field; ls_proto_next(&extent, &field);)
            if (field.number <= 2) *(field.number == 1 ? &start : &length) = field.value;
        place[axis] = (ls_range){start, length == UINT64_MAX ? size : length};
        if (extent.failed || start > size || place[axis++].count > size - start)
            return malformed(err, tensor->name);
        whole =
            whole && append_ordered(key, (int64_t)start) && append_ordered(key, (int64_t)length);
    }
    if (slice.failed || axis != 2) return malformed(err, tensor->name);
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status add_piece(ls_bundle_tensor *tensor, ls_bundle_piece piece, ls_error *err)
{
    uint64_t size = tensor->type == LS_BUNDLE_INT64 ? 8 : 4;
    if (__builtin_mul_overflow(size, piece.rows.count, &size) ||
        __builtin_mul_overflow(size, piece.columns.count, &size) || size != piece.size)
        return malformed(err, tensor->name);
    piece.name = tensor->name;
    tensor->pieces[tensor->piece_count++] = piece;
    return LS_OK;
}

static ls_status add_slice(const index_reader *in, ls_bundle_tensor *tensor, ls_proto slice,
                           ls_error *err)
{
    ls_range place[2] = {{0, tensor->rows}, {0, tensor->columns}};
    ls_buffer key = {0};
    const ls_status status = read_slice(tensor, slice, place, &key, err);
    const int32_t found =
        status == LS_OK ? ls_dictionary_find(&in->keys, (ls_text){key.data, key.size}) : -1;
    ls_buffer_release(&key);
    if (status != LS_OK) return status;
    if (found < 0) return ls_fail(err, LS_DAMAGED, "a slice of '%s' is missing", tensor->name);
    ls_bundle_piece piece = ((const entry *)in->entries.data)[found].whole;
    piece.rows = place[0];
    piece.columns = place[1];
    return add_piece(tensor, piece, err);
}

static ls_status add_tensor(const index_reader *in, entry from, ls_error *err)
{
    ls_bundle_tensor *tensor = &in->bundle->tensors[in->bundle->count++];
    *tensor = from.tensor;
    if (tensor->rank > 2 || (tensor->type != LS_BUNDLE_FLOAT32 && tensor->type != LS_BUNDLE_INT64))
        return LS_OK;
    tensor->pieces = LS_NEW(&in->bundle->arena, ls_bundle_piece, ls_max(from.slice_count, 1));
    if (!tensor->pieces) return ls_fail_memory(err);
    if (from.slice_count == 0) return add_piece(tensor, from.whole, err);
    for (ls_proto slice; ls_proto_next_of(&from.message, ENTRY_SLICE, &slice);)
        LS_TRY(add_slice(in, tensor, slice, err));
    return LS_OK;
}

static ls_status read_index(index_reader *in, const char *path, ls_error *err)
{
    ls_bundle *bundle = in->bundle;
    LS_TRY(read_leveldb_table(path, &bundle->arena, add_entry, in, err));
    if (bundle->file_count == 0 || bundle->file_count > MOST_FILES)
        return ls_fail(err, LS_DAMAGED, "its header is malformed");
    const entry *entries = in->entries.data;
    const size_t count = in->entries.size / sizeof *entries;
    bundle->tensors = LS_NEW(&bundle->arena, ls_bundle_tensor, count);
    LS_TRY(ls_arena_check(&bundle->arena, err));
    /* The key of a slice starts with a zero. */
    for (size_t i = 0; i < count; i++)
        if (*entries[i].tensor.name) LS_TRY(add_tensor(in, entries[i], err));
    return LS_OK;
}

static ls_path data_path(const ls_bundle *bundle, uint64_t file)
{
    ls_path path;
    (void)snprintf(path.text, sizeof path.text, "%s.data-%05" PRIu64 "-of-%05" PRIu64,
                   bundle->prefix, file, bundle->file_count);
    return path;
}

/* `used` has each file's count of bytes so far. With it, the files bound what the index can claim.
 */
static ls_status check_piece(const ls_bundle *bundle, const ls_bundle_piece *piece, uint64_t *used,
                             ls_error *err)
{
    if (piece->file >= bundle->file_count)
        return ls_fail(err, LS_DAMAGED,
                       "{file:%s.index} is damaged: '%s' is in a file that it lacks",
                       bundle->prefix, piece->name);
    const ls_path path = data_path(bundle, piece->file);
    struct stat facts;
    if (stat(path.text, &facts) != 0) return ls_system_error(err, "open", path.text);
    const uint64_t size = S_ISREG(facts.st_mode) ? (uint64_t)facts.st_size : 0;
    if (piece->size > size || piece->offset > size - piece->size ||
        used[piece->file] > size - piece->size)
        return ls_fail(err, LS_DAMAGED,
                       "{file:%s} is cut short: its %" PRIu64 " bytes do not hold '%s'", path.text,
                       size, piece->name);
    used[piece->file] += piece->size;
    return LS_OK;
}

ls_status ls_bundle_open(const char *prefix, ls_bundle *bundle, ls_error *err)
{
    *bundle = (ls_bundle){0};
    bundle->prefix = ls_arena_format(&bundle->arena, "%s", prefix);
    const char *path = ls_arena_format(&bundle->arena, "%s.index", prefix);
    LS_TRY(ls_arena_check(&bundle->arena, err));
    index_reader in = {.bundle = bundle};
    const ls_status status = read_index(&in, path, err);
    ls_dictionary_release(&in.keys);
    ls_buffer_release(&in.entries);
    if (status == LS_DAMAGED) ls_error_prefix(err, "{file:%s} is damaged", path);
    if (status == LS_UNSUPPORTED) ls_error_prefix(err, "{file:%s}", path);
    if (status != LS_OK) return status;

    uint64_t *used = LS_NEW(&bundle->arena, uint64_t, bundle->file_count);
    if (!used) return ls_fail_memory(err);
    for (size_t i = 0; i < bundle->count; i++)
        for (size_t piece = 0; piece < bundle->tensors[i].piece_count; piece++)
            LS_TRY(check_piece(bundle, &bundle->tensors[i].pieces[piece], used, err));
    return LS_OK;
}

void ls_bundle_release(ls_bundle *bundle)
{
    ls_arena_release(&bundle->arena);
    *bundle = (ls_bundle){0};
}

ls_status ls_bundle_read(const ls_bundle *bundle, const ls_bundle_piece *piece,
                         ls_bundle_taker *take, void *context, ls_error *err)
{
    const ls_path path = data_path(bundle, piece->file);
    const int file = open(path.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return ls_system_error(err, "open", path.text);
    void *chunk = malloc(ls_min(CHUNK, piece->size + 1));
    ls_status status = chunk ? LS_OK : ls_fail_memory(err);
    uint32_t crc = 0;
    for (uint64_t at = 0; status == LS_OK && at < piece->size; at += CHUNK) {
        const size_t size = ls_min(CHUNK, piece->size - at);
        status = ls_file_read_at(file, path.text, piece->offset + at, chunk, size, err);
        if (status != LS_OK) break;
        crc = ls_crc32c(crc, chunk, size);
        take(context, chunk, size);
    }
    free(chunk);
    (void)close(file);
    if (status != LS_OK || ls_crc_masked(crc) == piece->crc) return status;
    return ls_fail(err, LS_DAMAGED, "{file:%s} is damaged: '%s' fails its checksum", path.text,
                   piece->name);
}

static void take_scalar(void *value, const void *bytes, size_t size)
{
    memcpy(value, bytes, size);
}

ls_status ls_bundle_scalar(const ls_bundle *bundle, const ls_bundle_tensor *tensor, double *out,
                           ls_error *err)
{
    if (tensor->rank != 0 || tensor->piece_count != 1)
        return ls_fail(err, LS_UNSUPPORTED, "{file:%s}: '%s' is not one float32 or int64",
                       bundle->prefix, tensor->name);
    union {
        float real;
        int64_t whole;
    } value = {0};
    LS_TRY(ls_bundle_read(bundle, tensor->pieces, take_scalar, &value, err));
    *out = tensor->type == LS_BUNDLE_INT64 ? (double)value.whole : (double)value.real;
    return LS_OK;
}
