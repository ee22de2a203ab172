/* Writes StableHLO as text, one op at a time, in MLIR's generic form, which changes least between
 * versions. It knows nothing of our graph. */
#ifndef LS_BACKEND_PJRT_LOWER_HLO_H
#define LS_BACKEND_PJRT_LOWER_HLO_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

typedef enum hlo_kind { HLO_F32, HLO_BF16, HLO_I32, HLO_U32, HLO_BOOL } hlo_kind;

enum { HLO_MOST_AXES = 4 };

typedef struct hlo_type {
    hlo_kind kind;
    unsigned rank;
    size_t dims[HLO_MOST_AXES];
} hlo_type;

#define HLO_SCALAR(kind) ((hlo_type){kind, 0, {0}})
#define HLO_VECTOR(kind, length) ((hlo_type){kind, 1, {length}})
#define HLO_MATRIX(kind, rows, columns) ((hlo_type){kind, 2, {rows, columns}})
#define HLO_STACK(kind, count, rows, columns) ((hlo_type){kind, 3, {count, rows, columns}})

/* Starts as {0}. A lack of memory is kept, to check once at the end. */
typedef struct ls_hlo {
    ls_buffer text;
    unsigned count; /* of values */
    bool failed;
} ls_hlo;

typedef struct hlo_value {
    ls_hlo *hlo; /* NULL if there is no value */
    unsigned number;
    hlo_type type;
} hlo_value;

static inline size_t hlo_size(hlo_type type)
{
    size_t size = 1;
    for (unsigned axis = 0; axis < type.rank; axis++)
        size *= type.dims[axis];
    return size;
}

static inline hlo_type hlo_with_kind(hlo_type type, hlo_kind kind)
{
    type.kind = kind;
    return type;
}

/* For those who write a function's or a loop's frame. */
void ls_hlo_print(ls_hlo *hlo, const char *format, ...) LS_PRINTF(2, 3);
hlo_value ls_hlo_declare(ls_hlo *hlo, hlo_type type); /* a name, which the caller then defines */
typedef enum hlo_listing { HLO_NAMES, HLO_TYPES, HLO_ARGUMENTS } hlo_listing;
void ls_hlo_list(ls_hlo *hlo, hlo_listing listing, const hlo_value *values, size_t count);

/* The same value everywhere, converted to the type's kind. */
hlo_value ls_hlo_fill(ls_hlo *hlo, hlo_type type, double value);
hlo_value ls_hlo_iota(ls_hlo *hlo, hlo_type type, unsigned axis);

/* Element-wise. A scalar, or an axis of length 1, is repeated to fit. */
hlo_value ls_hlo_unary(const char *op, hlo_value x);
hlo_value ls_hlo_binary(const char *op, hlo_value a, hlo_value b);
hlo_value ls_hlo_compare(hlo_value a, const char *direction, hlo_value b); /* "LT", "EQ", ... */
hlo_value ls_hlo_select(hlo_value condition, hlo_value yes, hlo_value no);
hlo_value ls_hlo_convert(hlo_value x, hlo_kind kind);
hlo_value ls_hlo_stretch(hlo_value x, hlo_type to); /* keeps its kind */

hlo_value ls_hlo_reshape(hlo_value x, hlo_type to); /* likewise */
hlo_value ls_hlo_slice(hlo_value x, unsigned axis, size_t first, size_t count);
hlo_value ls_hlo_slice_at(hlo_value x, unsigned axis, hlo_value first, size_t count);
hlo_value ls_hlo_replace_at(hlo_value stack, hlo_value index, hlo_value matrix);
hlo_value ls_hlo_concat(const hlo_value *parts, size_t count, unsigned axis);

/* The axis stays, with a length of 1. */
hlo_value ls_hlo_sum(hlo_value x, unsigned axis);
hlo_value ls_hlo_maximum(hlo_value x, unsigned axis);

/* Of two matrices, over these axes, in float32. */
hlo_value ls_hlo_product(hlo_value a, unsigned a_axis, hlo_value b, unsigned b_axis);

