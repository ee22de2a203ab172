/* The rules of docs/reference/reproducibility.md, each against values worked out by hand. */
#include <stdlib.h>

#include "backend/cpu/planner.h"
#include "base/math/simd.h"
#include "support/rig.h"

/* Runs one output on the reference and on every set of kernels, which must agree. */
static const float *output_of(rig *on, ls_tensor *output, size_t batch_size, uint64_t step)
{
    OK(ls_graph_check(on->graph, &err));
    const size_t count = (output->rows == LS_BATCH ? on->rows : output->rows) * output->columns;
    float *wanted = scratch_memory(count, sizeof *wanted),
          *got = scratch_memory(count, sizeof *got);
    const ls_program program = {NULL, &output, 1, rig_weights(on), .batch_size = batch_size};
    rig_step(on, program, NULL, step, &wanted);
    for (size_t isa = 0; ls_kernels_usable(isa); isa++) {
        rig_step(on, program, ls_kernels_usable(isa), step, &got);
        assert_memory_equal(got, wanted, count * sizeof *got);
    }
    ls_weights_destroy(program.weights);
    return wanted;
}

TEST(grains_are_an_eighth_of_the_batch_up_to_64_rows)
{
    static const size_t cases[][2] = {{1, 1},    {8, 1},    {9, 2},     {100, 16},
                                      {256, 32}, {257, 64}, {65536, 64}};
    for (size_t i = 0; i < LS_COUNT(cases); i++)
        assert_int_equal(ls_grain_rows(cases[i][0]), cases[i][1]);
}

/* Adding 1 to 2^24 changes nothing, so the total tells which numbers met first. */
TEST(rows_add_by_the_grain_tree)
{
    static const float values[] = {0x1p24F, 1, 1, 1, 1, 1, 1};
    rig on = rig_create(0, LS_COUNT(values));
    ls_tensor *sum = ls_graph_sum_rows(on.graph, rig_given_input(&on, 1, values));
    /* ((big + 1) + (1 + 1)) + ((1 + 1) + 1) is big + 5, which rounds to even. */
    assert_true(*output_of(&on, sum, 8, 0) == 0x1p24F + 4);
    /* In grains of four: (big + 1 + 1 + 1) + (1 + 1 + 1) is big + 3, which rounds up. */
    assert_true(*output_of(&on, sum, 32, 0) == 0x1p24F + 4);
    assert_true(*output_of(&on, sum, 64, 0) == 0x1p24F);
    on.rows = 6;
    assert_true(*output_of(&on, sum, 8, 0) == 0x1p24F + 4);
    assert_true(*output_of(&on, sum, 32, 0) == 0x1p24F + 2);
    ls_graph_destroy(on.graph);
}

/* Gradients never do this, but a graph may come from a peer. */
TEST(a_relu_of_one_column_gates_every_column)
{
    rig on = rig_create(0, 2);
    ls_tensor *x = rig_given_input(&on, 1, (float[]){3, -3}),
              *ones = ls_graph_broadcast(on.graph, ls_graph_constant(on.graph, 1), 40, 1),
              *dy = LS_ADD_OP(on.graph, .op = LS_OP_MATMUL_BACK, LS_OPERANDS(x, ones));
    const float *dx =
        output_of(&on, ls_graph_relu_grad(on.graph, dy, ls_graph_relu(on.graph, x)), 2, 0);
    assert_true(dx[39] == 3 && dx[79] == 0);
    ls_graph_destroy(on.graph);
}

/* x W for one row, with W as xᵀ y of another, which passes it through the outer sum too. */
static float product_of(const float x[2], const float w[2], const float *baseline)
{
    rig on = rig_create(0, 1);
    ls_tensor *input = rig_given_input(&on, 2, x), *one = rig_given_input(&on, 1, &(float){1});
    if (baseline) memcpy(ls_graph_set_baseline(on.graph, input), baseline, sizeof(float[2]));
    ls_tensor *weights =
        LS_ADD_OP(on.graph, .op = LS_OP_OUTER_SUM, LS_OPERANDS(rig_given_input(&on, 2, w), one));
    const float result = *output_of(&on, ls_graph_matmul(on.graph, input, weights), 1, 0);
    ls_graph_destroy(on.graph);
    return result;
}

