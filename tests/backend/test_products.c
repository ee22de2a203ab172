/* Every kernel for a product gives the reference's bits, whatever zeros it skips. */
#include "base/math/simd.h"
#include "support/rig.h"

enum { TRIALS = 90 };

/* What lies among an operand's numbers. */
typedef struct mixture {
    size_t zeros;    /* in a hundred, of either sign */
    bool tiny, wild; /* products underflow; a few values are not finite */
} mixture;

typedef struct matrix {
    size_t rows, columns;
    float *values;
    ls_view view;
} matrix;

/* The padding is NaN, which no result may depend on. */
static ls_view room_for(size_t rows, size_t columns)
{
    const size_t count = ls_panel_count(columns) * ls_panel_stride(rows);
    float *room = scratch_memory(count, sizeof *room);
    for (size_t i = 0; i < count; i++)
        room[i] = NAN;
    return ls_view_over(room, rows);
}

static matrix draw_matrix(dice *from, size_t rows, size_t columns, mixture mix,
                          const float *baseline)
{
    static const float wild[] = {INFINITY, -INFINITY, NAN};
    const matrix made = {rows, columns, scratch_memory(rows * columns, sizeof(float)),
                         room_for(rows, columns)};
    for (size_t i = 0; i < rows * columns; i++) {
        made.values[i] = roll_float(from) * (mix.tiny ? 0x1p-75F : 1);
        if (roll(from, 100) >= mix.zeros) continue;
        const float base = baseline ? baseline[i % columns] : 0;
        made.values[i] = base != 0 ? base : copysignf(0, made.values[i]);
    }
    for (size_t i = 0; mix.wild && i < LS_COUNT(wild); i++)
        made.values[roll(from, rows * columns)] = wild[i];
    for (size_t i = 0; i < rows * columns; i++)
        *ls_view_at(made.view, i / columns, i % columns) = made.values[i];
    return made;
}

typedef struct trial {
    rig on;
    size_t batch_size;
    matrix x, other;
    ls_tensor *input;
    float *wanted, *scratch;
} trial;

static size_t any_size(dice *from, size_t most)
{
    static const size_t sizes[] = {1,  2,  7,  16,  17,  33,  48,  63, 64,
                                   65, 80, 96, 111, 128, 129, 200, 600};
    size_t count = LS_COUNT(sizes);
    while (sizes[count - 1] > most)
        count--;
    return sizes[roll(from, count)];
}

static mixture mixture_of(uint64_t seed, size_t choice)
{
    static const size_t shares[] = {0, 10, 50, 80, 95, 100};
    return (mixture){shares[choice % LS_COUNT(shares)], seed % 5 == 1, seed % 5 == 2};
}

static trial begin(uint64_t seed, size_t most_rows, size_t most_columns, bool with_baseline)
{
    trial test = {.on = rig_create(seed, most_rows),
                  .scratch = scratch_memory(LS_PRODUCT_SCRATCH + LS_PANEL, sizeof(float))};
    test.scratch += -(uintptr_t)test.scratch % LS_CACHE_LINE / sizeof(float);
    dice *from = &test.on.dice;
    const size_t rows = test.on.rows = any_size(from, most_rows),
                 columns = any_size(from, most_columns);
    test.batch_size = rows * (1 + roll(from, 3));
    float *baseline = scratch_memory(columns, sizeof *baseline);
    for (size_t i = 0; with_baseline && i < columns; i++)
        baseline[i] = roll(from, 3) ? roll_float(from) : 0;
    test.x = draw_matrix(from, rows, columns, mixture_of(seed, seed), baseline);
    test.input = rig_given_input(&test.on, columns, test.x.values);
    if (with_baseline)
        memcpy(ls_graph_set_baseline(test.on.graph, test.input), baseline,
               columns * sizeof *baseline);
    return test;
}

static void ask_reference(trial *test, ls_tensor *product, size_t rows)
{
    OK(ls_graph_check(test->on.graph, &err));
    const ls_program program = {NULL, &product, 1, rig_weights(&test->on),
                                .batch_size = test->batch_size};
    if (program.weights->count > 0)
        ls_variable_buffer_write(program.weights->variables, 0, (ls_range){0, test->other.rows},
                                 test->other.values);
    test->wanted = scratch_memory(rows * product->columns, sizeof(float));
    rig_step(&test->on, program, NULL, 0, &test->wanted);
    ls_weights_destroy(program.weights);
}

