/* The optimizers against TensorFlow's values, dense and sparse, on every back end. */
#include "graph/optimizer.h"
#include "support/rig.h"

enum { ROWS = 5, COLUMNS = 2, SIZE = ROWS * COLUMNS, STEPS = 5, MOST_IDS = 16 };

static const char *const covered[] = {"sgd",          "momentum", "adagrad_default", "adagrad",
                                      "adam_default", "adam",     "adamw_default",   "adamw"};

static double setting(const json_t *config, const char *name)
{
    return json_number_value(json_object_get(config, name));
}

static ls_optimizer optimizer_of(const json_t *test)
{
    const json_t *config = json_object_get(test, "config");
    const ls_rule sgd = setting(config, "momentum") > 0 ? LS_MOMENTUM : LS_SGD;
    return (ls_optimizer){.rule = ls_json_text_is(test, "optimizer", "SGD")       ? sgd
                                  : ls_json_text_is(test, "optimizer", "Adagrad") ? LS_ADAGRAD
                                                                                  : LS_ADAM,
                          .learning_rate = setting(config, "learning_rate"),
                          .weight_decay = setting(config, "weight_decay"),
                          .momentum = setting(config, "momentum"),
                          .beta_1 = setting(config, "beta_1"),
                          .beta_2 = setting(config, "beta_2"),
                          .epsilon = setting(config, "epsilon"),
                          .initial_accumulator = setting(config, "initial_accumulator_value"),
                          .every_row = true};
}

/* The loss is Σ w[id] · value, so the values that are fed are the gradients. A dense variable is
 * reached through an indicator. */
typedef struct model {
    rig rig;
    int32_t ids[MOST_IDS];
    float values[MOST_IDS * COLUMNS];
    ls_weights *weights;
} model;

static void build(model *out, const ls_optimizer *optimizer, bool sparse, const float *initial)
{
    *out = (model){rig_create(0, MOST_IDS)};
    ls_graph *graph = out->rig.graph;
    ls_tensor *variable = rig_variable(&out->rig, sparse ? LS_TABLE : LS_MATRIX, ROWS, COLUMNS);
    ls_tensor *ids = rig_given_ids(&out->rig, 1, out->ids);
    ls_tensor *rows =
        sparse ? ls_graph_lookup(graph, variable, ids)
               : ls_graph_matmul(graph, ls_graph_indicator(graph, ids, NULL, ROWS), variable);
    ls_tensor *products =
        ls_graph_multiply(graph, rows, rig_given_input(&out->rig, COLUMNS, out->values));
    ls_graph_minimize(graph, optimizer,
                      ls_graph_sum_rows(graph, ls_graph_sum_columns(graph, products)));
    out->weights = rig_weights(&out->rig);
    ls_stored_write(out->weights->variables, 0, (ls_range){0, ROWS}, initial);
}

static void take_step(model *trained, const json_t *gradient, const ls_kernels *kernels,
                      size_t step)
{
    const json_t *ids = json_object_get(gradient, "ids");
    size_t count = 0;
    const float *values = flatten(ids ? json_object_get(gradient, "values") : gradient, &count);
    REQUIRE(count <= LS_COUNT(trained->values));
    memcpy(trained->values, values, count * sizeof *values);
    trained->rig.rows = count / COLUMNS;
    for (size_t i = 0; i < trained->rig.rows; i++)
        trained->ids[i] = ids ? (int32_t)json_integer_value(json_array_get(ids, i)) : (int32_t)i;
    rig_step(&trained->rig, (ls_program){.weights = trained->weights}, kernels, step, NULL);
}

static void expect_part(const model *trained, size_t part, const json_t *wanted)
{
    const float *got = read_part(trained->weights->variables, part),
                *values = flatten(wanted, NULL);
    for (size_t i = 0; i < SIZE; i++)
        CLOSE(got[i], values[i], 1e-5);
}

