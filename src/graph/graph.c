#include "graph/graph.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text/text.h"

/* Ids are 32-bit, and no product of two sizes may overflow. */
static const size_t most_rows = INT32_MAX, most_columns = (size_t)1 << 24;

ls_graph *ls_graph_create(bool training)
{
    ls_graph *graph = calloc(1, sizeof *graph);
    if (graph) graph->training = training;
    return graph;
}

size_t ls_tensor_columns(const ls_tensor *tensor)
{
    return tensor ? tensor->columns : 0;
}

size_t ls_tensor_rows(const ls_tensor *tensor)
{
    return tensor && tensor->rows != LS_BATCH ? tensor->rows : 0;
}

size_t ls_tensor_rank(const ls_tensor *tensor)
{
    return tensor ? 1U + (tensor->width > 0) + (tensor->height > 0) : 0;
}

size_t ls_tensor_size(const ls_tensor *tensor, size_t axis)
{
    const size_t rank = ls_tensor_rank(tensor);
    if (axis >= rank) return 0;
    return (size_t[]){tensor->columns, tensor->width, tensor->height}[rank - 1 - axis];
}

ls_shape_text ls_shape_of(const ls_tensor *tensor)
{
    ls_shape_text shape;
    char *end = shape.text;
    end += tensor->rows == LS_BATCH ? sprintf(end, "[batch") : sprintf(end, "[%zu", tensor->rows);
    for (size_t axis = 0; axis < ls_tensor_rank(tensor); axis++)
        end += sprintf(end, ", %zu", ls_tensor_size(tensor, axis));
    memcpy(end, "]", 2);
    return shape;
}

void ls_graph_destroy(ls_graph *graph)
{
    if (!graph) return;
    ls_arena_release(&graph->arena);
    ls_buffer_release(&graph->tensors);
    ls_buffer_release(&graph->variables);
    ls_dictionary_release(&graph->variable_names);
    free(graph);
}

ls_status ls_graph_check(const ls_graph *graph, ls_error *err)
{
    if (!graph)
        return ls_fail(err, LS_OUT_OF_MEMORY,
                       "there is no graph: memory ran out, or a replica asked for it");
    if (graph->arena.failed) return ls_fail_memory(err);
    return ls_error_pass(err, &graph->mistake);
}

static bool is_sound(const ls_graph *graph)
{
    return ls_graph_check(graph, NULL) == LS_OK;
}

ls_tensor *ls_graph_refuse(ls_graph *graph, const char *format, ...)
{
    if (!is_sound(graph)) return NULL;
    va_list values;
    va_start(values, format);
    ls_error_vset(&graph->mistake, LS_INVALID_ARGUMENT, format, values);
    va_end(values);
    if (graph->scope) ls_error_prefix(&graph->mistake, "in %s", ls_scope_prefix(graph->scope));
    return NULL;
}

float *ls_graph_set_baseline(ls_graph *graph, ls_tensor *x)
{
    if (!x || !is_sound(graph)) return NULL;
    return x->baseline = LS_NEW(&graph->arena, float, ls_round_up(x->columns, 16));
}

LS_PRINTF(2, 0) static void enter(ls_graph *graph, const char *format, va_list values)
{
    if (!is_sound(graph)) return;
    const char *name = format ? ls_arena_vformat(&graph->arena, format, values) : "";
    if (name && !*name) (void)ls_graph_refuse(graph, "a scope needs a name");
    if (name) (void)ls_scope_enter(&graph->arena, &graph->scope, name);
}

void ls_graph_enter(ls_graph *graph, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    enter(graph, format, values);
    va_end(values);
}

static bool shares_variables(const ls_graph *graph)
{
    for (const ls_scope *scope = graph->scope; scope; scope = scope->enclosing)
        if (scope == graph->shared_scope) return true;
    return false;
}

void ls_graph_enter_shared(ls_graph *graph, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    enter(graph, format, values);
    va_end(values);
    if (is_sound(graph) && !shares_variables(graph)) graph->shared_scope = graph->scope;
}

void ls_graph_leave(ls_graph *graph)
{
    if (!is_sound(graph)) return;
    if (graph->scope)
        graph->scope = graph->scope->enclosing;
    else
        (void)ls_graph_refuse(graph, "a scope was left that was never entered");
}

static bool keep(ls_graph *graph, ls_buffer *list, const void *pointer)
{
    if (pointer && ls_buffer_append(list, &pointer, sizeof pointer)) return true;
    graph->arena.failed = true;
    return false;
}

