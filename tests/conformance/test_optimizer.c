/* A custom loop takes schedules, penalties and clipping from its settings, under every strategy. */
#include "support/expect.h"

enum { BATCH = 8 };

typedef struct loop {
    ls_function *function;
    uint64_t step;
} loop;

/* The loss is the mean of 3 w + 4 table[0]. */
static ls_status compile(ls_strategy *strategy, ls_settings *settings, loop *out, ls_error *why)
{
    ls_graph *graph = ls_strategy_graph(strategy, true);
    ls_tensor *three = ls_graph_input(graph, 1), *four = ls_graph_input(graph, 1);
    ls_tensor *dense = ls_graph_matmul(
        graph, three,
        ls_graph_variable(graph, "w", LS_VARIABLE_MATRIX, 1, 1, LS_INITIAL_FILLED, 1));
    ls_tensor *table =
        ls_graph_variable(graph, "table", LS_VARIABLE_TABLE, 1, 1, LS_INITIAL_FILLED, 1);
    ls_tensor *sparse =
        ls_graph_combine(graph, table, ls_graph_ids(graph, 1), four, LS_COMBINE_SUM, 0);
    ls_tensor *loss = ls_graph_batch_mean(graph, ls_graph_add(graph, dense, sparse));
    const ls_status status =
        ls_strategy_compile(strategy, graph, loss, NULL, 0, settings, &out->function, why);
    ls_settings_destroy(settings);
    return status;
}

static ls_status drop_dense_gradient(void *function, ls_strategy *strategy,
                                     const ls_value *arguments, ls_value **results, ls_error *why)
{
    (void)arguments, (void)results;
    ls_array *zero = number(0);
    const ls_status status =
        ls_function_set_gradient(function, ls_strategy_find_variable(strategy, "w"), zero, why);
    ls_array_destroy(zero);
    return status;
}

static ls_status take_step(void *context, ls_replica *replica, ls_array **result, ls_error *why)
{
    (void)result;
    const loop *self = context;
    const float threes[BATCH] = {3, 3, 3, 3, 3, 3, 3, 3}, fours[BATCH] = {4, 4, 4, 4, 4, 4, 4, 4};
    const int32_t ids[BATCH] = {0};
    size_t first = 0, rows = 0;
    ls_replica_rows(replica, BATCH, &first, &rows);
    ls_array *inputs[] = {ls_array_create(rows, 1, threes), ls_array_create(rows, 1, fours),
                          ls_array_create_ids(rows, 1, ids)};
    const ls_status status = ls_replica_compute(replica, self->function, self->step, inputs,
                                                LS_COUNT(inputs), NULL, 0, why);
    for (size_t i = 0; i < LS_COUNT(inputs); i++)
        ls_array_destroy(inputs[i]);
    LS_TRY(status);
    if (self->step == 1)
        LS_TRY(
            ls_replica_merge_call(replica, drop_dense_gradient, self->function, NULL, NULL, why));
    return ls_replica_apply_gradients(replica, self->function, why);
}

static bool reads(ls_strategy *strategy, const char *name, float wanted)
{
    ls_array *value = NULL;
    return ls_variable_read(ls_strategy_find_variable(strategy, name), NULL, &value, NULL) ==
               LS_OK &&
           take_if_number(value, wanted);
}

static ls_status follows_its_settings(ls_strategy *strategy, ls_test_case *test, ls_error *why)
{
    (void)test;
    loop self = {0};
    LS_TRY(compile(strategy,
                   SETTINGS("batch_size=8", "optimizer=sgd", "learning_rate=1", "warmup_steps=2",
                            "clip_norm=2.5", "l2=0.25"),
                   &self, why));
    /* Half the rate, times the halved gradient plus the penalty of 0.5 w. */
    LS_TRY(ls_strategy_run(strategy, take_step, &self, NULL, why));
    EXPECT(reads(strategy, "w", 0) && reads(strategy, "table", -0.25F));
    /* The norm is taken after a gradient is replaced, so it is now 4. */
    self.step = 1;
    LS_TRY(ls_strategy_run(strategy, take_step, &self, NULL, why));
    EXPECT(reads(strategy, "w", 0) && reads(strategy, "table", -0.25F - (2.5F - 0.125F)));

    EXPECT_REFUSAL(compile(strategy, SETTINGS("schedule=cosine"), &self, why), "--decay-steps");
    EXPECT_REFUSAL(compile(strategy, SETTINGS("linear_optimizer=sgd"), &self, why), "no effect");
    return LS_OK;
}

TEST(schedule_penalty_and_clipping)
{
    check_every_strategy(NULL, follows_its_settings);
}

RUN_TESTS(CASE(schedule_penalty_and_clipping))
