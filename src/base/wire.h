/* Messages between processes: little-endian words and counted bytes. Writer and reader both keep a
 * failure, so a whole message needs one check. */
#ifndef LS_BASE_WIRE_H
#define LS_BASE_WIRE_H

#include "base/buffer.h"
#include "base/json.h"
#include "base/text/text.h"

/* Starts as {0}. */
typedef struct ls_writer {
    ls_buffer bytes;
    bool failed; /* out of memory */
} ls_writer;

/* Starts another message, in the same memory. */
static inline void ls_writer_clear(ls_writer *writer)
{
    writer->bytes.size = 0;
    writer->failed = false;
}

/* Adds `size` bytes for the caller to fill, or gives NULL. */
void *ls_write_space(ls_writer *writer, size_t size);
void ls_write_bytes(ls_writer *writer, const void *bytes, size_t size);
void ls_write_word(ls_writer *writer, uint64_t word);
void ls_write_text(ls_writer *writer, ls_text text);
void ls_write_json(ls_writer *writer, const json_t *tree);         /* NULL is out of memory */
void ls_write_outcome(ls_writer *writer, const ls_error *outcome); /* NULL is success */

/* Once it has failed, it gives zeros and NULL. What it gives lies in the message, unaligned. */
typedef struct ls_reader {
    const char *next;
    size_t left;
    bool failed;
} ls_reader;

static inline ls_reader ls_reader_of(const ls_buffer *message)
{
    return (ls_reader){.next = message->data, .left = message->size, .failed = false};
}

const void *ls_read_bytes(ls_reader *reader, size_t count, size_t size);
uint64_t ls_read_word(ls_reader *reader, uint64_t most);
ls_text ls_read_text(ls_reader *reader);
ls_text ls_read_rest(ls_reader *reader);
json_t *ls_read_json(ls_reader *reader); /* the caller owns it */
ls_status ls_read_outcome(ls_reader *reader, ls_error *outcome);

/* An error that names the sender, unless the message was read exactly to its end. */
ls_status ls_reader_finish(const ls_reader *reader, const char *sender, ls_error *err);
#define ls_fail_malformed(err, sender) \
    ls_fail(err, LS_IO_ERROR, "{peer:%s} sent a malformed message", sender)

#endif
