#include "data/formats/arrow/streams.h"

#include <errno.h>
#include <stdio.h>

#include "data/formats/arrow/arrow.h"

/* Arrow's structures may be moved, as a growing buffer does. */
typedef struct drained {
    struct ArrowSchema schema;
    ls_buffer batches;
} drained;

static ls_status pass_failure(struct ArrowArrayStream *stream, int code, ls_error *err)
{
    const char *cause = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    char room[128];
    return ls_fail(err,
                   code == ENOMEM ? LS_OUT_OF_MEMORY
                   : code == EIO  ? LS_IO_ERROR
                                  : LS_BAD_DATA,
                   "the Arrow stream failed: %s",
                   cause ? cause : strerror_r(code, room, sizeof room));
}

ls_status ls_hold_arrow(ls_buffer *held, struct ArrowArrayStream *stream, ls_error *err)
{
    if (!stream || !stream->release || !stream->get_schema || !stream->get_next)
        return ls_fail(err, LS_INVALID_ARGUMENT, "the Arrow stream is NULL or already released");
    if (!ls_buffer_reserve(held, sizeof(drained))) return ls_fail_memory(err);
    drained *own = (drained *)held->data + held->size / sizeof *own;
    *own = (drained){0};
    int code = stream->get_schema(stream, &own->schema);
    if (code == 0) held->size += sizeof *own;
    while (code == 0) {
        struct ArrowArray batch = {0};
        if (!ls_buffer_reserve(&own->batches, sizeof batch)) return ls_fail_memory(err);
        code = stream->get_next(stream, &batch);
        if (code != 0) break;
        if (!batch.release) return LS_OK;
        (void)ls_buffer_append(&own->batches, &batch, sizeof batch);
    }
    return pass_failure(stream, code, err);
}

ls_status ls_read_held_arrow(const ls_buffer *held, const ls_data_options *options,
                             ls_text_filter filter, ls_table *table, ls_error *err)
{
    const drained *streams = held->data;
    const size_t count = held->size / sizeof *streams;
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < count; i++) {
        char name[48];
        (void)snprintf(name, sizeof name, "Arrow stream %zu", i + 1);
        ls_arrow_reader reader = {.maker = ls_cell_maker_for(table, options, filter),
                                  .name = count == 1 ? "the Arrow stream" : name};
        status = ls_arrow_open(&reader, &streams[i].schema, err);
        const struct ArrowArray *batches = streams[i].batches.data;
        for (size_t n = 0; status == LS_OK && n < streams[i].batches.size / sizeof *batches; n++)
            status = ls_arrow_read(&reader, &batches[n], err);
        ls_arrow_close(&reader);
    }
    return status;
}

void ls_release_held_arrow(ls_buffer *held)
{
    drained *streams = held->data;
    for (size_t i = 0; i < held->size / sizeof *streams; i++) {
        struct ArrowArray *batches = streams[i].batches.data;
        for (size_t n = 0; n < streams[i].batches.size / sizeof *batches; n++)
            batches[n].release(&batches[n]);
        if (streams[i].schema.release) streams[i].schema.release(&streams[i].schema);
        ls_buffer_release(&streams[i].batches);
    }
    ls_buffer_release(held);
}
