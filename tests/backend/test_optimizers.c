/* The optimizers against TensorFlow's values, dense and sparse, on every back end. */
#include "support/rig.h"

enum { ROWS = 5, COLUMNS = 2, SIZE = ROWS * COLUMNS, STEPS = 5, MOST_IDS = 16 };

/* TensorFlow's arguments are our settings, but for the names that the command line shortens. */
static ls_settings *golden_settings(const json_t *test)
{
    static const char *const names[][2] = {{"SGD", "sgd"},   {"Adagrad", "adagrad"},
                                           {"Adam", "adam"}, {"AdamW", "adamw"},
                                           {"Ftrl", "ftrl"}, {"RMSprop", "rmsprop"}};
    ls_settings *settings = ls_settings_create();
    json_t *config = json_object_get(test, "config");
    ls_settings_set(settings, "compat", "tensorflow");
    for (size_t i = 0; i < LS_COUNT(names); i++)
        if (ls_json_text_is(test, "optimizer", names[i][0]))
            ls_settings_set(settings, "optimizer", names[i][1]);
    if (ls_json_text_is(test, "name", "sgd") || strstr(ls_json_text(test, "name"), "_default"))
        return settings;
    if (ls_json_text_is(test, "optimizer", "SGD"))
        ls_settings_set(settings, "optimizer", "momentum");
    for (void *each = json_object_iter(config); each; each = json_object_iter_next(config, each)) {
        const char *name = json_object_iter_key(each);
        if (strcmp(name, "l1_regularization_strength") == 0) name = "l1";
        if (strcmp(name, "l2_regularization_strength") == 0) name = "l2";
        set_json(settings, name, json_object_iter_value(each));
    }
    return settings;
}

static ls_settings *settings_from(const char *text)
{
    ls_settings *settings = ls_settings_create();
    json_t *values = json_loads(text, 0, NULL);
    REQUIRE(values);
    ls_settings_set_flag(settings, "average_weights", false);
    for (void *each = json_object_iter(values); each; each = json_object_iter_next(values, each))
        set_json(settings, json_object_iter_key(each), json_object_iter_value(each));
    json_decref(values);
    return settings;
}

/* The loss is Σ w[id] · value, so the values that are fed are the gradients. A dense variable is
 * reached through an indicator. */
typedef struct model {
    rig rig;
    int32_t ids[MOST_IDS];
    float values[MOST_IDS * COLUMNS];
    ls_weights *weights;
} model;

/* Takes the settings over. */
static void build(model *out, ls_settings *settings, bool sparse, const float *initial)
{
    OK(ls_settings_check(settings, &err));
    OK(ls_job_check(job_of(settings), &err));
    *out = (model){rig_create(0, MOST_IDS)};
    ls_graph *graph = out->rig.graph;
    ls_tensor *variable =
        rig_variable(&out->rig, sparse ? LS_VARIABLE_TABLE : LS_VARIABLE_MATRIX, ROWS, COLUMNS);
    ls_tensor *ids = rig_given_ids(&out->rig, 1, out->ids);
    ls_tensor *rows =
        sparse ? ls_graph_lookup(graph, variable, ids)
               : ls_graph_matmul(graph, ls_graph_indicator(graph, ids, NULL, ROWS), variable);
    ls_tensor *products =
        ls_graph_multiply(graph, rows, rig_given_input(&out->rig, COLUMNS, out->values));
    ls_graph_train(graph, job_of(settings),
                   ls_graph_sum_rows(graph, ls_graph_sum_columns(graph, products)));
    ls_settings_destroy(settings);
    out->weights = rig_weights(&out->rig);
    ls_variable_buffer_write(out->weights->variables, 0, (ls_range){0, ROWS}, initial);
}

static void release(model *trained)
{
    ls_weights_destroy(trained->weights);
    ls_graph_destroy(trained->rig.graph);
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
    const json_t *gradients =
        json_object_get(golden, sparse ? "sparse_gradients" : "dense_gradients");
    const json_t *wanted = json_object_get(test, sparse ? "sparse" : "dense");
    model trained;
    build(&trained, golden_settings(test), sparse,
          flatten(json_object_get(golden, "initial"), NULL));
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
    release(&trained);
}

TEST(optimizers_match_tensorflow)
{
    json_t *golden = load_golden("optimizers.json");
    const json_t *cases = json_object_get(golden, "cases");
    assert_int_equal(json_array_size(cases), 18);
    for (size_t i = 0; i < 2 * json_array_size(cases); i++) {
        const json_t *test = json_array_get(cases, i / 2);
        check_case(golden, test, i % 2, NULL);
        for (size_t isa = 0; ls_kernels_usable(isa); isa++)
            check_case(golden, test, i % 2, ls_kernels_usable(isa));
    }
    json_decref(golden);
}

