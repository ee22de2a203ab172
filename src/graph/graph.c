#include "graph/graph.h"

#include <stdio.h>
#include <stdlib.h>

struct ls_scope {
    const struct ls_scope *enclosing;
    char prefix[]; /* ends in a slash */
};

/* Ids are 32-bit, and no product of two sizes may overflow. */
static const size_t most_rows = INT32_MAX, most_columns = (size_t)1 << 24;

ls_graph *ls_graph_create(void)
{
    return calloc(1, sizeof(ls_graph));
}

static const char *prefix(const ls_graph *graph)
{
    return graph->scope ? graph->scope->prefix : "";
}

void ls_graph_destroy(ls_graph *graph)
{
    if (!graph) return;
    ls_arena_release(&graph->arena);
    ls_buffer_release(&graph->tensors);
    ls_buffer_release(&graph->variables);
    free(graph);
}

ls_status ls_graph_check(const ls_graph *graph, ls_error *err)
{
    if (!graph || graph->arena.failed) return ls_fail_memory(err);
    if (err && graph->mistake.status != LS_OK) *err = graph->mistake;
    return graph->mistake.status;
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
    if (graph->scope) ls_error_prefix(&graph->mistake, "in %s", prefix(graph));
    return NULL;
}

void ls_graph_enter(ls_graph *graph, const char *format, ...)
{
    if (!is_sound(graph)) return;
    va_list values;
    va_start(values, format);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, values);
    va_end(values);
    const size_t start = strlen(prefix(graph));
    struct ls_scope *inner = ls_arena_alloc(&graph->arena, 1, sizeof *inner + start + length + 2);
    if (!inner) return;
    inner->enclosing = graph->scope;
    memcpy(inner->prefix, prefix(graph), start);
    va_start(values, format);
    (void)vsnprintf(inner->prefix + start, length + 1, format, values);
    va_end(values);
    inner->prefix[start + length] = '/';
    graph->scope = inner;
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
    if (tensor.columns == 0 || tensor.columns > most_columns)
        return ls_graph_refuse(graph, "a tensor needs 1 to %zu columns, not %zu", most_columns,
                               tensor.columns);
    if (tensor.rows == 0 || (tensor.rows > most_rows && tensor.rows != LS_BATCH))
        return ls_graph_refuse(graph, "a tensor needs 1 to %zu rows, not %zu", most_rows,
                               tensor.rows);
    ls_tensor *added = LS_NEW(&graph->arena, ls_tensor, 1);
    ls_tensor **operands = LS_NEW(&graph->arena, ls_tensor *, tensor.operand_count);
    if (!added || !operands) return NULL;
    for (size_t i = 0; i < tensor.operand_count; i++)
        operands[i] = tensor.operands[i];
    *added = tensor;
    added->graph = graph;
    added->number = ls_graph_size(graph);
    added->operands = operands;
    return keep(graph, &graph->tensors, added) ? added : NULL;
}

ls_tensor *ls_graph_variable(ls_graph *graph, const char *name, ls_variable_kind kind, size_t rows,
                             size_t columns, ls_initializer initializer)
{
    if (!is_sound(graph)) return NULL;
    const char *full_name = ls_arena_format(&graph->arena, "%s%s", prefix(graph), name);
    ls_variable *variable = LS_NEW(&graph->arena, ls_variable, 1);
    if (!full_name || !variable) return NULL;
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++)
        if (strcmp(ls_graph_variable_at(graph, i)->name, full_name) == 0)
            return ls_graph_refuse(graph, "two variables are named '%s'", name);
    if (rows == LS_BATCH || (rows != 1 && (kind == LS_VECTOR || kind == LS_STATISTIC)))
        return ls_graph_refuse(graph, "variable '%s' cannot have that many rows", name);

    *variable = (ls_variable){
        full_name, kind, rows, columns, initializer, .parts = {{full_name, 0}}, .part_count = 1};
    variable->tensor = ls_graph_add_tensor(
        graph,
        (ls_tensor){.op = LS_OP_VARIABLE, .rows = rows, .columns = columns, .variable = variable});
    return variable->tensor && keep(graph, &graph->variables, variable) ? variable->tensor : NULL;
}
