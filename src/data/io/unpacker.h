/* Unpacks gzip, zlib, zstd, bzip2 or xz data as it is read from a stream. */
#ifndef LS_DATA_IO_UNPACKER_H
#define LS_DATA_IO_UNPACKER_H

#include "data/io/stream.h"

/* If the window starts compressed data, sets `*out` to a source that has taken over the stream's
 * window, descriptor and source. */
ls_status ls_unpacker_create(const ls_stream *packed, ls_byte_source *out, ls_error *err);

#endif
