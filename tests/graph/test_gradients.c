/* Every op's gradient against central differences, on the reference back end. */
#include "support/rig.h"

enum { ROWS = 5, WIDTH = 19 };

/* Rows whose every value is a variable. */
static ls_tensor *free_rows(rig *on, size_t columns)
{
    int32_t *ids = scratch_memory(ROWS, sizeof *ids);
    for (int32_t row = 0; row < ROWS; row++)
        ids[row] = row;
    ls_tensor *table = rig_variable(on, LS_VARIABLE_TABLE, ROWS, columns);
    return ls_graph_lookup(on->graph, table, rig_given_ids(on, 1, ids));
}

static ls_tensor *shifted(rig *on, ls_tensor *x)
{
    return ls_graph_add(on->graph, x, ls_graph_constant(on->graph, 2));
}

/* Summed here in double, so that the terms which did not move cancel exactly. */
static double loss_of(const rig *on, ls_tensor *terms, ls_weights *weights)
{
    const size_t count = (terms->rows == LS_BATCH ? ROWS : terms->rows) * terms->columns;
    float *values = scratch_memory(count, sizeof *values);
    rig_step(on, (ls_program){NULL, &terms, 1, weights}, NULL, 0, &values);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)values[i];
    return sum;
}

static void check_variable(const rig *on, ls_tensor *terms, ls_tensor *gradient,
                           ls_weights *weights, const ls_variable_buffer *buffer)
{
    const float step = 0x1p-8F;
    const size_t columns = buffer->variable->columns, count = buffer->variable->rows * columns;
    float *derived = scratch_memory(count, sizeof *derived), largest = 0;
    rig_step(on, (ls_program){NULL, &gradient, 1, weights}, NULL, 0, &derived);
    for (size_t i = 0; i < count; i++) {
        float *value = ls_variable_buffer_at(buffer, 0, i / columns, i % columns);
        const float centre = *value;
        if (terms->operands[0]->op == LS_OP_RELU && fabsf(centre) < step) continue; /* its corner */
        *value = centre + step;
        const double above = loss_of(on, terms, weights);
        *value = centre - step;
        const double below = loss_of(on, terms, weights);
        *value = centre;
        CLOSE(derived[i], (above - below) / (double)(2 * step), 1e-3);
        largest = fmaxf(largest, fabsf(derived[i]));
    }
    /* Otherwise the tolerance would let any gradient pass. */
    assert_true(largest > 0.02F);
}

static bool checked[LS_OP_COUNT];

/* Checks Σ y × noise, so that each output counts differently, and destroys the graph. */
static void check(rig *on, ls_tensor *y)
{
    ls_graph *graph = on->graph;
    y = ls_graph_flatten(graph, y);
    OK(ls_graph_check(graph, &err));
    ls_tensor *noise = y->rows == LS_BATCH ? rig_bytes(on, y->columns)
                                           : ls_graph_sum_rows(graph, rig_bytes(on, y->columns));
    ls_tensor *terms = ls_graph_multiply(graph, y, noise);
    ls_tensor *loss = ls_graph_sum_rows(graph, ls_graph_sum_columns(graph, terms));
    ls_tensor **gradients = ls_graph_gradients(graph, loss);
    OK(ls_graph_check(graph, &err));
    ls_weights *weights = rig_weights(on);
    for (size_t i = 0; i < weights->count; i++) {
        const bool trained = weights->variables[i].variable->kind != LS_VARIABLE_STATISTIC;
        REQUIRE((gradients[i] != NULL) == trained);
        if (trained) check_variable(on, terms, gradients[i], weights, &weights->variables[i]);
    }
    for (size_t n = 0; n < ls_graph_size(graph); n++)
        checked[ls_graph_tensor(graph, n)->op] = true;
    ls_weights_destroy(weights);
    ls_graph_destroy(graph);
    *on = rig_create(on->dice.seed + 1, ROWS);
}

TEST(functions)
{
    rig on = rig_create(100, ROWS);
    static const ls_op ops[] = {LS_UNARY_OPS(LS_OP_LIST_ITEM)};
    for (size_t i = 0; i < LS_COUNT(ops); i++) {
        const ls_op op = ops[i];
        ls_tensor *x = free_rows(&on, WIDTH);
        if (op == LS_OP_SQRT || op == LS_OP_LOG) x = shifted(&on, x);
        check(&on, ls_graph_unary(on.graph, op, x));
    }
    ls_graph_destroy(on.graph);
}

static ls_tensor *operand_of_shape(rig *on, size_t shape)
{
    const size_t columns = shape % 2 ? 1 : WIDTH;
    return shape < 2 ? free_rows(on, columns) : rig_variable(on, LS_VARIABLE_VECTOR, 1, columns);
}

/* These are gradients themselves, or are checked with ls_graph_select. */
static bool is_special(ls_op op)
{
    return op == LS_OP_GREATER || op == LS_OP_EQUAL || op == LS_OP_KEEP || op == LS_OP_CLEAR ||
           op == LS_OP_RELU_GRAD || op == LS_OP_GELU_GRAD || op == LS_OP_TANH_GRAD ||
           op == LS_OP_SIGMOID_GRAD;
}

