/* The kernels. Each is written once over base/math/simd.h and compiled for every instruction set.
 * Vector lanes only ever hold independent outputs, so all of them give the same bits. */
#ifndef LS_BACKEND_CPU_KERNELS_KERNELS_H
#define LS_BACKEND_CPU_KERNELS_KERNELS_H

#include "backend/arithmetic.h"
#include "backend/panels.h"

/* The part of a matrix that one call writes. */
typedef struct ls_block {
    ls_view view;
    size_t rows, columns;
} ls_block;

/* One part of a table's rows, which lie `stride` floats apart. */
typedef struct ls_table_part {
    float *data;
    size_t count, columns, stride;
} ls_table_part;

/* The operand whose zeros a float32 product skips. All give the same bits, so a kernel chooses
 * from a sample of its tile, unless a test or a benchmark says. */
typedef enum ls_skipping { LS_SKIP_BEST, LS_SKIP_NONE, LS_SKIP_X, LS_SKIP_Y } ls_skipping;

/* out = x W, or x Wᵀ, and then whichever of the fields from `bias` on are set, in their order. */
typedef struct ls_matmul {
    ls_block out;
    ls_view x, weights;
    size_t depth;
    bool transposed;
    ls_skipping skipping;
    float *scratch; /* LS_PRODUCT_SCRATCH floats; for x W in float32, LS_FORWARD_SCRATCH */

    /* NULL, or for x W in float32, a row in whole panels. The product is then (x - baseline) W +
     * baseline_product. */
    const float *baseline;
    ls_view baseline_product;

    ls_view bias;
    bool relu;
    ls_view gate; /* gives value × gate_scale where the gate is positive, and +0 elsewhere */
    float gate_scale;
    ls_view next_weights; /* of the product that will follow, to fetch early; or none */
} ls_matmul;

/* The most rows and columns that one outer sum computes. Either way round, that is a whole strip of
 * the kernels that skip zeros. */
enum { LS_FIXED_TILE = 128 };

/* An outer sum needs the most: its tile at each level of the tree, for leaves of 64 rows. Few
 * levels are ever touched. */
enum { LS_PRODUCT_SCRATCH = (LS_TREE_LEVELS - 4) * LS_FIXED_TILE * LS_FIXED_TILE };

enum { LS_FORWARD_SCRATCH = 128 * 64 };

/* Views, like the block being computed, that the next kernel will write. */
typedef struct ls_upcoming {
    const ls_view *views;
    size_t count;
} ls_upcoming;

/* The rows that a sum runs over. */
typedef struct ls_grains {
    size_t rows, grain_rows;
} ls_grains;

/* out = xᵀ y */
typedef struct ls_outer_sum {
    ls_block out;
    ls_view x, y;
    ls_grains grains;
    /* NULL, or in float32 a row like those of x, in whole panels. A grain then starts from
     * baselineᵀ times the sum of its rows of y, and adds (x - baseline)ᵀ y. */
    const float *baseline;
    ls_skipping skipping;
    float *scratch; /* LS_PRODUCT_SCRATCH floats */
    ls_upcoming upcoming;
} ls_outer_sum;

/* An operand of an element-wise op, which may repeat one row or one column. */
typedef struct ls_operand {
    ls_view view;
    bool one_row, one_column;
} ls_operand;

/* One term of a table row's gradient. The terms of an id form a chain, in the order of their rows.
 */
typedef struct ls_term {
    const float *values; /* in the first panel */
    uint32_t grain;
    int32_t next; /* -1 ends the chain */
} ls_term;

/* Which columns a softmax counts. Its rows are the positions of whole rows of the batch. */
typedef struct ls_visibility {
    ls_view mask;         /* may have no data */
    size_t rows_per_mask; /* that share a row of it */
    size_t causal_width;  /* 0, or row r sees no column beyond r modulo this */
} ls_visibility;

/* Rows of the batch that have a shape, as the rows of a matrix. Absent axes count as 1. */
typedef struct ls_images {
    ls_view view;
    size_t height, width, columns;
} ls_images;

/* The windows of `input`, one for each position of `output`. */
typedef struct ls_windows {
    ls_images input, output;
    ls_window window;
} ls_windows;

/* Some of those windows, each as a row of values in the order of a kernel's. */
typedef struct ls_patches {
    ls_block block;
    size_t first_row, first_column;
} ls_patches;

enum { LS_MOST_NORMALS = 512 };

