#include "graph/optimizer.h"

#include "graph/gradients.h"
#include "graph/ops.h"

/* An average touches every value on every step, which a large table cannot afford. */
enum { LARGEST_AVERAGED_TABLE = 1 << 15 };

static const struct {
    size_t count;
    const char *names[2];
} states[] = {[LS_SGD] = {0, {NULL}},
              [LS_MOMENTUM] = {1, {"momentum"}},
              [LS_ADAGRAD] = {1, {"accumulator"}},
              [LS_ADAM] = {2, {"m", "v"}}};

size_t ls_rule_state_count(ls_rule rule)
{
    return states[rule].count;
}

bool ls_is_optimizer_part(const char *suffix)
{
    for (size_t rule = 0; rule <= LS_ADAM; rule++)
        for (size_t i = 0; i < states[rule].count; i++)
            if (strcmp(suffix, states[rule].names[i]) == 0) return true;
    return strcmp(suffix, LS_AVERAGE_PART) == 0;
}

static size_t add_part(ls_graph *graph, ls_variable_spec *variable, const char *name,
                       double initial)
{
    variable->parts[variable->part_count] =
        (ls_part){ls_arena_format(&graph->arena, "%s/%s", variable->name, name), (float)initial};
    return variable->part_count++;
}

ls_tensor *ls_graph_apply(ls_graph *graph, const ls_optimizer *optimizer, ls_tensor *variable,
                          ls_tensor *gradient)
{
    if (optimizer->stores_gradients && gradient && ls_holds_numbers(gradient)) {
        gradient = ls_graph_unary(graph, LS_OP_BROADCAST, gradient);
        if (gradient) gradient->stored = true;
    }
    ls_tensor *write = ls_graph_write(graph, LS_OP_APPLY, variable, gradient);
    ls_optimizer *copy = write ? LS_NEW(&graph->arena, ls_optimizer, 1) : NULL;
    if (!copy) return NULL;
    *copy = *optimizer;
    write->optimizer = copy;

    ls_variable_spec *target = write->variable;
    const double initial = optimizer->rule == LS_ADAGRAD ? optimizer->initial_accumulator : 0;
    for (size_t i = 0; i < states[optimizer->rule].count; i++)
        (void)add_part(graph, target, states[optimizer->rule].names[i], initial);
    const bool large =
        target->kind == LS_TABLE && target->rows * target->columns > LARGEST_AVERAGED_TABLE;
    if (optimizer->averages && !large)
        target->serving_part = add_part(graph, target, LS_AVERAGE_PART, 0);
    return write;
}

void ls_graph_minimize(ls_graph *graph, const ls_optimizer *optimizer, ls_tensor *loss)
{
    ls_tensor **gradients = ls_graph_gradients(graph, loss);
    bool learns = false;
    for (size_t i = 0; gradients && i < ls_graph_variable_count(graph); i++)
        if (gradients[i])
            learns |= ls_graph_apply(graph, optimizer, ls_graph_variable_at(graph, i)->tensor,
                                     gradients[i]) != NULL;
    if (!learns)
        (void)ls_graph_refuse(graph,
                              "the loss depends on no variable, so there is nothing to train");
}
