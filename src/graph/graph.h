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

struct ls_tensor {
    struct ls_graph *graph;
    size_t number; /* its place in the graph; operands come earlier */
    ls_op op;
    size_t rows, columns;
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

/* In a SCATTER_SUM, the ids of a list share one gradient, unless that is a COMBINE_GRAD. Its terms
 * lie this many columns apart. */
enum { LS_TERM_ALIGNMENT = 16 };
static inline size_t ls_term_spacing(const ls_tensor *gradient)
{
    return gradient->op == LS_OP_COMBINE_GRAD
               ? ls_round_up(gradient->operands[0]->columns, LS_TERM_ALIGNMENT)
               : 0;
}

/* Of a SCATTER_SUM: the most terms that one row of the batch has. */
static inline size_t ls_ids_per_row(const ls_tensor *scatter)
{
    size_t count = 0;
    for (size_t pair = 0; pair < scatter->operand_count; pair += 2)
        count += scatter->operands[pair]->columns;
    return count;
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