static void check_case(const json_t *golden, const json_t *test, bool sparse,
                       const ls_kernels *kernels)
{
    const ls_optimizer optimizer = optimizer_of(test);
    const json_t *gradients =
        json_object_get(golden, sparse ? "sparse_gradients" : "dense_gradients");
    const json_t *wanted = json_object_get(test, sparse ? "sparse" : "dense");
    model trained;
    build(&trained, &optimizer, sparse, flatten(json_object_get(golden, "initial"), NULL));
    for (size_t step = 0; step < STEPS; step++) {
        take_step(&trained, json_array_get(gradients, step), kernels, step);
        expect_part(&trained, 0, json_array_get(json_object_get(wanted, "weights"), step));
    }
    const ls_variable_spec *variable = trained.weights->variables->variable;
    const json_t *slots = json_object_get(wanted, "final_slots");
    assert_int_equal(variable->part_count, 1 + json_object_size(slots));
    for (size_t part = 1; part < variable->part_count; part++)
        expect_part(&trained, part,
                    json_object_get(slots, strchr(variable->parts[part].name, '/') + 1));
    ls_weights_destroy(trained.weights);
    ls_graph_destroy(trained.rig.graph);
}

static const json_t *find_case(const json_t *golden, const char *name)
{
    const json_t *cases = json_object_get(golden, "cases");
    for (size_t i = 0; i < json_array_size(cases); i++)
        if (ls_json_text_is(json_array_get(cases, i), "name", name))
            return json_array_get(cases, i);
    FAIL("no golden case '%s'", name);
}

TEST(optimizers_match_tensorflow)
{
    json_t *golden = load_golden("optimizers.json");
    for (size_t i = 0; i < 2 * LS_COUNT(covered); i++) {
        const json_t *test = find_case(golden, covered[i / 2]);
        check_case(golden, test, i % 2, NULL);
        for (size_t isa = 0; ls_kernels_usable(isa); isa++)
            check_case(golden, test, i % 2, ls_kernels_usable(isa));
    }
    json_decref(golden);
}

TEST(by_default_adam_leaves_unused_table_rows_alone)
{
    json_t *golden = load_golden("optimizers.json");
    ls_optimizer optimizer = optimizer_of(find_case(golden, "adamw"));
    optimizer.every_row = false;
    const float *initial = flatten(json_object_get(golden, "initial"), NULL);
    model trained;
    build(&trained, &optimizer, true, initial);
    take_step(&trained, json_array_get(json_object_get(golden, "sparse_gradients"), 0),
              ls_kernels_usable(0), 0);
    const float *got = read_part(trained.weights->variables, 0);
    for (size_t i = 0; i < SIZE; i++)
        assert_int_equal(got[i] != initial[i], i / COLUMNS == 0 || i / COLUMNS == 2);
    ls_weights_destroy(trained.weights);
    ls_graph_destroy(trained.rig.graph);
    json_decref(golden);
}

TEST(decayed_moments_become_zero_and_never_denormal)
{
    const float initial[SIZE] = {0};
    model trained;
    build(&trained, &(ls_optimizer){LS_ADAM, 0.1, .beta_1 = 0.01, .beta_2 = 0.01, .epsilon = 1e-7},
          false, initial);
    trained.rig.rows = 1;
    for (size_t step = 0; step < 20; step++) {
        trained.values[0] = step == 0 ? 1.0F : 0.0F;
        rig_step(&trained.rig, (ls_program){.weights = trained.weights}, ls_kernels_usable(0), step,
                 NULL);
        for (size_t part = 1; part < 3; part++)
            assert_int_equal(fpclassify(*read_part(trained.weights->variables, part)),
                             step < 16 ? FP_NORMAL : FP_ZERO);
    }
    ls_weights_destroy(trained.weights);
    ls_graph_destroy(trained.rig.graph);
}

TEST(the_average_starts_at_the_weights_and_then_lags)
{
    const float initial[SIZE] = {100};
    model trained;
    build(&trained, &(ls_optimizer){LS_SGD, 1, .averages = true}, false, initial);
    trained.rig.rows = 1;
    trained.values[0] = 10;
    const float wanted[] = {90, 90 - 0.9F * 10, 81 - 9 / 11.0F * 11};
    for (size_t step = 0; step < LS_COUNT(wanted); step++) {
        rig_step(&trained.rig, (ls_program){.weights = trained.weights}, ls_kernels_usable(0), step,
                 NULL);
        CLOSE(*read_part(trained.weights->variables, 1), wanted[step], 1e-6);
    }
    ls_weights_destroy(trained.weights);
    ls_graph_destroy(trained.rig.graph);
}

RUN_TESTS(CASE(optimizers_match_tensorflow), CASE(by_default_adam_leaves_unused_table_rows_alone),
          CASE(decayed_moments_become_zero_and_never_denormal),
          CASE(the_average_starts_at_the_weights_and_then_lags))
