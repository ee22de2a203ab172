#include "support/rig.h"

/* The graph has kept this mistake. It is then replaced by an empty one. */
static void expect_mistake(rig *on, const ls_tensor *result, const char *text)
{
    assert_null(result);
    REFUSED(ls_graph_check(on->graph, &err), LS_INVALID_ARGUMENT, text);
    ls_graph_destroy(on->graph);
    *on = rig_create(0, 1);
}

TEST(shapes_that_do_not_fit_are_named)
{
    rig on = rig_create(0, 1);
    expect_mistake(&on, ls_graph_add(on.graph, rig_input(&on, 3), rig_input(&on, 4)),
                   "shapes [batch, 3] and [batch, 4] do not fit");
    expect_mistake(
        &on, ls_graph_add(on.graph, rig_input(&on, 3), rig_variable(&on, LS_VARIABLE_MATRIX, 2, 3)),
        "[batch, 3] and [2, 3]");
    expect_mistake(
        &on,
        ls_graph_matmul(on.graph, rig_input(&on, 3), rig_variable(&on, LS_VARIABLE_MATRIX, 4, 2)),
        "matmul: shapes [batch, 3] and [4, 2]");
    expect_mistake(&on, ls_graph_slice(on.graph, rig_input(&on, 3), 2, 2),
                   "lie outside [batch, 3]");
    expect_mistake(&on, ls_graph_slice(on.graph, rig_input(&on, 3), 1, 0), "needs 1 to");
    expect_mistake(&on, ls_graph_broadcast(on.graph, rig_input(&on, 3), LS_BATCH, 6),
                   "broadcast: shapes");
    expect_mistake(&on,
                   ls_graph_softmax_loss(on.graph, rig_input(&on, 3), rig_ids(&on, 2, 3, true)),
                   "softmax loss: shapes");
    ls_graph_destroy(on.graph);
}

TEST(operands_of_the_wrong_kind_are_named)
{
    rig on = rig_create(0, 1), other = rig_create(0, 1);
    expect_mistake(&on, ls_graph_relu(on.graph, rig_ids(&on, 1, 2, true)), "not ids");
    expect_mistake(&on, ls_graph_sum_rows(on.graph, rig_variable(&on, LS_VARIABLE_TABLE, 2, 2)),
                   "or a table");
    expect_mistake(&on,
                   ls_graph_lookup(on.graph, rig_variable(&on, LS_VARIABLE_MATRIX, 2, 2),
                                   rig_ids(&on, 1, 2, true)),
                   "must be a table");
    expect_mistake(&on, ls_graph_softmax(on.graph, rig_input(&other, 2)), "another graph");
    expect_mistake(&on, ls_graph_softmax(on.graph, NULL), "NULL");
    expect_mistake(&on, ls_graph_dropout(on.graph, rig_input(&on, 2), 1), "the rate must be");
    expect_mistake(&on, ls_graph_concat(on.graph, NULL, 0), "nothing to join");
    ls_graph_destroy(on.graph);
    ls_graph_destroy(other.graph);
}

