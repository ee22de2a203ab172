#include "backend/weights.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "backend/panels.h"
#include "backend/param_store.h"
#include "base/os/cgroup.h"

/* A constant size makes the usual case a few moves, rather than a call. */
static void copy_run(float *to, const float *from, size_t columns_left)
{
    if (columns_left >= LS_PANEL)
        memcpy(to, from, LS_PANEL * sizeof(float));
    else
        memcpy(to, from, columns_left * sizeof(float));
}

void ls_view_read(ls_view view, size_t rows, size_t columns, float *values, size_t row_length)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column += LS_PANEL)
            copy_run(values + row * row_length + column, ls_view_at(view, row, column),
                     columns - column);
}

void ls_view_write(ls_view view, size_t rows, size_t columns, const float *values)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column += LS_PANEL)
            copy_run(ls_view_at(view, row, column), values + row * columns + column,
                     columns - column);
}

static size_t part_size(const ls_variable_spec *variable)
{
    return variable->kind == LS_VARIABLE_TABLE
               ? variable->rows * variable->columns
               : ls_panel_count(variable->columns) * ls_panel_stride(variable->rows);
}

ls_status ls_weights_check_fit(double bytes, const char *advice, ls_error *err)
{
    enum { SURELY_FITS = 16 << 20 };
    struct sysinfo machine;
    if (bytes <= SURELY_FITS || sysinfo(&machine) != 0) return LS_OK;
    const double gibibyte = 1 << 30, present = (double)ls_usable_memory() +
                                               (double)machine.totalswap * machine.mem_unit;
    if (bytes <= present) return LS_OK;
    return ls_fail(
        err, LS_OUT_OF_MEMORY,
        "the weights and their optimizer state need %.1f GiB, and this machine has %.1f GiB; %s",
        bytes / gibibyte, present / gibibyte, advice);
}

static bool is_kept_table(const ls_weights *weights, const ls_variable_spec *variable)
{
    return weights->store && variable->kind == LS_VARIABLE_TABLE;
}

static ls_status check_fit(const ls_weights *weights, const ls_graph *graph, ls_error *err)
{
    double needed = 0, tables = 0;
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(graph, i);
        if (is_kept_table(weights, variable)) continue;
        const double bytes = (double)part_size(variable) * sizeof(float) *
                             (double)(variable->part_count + weights->copies - 1);
        needed += bytes;
        if (variable->kind == LS_VARIABLE_TABLE) tables += bytes;
    }
    if (2 * tables <= needed) return ls_weights_check_fit(needed, "use smaller layers", err);
    const ls_status status = ls_weights_check_fit(
        needed, "use smaller tables, or spread them over several machines", err);
    if (status != LS_OK) ls_error_append(err, " with --shard-tables or parameter servers");
    return status;
}

static ls_variable_buffer allocate(ls_weights *weights, const ls_variable_spec *variable)
{
    ls_arena *arena = &weights->arena;
    if (is_kept_table(weights, variable))
        return (ls_variable_buffer){.variable = variable,
                                    .freshness = LS_NEW(arena, ls_freshness, 1),
                                    .store = weights->store};
    const size_t mirror_count = weights->copies - 1;
    ls_variable_buffer *mirrors = LS_NEW(arena, ls_variable_buffer, mirror_count);
    ls_variable_spec *value_alone = LS_NEW(arena, ls_variable_spec, 1);
    for (size_t i = 0; mirrors && value_alone && i < mirror_count; i++) {
        *value_alone = *variable;
        value_alone->part_count = 1;
        value_alone->serving_part = 0;
        mirrors[i] = (ls_variable_buffer){.variable = value_alone,
                                          .data = LS_NEW(arena, float, part_size(variable)),
                                          .held = {0, variable->rows}};
    }
    return (ls_variable_buffer){
        .variable = variable,
        .data = LS_NEW(arena, float, part_size(variable) * variable->part_count),
        .mirrors = mirrors,
        .mirror_count = mirror_count,
        .freshness = LS_NEW(arena, ls_freshness, 1),
        .held = {0, variable->rows},
        .store = weights->store && weights->store->holds_all ? weights->store : NULL};
}

/* Each part becomes a tensor of a checkpoint, under its name. */
static ls_status claim_names(ls_weights *weights, const ls_variable_spec *variable, ls_error *err)
{
    for (size_t part = 0; part < variable->part_count; part++) {
        const char *name = variable->parts[part].name;
        if (ls_dictionary_find(&weights->part_names, ls_text_of(name)) >= 0 ||
            strcmp(name, "__metadata__") == 0)
            return ls_refuse(err,
                             "the name '%s' is also needed for optimizer state or metadata; rename "
                             "that variable",
                             name);
    }
    for (size_t part = 0; part < variable->part_count; part++)
        if (ls_dictionary_add(&weights->part_names, ls_text_of(variable->parts[part].name)) < 0)
            return ls_fail_memory(err);
    return LS_OK;
}

