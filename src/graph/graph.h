/* The inside of a graph. It holds no arithmetic. In one step, every read of a variable sees its
 * value from before the step. */
#ifndef LS_GRAPH_GRAPH_H
#define LS_GRAPH_GRAPH_H

#include <stdint.h>

#include "base/dictionary.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "graph/op_table.h"
#include "lockstep/graph.h"

#define LS_BATCH SIZE_MAX

/* Where a convolution or a pooling looks. The window of output (y, x) starts at the input's
 * (y × stride - top, x × stride - left). */
typedef struct ls_window {
    uint32_t height, width, stride, top, left;
} ls_window;

/* A row of the batch has the shape [columns], [width, columns] or [height, width, columns]. Back
 * ends hold it as one row of a matrix for each of its positions. */
struct ls_tensor {
    struct ls_graph *graph;
    size_t number; /* its place in the graph; operands come earlier */
    ls_op op;
    size_t rows, columns;
    size_t height, width; /* 0 for an axis that it lacks */
    ls_window window;
    struct ls_tensor *const *operands;
    size_t operand_count;
    size_t index;
    float value;
    struct ls_variable_spec *variable;
    const struct ls_optimizer *optimizer;
    float *baseline; /* NULL, or see ls_graph_set_baseline */
    bool mixes_rows; /* a row of it depends on other rows of the batch */
    bool stops_gradient;
    bool stored; /* its values stay in memory, for the caller to read and change */
};

enum { LS_MOST_STATES = 3, LS_MOST_PARTS = LS_MOST_STATES + 2 };
#define LS_AVERAGE_PART "average"

/* Part 0 of a variable is its value. An optimizer adds its state and the moving average. */
typedef struct ls_part {
    const char *name; /* the name of the stored tensor */
    float initial;    /* of optimizer state */
} ls_part;

typedef struct ls_variable_spec {
    const char *name;
    ls_variable_kind kind;
    size_t rows, columns;
    ls_initializer initializer;
    float scale;
    ls_part parts[LS_MOST_PARTS];
    size_t part_count;
    size_t serving_part; /* the one that predictions use: the average, or else 0 */
    ls_tensor *tensor, *writer;
} ls_variable_spec;

struct ls_graph {
    ls_arena arena;
    ls_buffer tensors, variables; /* of pointers */
    ls_dictionary variable_names;
    size_t feed_count, dropout_count;
    bool training;
    bool feeds_closed; /* it belongs to a network, which gives it all its inputs */
    bool compiled;     /* a function has been made of it, so it may not grow */
    const ls_scope *scope;
    const ls_scope *shared_scope; /* within it, variables are used again */
    ls_tensor *identity;          /* the last that ls_graph_batch_identity made */
    ls_error mistake;
};

/* NULL when out of memory, which every call then accepts and ls_graph_check reports. */
ls_graph *ls_graph_create(bool training);
void ls_graph_destroy(ls_graph *graph);

/* For the builders of ops: keeps a mistake, and adds a tensor without checking shapes. */
ls_tensor *ls_graph_refuse(ls_graph *graph, const char *format, ...) LS_PRINTF(2, 3);
ls_tensor *ls_graph_add_tensor(ls_graph *graph, ls_tensor tensor);

/* Gives `x` a row of zeros for the caller to fill with finite values that most of its rows share. A
 * back end may then multiply x - baseline and the baseline apart, and skip the zeros. The row is
 * padded to a multiple of 16. NULL on failure. */
float *ls_graph_set_baseline(ls_graph *graph, ls_tensor *x);

/* `marked` is by tensor. Marks all that the marked ones are computed from. */
void ls_graph_mark_operands(const ls_graph *graph, bool *marked);

typedef struct ls_shape_text {
    char text[96];
} ls_shape_text;

/* For messages, such as "[batch, 28, 28, 1]". */
ls_shape_text ls_shape_of(const ls_tensor *tensor);

static inline bool ls_has_positions(const ls_tensor *tensor)
{
    return tensor->width > 0;
}

