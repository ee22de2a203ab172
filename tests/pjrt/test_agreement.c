/* Random models agree with the reference on a real plugin, in every layout of its devices. */
#include "backend/mixed.h"
#include "graph/optimizer.h"
#include "support/plugin.h"
#include "support/random_model.h"
#include <stdlib.h>

enum { MODELS = 40, STEPS = 4 };

typedef struct trial {
    rig rig;
    ls_tensor *outputs[RANDOM_MODEL_OUTPUTS];
    ls_batch batches[STEPS];
} trial;

typedef struct result {
    ls_weights *weights;
    float *outputs[STEPS][RANDOM_MODEL_OUTPUTS];
} result;

typedef struct layout {
    size_t replicas, cores, loop_steps;
    bool spmd, deferred, with_cpu;
} layout;

static const layout layouts[] = {{1, 1, 1},
                                 {1, 1, 3},
                                 {3, 1, 8},
                                 {2, 2, 2},
                                 {2, 2, 2, .spmd = true},
                                 {2, 2, 1, .deferred = true},
                                 {2, 1, 1, .with_cpu = true}};

static size_t output_size(const trial *test, size_t index)
{
    const ls_tensor *output = test->outputs[index];
    return (output->rows == LS_BATCH ? test->rig.rows : output->rows) * output->columns;
}

/* Where a gradient is only rounding noise, a tiny epsilon would turn it into a whole step. */
static void calm_optimizers(const ls_graph *graph)
{
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        ls_tensor *tensor = ls_graph_tensor(graph, n);
        if (tensor->op != LS_OP_APPLY) continue;
        ls_optimizer *calm = scratch_memory(1, sizeof *calm);
        *calm = *tensor->optimizer;
        calm->epsilon = 1e-3;
        tensor->optimizer = calm;
    }
}

/* With few rows, a table is large beside the batch, and its ids are sorted. */
static void prepare(trial *test, uint64_t seed)
{
    static const size_t sizes[] = {5, 8, 13, 37, 100};
    const size_t rows = sizes[seed % LS_COUNT(sizes)];
    test->rig = rig_create(seed, rows);
    build_random_model(&test->rig, test->outputs);
    calm_optimizers(test->rig.graph);
    for (size_t step = 0; step < STEPS; step++) {
        uint32_t *order = scratch_memory(rows, sizeof *order);
        for (size_t i = 0; i < rows; i++)
            order[i] = (uint32_t)roll(&test->rig.dice, rows);
        const size_t count = step == 1 ? 1 + roll(&test->rig.dice, rows) : rows;
        test->batches[step] = (ls_batch){test->rig.feeds, order, count, step, NULL};
    }
}

static ls_program begin(trial *test, result *out)
{
    out->weights = rig_weights(&test->rig);
    for (size_t step = 0; step < STEPS; step++) {
        for (size_t i = 0; i < RANDOM_MODEL_OUTPUTS; i++)
            out->outputs[step][i] = scratch_memory(output_size(test, i), sizeof(float));
        test->batches[step].outputs = out->outputs[step];
    }
    return (ls_program){test->rig.graph,
                        test->outputs,
                        RANDOM_MODEL_OUTPUTS,
                        out->weights,
                        .batch_size = test->rig.rows,
                        .most_rows = test->rig.rows,
                        .seed = 7,
                        .reduce = {"tree"}};
}

/* The devices are out of order. With too few GPUs, the layout shrinks until it fits. */
static ls_accelerator accelerator_for(layout where)
{
    static const size_t of_eight[] = {6, 1, 4, 3}, falling[] = {3, 2, 1, 0};
    const ls_client *client = connect_to_plugin();
    const size_t cores = ls_min(where.cores, client->count),
                 replicas = ls_min(where.replicas, client->count / cores);
    return (ls_accelerator){client,
                            {replicas, replicas, cores, where.spmd && cores > 1},
                            client->count >= 8 ? of_eight
                                               : falling + LS_COUNT(falling) - replicas * cores,
                            .follows_host = where.with_cpu};
}