TEST(a_product_leaves_out_its_zero_terms)
{
    assert_true(product_of((float[]){0, 2}, (float[]){INFINITY, 3}, NULL) == 6);
    assert_true(product_of((float[]){-0.0F, 2}, (float[]){NAN, 3}, NULL) == 6);
    assert_true(product_of((float[]){INFINITY, 2}, (float[]){0, 3}, NULL) == 6);
    assert_true(isinf(product_of((float[]){0x1p-149F, 2}, (float[]){INFINITY, 3}, NULL)));
    /* The chain ends at -0. */
    assert_int_equal(
        ls_vf_bits(product_of((float[]){0, 0x1p-100F}, (float[]){1, -0x1p-100F}, NULL)), 0);
}

TEST(a_baseline_is_multiplied_apart)
{
    const float x[] = {0x1p24F, 2}, w[] = {1, 1};
    assert_true(product_of(x, w, NULL) == 0x1p24F + 2);
    /* (big + 1) + 1, and each sum rounds to even. */
    assert_true(product_of(x, w, (float[]){0, 1}) == 0x1p24F);
}

TEST(columns_add_in_sixteen_lanes)
{
    float values[33] = {[0] = 0x1p24F, [16] = 1, [32] = 1, [1] = 1, [17] = 1};
    rig on = rig_create(0, 1);
    ls_tensor *sum = ls_graph_sum_columns(on.graph, rig_given_input(&on, LS_COUNT(values), values));
    assert_true(*output_of(&on, sum, 1, 0) == 0x1p24F + 2);
    ls_graph_destroy(on.graph);
}

TEST(special_values_pass_through_every_function_alike)
{
    static const float values[] = {0,      -0.0F, 0x1p-149F, -0x1p-140F, 0x1p-126F, 1e-20F, 1,
                                   -86.5F, 88.5F, 89.5F,     -200,       200,       3e38F,  -3e38F};
    static const ls_op ops[] = {LS_OP_EXP, LS_OP_RELU, LS_OP_GELU, LS_OP_TANH, LS_OP_SIGMOID};
    for (size_t i = 0; i < LS_COUNT(ops); i++) {
        rig on = rig_create(0, 1);
        ls_tensor *x = rig_given_input(&on, LS_COUNT(values), values);
        const float *got = output_of(&on, ls_graph_unary(on.graph, ops[i], x), 1, 0);
        for (size_t j = 0; j < LS_COUNT(values); j++)
            assert_true(!isnan(got[j]));
        if (ops[i] == LS_OP_RELU) assert_true(signbit(got[1]) && !signbit(got[3]) && got[2] > 0);
        ls_graph_destroy(on.graph);
    }
}

/* The kernels and the reference share their formulas, so this is the check on those. */
static double by_libm(ls_op op, double a, double b)
{
    switch (op) {
        LS_CASES(LS_NON_ELEMENTWISE_OPS) break;
    case LS_OP_BROADCAST: return a;
    case LS_OP_NEGATE: return -a;
    case LS_OP_SQRT: return sqrt(a);
    case LS_OP_EXP: return exp(a);
    case LS_OP_LOG: return log(a);
    case LS_OP_RELU: return fmax(a, 0);
    case LS_OP_GELU: return a * erfc(-a * M_SQRT1_2) / 2;
    case LS_OP_TANH: return tanh(a);
    case LS_OP_SIGMOID: return 1 / (1 + exp(-a));
    case LS_OP_ADD: return a + b;
    case LS_OP_SUBTRACT: return a - b;
    case LS_OP_MULTIPLY: return a * b;
    case LS_OP_DIVIDE: return a / b;
    case LS_OP_SIGMOID_LOSS: return b * log1p(exp(-a)) + (1 - b) * log1p(exp(a));
    case LS_OP_GREATER: return a > b;
    case LS_OP_EQUAL: return a == b;
    case LS_OP_KEEP: return b != 0 ? a : 0;
    case LS_OP_CLEAR: return b != 0 ? 0 : a;
    case LS_OP_RELU_GRAD: return b > 0 ? a : 0;
    case LS_OP_GELU_GRAD:
        return a * (erfc(-b * M_SQRT1_2) / 2 + b * exp(-b * b / 2) / sqrt(2 * M_PI));
    case LS_OP_TANH_GRAD: return a * (1 - b * b);
    case LS_OP_SIGMOID_GRAD: return a * b * (1 - b);
    }
    FAIL("'%s' is not element-wise", ls_op_name(op));
}

