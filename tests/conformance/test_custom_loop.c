/* On every strategy, a custom loop minimises a loss to the default strategy's bytes. */
#include "support/expect.h"

enum { ROWS = 105, STEPS = 12, IDS = 9, UNITS = 33 }; /* batches of 50, 50 and 5 */

typedef struct loop {
    ls_strategy *strategy;
    ls_dataset *dataset;
    ls_function *train, *score;
    uint64_t step;
    float losses[STEPS], score_loss, table[IDS * 4], kernel[5 * UNITS];
} loop;

static ls_status make_dataset(loop *self, const ls_settings *settings, ls_error *why)
{
    float x[ROWS], y[ROWS];
    int32_t ids[ROWS];
    dice from = {5, 0};
    for (size_t row = 0; row < ROWS; row++) {
        x[row] = roll_float(&from);
        ids[row] = (int32_t)roll(&from, IDS);
        y[row] = 2 * x[row] + (float)(ids[row] % 3);
    }
    ls_array *arrays[] = {ls_array_create(ROWS, 1, x), ls_array_create_ids(ROWS, 1, ids),
                          ls_array_create(ROWS, 1, y)};
    const ls_status status =
        ls_strategy_distribute(self->strategy, arrays, 3, settings, &self->dataset, why);
    for (size_t i = 0; i < 3; i++)
        ls_array_destroy(arrays[i]);
    return status;
}

static ls_status compile(ls_strategy *strategy, bool training, const ls_settings *settings,
                         ls_function **out, ls_error *why)
{
    ls_graph *graph = ls_strategy_graph(strategy, training);
    ls_tensor *parts[2] = {ls_graph_input(graph, 1)};
    parts[1] = ls_graph_embedding(graph, ls_graph_ids(graph, 1), IDS, 4, LS_COMBINE_SUM);
    ls_tensor *labels = ls_graph_input(graph, 1);
    ls_tensor *x =
        ls_graph_relu(graph, ls_graph_dense(graph, ls_graph_concat(graph, parts, 2), UNITS));
    x = ls_graph_batch_norm(graph, ls_graph_dropout(graph, x, 0.1F), 0);
    ls_graph_enter(graph, "out");
    ls_tensor *miss = ls_graph_subtract(graph, ls_graph_dense(graph, x, 1), labels);
    ls_tensor *outputs[2] = {ls_graph_multiply(graph, miss, miss)};
    outputs[1] = ls_graph_batch_mean(graph, outputs[0]);
    return ls_strategy_compile(strategy, graph, training ? outputs[1] : NULL, outputs, 2, settings,
                               out, why);
}

static ls_status clip_gradient(void *function, ls_strategy *strategy, const ls_value *arguments,
                               ls_value **results, ls_error *why)
{
    (void)arguments, (void)results;
    const ls_variable *kernel = ls_strategy_find_variable(strategy, "out/kernel");
    ls_array *gradient = NULL;
    EXPECT_REFUSAL(ls_function_gradient(function,
                                        ls_strategy_find_variable(strategy, "embedding_weights"),
                                        &gradient, why),
                   "sparse");
    LS_TRY(ls_function_gradient(function, kernel, &gradient, why));
    float clipped[UNITS];
    for (size_t i = 0; i < UNITS; i++)
        clipped[i] = fmaxf(-0.5F, fminf(ls_array_values(gradient)[i], 0.5F));
    ls_array_destroy(gradient);
    gradient = ls_array_create(UNITS, 1, clipped);
    const ls_status status = ls_function_set_gradient(function, kernel, gradient, why);
    ls_array_destroy(gradient);
    return status;
}

static ls_status take_step(void *context, ls_replica *replica, ls_array **losses, ls_error *why)
{
    const loop *self = context;
    ls_function *function = self->step < STEPS ? self->train : self->score;
    ls_array *batch[3], *outputs[2];
    LS_TRY(ls_replica_batch(replica, self->dataset, self->step, batch, 3, why));
    const ls_status status =
        ls_replica_compute(replica, function, self->step, batch, 3, outputs, 2, why);
    const size_t rows = ls_array_rows(batch[0]);
    for (size_t i = 0; i < 3; i++)
        ls_array_destroy(batch[i]);
    LS_TRY(status);
    *losses = outputs[0];
    const bool whole = ls_array_rows(outputs[1]) == 1;
    ls_array_destroy(outputs[1]);
    EXPECT(whole && ls_array_rows(*losses) == rows);
    if (function == self->score) {
        EXPECT_REFUSAL(ls_replica_apply_gradients(replica, function, why), "without a loss");
        return LS_OK;
    }
    LS_TRY(ls_replica_merge_call(replica, clip_gradient, function, NULL, NULL, why));
    return ls_replica_apply_gradients(replica, function, why);
}