static void run_on_devices(trial *test, layout where, result *out)
{
    ls_program program = begin(test, out);
    program.loop_steps = where.loop_steps;
    program.deferred_writes = where.deferred;
    const ls_accelerator accelerator = accelerator_for(where);
    ls_pool *pool = NULL;
    ls_executable *plan = NULL;
    OK(ls_pool_create(2, &pool, &err));
    OK(where.with_cpu
           ? ls_mixed_plan(&accelerator, &program, ls_kernels_usable(0), pool, 600, &plan, &err)
           : ls_accelerator_plan(&accelerator, &program, pool, &plan, &err));
    if (plan->backend->expect) plan->backend->expect(plan, test->batches + 1, STEPS - 1);
    run_plan(plan, where.deferred ? LS_BEFORE_WRITES : LS_WHOLE_STEP, test->batches, 1);
    if (where.deferred) run_plan(plan, LS_WRITES, test->batches, 1);
    run_plan(plan, LS_WHOLE_STEP, test->batches + 1, STEPS - 1);
    ls_executable_destroy(plan);
    ls_pool_destroy(pool);
    for (size_t i = 0; i < out->weights->count; i++)
        OK(ls_variable_buffer_fetch(&out->weights->variables[i], &err));
}

static void compare(const float *got, const float *wanted, size_t count, const char *what,
                    uint64_t seed)
{
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(got[i] - wanted[i]) <= 2e-4F * (1 + fabsf(wanted[i]))))
            FAIL("model %d: value %zu of %s is %g, not %g", (int)seed, i, what, (double)got[i],
                 (double)wanted[i]);
}

static void check_model(trial *test, uint64_t seed)
{
    result wanted, got;
    const ls_program program = begin(test, &wanted);
    for (size_t step = 0; step < STEPS; step++)
        OK(ls_reference_run(&program, &test->batches[step], &err));
    run_on_devices(test, layouts[seed % LS_COUNT(layouts)], &got);
    for (size_t step = 0; step < STEPS; step++)
        for (size_t i = 0; i < RANDOM_MODEL_OUTPUTS; i++)
            compare(got.outputs[step][i], wanted.outputs[step][i], output_size(test, i),
                    "an output", seed);
    for (size_t i = 0; i < got.weights->count; i++) {
        const ls_variable_spec *variable = got.weights->variables[i].variable;
        for (size_t part = 0; part < variable->part_count; part++)
            compare(read_part(&got.weights->variables[i], part),
                    read_part(&wanted.weights->variables[i], part),
                    variable->rows * variable->columns, variable->parts[part].name, seed);
    }
    ls_weights_destroy(wanted.weights);
    ls_weights_destroy(got.weights);
}

static bool checked_ops[LS_OP_COUNT];

TEST(random_models_with_every_optimizer_agree_with_the_reference)
{
    bool rules[LS_RULE_COUNT] = {0};
    const size_t count = getenv("LOCKSTEP_TEST_FULL") ? 10 * MODELS : MODELS;
    for (uint64_t seed = 0; seed < count; seed++) {
        trial test;
        prepare(&test, seed);
        for (size_t n = 0; n < ls_graph_size(test.rig.graph); n++) {
            const ls_tensor *tensor = ls_graph_tensor(test.rig.graph, n);
            checked_ops[tensor->op] = true;
            if (tensor->op == LS_OP_APPLY) rules[tensor->optimizer->rule] = true;
        }
        if (seed % sweep_stride() == 0) check_model(&test, seed);
        ls_graph_destroy(test.rig.graph);
    }
    for (size_t rule = 0; rule < LS_COUNT(rules); rule++)
        if (!rules[rule]) FAIL("no model has rule %zu", rule);
}

/* One step of a graph with one output, on three replicas, and then on the reference. */
static void run_both(rig *on, ls_tensor *output, ls_program program, uint64_t step,
                     float *const both[2])
{
    program = (ls_program){on->graph,
                           &output,
                           1,
                           rig_weights(on),
                           .batch_size = on->rows,
                           .most_rows = on->rows,
                           .seed = program.seed,
                           .bf16 = program.bf16};
    const ls_accelerator accelerator = accelerator_for((layout){3, 1});
    ls_executable *plan = NULL;
    OK(ls_accelerator_plan(&accelerator, &program, NULL, &plan, &err));
    run_plan(plan, LS_WHOLE_STEP, &(ls_batch){on->feeds, on->order, on->rows, step, both}, 1);
    ls_executable_destroy(plan);
    program.bf16 = false;
    rig_step(on, program, NULL, step, both + 1);
    ls_weights_destroy(program.weights);
    ls_graph_destroy(on->graph);
}