static void check_formula(ls_op op, bool binary)
{
    enum { ROWS = 7, COLUMNS = 37, COUNT = ROWS * COLUMNS };
    rig on = rig_create(op, ROWS);
    float a[COUNT], b[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        a[i] = 6 * roll_float(&on.dice);
        b[i] = 2 * roll_float(&on.dice);
        if (op != LS_OP_DIVIDE && i % 16 == 0) b[i] = 0;
        if (i % 16 == 1) a[i] = b[i];
        if (isnan(by_libm(op, (double)a[i], (double)b[i]))) a[i] = -a[i]; /* into its domain */
    }
    ls_tensor *x = rig_given_input(&on, COLUMNS, a), *y = rig_given_input(&on, COLUMNS, b);
    const float *got = output_of(
        &on, binary ? ls_graph_binary(on.graph, op, x, y) : ls_graph_unary(on.graph, op, x), ROWS,
        0);
    for (size_t i = 0; i < COUNT; i++) {
        const double wanted = by_libm(op, (double)a[i], (double)b[i]);
        if (!(fabs((double)got[i] - wanted) <= 2e-6 * (1 + fabs(wanted))))
            FAIL("%s(%g, %g) is %g, not %g", ls_op_name(op), (double)a[i], (double)b[i],
                 (double)got[i], wanted);
    }
    ls_graph_destroy(on.graph);
}

TEST(every_formula_agrees_with_libm)
{
    static const ls_op unary[] = {LS_BROADCAST_OPS(LS_OP_LIST_ITEM) LS_UNARY_OPS(LS_OP_LIST_ITEM)};
    static const ls_op binary[] = {LS_BINARY_OPS(LS_OP_LIST_ITEM)};
    for (size_t i = 0; i < LS_COUNT(unary); i++)
        check_formula(unary[i], false);
    for (size_t i = 0; i < LS_COUNT(binary); i++)
        check_formula(binary[i], true);
}

TEST(dropout_keeps_its_share_and_changes_with_step_and_layer)
{
    enum { ROWS = 100, COLUMNS = 300, COUNT = ROWS * COLUMNS };
    rig on = rig_create(0, ROWS);
    ls_tensor *ones =
        ls_graph_broadcast(on.graph, ls_graph_constant(on.graph, 1), LS_BATCH, COLUMNS);
    ls_tensor *first = ls_graph_dropout(on.graph, ones, 0.25F);
    ls_tensor *second = ls_graph_dropout(on.graph, ones, 0.25F);
    const float *masks[] = {output_of(&on, first, ROWS, 0), output_of(&on, first, ROWS, 1),
                            output_of(&on, second, ROWS, 0)};
    double kept = 0, both[3] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        assert_true(masks[0][i] == 0 || masks[0][i] == 1 / 0.75F);
        kept += masks[0][i] > 0;
        both[0] += masks[0][i] > 0 && masks[0][(i + 16) % COUNT] > 0;
        for (size_t other = 1; other < 3; other++)
            both[other] += masks[0][i] > 0 && masks[other][i] > 0;
    }
    CLOSE(kept / COUNT, 0.75, 0.006);
    for (size_t i = 0; i < 3; i++)
        CLOSE(both[i] / COUNT, 0.75 * 0.75, 0.008);
    ls_graph_destroy(on.graph);
}