TEST(arithmetic_with_every_broadcast)
{
    rig on = rig_create(200, ROWS);
    static const ls_op ops[] = {LS_BINARY_OPS(LS_OP_LIST_ITEM)};
    for (size_t i = 0; i < LS_COUNT(ops); i++) {
        const ls_op op = ops[i];
        for (size_t shapes = 0; !is_special(op) && shapes < 16; shapes++) {
            ls_tensor *a = operand_of_shape(&on, shapes / 4),
                      *b = operand_of_shape(&on, shapes % 4);
            if (op == LS_OP_DIVIDE || op == LS_OP_MULTIPLY) b = shifted(&on, b);
            ls_tensor *y = ls_graph_binary(on.graph, op, shifted(&on, a), b);
            check(&on, ls_graph_broadcast(on.graph, y, LS_BATCH, WIDTH));
        }
    }
    ls_graph_destroy(on.graph);
}

TEST(layers)
{
    rig on = rig_create(300, ROWS);
    check(&on, ls_graph_dense(on.graph, free_rows(&on, 7), WIDTH));
    check(&on, ls_graph_dropout(on.graph, free_rows(&on, WIDTH), 0.4F));
    ls_tensor *x = free_rows(&on, 3);
    check(&on, ls_graph_batch_norm(on.graph, x, 0));
    for (ls_combiner combiner = LS_COMBINE_SUM; combiner <= LS_COMBINE_SQRTN; combiner++)
        check(&on, ls_graph_embedding(on.graph, rig_ids(&on, 4, 6, false), 6, WIDTH, combiner));
    ls_graph_destroy(on.graph);
}

TEST(weights_and_max_norm)
{
    rig on = rig_create(700, ROWS);
    for (size_t kind = 0; kind < 9; kind++) {
        ls_tensor *table = rig_variable(&on, LS_VARIABLE_TABLE, 6, WIDTH),
                  *ids = rig_ids(&on, 4, 7, false);
        ls_tensor *weights = kind / 3 > 0 ? rig_input(&on, 4) : NULL;
        /* Rows are about 2.5 long, so that cuts some and not others. */
        check(&on, ls_graph_combine(on.graph, table, ids, weights, (ls_combiner)(kind % 3),
                                    kind / 3 < 2 ? 2.5F : 0));
    }
    ls_graph_destroy(on.graph);
}

TEST(joining_cutting_and_summing)
{
    rig on = rig_create(400, ROWS);
    ls_tensor *parts[4] = {free_rows(&on, 3)};
    parts[1] = rig_input(&on, 2);
    parts[2] = free_rows(&on, WIDTH);
    parts[3] = parts[0];
    check(&on, ls_graph_concat(on.graph, parts, 4));
    for (size_t first = 0; first <= 14; first += 7)
        check(&on, ls_graph_slice(on.graph, free_rows(&on, WIDTH), first, 5));
    check(&on, ls_graph_sum_columns(on.graph, free_rows(&on, WIDTH)));
    check(&on, ls_graph_sum_rows(on.graph, free_rows(&on, WIDTH)));
    check(&on, ls_graph_sum_rows(on.graph, rig_variable(&on, LS_VARIABLE_MATRIX, 11, 3)));
    check(&on, ls_graph_sum_columns(on.graph, rig_variable(&on, LS_VARIABLE_MATRIX, 3, WIDTH)));
    ls_graph_destroy(on.graph);
}

TEST(softmax_and_its_loss)
{
    rig on = rig_create(500, ROWS);
    check(&on, ls_graph_softmax(on.graph, free_rows(&on, WIDTH)));
    ls_tensor *logits = free_rows(&on, WIDTH);
    check(&on, ls_graph_softmax_loss(on.graph, logits, rig_ids(&on, 1, WIDTH, true)));
    ls_graph_destroy(on.graph);
}

TEST(a_table_that_is_looked_up_twice)
{
    rig on = rig_create(600, ROWS);
    ls_tensor *table = rig_variable(&on, LS_VARIABLE_TABLE, 4, 3);
    ls_tensor *first = ls_graph_lookup(on.graph, table, rig_ids(&on, 2, 4, false));
    ls_tensor *second = ls_graph_lookup(on.graph, table, rig_ids(&on, 1, 4, true));
    check(&on, ls_graph_multiply(on.graph, first, second));
    ls_graph_destroy(on.graph);
}

static ls_tensor *free_images(rig *on, size_t height, size_t width, size_t columns)
{
    ls_tensor *flat = free_rows(on, ls_max(height, 1) * width * columns);
    return ls_graph_reshape_to(on->graph, flat, height, width, columns);
}

static ls_tensor *any_mask(rig *on, size_t columns)
{
    ls_tensor *values = rig_input(on, columns);
    return ls_graph_greater(on->graph, values, ls_graph_constant(on->graph, -0.4F));
}