static void check_elementwise(ls_op op, bool binary)
{
    enum { ROWS = 7, COLUMNS = 37 };
    float got[ROWS * COLUMNS], wanted[ROWS * COLUMNS];
    rig on = rig_create(op, ROWS);
    ls_tensor *a = rig_input(&on, COLUMNS), *b = rig_input(&on, 1);
    if (op == LS_OP_SQRT || op == LS_OP_LOG) a = ls_graph_multiply(on.graph, a, a);
    run_both(&on, binary ? ls_graph_binary(on.graph, op, a, b) : ls_graph_unary(on.graph, op, a),
             (ls_program){0}, 0, (float *[]){got, wanted});
    compare(got, wanted, LS_COUNT(got), ls_op_name(op), op);
    checked_ops[op] = true;
}

TEST(so_does_each_elementwise_op_alone)
{
    static const ls_op unary[] = {LS_UNARY_OPS(LS_OP_LIST_ITEM)};
    static const ls_op binary[] = {LS_BINARY_OPS(LS_OP_LIST_ITEM)};
    for (size_t i = 0; i < LS_COUNT(unary); i++)
        check_elementwise(unary[i], false);
    for (size_t i = 0; i < LS_COUNT(binary); i++)
        check_elementwise(binary[i], true);
}

TEST(no_op_was_left_out)
{
    for (size_t op = 0; op < LS_OP_COUNT; op++)
        if (!checked_ops[op]) FAIL("no model has the op '%s'", ls_op_name((ls_op)op));
}

TEST(dropout_masks_are_the_cpus)
{
    enum { ROWS = 50, COLUMNS = 300 };
    static float got[ROWS * COLUMNS], wanted[ROWS * COLUMNS];
    rig on = rig_create(1, ROWS);
    run_both(&on, ls_graph_dropout(on.graph, rig_input(&on, COLUMNS), 0.4F),
             (ls_program){.seed = 0xfedcba9876543210}, 0x8000000180000001,
             (float *[]){got, wanted});
    assert_memory_equal(got, wanted, sizeof got);
}

TEST(the_padding_counts_for_nothing_even_where_it_is_not_finite)
{
    float got = 0, wanted = 0;
    rig on = rig_create(1, 7);
    ls_tensor *x = rig_input(&on, 1);
    ls_tensor *logs = ls_graph_log(on.graph, ls_graph_multiply(on.graph, x, x));
    run_both(&on, ls_graph_batch_mean(on.graph, logs), (ls_program){0}, 0,
             (float *[]){&got, &wanted});
    CLOSE(got, wanted, 1e-5);
}

TEST(bf16_rounds_the_operands_of_a_product)
{
    enum { ROWS = 6, COLUMNS = 16 };
    float got[ROWS * COLUMNS], wanted[ROWS * COLUMNS], worst = 0;
    rig on = rig_create(1, ROWS);
    run_both(&on, ls_graph_dense(on.graph, rig_input(&on, 40), COLUMNS), (ls_program){.bf16 = true},
             0, (float *[]){got, wanted});
    for (size_t i = 0; i < LS_COUNT(got); i++)
        worst = fmaxf(worst, fabsf(got[i] - wanted[i]));
    assert_true(worst > 1e-4F && worst < 2e-2F);
}

RUN_TESTS(CASE(random_models_with_every_optimizer_agree_with_the_reference),
          CASE(so_does_each_elementwise_op_alone), CASE(no_op_was_left_out),
          CASE(dropout_masks_are_the_cpus),
          CASE(the_padding_counts_for_nothing_even_where_it_is_not_finite),
          CASE(bf16_rounds_the_operands_of_a_product))
