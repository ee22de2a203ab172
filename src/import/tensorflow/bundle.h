/* Reads a tensor bundle: the .index and .data files of a TensorFlow checkpoint. */
#ifndef LS_IMPORT_TENSORFLOW_BUNDLE_H
#define LS_IMPORT_TENSORFLOW_BUNDLE_H

#include "base/dictionary.h"
#include "base/numbers.h"
#include "base/proto/protobuf.h"
#include "store/foreign_model.h"

enum { LS_BUNDLE_FLOAT32 = 1, LS_BUNDLE_INT64 = 9 };

/* Values that lie together in a data file. A vector counts as one row. */
typedef struct ls_bundle_piece {
    const char *name;
    ls_range rows, columns;
    uint64_t file, offset, size;
    uint32_t crc;
} ls_bundle_piece;

typedef struct ls_bundle_tensor {
    const char *name;
    uint64_t type;
    size_t rank, rows, columns;
    /* Only for those two types, up to rank 2. The pieces of a slot of a partitioned variable may be
     * spread over several tensors, each of which has the whole shape. */
    ls_bundle_piece *pieces;
    size_t piece_count;
} ls_bundle_tensor;

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_bundle {
    const char *prefix;
    uint64_t file_count;
    ls_bundle_tensor *tensors;
    size_t count;
    ls_arena arena;
} ls_bundle;

/* Checks the index, and that every piece fits its shape and lies in its file. */
ls_status ls_bundle_open(const char *prefix, ls_bundle *bundle, ls_error *err);
void ls_bundle_release(ls_bundle *bundle);

/* Passes a piece on in order, some whole values at a time, and then checks its checksum. */
typedef void ls_bundle_taker(void *context, const void *bytes, size_t size);
ls_status ls_bundle_read(const ls_bundle *bundle, const ls_bundle_piece *piece,
                         ls_bundle_taker *take, void *context, ls_error *err);

/* A tensor of rank 0. */
ls_status ls_bundle_scalar(const ls_bundle *bundle, const ls_bundle_tensor *tensor, double *out,
                           ls_error *err);

#endif
