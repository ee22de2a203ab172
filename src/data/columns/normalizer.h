/* A numeric column's `normalizer`: arithmetic on each number, as TensorFlow's normalizer_fn does
 * it. Each step rounds to float32, so that a value lands on the same side of a boundary. */
#ifndef LS_DATA_COLUMNS_NORMALIZER_H
#define LS_DATA_COLUMNS_NORMALIZER_H

#include "base/arena.h"
#include "data/columns/column_json.h"

typedef enum ls_normalizer_op {
    LS_NORMALIZE_LOG,
    LS_NORMALIZE_LOG1P,
    LS_NORMALIZE_EXP,
    LS_NORMALIZE_SQRT,
    LS_NORMALIZE_ABS,
    LS_NORMALIZE_FLOOR,
    LS_NORMALIZE_TANH,
    LS_NORMALIZE_SIGMOID,
    /* These take an operand. */
    LS_NORMALIZE_ADD,
    LS_NORMALIZE_SUBTRACT,
    LS_NORMALIZE_MULTIPLY,
    LS_NORMALIZE_DIVIDE,
    LS_NORMALIZE_POWER,
    LS_NORMALIZE_MINIMUM,
    LS_NORMALIZE_MAXIMUM,
    LS_NORMALIZER_OP_COUNT
} ls_normalizer_op;

enum { LS_MOST_NORMALIZER_STEPS = 32 };

extern const char *const ls_normalizer_op_names[LS_NORMALIZER_OP_COUNT];

typedef struct ls_normalizer_step {
    ls_normalizer_op op;
    float *operands;
    size_t operand_count; /* 0, 1, or one for each value of the column's shape */
} ls_normalizer_step;

/* {0} changes nothing. */
typedef struct ls_normalizer {
    ls_normalizer_step *steps;
    size_t count;
} ls_normalizer;

/* Reads the column's `normalizer`, if it has one, for rows of `width` values. */
ls_status ls_normalizer_parse(const json_t *column, size_t width, ls_arena *arena,
                              ls_normalizer *out, ls_error *err);

/* `index` is the value's place in its row. The result has the same bits on every machine. */
double ls_normalize(const ls_normalizer *normalizer, size_t index, double value);

bool ls_normalizers_equal(const ls_normalizer *a, const ls_normalizer *b);

#endif