TEST(two_variables_can_swap)
{
    rig on = rig_create(0, 1);
    ls_tensor *a = rig_variable(&on, LS_VARIABLE_MATRIX, 50, 70),
              *b = rig_variable(&on, LS_VARIABLE_MATRIX, 50, 70);
    (void)ls_graph_assign(on.graph, a, b);
    (void)ls_graph_assign(on.graph, b, a);
    ls_weights *weights = rig_weights(&on);
    const float *before[] = {read_part(&weights->variables[0], 0),
                             read_part(&weights->variables[1], 0)};
    rig_step(&on, (ls_program){.weights = weights}, ls_kernels_usable(0), 0, NULL);
    for (size_t i = 0; i < 2; i++)
        assert_memory_equal(read_part(&weights->variables[i], 0), before[1 - i],
                            sizeof(float[50][70]));
    ls_weights_destroy(weights);
    ls_graph_destroy(on.graph);
}

TEST(a_dense_network_has_two_barriers_a_step)
{
    rig on = rig_create(0, 8);
    ls_tensor *x = ls_graph_embedding(on.graph, rig_ids(&on, 1, 9, true), 9, 4, LS_COMBINE_MEAN);
    for (size_t layer = 0; layer < 3; layer++) {
        ls_graph_enter(on.graph, "%zu", layer);
        x = ls_graph_relu(on.graph, ls_graph_dense(on.graph, x, 20));
        x = ls_graph_dropout(on.graph, x, 0.5F);
        ls_graph_leave(on.graph);
    }
    ls_tensor *loss = ls_graph_batch_mean(
        on.graph, ls_graph_softmax_loss(on.graph, x, rig_ids(&on, 1, 20, true)));
    ls_graph_minimize(on.graph, &(ls_optimizer){LS_ADAM, 0.1, .averages = true}, loss);
    const ls_program program = {on.graph,         &loss,           1,
                                rig_weights(&on), .batch_size = 8, .most_rows = 8};
    ls_pool *pool = NULL;
    ls_executable *plan = NULL;
    OK(ls_pool_create(1, &pool, &err));
    OK(ls_plan_create(&program, ls_kernels_usable(0), pool, &plan, &err));
    assert_int_equal(((const ls_plan *)plan)->phase_count, 2);
    ls_executable_destroy(plan);
    ls_pool_destroy(pool);
    ls_weights_destroy(program.weights);
    ls_graph_destroy(on.graph);
}

TEST(the_environment_chooses_the_kernels)
{
    const ls_kernels *kernels = NULL;
    REQUIRE(setenv("LOCKSTEP_ISA", "scalar", 1) == 0);
    OK(ls_kernels_choose(&kernels, &err));
    assert_string_equal(kernels->isa, "scalar");
    REQUIRE(setenv("LOCKSTEP_ISA", "mmx", 1) == 0);
    REFUSED(ls_kernels_choose(&kernels, &err), LS_UNSUPPORTED, "'mmx', but this CPU runs only");
    REQUIRE(unsetenv("LOCKSTEP_ISA") == 0);
    OK(ls_kernels_choose(&kernels, &err));
    assert_ptr_equal(kernels, ls_kernels_usable(0));
}

TEST(weights_beyond_the_machine_are_refused_before_allocating)
{
    rig on = rig_create(0, 1);
    (void)rig_variable(&on, LS_VARIABLE_TABLE, INT32_MAX, 1 << 16);
    ls_weights *weights = NULL;
    REFUSED(ls_weights_create(on.graph, 1, NULL, &weights, &err), LS_OUT_OF_MEMORY,
            "need 524288.0 GiB");
    char option[32];
    assert_true(ls_error_get(&err, LS_ERROR_OPTION, option, sizeof option));
    assert_string_equal(option, "shard_tables");
    ls_graph_destroy(on.graph);
}

RUN_TESTS(CASE(grains_are_an_eighth_of_the_batch_up_to_64_rows), CASE(rows_add_by_the_grain_tree),
          CASE(a_relu_of_one_column_gates_every_column), CASE(a_product_leaves_out_its_zero_terms),
          CASE(a_baseline_is_multiplied_apart), CASE(columns_add_in_sixteen_lanes),
          CASE(special_values_pass_through_every_function_alike),
          CASE(every_formula_agrees_with_libm),
          CASE(dropout_keeps_its_share_and_changes_with_step_and_layer),
          CASE(two_variables_can_swap), CASE(a_dense_network_has_two_barriers_a_step),
          CASE(the_environment_chooses_the_kernels),
          CASE(weights_beyond_the_machine_are_refused_before_allocating))