static void compare(const trial *test, ls_block got, const char *isa, ls_skipping skipping,
                    uint64_t seed)
{
    for (size_t i = 0; i < got.rows * got.columns; i++) {
        const float a = *ls_view_at(got.view, i / got.columns, i % got.columns),
                    b = test->wanted[i];
        if (ls_vf_bits(a) != ls_vf_bits(b) && !(isnan(a) && isnan(b)))
            FAIL("trial %d on %s, skipping %d: value %zu is %a, not %a", (int)seed, isa, skipping,
                 i, (double)a, (double)b);
    }
}

static void end(trial *test)
{
    ls_graph_destroy(test->on.graph);
    (void)remove_scratch(NULL);
}

static void check_matmul(uint64_t seed, bool back, bool with_baseline)
{
    trial test = begin(seed, 129, 600, with_baseline);
    const size_t depth = test.x.columns, columns = any_size(&test.on.dice, 200);
    test.other = draw_matrix(&test.on.dice, back ? columns : depth, back ? depth : columns,
                             mixture_of(seed, seed / 6 % 2), NULL);
    ls_tensor *weights =
        rig_variable(&test.on, LS_VARIABLE_MATRIX, test.other.rows, test.other.columns);
    ask_reference(&test,
                  LS_ADD_OP(test.on.graph, .op = back ? LS_OP_MATMUL_BACK : LS_OP_MATMUL,
                            LS_OPERANDS(test.input, weights)),
                  test.x.rows);
    const ls_kernels *kernels = NULL;
    for (size_t isa = 0; (kernels = ls_kernels_usable(isa)); isa++) {
        for (ls_skipping skipping = LS_SKIP_BEST; skipping <= LS_SKIP_X; skipping++) {
            ls_matmul job = {.out = {room_for(1, columns), 1, columns},
                             .x = {test.input->baseline, LS_PANEL},
                             .weights = test.other.view,
                             .depth = depth,
                             .transposed = back,
                             .skipping = skipping,
                             .scratch = test.scratch};
            if (with_baseline) kernels->matmul(&job);
            job.baseline = test.input->baseline;
            job.baseline_product = job.out.view;
            job.out = (ls_block){room_for(test.x.rows, columns), test.x.rows, columns};
            job.x = test.x.view;
            kernels->matmul(&job);
            compare(&test, job.out, kernels->isa, skipping, seed);
        }
    }
    end(&test);
}

static void check_outer_sum(uint64_t seed, bool with_baseline)
{
    trial test = begin(seed, 600, LS_FIXED_TILE, with_baseline);
    const size_t rows = test.x.columns, columns = any_size(&test.on.dice, LS_FIXED_TILE);
    test.other = draw_matrix(&test.on.dice, test.x.rows, columns, mixture_of(seed, seed / 6), NULL);
    ls_tensor *y = rig_given_input(&test.on, columns, test.other.values);
    ask_reference(
        &test, LS_ADD_OP(test.on.graph, .op = LS_OP_OUTER_SUM, LS_OPERANDS(test.input, y)), rows);
    const ls_kernels *kernels = NULL;
    for (size_t isa = 0; (kernels = ls_kernels_usable(isa)); isa++) {
        for (ls_skipping skipping = LS_SKIP_BEST; skipping <= LS_SKIP_Y; skipping++) {
            const ls_outer_sum job = {.out = {room_for(rows, columns), rows, columns},
                                      .x = test.x.view,
                                      .y = test.other.view,
                                      .grains = {test.x.rows, ls_grain_rows(test.batch_size)},
                                      .baseline = test.input->baseline,
                                      .skipping = skipping,
                                      .scratch = test.scratch};
            kernels->outer_sum(&job);
            compare(&test, job.out, kernels->isa, skipping, seed);
        }
    }
    end(&test);
}

TEST(forward_and_backward_products_match)
{
    for (uint64_t seed = 0; seed<TRIALS; seed += sweep_stride()> 1 ? 7 : 1)
        for (int back = 0; back < 2; back++)
            check_matmul(seed, back, false);
}

TEST(outer_sums_match)
{
    for (uint64_t seed = 0; seed<TRIALS; seed += sweep_stride()> 1 ? 7 : 1)
        check_outer_sum(seed, false);
}

TEST(so_they_do_with_a_baseline)
{
    for (uint64_t seed = 0; seed<TRIALS / 2; seed += sweep_stride()> 1 ? 7 : 1) {
        check_matmul(seed, false, true);
        check_outer_sum(seed, true);
    }
}

RUN_TESTS(CASE(forward_and_backward_products_match), CASE(outer_sums_match),
          CASE(so_they_do_with_a_baseline))