/* One row of the batch, with this gradient for both columns of `id`. Returns the weights. */
static const float *push(model *trained, int32_t id, float gradient, uint64_t step)
{
    trained->rig.rows = 1;
    trained->ids[0] = id;
    trained->values[0] = trained->values[1] = gradient;
    rig_step(&trained->rig, (ls_program){.weights = trained->weights}, ls_kernels_usable(0), step,
             NULL);
    return read_part(trained->weights->variables, 0);
}

static const float ones[SIZE] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

TEST(by_default_unused_table_rows_are_left_alone)
{
    static const char *const jobs[] = {"{}", "{\"optimizer\": \"rmsprop\", \"l2\": 0.1}",
                                       "{\"optimizer\": \"ftrl\"}"};
    for (size_t job = 0; job < LS_COUNT(jobs); job++) {
        model trained;
        build(&trained, settings_from(jobs[job]), true, ones);
        const float first = push(&trained, 0, 1, 0)[0];
        const float moment = *read_part(trained.weights->variables, 1);
        const float *got = push(&trained, 2, 1, 1);
        assert_true(got[0] == first && *read_part(trained.weights->variables, 1) == moment);
        for (size_t i = 0; i < SIZE; i++)
            assert_int_equal(got[i] != 1, i / COLUMNS == 0 || i / COLUMNS == 2);
        release(&trained);
    }
}

TEST(decayed_moments_become_zero_and_never_denormal)
{
    model trained;
    build(&trained, settings_from("{\"beta_1\": 0.01, \"beta_2\": 0.01}"), false, ones);
    for (size_t step = 0; step < 20; step++) {
        (void)push(&trained, 0, step == 0 ? 1.0F : 0.0F, step);
        for (size_t part = 1; part < 3; part++)
            assert_int_equal(fpclassify(*read_part(trained.weights->variables, part)),
                             step < 16 ? FP_NORMAL : FP_ZERO);
    }
    release(&trained);
}

#define SGD "{\"optimizer\": \"sgd\", \"learning_rate\": 1, "

TEST(the_average_starts_at_the_weights_and_then_lags)
{
    const float initial[SIZE] = {100}, wanted[] = {90, 90 - 0.9F * 10, 81 - 9 / 11.0F * 11};
    for (int sparse = 0; sparse < 2; sparse++) {
        model trained;
        build(&trained, settings_from(SGD "\"average_weights\": true}"), sparse, initial);
        for (size_t step = 0; step < LS_COUNT(wanted); step++) {
            (void)push(&trained, 0, 10, step);
            CLOSE(*read_part(trained.weights->variables, 1), wanted[step], 1e-6);
        }
        release(&trained);
    }
}

TEST(the_penalty_reaches_a_whole_matrix_but_only_the_batchs_table_rows)
{
    const float initial[SIZE] = {2, -2, 0, 3};
    for (int sparse = 0; sparse < 2; sparse++) {
        model trained;
        build(&trained,
              settings_from(SGD "\"l1\": 0.25, \"l2\": 0.125, \"compat\": \"tensorflow\"}"), sparse,
              initial);
        const float *got = push(&trained, 0, 1, 0);
        CLOSE(got[0], 2 - (1 + 0.25 + 0.5), 0);
        CLOSE(got[1], -2 - (1 - 0.25 - 0.5), 0);
        CLOSE(got[2], 0, 0);
        CLOSE(got[3], sparse ? 3 : 3 - (0.25 + 0.75), 0);
        release(&trained);
    }
}

/* A table whose one id comes twice, a kernel and a bias, with gradients of 4, 4 and 2. */
static void expect_three_steps(const char *job, double table, double kernel, double bias)
{
    const int32_t ids[] = {0, 0};
    const float twos[] = {2, 2}, inputs[] = {2, 2};
    rig on = rig_create(0, 2);
    ls_graph *graph = on.graph;
    ls_tensor *sum = ls_graph_lookup(
        graph,
        ls_graph_variable(graph, "linear/table", LS_VARIABLE_TABLE, 1, 1, LS_INITIAL_FILLED, 1),
        rig_given_ids(&on, 1, ids));
    sum = ls_graph_multiply(graph, sum, rig_given_input(&on, 1, twos));
    ls_tensor *matrix =
        ls_graph_variable(graph, "kernel", LS_VARIABLE_MATRIX, 1, 1, LS_INITIAL_FILLED, 1);
    sum = ls_graph_add(graph, sum, ls_graph_matmul(graph, rig_given_input(&on, 1, inputs), matrix));
    sum = ls_graph_add(
        graph, sum,
        ls_graph_variable(graph, "bias", LS_VARIABLE_VECTOR, 1, 1, LS_INITIAL_FILLED, 1));
    ls_settings *settings = settings_from(job);
    OK(ls_job_check(job_of(settings), &err));
    ls_graph_train(graph, job_of(settings), ls_graph_sum_rows(graph, sum));
    ls_weights *weights = rig_weights(&on);
    rig_step(&on, (ls_program){.weights = weights}, ls_kernels_usable(0), 0, NULL);
    const double wanted[] = {table, kernel, bias};
    for (size_t i = 0; i < LS_COUNT(wanted); i++)
        CLOSE(*read_part(&weights->variables[i], 0), 1 - wanted[i], 1e-6);
    ls_weights_destroy(weights);
    ls_settings_destroy(settings);
    ls_graph_destroy(graph);
}

