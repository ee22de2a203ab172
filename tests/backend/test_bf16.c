/* Products in bf16, on values whose sums are exact, so that any instruction must give these. */
#include <math.h>

#include "base/math/bf16.h"
#include "support/rig.h"

TEST(operands_round_to_the_nearest_and_ties_to_even)
{
    static const float cases[][2] = {{1 + 0x1p-8F, 1},
                                     {1 + 0x1p-8F + 0x1p-23F, 1 + 0x1p-7F},
                                     {-1 - 0x3p-8F, -1 - 0x1p-6F},
                                     {0x1p-127F, 0},
                                     {FLT_MAX, INFINITY}};
    for (size_t i = 0; i < LS_COUNT(cases); i++)
        assert_true(ls_bf16_round(cases[i][0]) == cases[i][1]);
    assert_true(isnan(ls_bf16_round(ls_vf_from_bits(0x7fffffff))));
}

/* Whole numbers to 7 in size, each a little off, which rounding mends. */
static ls_tensor *nearly_whole(rig *on, size_t columns)
{
    float *values = scratch_memory(on->rows * columns, sizeof *values);
    for (size_t i = 0; i < on->rows * columns; i++)
        values[i] = ((float)roll(&on->dice, 15) - 7) * (1 + 0x1p-10F);
    return rig_given_input(on, columns, values);
}

static void check_products(size_t rows, size_t depth, size_t columns)
{
    rig on = rig_create(rows, rows);
    ls_tensor *x = nearly_whole(&on, depth), *y = nearly_whole(&on, columns);
    ls_tensor *kernel =
        ls_graph_variable(on.graph, "w", LS_VARIABLE_MATRIX, depth, columns, LS_INITIAL_FILLED, 0);
    ls_tensor *outputs[] = {ls_graph_matmul(on.graph, x, kernel),
                            LS_ADD_OP(on.graph, .op = LS_OP_MATMUL_BACK, LS_OPERANDS(y, kernel)),
                            LS_ADD_OP(on.graph, .op = LS_OP_OUTER_SUM, LS_OPERANDS(x, y))};
    const ls_program program = {NULL, outputs, LS_COUNT(outputs), rig_weights(&on), .bf16 = true};
    for (size_t i = 0; i < depth * columns; i++)
        *ls_variable_buffer_at(program.weights->variables, 0, i / columns, i % columns) =
            (float)roll(&on.dice, 5) * (1 - 0x1p-11F);

    const size_t sizes[] = {rows * columns, rows * depth, depth * columns};
    float *wanted[3], *got[3];
    for (size_t i = 0; i < 3; i++) {
        wanted[i] = scratch_memory(sizes[i], sizeof(float));
        got[i] = scratch_memory(sizes[i], sizeof(float));
    }
    rig_step(&on, program, NULL, 0, wanted);
    for (size_t isa = 0; ls_kernels_usable(isa); isa++) {
        rig_step(&on, program, ls_kernels_usable(isa), 0, got);
        for (size_t i = 0; i < 3; i++)
            for (size_t at = 0; at < sizes[i]; at++)
                REQUIRE(got[i][at] == wanted[i][at] && got[i][at] == floorf(got[i][at]));
    }
    ls_weights_destroy(program.weights);
    ls_graph_destroy(on.graph);
}

TEST(every_product_pairs_its_operands_at_any_size)
{
    static const size_t shapes[][3] = {{1, 1, 1},    {7, 17, 33},  {13, 47, 70},
                                       {301, 32, 9}, {9, 555, 20}, {10, 5, 530}};
    for (size_t i = 0; i < LS_COUNT(shapes); i++)
        check_products(shapes[i][0], shapes[i][1], shapes[i][2]);
}

RUN_TESTS(CASE(operands_round_to_the_nearest_and_ties_to_even),
          CASE(every_product_pairs_its_operands_at_any_size))
