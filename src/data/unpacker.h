/* Unpacks gzip, zlib or zstd data as it is read from a descriptor. */
#ifndef LS_DATA_UNPACKER_H
#define LS_DATA_UNPACKER_H

#include "base/text.h"

enum { LS_STREAM_CHUNK = 256 << 10 };

typedef struct ls_unpacker ls_unpacker;

/* `start` is the first chunk, already read. Gives NULL if that is not compressed. */
ls_status ls_unpacker_create(int descriptor, const char *name, ls_text start, ls_unpacker **out,
                             ls_error *err);
void ls_unpacker_destroy(ls_unpacker *unpacker);

/* Writes a chunk, or less at the end. */
ls_status ls_unpacker_read(ls_unpacker *unpacker, void *to, size_t *got, ls_error *err);

#endif