TEST(the_table_checks_the_ops_that_have_no_builder)
{
    rig on = rig_create(0, 1);
    expect_mistake(&on, LS_ADD_OP(on.graph, .op = LS_OP_TANH), "tanh: it cannot take 0 operands");
    ls_tensor *x = rig_input(&on, 3);
    expect_mistake(&on, LS_ADD_OP(on.graph, .op = LS_OP_SLICE, LS_OPERANDS(x, x)), "take 2");
    x = rig_input(&on, 3);
    ls_tensor *ids = rig_ids(&on, 1, 2, true);
    expect_mistake(&on, LS_ADD_OP(on.graph, .op = LS_OP_SCATTER_SUM, LS_OPERANDS(ids, x, ids)),
                   "take 3");
    x = rig_input(&on, 3);
    ids = rig_ids(&on, 1, 2, true);
    expect_mistake(&on, LS_ADD_OP(on.graph, .op = LS_OP_SCATTER_SUM, LS_OPERANDS(ids, x, x, x)),
                   "must be ids");
    x = rig_input(&on, 3);
    ids = rig_ids(&on, 1, 2, true);
    expect_mistake(
        &on,
        LS_ADD_OP(on.graph, .op = LS_OP_SCATTER_SUM, LS_OPERANDS(ids, x), .rows = 2, .columns = 4),
        "[2, 4] and [batch, 3] do not fit");
    x = rig_input(&on, 3);
    ls_tensor *matrix = rig_variable(&on, LS_VARIABLE_MATRIX, 3, 4);
    expect_mistake(&on, LS_ADD_OP(on.graph, .op = LS_OP_MATMUL_BACK, LS_OPERANDS(x, matrix)),
                   "do not fit");
    x = rig_input(&on, 3);
    expect_mistake(
        &on, LS_ADD_OP(on.graph, .op = LS_OP_DROPOUT, LS_OPERANDS(x), .index = 1, .value = 0.5F),
        "unknown stream");
    ls_graph_destroy(on.graph);
}

TEST(variables_have_one_name_and_one_writer)
{
    rig on = rig_create(0, 1);
    ls_graph_enter(on.graph, "outer");
    ls_graph_enter(on.graph, "inner_%d", 1);
    ls_tensor *x = ls_graph_dense(on.graph, rig_input(&on, 2), 2);
    assert_string_equal(ls_graph_variable_at(on.graph, 0)->name, "outer/inner_1/kernel");
    expect_mistake(&on, ls_graph_dense(on.graph, x, 2),
                   "in outer/inner_1/: two variables are named 'kernel'");
    char field[64];
    assert_true(ls_error_get(&err, LS_ERROR_VALUE, field, sizeof field));
    assert_string_equal(field, "kernel");
    assert_true(ls_error_get(&err, LS_ERROR_ADVICE, field, sizeof field));
    assert_string_equal(field, "give each layer a scope, or enter a shared one");

    ls_tensor *variable = rig_variable(&on, LS_VARIABLE_STATISTIC, 1, 1);
    assert_non_null(ls_graph_assign(on.graph, variable, ls_graph_constant(on.graph, 1)));
    expect_mistake(&on, ls_graph_assign(on.graph, variable, ls_graph_constant(on.graph, 2)),
                   "written twice");
    ls_graph_destroy(on.graph);
}

TEST(the_first_mistake_is_the_one_reported)
{
    rig on = rig_create(0, 1);
    ls_tensor *x = rig_input(&on, 3);
    assert_null(ls_graph_gradients(on.graph, x));
    x = ls_graph_dense(on.graph, ls_graph_slice(on.graph, x, 9, 1), 4);
    expect_mistake(&on, ls_graph_batch_norm(on.graph, x, 0), "the loss must be a single number");
    ls_graph_destroy(on.graph);
}

static ls_tensor *shaped(rig *on, size_t height, size_t width, size_t columns)
{
    ls_tensor *flat = rig_input(on, ls_max(height, 1) * width * columns);
    return ls_graph_reshape_to(on->graph, flat, height, width, columns);
}