ls_status ls_weights_extend(ls_weights *weights, const ls_graph *graph, ls_error *err)
{
    LS_TRY(ls_graph_check(graph, err));
    LS_TRY(check_fit(weights, graph, err));
    const size_t first = weights->count, needed = first + ls_graph_variable_count(graph);
    ls_variable_buffer *list = weights->variables;
    if (needed > weights->capacity) {
        list = LS_NEW(&weights->arena, ls_variable_buffer, 2 * needed);
        if (!list) return ls_fail_memory(err);
        for (size_t i = 0; i < weights->count; i++)
            list[i] = weights->variables[i];
        weights->variables = list;
        weights->capacity = 2 * needed;
    }
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(graph, i);
        if (ls_weights_find(weights, variable->name)) continue;
        LS_TRY(claim_names(weights, variable, err));
        list[weights->count] = allocate(weights, variable);
        list[weights->count].device_copy = LS_NEW(&weights->arena, ls_device_copy *, 1);
        LS_TRY(ls_arena_check(&weights->arena, err));
        if (ls_dictionary_add(&weights->names, ls_text_of(variable->name)) < 0)
            return ls_fail_memory(err);
        weights->count++;
    }
    if (!weights->store || weights->count == first) return LS_OK;
    return weights->store->calls->add(weights->store, graph, list + first, weights->count - first,
                                      err);
}

ls_status ls_weights_create(const ls_graph *graph, size_t copies, ls_param_store *store,
                            ls_weights **out, ls_error *err)
{
    *out = NULL;
    ls_weights *weights = calloc(1, sizeof *weights);
    if (!weights) return ls_fail_memory(err);
    weights->copies = copies;
    weights->store = store;
    const ls_status status = graph ? ls_weights_extend(weights, graph, err) : LS_OK;
    if (status == LS_OK)
        *out = weights;
    else
        ls_weights_destroy(weights);
    return status;
}

void ls_weights_destroy(ls_weights *weights)
{
    if (!weights) return;
    for (size_t i = 0; i < weights->count; i++) {
        ls_device_copy *copy = *weights->variables[i].device_copy;
        if (copy) copy->destroy(copy);
    }
    ls_dictionary_release(&weights->names);
    ls_dictionary_release(&weights->part_names);
    ls_arena_release(&weights->arena);
    free(weights);
}

float *ls_variable_buffer_at(const ls_variable_buffer *buffer, size_t part, size_t row,
                             size_t column)
{
    return buffer->variable->kind == LS_VARIABLE_TABLE
               ? ls_variable_buffer_row(buffer, part, row) + column
               : ls_view_at(ls_variable_buffer_view(buffer, part), row, column);
}

const ls_variable_buffer *ls_weights_find(const ls_weights *weights, const char *name)
{
    const int32_t index = ls_dictionary_find(&weights->names, ls_text_of(name));
    return index < 0 ? NULL : &weights->variables[index];
}

ls_status ls_weights_match(const ls_weights *weights, const ls_variable_spec *variable,
                           const ls_variable_buffer **out, ls_error *err)
{
    *out = ls_weights_find(weights, variable->name);
    if (!*out) return ls_fail(err, LS_NOT_FOUND, "there is no variable '%s'", variable->name);
    const ls_variable_spec *held = (*out)->variable;
    if (held->kind == variable->kind && held->rows == variable->rows &&
        held->columns == variable->columns)
        return LS_OK;
    return ls_refuse(
        err,
        "variable '%s' is [%zu, %zu] in one graph, and [%zu, %zu] or of another kind in "
        "the next",
        variable->name, held->rows, held->columns, variable->rows, variable->columns);
}

ls_status ls_weights_bind(const ls_weights *weights, const ls_variable_spec *variable,
                          const ls_variable_buffer **out, ls_error *err)
{
    LS_TRY(ls_weights_match(weights, variable, out, err));
    if (!variable->writer || (*out)->variable == variable) return LS_OK;
    return ls_refuse(err, "only the graph that made variable '%s' may write it", variable->name);
}

void ls_variable_buffer_read(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                             float *values)
{
    const size_t columns = buffer->variable->columns;
    if (buffer->variable->kind != LS_VARIABLE_TABLE) {
        const ls_view from = ls_view_from(ls_variable_buffer_view(buffer, part), rows.first, 0);
        ls_view_read(from, rows.count, columns, values, columns);
        return;
    }
    for (size_t i = 0; i < rows.count; i++)
        memcpy(values + i * columns, ls_variable_buffer_row(buffer, part, rows.first + i),
               columns * sizeof(float));
}

static void write_copy(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                       const float *values)
{
    const size_t columns = buffer->variable->columns;
    if (buffer->variable->kind != LS_VARIABLE_TABLE) {
        const ls_view to = ls_view_from(ls_variable_buffer_view(buffer, part), rows.first, 0);
        ls_view_write(to, rows.count, columns, values);
        return;
    }
    for (size_t i = 0; i < rows.count; i++)
        memcpy(ls_variable_buffer_row(buffer, part, rows.first + i), values + i * columns,
               columns * sizeof(float));
}

void ls_variable_buffer_write(const ls_variable_buffer *buffer, size_t part, ls_range rows,
                              const float *values)
{
    *buffer->freshness = LS_NEWER_HERE;
    write_copy(buffer, part, rows, values);
    for (size_t i = 0; part == 0 && i < buffer->mirror_count; i++)
        write_copy(&buffer->mirrors[i], 0, rows, values);
}