ls_tensor *ls_graph_add_tensor(ls_graph *graph, ls_tensor tensor)
{
    if (!is_sound(graph)) return NULL;
    if (graph->compiled)
        return ls_graph_refuse(
            graph, "the graph is already compiled; build the next function in a new one");
    if (tensor.columns == 0 || tensor.columns > most_columns)
        return ls_graph_refuse(graph, "a tensor needs 1 to %zu columns, not %zu", most_columns,
                               tensor.columns);
    if (tensor.rows == 0 || (tensor.rows > most_rows && tensor.rows != LS_BATCH))
        return ls_graph_refuse(graph, "a tensor needs 1 to %zu rows, not %zu", most_rows,
                               tensor.rows);
    if (tensor.height > most_columns || tensor.width > most_columns ||
        ls_positions(&tensor) > most_columns / tensor.columns)
        return ls_graph_refuse(graph, "a row may have %zu values, and %s has more", most_columns,
                               ls_shape_of(&tensor).text);
    if (ls_has_positions(&tensor) ? tensor.rows != LS_BATCH : tensor.height > 0)
        return ls_graph_refuse(graph, "only the rows of a batch can have a shape");
    ls_tensor *added = LS_NEW(&graph->arena, ls_tensor, 1);
    ls_tensor **operands = LS_NEW(&graph->arena, ls_tensor *, tensor.operand_count);
    if (!added || !operands) return NULL;
    tensor.mixes_rows = tensor.op == LS_OP_ROW_COUNT || tensor.op == LS_OP_ROW_NUMBER;
    for (size_t i = 0; i < tensor.operand_count; i++) {
        operands[i] = tensor.operands[i];
        tensor.mixes_rows |=
            operands[i]->mixes_rows || (operands[i]->rows == LS_BATCH && tensor.rows != LS_BATCH);
    }
    *added = tensor;
    added->graph = graph;
    added->number = ls_graph_size(graph);
    added->operands = operands;
    return keep(graph, &graph->tensors, added) ? added : NULL;
}

void ls_graph_mark_operands(const ls_graph *graph, bool *marked)
{
    for (size_t n = ls_graph_size(graph); n-- > 0;) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        for (size_t i = 0; marked[n] && i < tensor->operand_count; i++)
            marked[tensor->operands[i]->number] = true;
    }
}

static ls_tensor *use_again(ls_graph *graph, const ls_variable_spec *variable,
                            ls_variable_kind kind, const ls_tensor *wanted)
{
    if (variable->kind == kind && variable->rows == wanted->rows &&
        variable->columns == wanted->columns)
        return variable->tensor;
    return ls_graph_refuse(graph, "variable '%s' of shape %s cannot be used again as %s%s",
                           variable->name, ls_shape_of(variable->tensor).text,
                           ls_shape_of(wanted).text,
                           variable->kind == kind ? "" : " of another kind");
}

ls_tensor *ls_graph_variable(ls_graph *graph, const char *name, ls_variable_kind kind, size_t rows,
                             size_t columns, ls_initializer initializer, float scale)
{
    if (!name || !*name || ls_utf8_valid_length(name, strlen(name)) < strlen(name) ||
        (unsigned)kind > LS_VARIABLE_TABLE || (unsigned)initializer > LS_INITIAL_TRUNCATED_NORMAL)
        return ls_graph_refuse(graph,
                               "a variable needs a name in UTF-8, a kind and an initializer");
    if (!is_sound(graph)) return NULL;
    const char *full_name =
        ls_arena_format(&graph->arena, "%s%s", ls_scope_prefix(graph->scope), name);
    ls_variable_spec *variable = LS_NEW(&graph->arena, ls_variable_spec, 1);
    if (!full_name || !variable) return NULL;
    const int32_t found = ls_dictionary_find(&graph->variable_names, ls_text_of(full_name));
    if (found >= 0 && shares_variables(graph))
        return use_again(graph, ls_graph_variable_at(graph, (size_t)found), kind,
                         &(ls_tensor){.rows = rows, .columns = columns});
    if (found >= 0)
        return ls_graph_refuse(
            graph, "two variables are named '%s'; give each layer a scope, or enter a shared one",
            name);
    if (ls_dictionary_add(&graph->variable_names, ls_text_of(full_name)) < 0)
        graph->arena.failed = true;
    if (rows == LS_BATCH ||
        (rows != 1 && (kind == LS_VARIABLE_VECTOR || kind == LS_VARIABLE_STATISTIC)))
        return ls_graph_refuse(graph, "variable '%s' cannot have that many rows", name);

    *variable = (ls_variable_spec){.name = full_name,
                                   .kind = kind,
                                   .rows = rows,
                                   .columns = columns,
                                   .initializer = initializer,
                                   .scale = scale,
                                   .parts = {{full_name, 0}},
                                   .part_count = 1};
    variable->tensor = ls_graph_add_tensor(
        graph,
        (ls_tensor){.op = LS_OP_VARIABLE, .rows = rows, .columns = columns, .variable = variable});
    return variable->tensor && keep(graph, &graph->variables, variable) ? variable->tensor : NULL;
}