static ls_status copy_out(ls_array *array, float *values)
{
    memcpy(values, ls_array_values(array),
           ls_array_rows(array) * ls_array_columns(array) * sizeof(float));
    ls_array_destroy(array);
    return LS_OK;
}

static ls_status run_steps(loop *self, const ls_settings *settings, ls_error *why)
{
    LS_TRY(make_dataset(self, settings, why));
    LS_TRY(compile(self->strategy, true, settings, &self->train, why));
    LS_TRY(compile(self->strategy, false, settings, &self->score, why));
    ls_array *out = NULL;
    do { /* the last round scores */
        LS_TRY(ls_strategy_next_step(self->strategy, 0, STEPS, &self->step, why));
        ls_value *losses = NULL;
        LS_TRY(ls_strategy_run(self->strategy, take_step, self, &losses, why));
        LS_TRY(ls_strategy_reduce(self->strategy, LS_REDUCE_MEAN, losses, LS_AXIS_ROWS, &out, why));
        ls_value_destroy(losses);
        LS_TRY(copy_out(out, self->step < STEPS ? &self->losses[self->step] : &self->score_loss));
    } while (self->step < STEPS);
    LS_TRY(ls_variable_read(ls_strategy_find_variable(self->strategy, "kernel"), NULL, &out, why));
    LS_TRY(copy_out(out, self->kernel));
    LS_TRY(ls_variable_read(ls_strategy_find_variable(self->strategy, "embedding_weights"), NULL,
                            &out, why));
    return copy_out(out, self->table);
}

static ls_status minimise(ls_strategy *strategy, const ls_test_case *test, loop *out, ls_error *why)
{
    ls_settings *settings = SETTINGS("batch_size=50", "learning_rate=0.03");
    ls_settings_set(settings, "optimizer", ls_test_case_text(test, "optimizer"));
    *out = (loop){strategy};
    const ls_status status = run_steps(out, settings, why);
    ls_dataset_destroy(out->dataset);
    ls_settings_destroy(settings);
    return status;
}

static ls_status match_the_default(ls_strategy *strategy, ls_test_case *test, ls_error *why)
{
    loop got, wanted;
    ls_strategy *plain = NULL;
    ls_settings *settings = SETTINGS("strategy=default", "threads=1");
    ls_status status = ls_strategy_create(settings, &plain, why);
    if (status == LS_OK) status = minimise(plain, test, &wanted, why);
    ls_strategy_destroy(plain);
    ls_settings_destroy(settings);
    LS_TRY(status);
    LS_TRY(minimise(strategy, test, &got, why));
    EXPECT(wanted.losses[STEPS - 2] < wanted.losses[0] / 2);
    EXPECT(agree(test, &got.score_loss, &wanted.score_loss, 1));
    for (size_t step = 0; step < STEPS; step++)
        EXPECT(agree(test, &got.losses[step], &wanted.losses[step], 1) ||
               (has_servers(test) && got.losses[step] == 0));
    EXPECT(agree(test, got.kernel, wanted.kernel, LS_COUNT(got.kernel)) &&
           agree(test, got.table, wanted.table, LS_COUNT(got.table)));
    return LS_OK;
}

TEST(each_optimizer_gives_the_same_bytes)
{
    ls_test_cases *cases = ls_test_cases_create();
    ls_test_cases_combine(cases, "optimizer", LS_TEST_LIST("sgd", "adagrad", "adam"));
    check_steps_on_every_strategy(cases, match_the_default);
}