/* values[i] = ls_random_normal(key, elements[i], limit) */
typedef struct ls_normals {
    float values[LS_MOST_NORMALS];
    uint64_t elements[LS_MOST_NORMALS];
    size_t count;
    ls_random_key key;
    float limit;
} ls_normals;

/* Every kernel, as X(result, name, parameters). */
#define LS_KERNELS(X)                                                                              \
    X(void, matmul, (const ls_matmul *job))                                                        \
    X(void, outer_sum, (const ls_outer_sum *job))                                                  \
    X(void, matmul_bf16, (const ls_matmul *job))                                                   \
    X(void, outer_sum_bf16, (const ls_outer_sum *job))                                             \
    X(void, sum_rows, (ls_block out, ls_view x, ls_grains grains))                                 \
    /* Row i of out sums the chain from terms[firsts[i]], whose panels lie `stride` apart. */      \
    X(void, sum_terms, (ls_block out, const ls_term *terms, const int32_t *firsts, size_t stride)) \
    X(void, elementwise, (ls_op op, ls_block out, ls_operand a, ls_operand b))                     \
    X(void, dropout, (ls_block out, ls_view x, const ls_dropout *dropout, size_t first_row))       \
    X(void, draw_normals, (ls_normals * job))                                                      \
    X(void, softmax, (ls_block out, ls_view x, ls_visibility seen))                                \
    X(void, softmax_back, (ls_block out, ls_view dy, ls_view y))                                   \
    /* Its gradient, unless `dy` has no data. */                                                   \
    X(void, normalize, (ls_block out, ls_view dy, ls_view x, float epsilon))                       \
    /* These three write one column of `out`. Each row's class is the first id at its pointer. */  \
    X(void, sum_columns, (ls_view out, ls_block x))                                                \
    X(void, log_sum_exp, (ls_view out, ls_block x))                                                \
    X(void, softmax_loss, (ls_view out, ls_block x, const void *const *classes))                   \
    /* For each run of 64 columns, and in it for each row: a bit for each value above its bound.   \
     */                                                                                            \
    X(void, mark_above, (uint64_t * marks, ls_block x, const float *bounds))                       \
    /* `count` is of the batch's rows, here and below. */                                          \
    X(void, reshape, (ls_images out, ls_images x, size_t count))                                   \
    X(void, swap_positions, (ls_images out, ls_view x, size_t count))                              \
    X(void, transpose, (ls_images out, ls_view x, size_t count))                                   \
    /* From the squares to the triangles, or back. */                                              \
    X(void, triangle, (ls_view triangles, ls_images squares, size_t rows, bool back))              \
    /* Copies the input to the patches; and adds them to the input. */                             \
    X(void, gather_patches, (const ls_windows *job, ls_patches patches))                           \
    X(void, add_patches, (const ls_windows *job, ls_patches patches))                              \
    /* A pooling op. Its "back" writes the input, and that of a maximum needs both values. */      \
    X(void, pool, (ls_op op, const ls_windows *job, const ls_windows *values, size_t count))       \
    /* `parts` are the weights, then the rule's state. `average` may have no data. */              \
    X(void, update,                                                                                \
      (const ls_update *update, ls_block gradient, const ls_view *parts, ls_view average))         \
    X(void, average_rows, (float rate, ls_table_part average, const float *weights))               \
    /* These four move out.columns values of each row, starting at `column` of the panels. */      \
    X(void, gather, (ls_block out, size_t column, const void *const *rows))                        \
    X(void, gather_bytes, (ls_block out, size_t column, const void *const *rows, float scale))     \
    X(void, copy, (ls_block out, size_t column, ls_view from, size_t from_column))                 \
    X(void, scatter, (ls_block from, float *const *rows))                                          \
    /* Does nothing but multiply and add, and returns how many operations that was. */             \
    X(double, burn, (size_t rounds, float *sink))

#define LS_KERNEL_FIELD(result, name, parameters) result(*name) parameters; // NOLINT

typedef struct ls_kernels {
    const char *isa;
    LS_KERNELS(LS_KERNEL_FIELD)
} ls_kernels;

/* These two alone are also compiled for AVX-512 BF16. */
void ls_matmul_bf16_native(const ls_matmul *job);
void ls_outer_sum_bf16_native(const ls_outer_sum *job);

extern const ls_kernels ls_kernels_scalar, ls_kernels_avx2, ls_kernels_avx512, ls_kernels_neon;

#endif