TEST(rows_whose_shapes_do_not_fit_are_named)
{
    rig on = rig_create(0, 1);
    expect_mistake(&on, ls_graph_reshape(on.graph, rig_input(&on, 7), (size_t[]){2, 3}, 2),
                   "reshape: shapes [batch, 7] and [batch, 2, 3] do not fit");
    const size_t wraps[] = {(size_t)1 << 63 | 1, (size_t)1 << 63 | 1, 7};
    expect_mistake(&on, ls_graph_reshape(on.graph, rig_input(&on, 7), wraps, 3), "has more");
    expect_mistake(&on, ls_graph_add(on.graph, shaped(&on, 0, 2, 3), shaped(&on, 0, 4, 3)),
                   "add: shapes [batch, 2, 3] and [batch, 4, 3]");
    expect_mistake(&on, ls_graph_product(on.graph, shaped(&on, 0, 2, 3), shaped(&on, 0, 2, 3)),
                   "product: shapes [batch, 2, 3] and [batch, 2, 3]");
    expect_mistake(&on, ls_graph_transpose(on.graph, shaped(&on, 0, 2, 3), 0, 2), "no axis 2");
    expect_mistake(&on, ls_graph_slice_along(on.graph, shaped(&on, 0, 2, 3), 0, 1, 2),
                   "axis 0 of [batch, 2, 3] has no 2 places from place 1");
    expect_mistake(&on, ls_graph_lower_triangle(on.graph, shaped(&on, 0, 2, 3)), "not a square");
    expect_mistake(&on, ls_graph_conv_2d(on.graph, rig_input(&on, 9), 1, 2, 2, 1, LS_PADDING_SAME),
                   "takes [batch, height, width, channels], not [batch, 9]");
    expect_mistake(&on,
                   ls_graph_conv_2d(on.graph, shaped(&on, 2, 5, 1), 1, 3, 3, 1, LS_PADDING_VALID),
                   "a window of 3 by 3 does not fit in [batch, 2, 5, 1]");
    expect_mistake(
        &on, ls_graph_pool_1d(on.graph, shaped(&on, 0, 5, 1), LS_POOL_MAX, 2, 0, LS_PADDING_VALID),
        "needs a stride");
    expect_mistake(&on,
                   ls_graph_pool(on.graph, shaped(&on, 0, 5, 2), LS_POOL_MAX, rig_input(&on, 4)),
                   "pool: shapes [batch, 5, 2] and [batch, 4]");
    ls_tensor *x = shaped(&on, 0, 5, 6);
    expect_mistake(&on, ls_graph_attend(on.graph, x, x, x, NULL, 4, false), "4 heads cannot share");
    x = shaped(&on, 0, 5, 6);
    expect_mistake(&on, ls_graph_attend(on.graph, x, x, x, rig_input(&on, 6), 2, false),
                   "attention: shapes [batch, 5, 6] and [batch, 6]");
    expect_mistake(&on,
                   ls_graph_softmax_loss(on.graph, shaped(&on, 0, 2, 3), rig_ids(&on, 1, 3, true)),
                   "flatten or pool it");
    ls_graph_destroy(on.graph);
}

static ls_tensor *shared_layer(rig *on, size_t inputs)
{
    ls_graph_enter_shared(on->graph, "tower");
    ls_graph_enter(on->graph, "hidden");
    ls_tensor *x = ls_graph_dense(on->graph, rig_input(on, inputs), 2);
    x = ls_graph_batch_norm(on->graph, x, 0);
    ls_graph_leave(on->graph);
    ls_graph_leave(on->graph);
    return x;
}

TEST(a_shared_scope_uses_its_variables_again)
{
    rig on = rig_create(0, 1);
    assert_non_null(shared_layer(&on, 3));
    assert_non_null(shared_layer(&on, 3));
    assert_int_equal(ls_graph_variable_count(on.graph), 6);
    ls_graph_enter(on.graph, "tower/hidden");
    expect_mistake(&on, ls_graph_dense(on.graph, rig_input(&on, 3), 2), "two variables");
    assert_non_null(shared_layer(&on, 3));
    expect_mistake(&on, shared_layer(&on, 4), "of shape [3, 2] cannot be used again as [4, 2]");
    ls_graph_destroy(on.graph);
}

RUN_TESTS(CASE(rows_whose_shapes_do_not_fit_are_named),
          CASE(a_shared_scope_uses_its_variables_again), CASE(shapes_that_do_not_fit_are_named),
          CASE(operands_of_the_wrong_kind_are_named),
          CASE(the_table_checks_the_ops_that_have_no_builder),
          CASE(variables_have_one_name_and_one_writer), CASE(the_first_mistake_is_the_one_reported))