/* These count an axis that it lacks as 1. */
static inline size_t ls_height(const ls_tensor *tensor)
{
    return ls_max(tensor->height, 1);
}

static inline size_t ls_width(const ls_tensor *tensor)
{
    return ls_max(tensor->width, 1);
}

static inline size_t ls_positions(const ls_tensor *tensor)
{
    return ls_height(tensor) * ls_width(tensor);
}

static inline bool ls_same_positions(const ls_tensor *a, const ls_tensor *b)
{
    return a->height == b->height && a->width == b->width;
}

static inline size_t ls_window_area(ls_window window)
{
    return (size_t)window.height * window.width;
}

/* Whether the windows take each axis whole or leave it alone, so that their "back" only repeats. */
static inline bool ls_sums_whole_axes(ls_window window, const ls_tensor *input,
                                      const ls_tensor *output)
{
    return window.stride == 1 && window.top == 0 && window.left == 0 &&
           window.height * ls_height(output) == ls_height(input) &&
           window.width * ls_width(output) == ls_width(input) &&
           (window.height == 1 || ls_height(output) == 1) &&
           (window.width == 1 || ls_width(output) == 1);
}

static inline size_t ls_graph_size(const ls_graph *graph)
{
    return graph->tensors.size / sizeof(ls_tensor *);
}

static inline ls_tensor *ls_graph_tensor(const ls_graph *graph, size_t number)
{
    return ((ls_tensor **)graph->tensors.data)[number];
}

static inline size_t ls_graph_variable_count(const ls_graph *graph)
{
    return graph->variables.size / sizeof(ls_variable_spec *);
}

static inline ls_variable_spec *ls_graph_variable_at(const ls_graph *graph, size_t index)
{
    return ((ls_variable_spec **)graph->variables.data)[index];
}

static inline bool ls_is_table(const ls_tensor *tensor)
{
    return tensor->op == LS_OP_VARIABLE && tensor->variable->kind == LS_VARIABLE_TABLE;
}

/* In a SCATTER_SUM, the ids of a list share one gradient, unless that is a COMBINE_GRAD or a
 * SEQUENCE_GRAD. Their terms lie this many columns apart. */
enum { LS_TERM_ALIGNMENT = 16 };
static inline size_t ls_term_spacing(const ls_tensor *gradient)
{
    return gradient->op == LS_OP_COMBINE_GRAD || gradient->op == LS_OP_SEQUENCE_GRAD
               ? ls_round_up(gradient->operands[0]->columns, LS_TERM_ALIGNMENT)
               : 0;
}

/* The places of a list that a gradient has terms for. */
static inline size_t ls_term_count(const ls_tensor *ids, const ls_tensor *gradient)
{
    return gradient->op == LS_OP_SEQUENCE_GRAD ? gradient->operands[2]->width : ids->columns;
}

/* Of a SCATTER_SUM: the most terms that one row of the batch has. */
static inline size_t ls_ids_per_row(const ls_tensor *scatter)
{
    size_t count = 0;
    for (size_t pair = 0; pair < scatter->operand_count; pair += 2)
        count += ls_term_count(scatter->operands[pair], scatter->operands[pair + 1]);
    return count;
}

/* The places of a list that a sequence of `length` takes. They end with its last id below `size`,
 * so padding changes nothing. */
static inline ls_range ls_sequence_places(const int32_t *ids, size_t count, size_t size,
                                          size_t length)
{
    while (count > 0 && (size_t)ids[count - 1] >= size)
        count--;
    return (ls_range){count - ls_min(count, length), ls_min(count, length)};
}

/* Whether a COMBINE, or its gradient, counts an id of this weight as present. */
static inline bool ls_combines_weight(const ls_tensor *combine, float weight)
{
    return combine->index == LS_COMBINE_SUM || !(weight <= 0);
}

/* False for ids, tables, their gradients and writes, which only their own ops can take. */
static inline bool ls_holds_numbers(const ls_tensor *tensor)
{
    return tensor->op != LS_OP_IDS && tensor->op != LS_OP_SCATTER_SUM && !ls_is_table(tensor) &&
           !ls_op_writes(tensor->op);
}

#endif
