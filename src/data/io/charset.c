#include "data/io/charset.h"

#include <errno.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"

enum { CHUNK = 64 << 10 };

typedef struct unicode {
    const char *name, *mark;
    size_t mark_length, unit;
} unicode;

static const unicode forms[] = {{"UTF-8", "\xef\xbb\xbf", 3, 1},
                                {"UTF-32LE", "\xff\xfe\0\0", 4, 4},
                                {"UTF-32BE", "\0\0\xfe\xff", 4, 4},
                                {"UTF-16LE", "\xff\xfe", 2, 2},
                                {"UTF-16BE", "\xfe\xff", 2, 2}};

static ls_status choose(ls_decoder *decoder, const char *encoding, ls_error *err)
{
    decoder->encoding = encoding;
    const ls_text name = ls_text_of(encoding);
    if (ls_text_is_word(name, "utf-8") || ls_text_is_word(name, "utf8")) return LS_OK;
    /* Python's spelling, which iconv lacks. */
    decoder->converter =
        iconv_open("UTF-8", ls_text_is_word(name, "latin-1") ? "LATIN1" : encoding);
    if ((intptr_t)decoder->converter == -1)
        return errno == ENOMEM
                   ? ls_fail_memory(err)
                   : ls_refuse(err,
                               "{file:%s}: this system cannot read the encoding '%s'; {text:'iconv "
                               "--list'} shows the names that --encoding takes",
                               decoder->stream->name, encoding);
    decoder->converts = true;
    decoder->window = (ls_text){"", 0};
    decoder->ended = false;
    return LS_OK;
}

ls_status ls_decoder_open(ls_decoder *decoder, ls_stream *stream, const char *encoding,
                          ls_error *err)
{
    *decoder = (ls_decoder){.encoding = "UTF-8", .stream = stream, .unit = 1};
    LS_TRY(ls_stream_fill(stream, CHUNK, err));
    const unicode *found = NULL;
    for (size_t i = 0; !found && i < LS_COUNT(forms); i++)
        if (ls_starts_with(ls_stream_window(stream), forms[i].mark, forms[i].mark_length))
            found = &forms[i];
    if (found) ls_stream_consume(stream, found->mark_length);
    for (size_t i = 0; !found && encoding && i < LS_COUNT(forms); i++)
        if (strcasecmp(encoding, forms[i].name) == 0) found = &forms[i];
    if (found) decoder->unit = found->unit;
    if (found || encoding) LS_TRY(choose(decoder, found ? found->name : encoding, err));
    return ls_decoder_fill(decoder, 1, err);
}

void ls_decoder_close(ls_decoder *decoder)
{
    if (decoder->converts) (void)iconv_close(decoder->converter);
    ls_buffer_release(&decoder->converted);
    *decoder = (ls_decoder){0};
}

static ls_status convert_chunk(ls_decoder *decoder, ls_error *err)
{
    ls_stream *stream = decoder->stream;
    ls_buffer *out = &decoder->converted;
    LS_TRY(ls_stream_fill(stream, CHUNK + 1, err));
    /* No character grows more than fourfold. */
    if (!ls_buffer_reserve(out, 5 * (size_t)CHUNK)) return ls_fail_memory(err);
    const bool more = stream->available > CHUNK;
    const size_t length = more ? CHUNK : stream->available;
    for (char *from = stream->next, *end = from + length; from < end;) {
        size_t left = (size_t)(end - from), room = out->capacity - out->size - 1;
        char *to = (char *)out->data + out->size;
        errno = 0;
        (void)iconv(decoder->converter, &from, &left, &to, &room);
        const bool paused = from == end || errno == E2BIG || (errno == EINVAL && more);
        if (!paused) {
            *to++ = '\xff';
            from += ls_min(decoder->unit, (size_t)(end - from));
        }
        out->size = (size_t)(to - (char *)out->data);
        ls_stream_consume(stream, (size_t)(from - stream->next));
        if (paused) break;
    }
    decoder->window = (ls_text){out->data, out->size};
    decoder->ended = stream->ended && stream->available == 0;
    return LS_OK;
}

ls_status ls_decoder_fill(ls_decoder *decoder, size_t wanted, ls_error *err)
{
    ls_stream *stream = decoder->stream;
    if (!decoder->converts) {
        const ls_status status = ls_stream_fill(stream, wanted, err);
        decoder->window = (ls_text){stream->next, stream->available};
        decoder->ended = stream->ended;
        return status;
    }
    if (decoder->window.length >= wanted || decoder->ended) return LS_OK;
    if (decoder->window.length > 0)
        decoder->window.bytes =
            memmove(decoder->converted.data, decoder->window.bytes, decoder->window.length);
    decoder->converted.size = decoder->window.length;
    while (decoder->window.length < wanted && !decoder->ended)
        LS_TRY(convert_chunk(decoder, err));
    return LS_OK;
}

void ls_decoder_consume(ls_decoder *decoder, size_t count)
{
    decoder->window = (ls_text){decoder->window.bytes + count, decoder->window.length - count};
    if (!decoder->converts) ls_stream_consume(decoder->stream, count);
}
