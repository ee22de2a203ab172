/* The functions of a custom loop: averages, frozen variables, restoring, and mistakes. */
#include "support/expect.h"

typedef struct rig {
    ls_strategy *strategy;
    ls_function *function;
    uint64_t step;
    size_t input_count;
    bool applies;
} rig;

static rig start(void)
{
    rig made = {.input_count = 1};
    ls_settings *settings = SETTINGS("replicas=2", "threads=1");
    OK(ls_strategy_create(settings, &made.strategy, &err));
    ls_settings_destroy(settings);
    return made;
}

static ls_tensor *scale(ls_graph *graph, const char *name)
{
    return ls_graph_variable(graph, name, LS_VARIABLE_MATRIX, 1, 1, LS_INITIAL_FILLED, 1);
}

/* The mean of x w, or of x w v with w frozen. */
static ls_status compile(rig *on, bool training, bool frozen, const char *setting)
{
    ls_graph *graph = ls_strategy_graph(on->strategy, training);
    ls_tensor *x = ls_graph_input(graph, 1);
    x = ls_graph_matmul(graph, x, scale(graph, "w"));
    if (frozen) x = ls_graph_stop_gradient(graph, x);
    if (frozen) x = ls_graph_matmul(graph, x, scale(graph, "v"));
    ls_tensor *mean = ls_graph_batch_mean(graph, x);
    ls_settings *settings = SETTINGS("optimizer=sgd", "learning_rate=1", setting);
    const ls_status status = ls_strategy_compile(on->strategy, graph, training ? mean : NULL, &mean,
                                                 1, settings, &on->function, &err);
    ls_settings_destroy(settings);
    on->applies = training;
    assert_null(ls_graph_input(graph, 1));
    return status;
}

static ls_status step(void *context, ls_replica *replica, ls_array **result, ls_error *why)
{
    const rig *on = context;
    ls_array *one = number(1);
    const ls_status status = ls_replica_compute(
        replica, on->function, on->step, (ls_array *[]){one, one}, on->input_count, result, 1, why);
    ls_array_destroy(one);
    return status == LS_OK && on->applies ? ls_replica_apply_gradients(replica, on->function, why)
                                          : status;
}

static float run(rig *on)
{
    ls_value *results = NULL;
    OK(ls_strategy_run(on->strategy, step, on, &results, &err));
    const float mean = *ls_array_values(ls_value_local(results, 0));
    ls_value_destroy(results);
    on->step++;
    return mean;
}

static bool reads(const rig *on, const char *name, float wanted)
{
    ls_array *value = NULL;
    OK(ls_variable_read(ls_strategy_find_variable(on->strategy, name), NULL, &value, &err));
    return take_if_number(value, wanted);
}

TEST(scoring_reads_an_average_only_if_one_was_asked_for)
{
    for (int averaged = 0; averaged < 2; averaged++) {
        rig trainer = start(), scorer = start();
        const char *path = fresh_path();
        OK(compile(&trainer, true, false, averaged ? "average_weights=true" : "seed=0"));
        assert_true(run(&trainer) == 1);
        assert_true(run(&trainer) == 0 && reads(&trainer, "w", -1));
        OK(ls_strategy_save(trainer.strategy, path, 2, &err));
        OK(compile(&trainer, false, false, "seed=0"));
        const float score = run(&trainer);
        CLOSE(score, averaged ? -0.9 : -1, 1e-6);

        OK(compile(&scorer, false, false, "seed=0"));
        OK(ls_strategy_restore(scorer.strategy, path, NULL, &err));
        assert_true(run(&scorer) == score);

        ls_array *five = number(5);
        OK(ls_variable_assign(ls_strategy_find_variable(trainer.strategy, "w"), NULL, five, &err));
        ls_array_destroy(five);
        assert_true(run(&trainer) == 5);
        ls_strategy_destroy(trainer.strategy);
        ls_strategy_destroy(scorer.strategy);
    }
}

TEST(a_new_head_trains_on_a_frozen_variable)
{
    rig on = start(), fewer = start();
    const char *path = fresh_path();
    OK(compile(&on, true, false, "learning_rate=3"));
    (void)run(&on);
    REFUSED(compile(&on, true, false, "seed=0"), LS_INVALID_ARGUMENT, "ls_graph_stop_gradient");
    OK(compile(&on, true, true, "seed=0"));
    (void)run(&on);
    assert_true(reads(&on, "w", -2) && reads(&on, "v", 3));

    OK(ls_strategy_save(on.strategy, path, 2, &err));
    OK(compile(&fewer, true, false, "seed=0"));
    REFUSED(ls_strategy_restore(fewer.strategy, path, NULL, &err), LS_CONFLICT,
            "'v' that would be lost");
    on.input_count = 2;
    REFUSED(ls_strategy_run(on.strategy, step, &on, NULL, &err), LS_INVALID_ARGUMENT,
            "has 1 inputs and 1 outputs, not 2 and 1");
    ls_strategy_destroy(on.strategy);
    ls_strategy_destroy(fewer.strategy);
}

static ls_status swap(void *context, ls_strategy *strategy, const ls_value *arguments,
                      ls_value **results, ls_error *why)
{
    (void)context;
    ls_array *swapped[] = {number(*ls_array_values(ls_value_local(arguments, 1))),
                           number(*ls_array_values(ls_value_local(arguments, 0)))};
    const ls_status status = ls_strategy_make_value(strategy, swapped, 2, results, why);
    ls_array_destroy(swapped[0]);
    ls_array_destroy(swapped[1]);
    return status;
}

static ls_status trade(void *context, ls_replica *replica, ls_array **result, ls_error *why)
{
    ls_array *other = NULL;
    *result = number((float)ls_replica_id(replica));
    LS_TRY(ls_replica_merge_call(replica, swap, context, *result, &other, why));
    EXPECT(take_if_number(other, 1 - (float)ls_replica_id(replica)));
    return LS_OK;
}

TEST(a_merge_function_can_give_each_replica_its_own_result)
{
    const rig on = start();
    OK(ls_strategy_run(on.strategy, trade, NULL, NULL, &err));
    ls_strategy_destroy(on.strategy);
}

RUN_TESTS(CASE(scoring_reads_an_average_only_if_one_was_asked_for),
          CASE(a_new_head_trains_on_a_frozen_variable),
          CASE(a_merge_function_can_give_each_replica_its_own_result))