TEST(moving_values_within_a_row)
{
    rig on = rig_create(800, ROWS);
    for (size_t axis = 0; axis < 3; axis++) {
        check(&on, ls_graph_transpose(on.graph, free_images(&on, 2, 3, 4), axis, (axis + 1) % 3));
        ls_tensor *x = free_images(&on, 2, 3, 4);
        ls_tensor *part = ls_graph_slice_along(on.graph, x, axis, 1, 1);
        ls_tensor *parts[] = {part, ls_graph_multiply(on.graph, x, part)};
        check(&on, ls_graph_concat_along(on.graph, parts, 2, axis));
    }
    ls_tensor *a = free_images(&on, 2, 3, 4);
    check(&on, ls_graph_product(on.graph, a, free_images(&on, 2, 4, 2)));
    check(&on, ls_graph_lower_triangle(on.graph, free_images(&on, 0, 4, 4)));
    ls_tensor *mask = any_mask(&on, 4);
    a = free_images(&on, 0, 3, 4);
    check(&on, ls_graph_select(on.graph, mask, a, free_rows(&on, 1)));
    ls_graph_destroy(on.graph);
}

/* Far enough apart that no small step changes which is the largest. */
static ls_tensor *spread_images(rig *on, size_t height, size_t width, size_t columns)
{
    const size_t size = height * width * columns;
    float *offsets = scratch_memory(ROWS * size, sizeof *offsets);
    for (size_t i = 0; i < ROWS * size; i++)
        offsets[i] = (float)(i * 7 % size) / 4;
    ls_tensor *small = free_rows(on, size);
    small = ls_graph_multiply(on->graph, small, ls_graph_constant(on->graph, 0.1F));
    ls_tensor *x = ls_graph_add(on->graph, small, rig_given_input(on, size, offsets));
    return ls_graph_reshape_to(on->graph, x, height, width, columns);
}

TEST(windows)
{
    rig on = rig_create(900, ROWS);
    for (size_t kind = 0; kind < 4; kind++) {
        const size_t stride = 1 + kind / 2;
        const ls_padding padding = (ls_padding)(kind % 2);
        check(&on, ls_graph_conv_2d(on.graph, free_images(&on, 4, 5, 2), 2, 3, 2, stride, padding));
        check(&on, ls_graph_conv_1d(on.graph, free_images(&on, 0, 6, 2), 3, 3, stride, padding));
        check(&on, ls_graph_pool_2d(on.graph, spread_images(&on, 4, 5, 1), LS_POOL_MAX, 2, 3,
                                    stride, padding));
        check(&on, ls_graph_pool_1d(on.graph, free_images(&on, 0, 6, 2), LS_POOL_MEAN, 3, stride,
                                    padding));
    }
    for (ls_pooling pooling = LS_POOL_MAX; pooling <= LS_POOL_SUM; pooling++) {
        ls_tensor *mask = any_mask(&on, 3);
        check(&on, ls_graph_pool(on.graph, spread_images(&on, 1, 3, 2), pooling, mask));
    }
    ls_graph_destroy(on.graph);
}

TEST(sequences_and_attention)
{
    rig on = rig_create(1000, ROWS);
    for (size_t length = 2; length < 7; length += 4) {
        ls_tensor *table = rig_variable(&on, LS_VARIABLE_TABLE, 6, 4),
                  *ids = rig_ids(&on, 4, 7, false);
        ls_tensor *mask = ls_graph_sequence_mask(on.graph, table, ids, length);
        ls_tensor *x =
            ls_graph_position_embedding(on.graph, ls_graph_sequence(on.graph, table, ids, length));
        check(&on, ls_graph_attend(on.graph, x, x, x, mask, 2, length > 2));
    }
    check(&on, ls_graph_layer_norm(on.graph, free_images(&on, 0, 2, WIDTH)));
    check(&on, ls_graph_batch_norm(on.graph, free_images(&on, 2, 2, 3), 0));
    ls_graph_destroy(on.graph);
}

TEST(across_the_batch)
{
    rig on = rig_create(1100, ROWS);
    ls_tensor *a = free_rows(&on, 3);
    ls_tensor *scores = ls_graph_batch_products(on.graph, a, free_rows(&on, 3), ROWS + 1);
    ls_tensor *offsets = ls_graph_batch_values(on.graph, free_rows(&on, 1), ROWS + 1);
    check(&on, ls_graph_log_sum_exp(on.graph, ls_graph_add(on.graph, scores, offsets)));
    ls_graph_destroy(on.graph);
}

/* A new op fails this until it has a check above. */
TEST(no_op_was_left_out)
{
    /* These only ever take gradients. */
    checked[LS_OP_TABLE_SQUARES] = checked[LS_OP_APPLY] = true;
    for (size_t op = 0; op < LS_OP_COUNT; op++)
        if (!checked[op]) FAIL("no checked graph has the op '%s'", ls_op_name((ls_op)op));
}

RUN_TESTS(CASE(functions), CASE(arithmetic_with_every_broadcast), CASE(layers),
          CASE(weights_and_max_norm), CASE(joining_cutting_and_summing), CASE(softmax_and_its_loss),
          CASE(a_table_that_is_looked_up_twice), CASE(moving_values_within_a_row), CASE(windows),
          CASE(sequences_and_attention), CASE(across_the_batch), CASE(no_op_was_left_out))
