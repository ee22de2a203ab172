#include "support/random_model.h"

#include "graph/optimizer.h"
#include "support/random_shapes.h"

/* Around the edges of vectors, panels, register tiles and, rarely, depth blocks. */
static size_t any_width(rig *on)
{
    static const size_t widths[] = {1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 47, 49, 64, 65, 70};
    if (roll(&on->dice, 16) == 0) return 129 + roll(&on->dice, 160);
    return widths[roll(&on->dice, LS_COUNT(widths))];
}

/* About half of the rows are longer than the max_norm, and half of the weights are negative. */
static ls_tensor *any_combining(rig *on, ls_tensor *table, size_t length)
{
    const size_t kind = roll(&on->dice, 3);
    ls_tensor *ids = rig_ids(on, length, table->rows + 1, false);
    ls_tensor *weights = kind > 0 ? rig_input(on, length) : NULL;
    return ls_graph_combine(on->graph, table, ids, weights, (ls_combiner)roll(&on->dice, 3),
                            kind < 2 ? sqrtf((float)table->columns / 3) : 0);
}

/* Any share of them are zeros, of either sign. */
static ls_tensor *any_numbers(rig *on, size_t width)
{
    float *values = scratch_memory(on->rows * width, sizeof *values);
    dice zeros = on->dice;
    const size_t share = roll(&zeros, 11);
    for (size_t i = 0; i < on->rows * width; i++) {
        values[i] = roll_float(&on->dice);
        if (roll(&zeros, 10) < share) values[i] = copysignf(0, values[i]);
    }
    return rig_given_input(on, width, values);
}

static void maybe_give_baseline(const rig *on, ls_tensor *x)
{
    dice from = on->dice;
    float *baseline = roll(&from, 3) == 0 ? ls_graph_set_baseline(on->graph, x) : NULL;
    for (size_t i = 0; baseline && i < x->columns; i++)
        baseline[i] = roll(&from, 8) == 0 ? roll_float(&from) : 0;
}

static ls_tensor *any_transform(rig *on, ls_tensor **shared_table)
{
    ls_graph *graph = on->graph;
    const size_t kind = roll(&on->dice, 8), width = any_width(on);
    const size_t size = 1 + roll(&on->dice, 90),
                 length = 1 + roll(&on->dice, 2) * roll(&on->dice, kind > 5 ? 20 : 4);
    switch (kind) {
    case 0: return any_numbers(on, width);
    case 1: return rig_bytes(on, width);
    case 2: {
        ls_tensor *ids = rig_ids(on, length, width, false);
        return ls_graph_indicator(graph, ids, roll(&on->dice, 2) ? rig_input(on, length) : NULL,
                                  width);
    }
    case 3:
    case 6:
        if (!*shared_table) *shared_table = rig_variable(on, LS_VARIABLE_TABLE, size, width);
        if (kind == 6) return any_combining(on, *shared_table, length);
        return ls_graph_lookup(graph, *shared_table,
                               rig_ids(on, length, (*shared_table)->rows + 1, false));
    case 7: return any_combining(on, rig_variable(on, LS_VARIABLE_TABLE, size, width), length);
    default: {
        ls_tensor *ids = rig_ids(on, length, size + 1, false);
        return ls_graph_embedding(graph, ids, size, width, (ls_combiner)roll(&on->dice, 3));
    }
    }
}

static ls_tensor *positive(ls_graph *graph, ls_tensor *x)
{
    ls_tensor *square = ls_graph_multiply(graph, x, x);
    return ls_graph_add(graph, square, ls_graph_constant(graph, 0.5F));
}

static ls_tensor *any_extra(rig *on, ls_tensor *x)
{
    ls_graph *graph = on->graph;
    switch (roll(&on->dice, 12)) {
    case 0: return ls_graph_batch_norm(graph, x, 0);
    case 1: return ls_graph_softmax(graph, x);
    case 2: return ls_graph_add(graph, x, ls_graph_dense(graph, x, x->columns));
    case 3: return ls_graph_divide(graph, x, positive(graph, ls_graph_sum_columns(graph, x)));
    case 4: return ls_graph_multiply(graph, x, rig_variable(on, LS_VARIABLE_VECTOR, 1, 1));
    case 5: return ls_graph_log(graph, positive(graph, x));
    case 6: return ls_graph_exp(graph, ls_graph_tanh(graph, x));
    case 7: {
        const size_t first = roll(&on->dice, x->columns);
        ls_tensor *parts[] = {
            ls_graph_slice(graph, x, first, 1 + roll(&on->dice, x->columns - first)), x};
        return ls_graph_concat(graph, parts, 2);
    }
    default: return x;
    }
}

static ls_tensor *any_layer(rig *on, ls_tensor *x)
{
    static const ls_op activations[] = {LS_OP_RELU, LS_OP_RELU, LS_OP_RELU,
                                        LS_OP_GELU, LS_OP_TANH, LS_OP_SIGMOID};
    x = ls_graph_dense(on->graph, x, any_width(on));
    x = ls_graph_unary(on->graph, activations[roll(&on->dice, LS_COUNT(activations))], x);
    if (roll(&on->dice, 2)) x = ls_graph_dropout(on->graph, x, 0.3F);
    REQUIRE(x);
    ls_graph_enter(on->graph, "extra");
    x = any_extra(on, x);
    ls_graph_leave(on->graph);
    return x;
}

