#include "import/tensorflow/leveldb_table.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "base/os/file.h"

enum { FOOTER = 48, TRAILER = 5, LONGEST_KEY = 4096, LARGEST_FILE = 1 << 30 };
static const uint64_t magic = 0xdb4775248b80fb57;

#define damaged(err, ...) ls_fail(err, LS_DAMAGED, __VA_ARGS__)

typedef struct table {
    const unsigned char *bytes;
    size_t size;        /* without the footer */
    uint64_t next_data; /* blocks follow each other, so no byte is unchecked or read twice */
    uint64_t key_budget;
    ls_leveldb_visitor *visit;
    void *context;
} table;

/* Opens the block that the handle points to, which must start at `*at`, and moves that past it. */
static ls_status open_block(const table *in, ls_proto *handle, uint64_t *at, ls_proto *entries,
                            ls_error *err)
{
    const uint64_t offset = ls_proto_varint(handle), size = ls_proto_varint(handle);
    ls_proto rest = {.next = in->bytes, .left = in->size, .failed = false};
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
        ls_proto_fixed(&(ls_proto){.next = block.next + size - 4, .left = 4, .failed = false}, 4);
    if (restarts >= size / 4) return damaged(err, "a block is malformed");
    *entries = (ls_proto){.next = block.next, .left = size - 4 * (restarts + 1), .failed = false};
    return LS_OK;
}

static ls_status visit_entries(table *in, ls_proto entries, ls_leveldb_visitor *visit,
                               void *context, ls_error *err)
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
    ls_proto footer = {.next = in->bytes + in->size, .left = FOOTER, .failed = false}, index = {0};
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

ls_status ls_leveldb_read(const char *path, ls_arena *arena, ls_leveldb_visitor *visit,
                          void *context, ls_error *err)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return ls_system_error(err, "open", path);
    table in = {.visit = visit, .context = context};
    const ls_status status = read_file(file, path, arena, &in, err);
    (void)close(file);
    return status == LS_OK && in.bytes ? visit_table(&in, err) : status;
}