/* Of two stacks, layer by layer. */
hlo_value ls_hlo_stacked_product(hlo_value a, hlo_value b);

/* These take images: [count, height, width, channels]. */

hlo_value ls_hlo_swap(hlo_value images, unsigned axis); /* with the next */

/* By axis, down and then across. A negative count cuts. */
typedef struct hlo_padding {
    int64_t before[2], after[2];
    size_t between;
} hlo_padding;

hlo_value ls_hlo_pad(hlo_value images, hlo_padding padding, double value);

typedef struct hlo_window {
    size_t height, width, stride;
} hlo_window;

/* Each window's sum or largest value. The second gives each value of `dy` to the place of that. */
hlo_value ls_hlo_pool(hlo_value images, hlo_window window, bool largest);
hlo_value ls_hlo_max_pool_back(hlo_value images, hlo_window window, hlo_value dy);

typedef struct hlo_convolution {
    const char *axes; /* as StableHLO spells them */
    hlo_padding padding;
    size_t stride, kernel_dilation;
    bool reverses; /* the kernel's first two axes */
    hlo_type result;
} hlo_convolution;

hlo_value ls_hlo_convolve(hlo_value images, hlo_value kernel, const hlo_convolution *how);

/* Rows of a matrix, by a column of ids. One that is out of range reads any row, and writes none. */
hlo_value ls_hlo_gather(hlo_value table, hlo_value ids);
hlo_value ls_hlo_scatter_add(hlo_value table, hlo_value ids, hlo_value rows);
hlo_value ls_hlo_scatter_set(hlo_value table, hlo_value ids, hlo_value rows);

/* These take columns. Sorting moves `values` with their keys. */
void ls_hlo_sort(hlo_value *keys, hlo_value *values);
hlo_value ls_hlo_running_sum(hlo_value x);

/* Tells XLA's partitioner that every core has all of it. */
hlo_value ls_hlo_replicated(hlo_value x);

/* Group g has the replicas g × group_stride + i × member_stride, for i below `size`. */
typedef struct hlo_groups {
    size_t count, size, group_stride, member_stride;
} hlo_groups;

hlo_value ls_hlo_all_reduce(hlo_value x, hlo_groups groups);
hlo_value ls_hlo_all_gather(hlo_value x, unsigned axis, hlo_groups groups);

/* A scalar of the same kind. */
static inline hlo_value hlo_like(hlo_value x, double value)
{
    return ls_hlo_fill(x.hlo, HLO_SCALAR(x.type.kind), value);
}

static inline hlo_value hlo_add(hlo_value a, hlo_value b)
{
    return ls_hlo_binary("add", a, b);
}

static inline hlo_value hlo_subtract(hlo_value a, hlo_value b)
{
    return ls_hlo_binary("subtract", a, b);
}

static inline hlo_value hlo_multiply(hlo_value a, hlo_value b)
{
    return ls_hlo_binary("multiply", a, b);
}

static inline hlo_value hlo_divide(hlo_value a, hlo_value b)
{
    return ls_hlo_binary("divide", a, b);
}

static inline hlo_value hlo_and(hlo_value a, hlo_value b)
{
    return ls_hlo_binary("and", a, b);
}

static inline hlo_value hlo_sqrt(hlo_value x)
{
    return ls_hlo_unary("sqrt", x);
}

static inline hlo_value hlo_plus(hlo_value x, double value)
{
    return hlo_add(x, hlo_like(x, value));
}

static inline hlo_value hlo_times(hlo_value x, double value)
{
    return hlo_multiply(x, hlo_like(x, value));
}

static inline hlo_value hlo_is(hlo_value x, const char *direction, double value)
{
    return ls_hlo_compare(x, direction, hlo_like(x, value));
}

/* These select, so that what is left out may be anything, even NaN. */
static inline hlo_value hlo_keep(hlo_value condition, hlo_value x)
{
    return ls_hlo_select(condition, x, hlo_like(x, 0));
}

static inline hlo_value hlo_clear(hlo_value condition, hlo_value x)
{
    return ls_hlo_select(condition, hlo_like(x, 0), x);
}

#endif
