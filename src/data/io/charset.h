/* A stream's text as UTF-8, through a window. Bytes that mean nothing in the file's encoding come
 * out as malformed UTF-8, so that the error can name their row. */
#ifndef LS_DATA_IO_CHARSET_H
#define LS_DATA_IO_CHARSET_H

#include <iconv.h>

#include "base/text/text.h"
#include "data/io/stream.h"

typedef struct ls_decoder {
    ls_text window; /* without a byte order mark */
    bool ended;     /* nothing follows the window */
    const char *encoding;

    ls_stream *stream;
    bool converts; /* else the window is the stream's own */
    size_t unit;   /* the bytes to pass over where conversion fails */
    iconv_t converter;
    ls_buffer converted;
} ls_decoder;

/* `encoding` is a name that iconv knows, or NULL for UTF-8. A byte order mark overrides it. Close
 * it after a failure too. */
ls_status ls_decoder_open(ls_decoder *decoder, ls_stream *stream, const char *encoding,
                          ls_error *err);
void ls_decoder_close(ls_decoder *decoder);

/* Widens the window to at least `wanted` bytes, or to the end. It may move. After a failure it has
 * what came before. */
ls_status ls_decoder_fill(ls_decoder *decoder, size_t wanted, ls_error *err);
void ls_decoder_consume(ls_decoder *decoder, size_t count);

/* What to say after "is not UTF-8 text". */
#define LS_ENCODING_ADVICE "give the file's encoding, as in --encoding windows-1252"

#endif
