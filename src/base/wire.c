#include "base/wire.h"
#include "base/numbers.h"

#include <stdlib.h>

void *ls_write_space(ls_writer *writer, size_t size)
{
    writer->failed = writer->failed || !ls_buffer_reserve(&writer->bytes, size);
    if (writer->failed) return NULL;
    writer->bytes.size += size;
    return (char *)writer->bytes.data + writer->bytes.size - size;
}

void ls_write_bytes(ls_writer *writer, const void *bytes, size_t size)
{
    writer->failed = writer->failed || !ls_buffer_append(&writer->bytes, bytes, size);
}

void ls_write_word(ls_writer *writer, uint64_t word)
{
    ls_write_bytes(writer, &word, sizeof word);
}

void ls_write_text(ls_writer *writer, ls_text text)
{
    ls_write_word(writer, text.length);
    ls_write_bytes(writer, text.bytes, text.length);
}

void ls_write_json(ls_writer *writer, const json_t *tree)
{
    char *text = tree ? json_dumps(tree, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    if (text) ls_write_text(writer, ls_text_of(text));
    writer->failed |= !text;
    free(text);
}

void ls_write_outcome(ls_writer *writer, const ls_error *outcome)
{
    const ls_status status = outcome ? outcome->status : LS_OK;
    ls_write_word(writer, status);
    if (status != LS_OK) {
        const ls_error copy = ls_error_clean_copy(outcome);
        ls_write_text(writer, (ls_text){copy.message, sizeof copy.message});
    }
}

const void *ls_read_bytes(ls_reader *reader, size_t count, size_t size)
{
    reader->failed = reader->failed || (size > 0 && count > reader->left / size);
    if (reader->failed) return NULL;
    if (count * size == 0) return "";
    reader->next += count * size;
    reader->left -= count * size;
    return reader->next - count * size;
}

uint64_t ls_read_word(ls_reader *reader, uint64_t most)
{
    uint64_t word = 0;
    const void *bytes = ls_read_bytes(reader, 1, sizeof word);
    if (bytes) memcpy(&word, bytes, sizeof word);
    reader->failed |= word > most;
    return reader->failed ? 0 : word;
}

ls_text ls_read_text(ls_reader *reader)
{
    const size_t length = ls_read_word(reader, SIZE_MAX);
    const char *bytes = ls_read_bytes(reader, length, 1);
    return bytes ? (ls_text){bytes, length} : ls_text_of("");
}

ls_text ls_read_rest(ls_reader *reader)
{
    const size_t length = reader->failed ? 0 : reader->left;
    return (ls_text){length > 0 ? ls_read_bytes(reader, length, 1) : "", length};
}

json_t *ls_read_json(ls_reader *reader)
{
    const ls_text text = ls_read_text(reader);
    json_t *tree = json_loadb(text.bytes, text.length, JSON_DECODE_ANY, NULL);
    reader->failed |= !tree;
    return tree;
}

ls_status ls_read_outcome(ls_reader *reader, ls_error *outcome)
{
    const ls_status status = (ls_status)ls_read_word(reader, LS_UNSUPPORTED);
    if (status == LS_OK) return LS_OK;
    const ls_text text = ls_read_text(reader);
    ls_error sent = {.status = status};
    if (text.length > 0) memcpy(sent.message, text.bytes, ls_min(text.length, sizeof sent.message));
    if (outcome) *outcome = ls_error_clean_copy(&sent);
    return status;
}

ls_status ls_reader_finish(const ls_reader *reader, const char *sender, ls_error *err)
{
    return reader->failed || reader->left > 0 ? ls_fail_malformed(err, sender) : LS_OK;
}