/* One step of SGD on y = w x + b, from w = 1 and b = 0, with x = 1..8 and y = 2x. */
static ls_status step_on_paper(void *function, ls_replica *replica, ls_array **loss, ls_error *why)
{
    static const float x[] = {1, 2, 3, 4, 5, 6, 7, 8}, y[] = {2, 4, 6, 8, 10, 12, 14, 16};
    size_t first = 0, count = 0;
    ls_replica_rows(replica, 8, &first, &count);
    ls_array *inputs[] = {ls_array_create(count, 1, x + first),
                          ls_array_create(count, 1, y + first)};
    const ls_status status = ls_replica_compute(replica, function, 0, inputs, 2, loss, 1, why);
    ls_array_destroy(inputs[0]);
    ls_array_destroy(inputs[1]);
    LS_TRY(status);
    EXPECT(*ls_array_values(*loss) == 25.5F);
    return ls_replica_apply_gradients(replica, function, why);
}

static ls_status check_on_paper(ls_strategy *strategy, ls_test_case *test, ls_error *why)
{
    (void)test;
    ls_graph *graph = ls_strategy_graph(strategy, true);
    ls_tensor *x = ls_graph_input(graph, 1);
    ls_tensor *miss = ls_graph_dense(graph, x, 1);
    miss = ls_graph_subtract(graph, miss, ls_graph_input(graph, 1));
    ls_tensor *loss = ls_graph_batch_mean(graph, ls_graph_multiply(graph, miss, miss));
    ls_settings *settings = SETTINGS("batch_size=8", "optimizer=sgd");
    ls_function *function = NULL;
    ls_status status =
        ls_strategy_compile(strategy, graph, loss, &loss, 1, settings, &function, why);
    ls_settings_destroy(settings);
    ls_array *value = number(1);
    if (status == LS_OK)
        status =
            ls_variable_assign(ls_strategy_find_variable(strategy, "kernel"), NULL, value, why);
    ls_array_destroy(value);
    LS_TRY(status);
    LS_TRY(ls_function_set_learning_rate(function, 0.125, why));
    LS_TRY(ls_strategy_run(strategy, step_on_paper, function, NULL, why));
    /* The miss is -x, so the gradients are -2 × 25.5 and -2 × 4.5. */
    LS_TRY(ls_variable_read(ls_strategy_find_variable(strategy, "kernel"), NULL, &value, why));
    EXPECT(take_if_number(value, 1 + 51.0F / 8));
    LS_TRY(ls_variable_read(ls_strategy_find_variable(strategy, "bias"), NULL, &value, why));
    EXPECT(take_if_number(value, 9.0F / 8));
    return LS_OK;
}

TEST(a_step_of_sgd_equals_the_one_on_paper)
{
    check_every_strategy(NULL, check_on_paper);
}

static ls_status add_step(ls_variable *sum, uint64_t step, ls_error *why)
{
    ls_array *value = number((float)step);
    const ls_status status = ls_variable_assign_add(sum, NULL, value, why);
    ls_array_destroy(value);
    return status;
}

static ls_status count_steps(ls_strategy *strategy, ls_test_case *test, ls_error *why)
{
    const bool leases_steps = has_servers(test) && is_task(test, "chief");
    ls_variable *sum = NULL;
    ls_array *value = number(0);
    const ls_status status = ls_strategy_create_variable(strategy, "sum", value, LS_SYNC_ON_WRITE,
                                                         LS_AGGREGATE_NONE, &sum, why);
    ls_array_destroy(value);
    LS_TRY(status);
    for (uint64_t end = 10, step = 0; end <= 30; end += 10) {
        LS_TRY(add_step(sum, 1000, why)); /* by every worker, but it counts once */
        LS_TRY(ls_strategy_next_step(strategy, 15, end, &step, why));
        while (step < end) {
            if (leases_steps)
                EXPECT_REFUSAL(ls_strategy_save(strategy, "never", step, why), "may be taking");
            LS_TRY(add_step(sum, step, why));
            LS_TRY(ls_strategy_next_step(strategy, 15, end, &step, why));
        }
    }
    LS_TRY(ls_variable_read(sum, NULL, &value, why));
    EXPECT(take_if_number(value, 3000 + 15 * 22));
    return LS_OK;
}

TEST(each_step_is_taken_once)
{
    check_steps_on_every_strategy(NULL, count_steps);
}

RUN_TESTS(CASE(each_step_is_taken_once), CASE(each_optimizer_gives_the_same_bytes),
          CASE(a_step_of_sgd_equals_the_one_on_paper))
