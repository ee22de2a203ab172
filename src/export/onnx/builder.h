/* An ONNX graph under construction. A value is known by its name. When memory runs out, calls give
 * NULL, which every call then accepts and ls_onnx_check reports. */
#ifndef LS_EXPORT_ONNX_BUILDER_H
#define LS_EXPORT_ONNX_BUILDER_H

#include "base/dictionary.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/os/atomic_file.h"
#include "model/spec.h"

/* With ONNX's own numbers. */
typedef enum ls_onnx_type {
    LS_ONNX_FLOAT = 1,
    LS_ONNX_INT64 = 7,
    LS_ONNX_STRING = 8,
    LS_ONNX_DOUBLE = 11
} ls_onnx_type;

/* Starts as {0}. */
typedef struct ls_onnx {
    ls_buffer nodes, constants, inputs, outputs; /* of pointers to messages */
    ls_dictionary names;
    bool failed;
    ls_arena arena;
} ls_onnx;

ls_status ls_onnx_check(const ls_onnx *onnx, ls_error *err);
void ls_onnx_release(ls_onnx *onnx);

/* An input or an output. It is a matrix, with a row for each of the batch. */
typedef struct ls_onnx_io {
    const char *name; /* gets a suffix if it is taken */
    ls_onnx_type type;
    size_t columns; /* 0 for lists of any length */
    const char *doc;
} ls_onnx_io;

const char *ls_onnx_input(ls_onnx *onnx, ls_onnx_io io);
void ls_onnx_output(ls_onnx *onnx, ls_onnx_io io, const char *value);

/* A constant, whose zeroed `values` the caller fills unless they are NULL. Not for strings. */
const char *ls_onnx_constant(ls_onnx *onnx, ls_onnx_type type, const size_t *shape, size_t rank,
                             void **values);
const char *ls_onnx_scalar(ls_onnx *onnx, ls_onnx_type type, double value);
const char *ls_onnx_vector(ls_onnx *onnx, ls_onnx_type type, const void *values, size_t count);
#define LS_ONNX_INTEGERS(onnx, ...)                                     \
    ls_onnx_vector(onnx, LS_ONNX_INT64, (const int64_t[]){__VA_ARGS__}, \
                   LS_COUNT(((int64_t[]){__VA_ARGS__})))

/* A vector, or a scalar if `count` is 0. */
const char *ls_onnx_strings(ls_onnx *onnx, const ls_text *texts, size_t count);

/* Adds an operator, and gives its one result. */
const char *ls_onnx_node(ls_onnx *onnx, const char *op, const char *const *inputs, size_t count);
#define LS_ONNX(onnx, op, ...)                                 \
    ls_onnx_node(onnx, op, (const char *const[]){__VA_ARGS__}, \
                 LS_COUNT(((const char *[]){__VA_ARGS__})))

/* These give an attribute to the newest operator. */
void ls_onnx_set_int(ls_onnx *onnx, const char *name, int64_t value);
void ls_onnx_set_ints(ls_onnx *onnx, const char *name, const int64_t *values, size_t count);
#define LS_ONNX_SET_INTS(onnx, name, ...)                        \
    ls_onnx_set_ints(onnx, name, (const int64_t[]){__VA_ARGS__}, \
                     LS_COUNT(((int64_t[]){__VA_ARGS__})))
void ls_onnx_set_text(ls_onnx *onnx, const char *name, const char *value);

/* Maps each of the keys, which are either texts or integers, to its id, and all else to `other`. */
typedef struct ls_onnx_map {
    ls_text *texts;
    int64_t *integers, *ids; /* like the texts, in the arena */
    size_t count;
    int64_t other;
} ls_onnx_map;

const char *ls_onnx_encode(ls_onnx *onnx, const char *x, const ls_onnx_map *map);

static inline const char *ls_onnx_cast(ls_onnx *onnx, const char *x, ls_onnx_type type)
{
    x = LS_ONNX(onnx, "Cast", x);
    ls_onnx_set_int(onnx, "to", type);
    return x;
}

static inline const char *ls_onnx_sum(ls_onnx *onnx, const char *x, int64_t axis, bool keeps_axis)
{
    x = LS_ONNX(onnx, "ReduceSum", x, LS_ONNX_INTEGERS(onnx, axis));
    ls_onnx_set_int(onnx, "keepdims", keeps_axis);
    return x;
}

static inline const char *ls_onnx_columns(ls_onnx *onnx, const char *x, ls_range columns)
{
    return LS_ONNX(onnx, "Slice", x, LS_ONNX_INTEGERS(onnx, (int64_t)columns.first),
                   LS_ONNX_INTEGERS(onnx, (int64_t)(columns.first + columns.count)),
                   LS_ONNX_INTEGERS(onnx, -1));
}

const char *ls_onnx_concat(ls_onnx *onnx, const char *const *parts, size_t count, int64_t axis);

/* The shape of a matrix with the rows of `like`. */
const char *ls_onnx_shape_like(ls_onnx *onnx, const char *like, size_t columns);

/* The rest, in file.c, take a finished graph. This refuses a size beyond protobuf's limit. */
ls_status ls_onnx_check_size(size_t bytes, ls_error *err);

/* Writes it and commits the atomic file. `metadata` is an object of texts. */
ls_status ls_onnx_write(ls_onnx *onnx, const char *doc, json_t *metadata,
                        ls_atomic_file *atomic_file, ls_error *err);

/* A list with the `name`, `type`, `shape` and `doc` of each of the inputs or of the outputs. NULL
 * when out of memory. */
json_t *ls_onnx_describe_io(const ls_buffer *ios);

/* The inputs of an ONNX file: one for each column of the data, and one for each transform whose ids
 * only TensorFlow's hash can give. */

typedef struct ls_onnx_feed {
    const ls_transform *transform; /* NULL if no output needs it */
    const char *input;
    ls_onnx_type type; /* of the input */
    bool takes_ids;
} ls_onnx_feed;

/* Completes a feed for each of the spec's transforms. Adds a text to `warnings` for each that takes
 * ids. */
void ls_onnx_add_inputs(ls_onnx *onnx, const ls_spec *spec, ls_onnx_feed *feeds, json_t *warnings);

/* Gives a pair's ids, from those of its two vocabularies. */
const char *ls_onnx_pair(ls_onnx *onnx, const ls_transform *pair, const char *first,
                         const char *second);

/* Gives the feed's floats, or its int64 ids with -1 for none. `missing` is the user's own spelling
 * of a missing value, or NULL. Weights need the `ids` that they go with. */
const char *ls_onnx_apply_transform(ls_onnx *onnx, const ls_onnx_feed *feed, const char *missing,
                                    const char *ids);

#endif