static ls_tensor *any_loss(rig *on, ls_tensor *logits)
{
    ls_graph *graph = on->graph;
    ls_tensor *losses = NULL;
    if (roll(&on->dice, 2)) {
        losses = ls_graph_softmax_loss(graph, logits, rig_ids(on, 1, logits->columns, true));
    } else {
        ls_tensor *labels = rig_bytes(on, logits->columns);
        losses = ls_graph_sum_columns(graph, ls_graph_sigmoid_loss(graph, logits, labels));
    }
    ls_tensor *loss =
        ls_graph_batch_mean(graph, ls_graph_multiply(graph, losses, rig_bytes(on, 1)));

    /* A penalty reads a variable in the phase that overwrites it. */
    ls_tensor *penalised =
        ls_graph_variable_at(graph, roll(&on->dice, ls_graph_variable_count(graph)))->tensor;
    if (ls_is_table(penalised)) return loss;
    ls_tensor *sum = ls_graph_sum_rows(
        graph, ls_graph_sum_columns(graph, ls_graph_multiply(graph, penalised, penalised)));
    return ls_graph_add(graph, loss,
                        ls_graph_multiply(graph, sum, ls_graph_constant(graph, 0.01F)));
}

static ls_optimizer any_optimizer(rig *on)
{
    static const double powers[] = {-0.5, -0.5, -0.3, 0};
    const ls_rule rule = (ls_rule)roll(&on->dice, LS_RULE_COUNT);
    const ls_decay decay = (ls_decay)roll(&on->dice, 3);
    const size_t choices = roll(&on->dice, 1024);
    return (ls_optimizer){.rule = rule,
                          .learning_rate = 0.01,
                          .weight_decay = choices & 4 ? 0.1 : 0,
                          .momentum = 0.9,
                          .beta_1 = 0.9,
                          .beta_2 = 0.6,
                          .rho = 0.8,
                          .epsilon = 1e-7,
                          .initial_accumulator = 0.1,
                          .learning_rate_power = powers[choices % 4],
                          .beta = 0.2,
                          .l2_shrinkage = 0.03,
                          .l1 = choices & 32 ? 0.001 : 0,
                          .l2 = choices & 64 ? 0.02 : 0,
                          .schedule = {decay, choices & 128 ? 2 : 0, 2, 0.1, 0.5, choices & 256},
                          .every_row = choices & 8,
                          .averages = choices & 16};
}

void build_random_model(rig *on, ls_tensor *outputs[RANDOM_MODEL_OUTPUTS])
{
    ls_graph *graph = on->graph;
    ls_tensor *transforms[4], *shared_table = NULL;
    const size_t transform_count = 1 + roll(&on->dice, LS_COUNT(transforms));
    for (size_t i = 0; i < transform_count; i++) {
        ls_graph_enter(graph, "%ssource%zu", i % 2 ? "linear/" : "", i);
        transforms[i] = any_transform(on, &shared_table);
        ls_graph_leave(graph);
    }
    ls_tensor *x = ls_graph_concat(graph, transforms, transform_count);
    maybe_give_baseline(on, x);
    if (on->dice.seed % 7 < 3 && on->rows < 700) x = add_random_shapes(on, x, shared_table);
    for (size_t layer = roll(&on->dice, 4); layer > 0; layer--) {
        ls_graph_enter(graph, "layer%zu", layer);
        x = any_layer(on, x);
        ls_graph_leave(graph);
    }
    outputs[1] = ls_graph_dense(graph, x, any_width(on));
    REQUIRE(outputs[1]);
    outputs[0] = any_loss(on, outputs[1]);
    outputs[2] = ls_graph_sum_rows(graph, x);

    ls_optimizer deep = any_optimizer(on), wide = any_optimizer(on);
    deep.clip_norm = wide.clip_norm = roll(&on->dice, 2) ? 0.05 : 0;
    deep.stores_gradients = wide.stores_gradients = roll(&on->dice, 3) == 0;
    ls_graph_minimize_towers(graph, &deep, &wide, outputs[0]);
    OK(ls_graph_check(graph, &err));
}

void change_a_tensor(json_t *tensors, dice *from)
{
    json_t *entry = json_array_get(tensors, roll(from, json_array_size(tensors)));
    const char *key = ls_report_key_at(ls_report_view(entry), roll(from, json_object_size(entry)));
    json_t *value = json_object_get(entry, key);
    if (json_is_string(value)) {
        const json_t *other = json_array_get(tensors, roll(from, json_array_size(tensors)));
        REQUIRE(json_object_set(entry, "op", json_object_get(other, "op")) == 0);
        return;
    }
    if (json_is_array(value)) value = json_array_get(value, roll(from, json_array_size(value)));
    (void)json_integer_set(value, roll(from, 2) ? json_integer_value(value) + 1
                                                : (json_int_t)roll(from, 40) - 1);
}