TEST(clipping_takes_the_norm_of_all_summed_gradients)
{
    expect_three_steps(SGD "\"clip_norm\": 3}", 2, 2, 1);
    expect_three_steps(SGD "\"clip_norm\": 6.5}", 4, 4, 2);
    /* The penalty is not clipped, and spares the bias. */
    expect_three_steps(SGD "\"clip_norm\": 3, \"l2\": 5}", 12, 12, 1);
}

TEST(each_tower_follows_its_own_optimizer)
{
    expect_three_steps(SGD "\"model\": \"wide-deep\", \"l2\": 5, \"linear_optimizer\": \"sgd\", "
                           "\"linear_learning_rate\": 0.5, "
                           "\"linear_optimizer_settings\": {\"l1\": 1, \"warmup_steps\": 5}}",
                       0.5, 14, 2);
}

TEST(schedules_follow_their_formulas)
{
    const double pi = acos(-1);
    ls_schedule cosine = {LS_COSINE_DECAY, 4, 1000, .alpha = 0.25},
                exponential = {LS_EXPONENTIAL_DECAY, 4, 100, .decay_rate = 0.3},
                stairs = exponential;
    stairs.staircase = true;
    for (uint64_t step = 0; step < 4; step++)
        CLOSE(ls_schedule_at(&cosine, step), (double)(step + 1) / 4, 0);
    for (uint64_t done = 0; done < 1100; done++) {
        const double x = (double)done;
        CLOSE(ls_schedule_at(&cosine, 4 + done), 0.25 + 0.375 * (1 + cos(pi * fmin(x / 1000, 1))),
              1e-14);
        CLOSE(ls_schedule_at(&exponential, 4 + done) / pow(0.3, x / 100), 1, 2e-7);
        CLOSE(ls_schedule_at(&stairs, 4 + done) / pow(0.3, floor(x / 100)), 1, 1e-14);
    }
    assert_true(ls_schedule_at(&exponential, UINT64_MAX) == 0);
}

/* Without its penalties, FTRL is Adagrad. A schedule must keep it so, down to a rate of 0. */
TEST(a_schedule_slows_ftrl_without_shrinking_its_weights)
{
#define FALLING "\"learning_rate\": 0.5, \"schedule\": \"cosine\", \"decay_steps\": 4}"
    const float zeros[SIZE] = {0};
    model ftrl, adagrad;
    build(&ftrl, settings_from("{\"optimizer\": \"ftrl\", " FALLING), true, zeros);
    build(&adagrad, settings_from("{\"optimizer\": \"adagrad\", \"epsilon\": 0, " FALLING), true,
          zeros);
    float before = 0;
    for (uint64_t step = 0; step < 6; step++) {
        const float wanted = push(&adagrad, 0, 1, step)[0];
        CLOSE(push(&ftrl, 0, 1, step)[0], wanted, 1e-6);
        assert_int_equal(wanted < before, step < 4);
        before = wanted;
    }
    release(&ftrl);
    release(&adagrad);
}

TEST(a_gradient_of_zero_never_divides_by_zero)
{
    model trained;
    build(&trained, settings_from("{\"optimizer\": \"ftrl\", \"initial_accumulator_value\": 0}"),
          true, ones);
    assert_true(push(&trained, 0, 0, 0)[0] == 0);
    assert_true(push(&trained, 0, 1e-25F, 1)[0] == 0);
    release(&trained);
    /* A steady gradient has no variance, but for rounding. */
    build(&trained, settings_from("{\"optimizer\": \"rmsprop\", \"centered\": true, \"rho\": 0.3}"),
          true, ones);
    for (uint64_t step = 0; step < 60; step++)
        assert_true(isfinite(push(&trained, 0, step < 30 ? 0.7F : 1.3F, step)[0]));
    release(&trained);
}

RUN_TESTS(CASE(optimizers_match_tensorflow), CASE(by_default_unused_table_rows_are_left_alone),
          CASE(decayed_moments_become_zero_and_never_denormal),
          CASE(the_average_starts_at_the_weights_and_then_lags),
          CASE(the_penalty_reaches_a_whole_matrix_but_only_the_batchs_table_rows),
          CASE(clipping_takes_the_norm_of_all_summed_gradients),
          CASE(each_tower_follows_its_own_optimizer), CASE(schedules_follow_their_formulas),
          CASE(a_schedule_slows_ftrl_without_shrinking_its_weights),
          CASE(a_gradient_of_zero_never_divides_by_zero))
