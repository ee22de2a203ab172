#include "data/decode.h"

#include <errno.h>

#include "base/error.h"
#include "base/numbers.h"

enum { CHUNK = 64 << 10 };

static const char western[] = "WINDOWS-1252";

typedef struct unicode {
    const char *name, *mark;
    size_t mark_length, unit;
    size_t low; /* which byte of a unit holds an ASCII character */
} unicode;

static const unicode forms[] = {{"UTF-8", "\xef\xbb\xbf", 3, 1, 0},
                                {"UTF-32LE", "\xff\xfe\0\0", 4, 4, 0},
                                {"UTF-32BE", "\0\0\xfe\xff", 4, 4, 3},
                                {"UTF-16LE", "\xff\xfe", 2, 2, 0},
                                {"UTF-16BE", "\xfe\xff", 2, 2, 1}};

/* Whether most of the first characters are ASCII, if read in this wide form. */
static bool seems_to_be(const ls_stream *stream, const unicode *form)
{
    const size_t units = ls_min(stream->available, 1024) / form->unit;
    size_t ascii = 0;
    for (size_t i = 0; i < units; i++) {
        bool fits = true;
        for (size_t byte = 0; byte < form->unit; byte++)
            fits &= (stream->next[i * form->unit + byte] != 0) == (byte == form->low);
        ascii += fits;
    }
    return form->unit > 1 && units >= 4 && 2 * ascii > units;
}

static ls_status choose(ls_decoder *decoder, const char *encoding, ls_error *err)
{
    decoder->encoding = encoding;
    decoder->decided = true;
    const ls_text name = ls_text_of(encoding);
    if (ls_text_is_word(name, "utf-8") || ls_text_is_word(name, "utf8")) return LS_OK;
    /* Python's spelling, which iconv lacks. */
    decoder->converter =
        iconv_open("UTF-8", ls_text_is_word(name, "latin-1") ? "LATIN1" : encoding);
    if ((intptr_t)decoder->converter == -1)
        return errno == ENOMEM ? ls_fail_memory(err)
                               : ls_fail(err, LS_INVALID_ARGUMENT,
                                         "%s: this system cannot read the encoding '%s'; 'iconv "
                                         "--list' shows the names that --encoding takes",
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
        if (ls_stream_starts_with(stream, forms[i].mark, forms[i].mark_length)) found = &forms[i];
    if (found) ls_stream_consume(stream, found->mark_length);
    for (size_t i = 0; !found && i < LS_COUNT(forms); i++)
        if (seems_to_be(stream, &forms[i])) found = &forms[i];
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

/* Western text has an accent here and there, which is seldom valid UTF-8. Other scripts come in
 * runs, and their encodings cannot be told apart. */
static bool seems_western(ls_text text)
{
    size_t valid = 0, alone = 0, in_runs = 0;
    for (size_t at = 0; (at += ls_ascii_length(text.bytes + at, text.length - at)) < text.length;) {
        size_t run = 1;
        while (at + run < text.length && (unsigned char)text.bytes[at + run] >= 0x80)
            run++;
        if (at + run == CHUNK) break; /* it may be cut short */
        if (ls_utf8_valid_length(text.bytes + at, run) == run)
            valid++;
        else if (run <= 2)
            alone += run;
        else
            in_runs += run;
        at += run;
    }
    return alone > 20 * valid && alone > 4 * in_runs;
}

/* Decides at the first byte beyond ASCII, wherever that is, by the text that starts there. */
static ls_status decide(ls_decoder *decoder, ls_error *err)
{
    ls_stream *stream = decoder->stream;
    decoder->ascii +=
        ls_ascii_length(stream->next + decoder->ascii, stream->available - decoder->ascii);
    if (decoder->ascii == stream->available) return LS_OK;
    LS_TRY(ls_stream_fill(stream, decoder->ascii + CHUNK, err));
    decoder->guessed = seems_western((ls_text){stream->next + decoder->ascii,
                                               ls_min(stream->available - decoder->ascii, CHUNK)});
    return choose(decoder, decoder->guessed ? western : "UTF-8", err);
}

/* How much of a file that was guessed to be Western comes before an accented letter in UTF-8, which
 * would be garbled. The byte after the text is read too. */
static size_t before_utf8(const char *bytes, size_t length, bool more)
{
    for (const char *at = bytes; (at = memchr(at, 0xc3, length - (size_t)(at - bytes))); at++)
        if ((more || at + 1 < bytes + length) && (at[1] & 0xc0) == 0x80)
            return (size_t)(at - bytes);
    return length;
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
        if (decoder->guessed) left = before_utf8(from, left, more);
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
    if (!decoder->converts) LS_TRY(ls_stream_fill(stream, wanted, err));
    if (!decoder->decided) LS_TRY(decide(decoder, err));
    if (!decoder->converts) {
        decoder->window = (ls_text){stream->next, stream->available};
        decoder->ended = stream->ended;
        return LS_OK;
    }
    if (decoder->window.length >= wanted || decoder->ended) return LS_OK;
    if (decoder->window.length > 0)
        memmove(decoder->converted.data, decoder->window.bytes, decoder->window.length);
    decoder->converted.size = decoder->window.length;
    while (decoder->window.length < wanted && !decoder->ended)
        LS_TRY(convert_chunk(decoder, err));
    return LS_OK;
}

void ls_decoder_consume(ls_decoder *decoder, size_t count)
{
    decoder->window = (ls_text){decoder->window.bytes + count, decoder->window.length - count};
    if (!decoder->decided) decoder->ascii -= count;
    if (!decoder->converts) ls_stream_consume(decoder->stream, count);
}
