/* The framing of TensorFlow's record files: a length and the data, each followed by a checksum. */
#ifndef LS_TRAIN_MONITOR_TFRECORD_H
#define LS_TRAIN_MONITOR_TFRECORD_H

#include <stdint.h>

#include "base/buffer.h"
#include "lockstep/status.h"

/* False when out of memory, with `file` as it was. */
bool ls_tfrecord_append(ls_buffer *file, const void *data, size_t size);

/* Reads the record at `*offset` of a file of `size` bytes, and moves past it. LS_DAMAGED if there
 * is no whole record there. */
ls_status ls_tfrecord_read(int descriptor, const char *path, uint64_t size, uint64_t *offset,
                           ls_buffer *data, ls_error *err);

#endif
