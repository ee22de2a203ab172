#include "graph/optimizer.h"

#include <stdlib.h>

#include "graph/ops.h"

/* An average touches every value on every step, which a large table cannot afford. */
enum { LARGEST_AVERAGED_TABLE = 1 << 15 };

/* Named as TensorFlow 2 names its slots. */
static const struct {
    size_t count;
    const char *names[LS_MOST_STATES];
} states[LS_RULE_COUNT] = {[LS_SGD] = {0, {NULL}},
                           [LS_MOMENTUM] = {1, {"momentum"}},
                           [LS_NESTEROV] = {1, {"momentum"}},
                           [LS_ADAGRAD] = {1, {"accumulator"}},
                           [LS_ADAM] = {2, {"m", "v"}},
                           [LS_AMSGRAD] = {3, {"m", "v", "vhat"}},
                           [LS_RMSPROP] = {1, {"rms"}},
                           [LS_RMSPROP_MOMENTUM] = {2, {"rms", "momentum"}},
                           [LS_CENTERED_RMSPROP] = {2, {"rms", "mg"}},
                           [LS_CENTERED_RMSPROP_MOMENTUM] = {3, {"rms", "mg", "momentum"}},
                           [LS_FTRL] = {2, {"accumulator", "linear"}}};

size_t ls_rule_state_count(ls_rule rule)
{
    return states[rule].count;
}

bool ls_is_optimizer_part(const char *suffix)
{
    for (size_t rule = 0; rule < LS_RULE_COUNT; rule++)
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
                          ls_tensor *gradient, ls_tensor *squared_norm)
{
    ls_tensor *write = ls_graph_write(graph, LS_OP_APPLY, variable, gradient, squared_norm);
    ls_optimizer *copy = write ? LS_NEW(&graph->arena, ls_optimizer, 1) : NULL;
    if (!copy) return NULL;
    *copy = *optimizer;
    write->optimizer = copy;

    ls_variable_spec *target = write->variable;
    /* The penalty spares biases and batch norm's parameters. FTRL's own terms spare nothing. */
    if (target->kind == LS_VARIABLE_VECTOR && optimizer->rule != LS_FTRL) copy->l1 = copy->l2 = 0;
    for (size_t i = 0; i < states[optimizer->rule].count; i++) {
        const char *name = states[optimizer->rule].names[i];
        (void)add_part(graph, target, name,
                       strcmp(name, "accumulator") == 0 ? optimizer->initial_accumulator : 0);
    }
    const bool large = target->kind == LS_VARIABLE_TABLE &&
                       target->rows * target->columns > LARGEST_AVERAGED_TABLE;
    if (optimizer->averages && !large)
        target->serving_part = add_part(graph, target, LS_AVERAGE_PART, 0);
    return write;
}

static void store_gradients(ls_graph *graph, ls_tensor **gradients)
{
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        if (!gradients[i] || !ls_holds_numbers(gradients[i])) continue;
        gradients[i] = ls_graph_unary(graph, LS_OP_BROADCAST, gradients[i]);
        if (gradients[i]) gradients[i]->stored = true;
    }
}

/* Each gradient is already whole, so only the model orders this sum. */
static ls_tensor *sum_all_squares(ls_graph *graph, ls_tensor *const *gradients)
{
    ls_tensor *sum = NULL;
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        ls_tensor *gradient = gradients[i];
        if (!gradient) continue;
        ls_tensor *squares =
            ls_holds_numbers(gradient)
                ? ls_graph_sum_rows(graph, ls_graph_sum_columns(
                                               graph, ls_graph_multiply(graph, gradient, gradient)))
                : LS_ADD_OP(graph, .op = LS_OP_TABLE_SQUARES, LS_OPERANDS(gradient));
        sum = sum ? ls_graph_add(graph, sum, squares) : squares;
    }
    return sum;
}

const char *ls_name_within_fold(const char *name, size_t *fold)
{
    const size_t length = strlen(LS_FOLD_SCOPE);
    char *end = NULL;
    const size_t number =
        strncmp(name, LS_FOLD_SCOPE, length) == 0 ? strtoul(name + length, &end, 10) : 0;
    const bool scoped = number > 1 && *end == '/';
    if (fold) *fold = scoped ? number - 1 : 0;
    return scoped ? end + 1 : name;
}

bool ls_is_wide_variable(const char *name)
{
    static const char scope[] = "linear/";
    return strncmp(ls_name_within_fold(name, NULL), scope, sizeof scope - 1) == 0;
}

void ls_graph_minimize_towers(ls_graph *graph, const ls_optimizer *deep, const ls_optimizer *wide,
                              ls_tensor *loss)
{
    ls_tensor **gradients = ls_graph_gradients(graph, loss);
    if (!gradients) return;
    if (deep->stores_gradients) store_gradients(graph, gradients);
    ls_tensor *squared_norm = deep->clip_norm > 0 ? sum_all_squares(graph, gradients) : NULL;
    bool learns = false;
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(graph, i);
        const bool is_wide = ls_is_wide_variable(variable->name);
        if (gradients[i])
            learns |= ls_graph_apply(graph, is_wide ? wide : deep, variable->tensor, gradients[i],
                                     squared_norm) != NULL;
    }
    if (!learns)
        (void)ls_graph_refuse(graph,
                              "the loss depends on no variable, so there is nothing to train");
}
