/* On every strategy: variables of both kinds, their aggregations, and their files. */
#include "support/expect.h"

static ls_test_cases *every_aggregation(void)
{
    ls_test_cases *cases = ls_test_cases_create();
    ls_test_cases_combine(cases, "aggregation", LS_TEST_LIST("0", "1", "2", "3"));
    return cases;
}

/* Of 1, 2, 3 and so on. */
static float aggregated(ls_aggregation aggregation, size_t count)
{
    const float sum = (float)count * (float)(count + 1) / 2;
    return aggregation == LS_AGGREGATE_SUM    ? sum
           : aggregation == LS_AGGREGATE_MEAN ? sum / (float)count
                                              : 1;
}

static ls_status create(ls_strategy *strategy, const char *name, ls_synchronization when,
                        ls_aggregation how, ls_variable **out, ls_error *why)
{
    ls_array *zero = number(0);
    const ls_status status = ls_strategy_create_variable(strategy, name, zero, when, how, out, why);
    ls_array_destroy(zero);
    return status;
}

static ls_status expect_reading(const ls_variable *variable, const ls_replica *replica,
                                float wanted, ls_error *why)
{
    ls_array *value = NULL;
    LS_TRY(ls_variable_read(variable, replica, &value, why));
    EXPECT(take_if_number(value, wanted));
    return LS_OK;
}

static ls_status add_own_number(void *variable, ls_replica *replica, ls_array **result,
                                ls_error *why)
{
    ls_array *own = number((float)ls_replica_id(replica) + 1);
    const ls_status status = ls_variable_assign_add(variable, replica, own, why);
    ls_array_destroy(own);
    return status == LS_OK ? ls_variable_read(variable, replica, result, why) : status;
}

static ls_status check_on_write(ls_strategy *strategy, ls_test_case *test, ls_error *why)
{
    const ls_aggregation how = (ls_aggregation)ls_test_case_int(test, "aggregation");
    const size_t count = ls_strategy_replica_count(strategy);
    ls_variable *variable = NULL;
    ls_value *seen = NULL;
    LS_TRY(create(strategy, "v", LS_SYNC_ON_WRITE, how, &variable, why));
    const ls_status status = ls_strategy_run(strategy, add_own_number, variable, &seen, why);
    if (how == LS_AGGREGATE_NONE && count > 1) {
        EXPECT_REFUSAL(status, "variable 'v': replica 1 has other values");
        return expect_reading(variable, NULL, 0, why);
    }
    LS_TRY(status);
    for (size_t i = 0; i < ls_value_local_count(seen); i++)
        EXPECT(*ls_array_values(ls_value_local(seen, i)) == aggregated(how, count));
    ls_value_destroy(seen);
    return expect_reading(variable, NULL, aggregated(how, count), why);
}

TEST(a_write_from_replicas_is_aggregated_into_every_copy)
{
    check_every_strategy(every_aggregation(), check_on_write);
}

static ls_status check_on_read(ls_strategy *strategy, ls_test_case *test, ls_error *why)
{
    const ls_aggregation how = (ls_aggregation)ls_test_case_int(test, "aggregation");
    const size_t count = ls_strategy_replica_count(strategy);
    ls_variable *variable = NULL;
    ls_value *seen = NULL;
    ls_array *sum = NULL;
    LS_TRY(create(strategy, "v", LS_SYNC_ON_READ, how, &variable, why));
    LS_TRY(ls_strategy_run(strategy, add_own_number, variable, &seen, why));
    LS_TRY(ls_strategy_reduce(strategy, LS_REDUCE_SUM, seen, LS_NO_AXIS, &sum, why));
    ls_value_destroy(seen);
    EXPECT(take_if_number(sum, aggregated(LS_AGGREGATE_SUM, count)));
    if (how == LS_AGGREGATE_NONE && count > 1)
        EXPECT_REFUSAL(expect_reading(variable, NULL, 0, why), "no aggregation");
    else
        LS_TRY(expect_reading(variable, NULL, aggregated(how, count), why));

    ls_array *whole = number(72);
    LS_TRY(ls_variable_assign(variable, NULL, whole, why));
    LS_TRY(expect_reading(variable, NULL, 72, why));
    const ls_status added = ls_variable_assign_add(variable, NULL, whole, why);
    ls_array_destroy(whole);
    if (how != LS_AGGREGATE_SUM) return expect_reading(variable, NULL, 144, why);
    EXPECT_REFUSAL(added, "only a replica can add");
    return LS_OK;
}

TEST(a_sync_on_read_variable_is_aggregated_when_it_is_read)
{
    check_every_strategy(every_aggregation(), check_on_read);
}

static ls_status create_inside(void *context, ls_replica *replica, ls_array **result, ls_error *why)
{
    (void)context;
    ls_variable *variable = NULL;
    *result = number((float)ls_replica_id(replica) + 5);
    LS_TRY(ls_replica_enter(replica, "foo", why));
    LS_TRY(ls_replica_create_variable(replica, "b", *result, LS_SYNC_ON_WRITE, LS_AGGREGATE_NONE,
                                      &variable, why));
    return expect_reading(variable, replica, 5, why);
}

static ls_status check_names(ls_strategy *strategy, ls_test_case *test, ls_error *why)
{
    ls_variable *outside = NULL;
    LS_TRY(ls_strategy_enter(strategy, "main", why));
    LS_TRY(create(strategy, "a", LS_SYNC_ON_WRITE, LS_AGGREGATE_NONE, &outside, why));
    EXPECT_REFUSAL(create(strategy, "a", LS_SYNC_ON_WRITE, LS_AGGREGATE_NONE, NULL, why),
                   "already is a variable 'main/a'");
    LS_TRY(ls_strategy_run(strategy, create_inside, NULL, NULL, why));
    const ls_variable *inside = ls_strategy_find_variable(strategy, "main/foo/b");
    EXPECT(inside && strcmp(ls_variable_component_name(outside, 0), "main/a") == 0);
    const bool mirrored = ls_test_case_setting(test, "on", "packed_variables") != NULL;
    EXPECT(ls_variable_component_count(inside) == (mirrored ? 3 : 1));
    EXPECT(!mirrored || strcmp(ls_variable_component_name(inside, 1), "main/foo/b/replica_1") == 0);
    ls_array *wide = ls_array_create(1, 2, NULL);
    const ls_status status = ls_variable_assign(outside, NULL, wide, why);
    ls_array_destroy(wide);
    EXPECT_REFUSAL(status, "'main/a' takes floats of shape [1, 1], not [1, 2]");
    return LS_OK;
}

TEST(names_nest_alike_inside_and_outside_a_replica)
{
    check_every_strategy(NULL, check_names);
}

static ls_status check_files(ls_strategy *strategy, ls_test_case *test, ls_error *why)
{
    (void)test;
    const size_t count = ls_strategy_replica_count(strategy);
    const char *path = fresh_path();
    ls_variable *sum = NULL, *mean = NULL;
    uint64_t step = 0;
    LS_TRY(create(strategy, "sum", LS_SYNC_ON_READ, LS_AGGREGATE_SUM, &sum, why));
    LS_TRY(create(strategy, "mean", LS_SYNC_ON_WRITE, LS_AGGREGATE_MEAN, &mean, why));
    EXPECT(ls_strategy_restore(strategy, path, &step, why) == LS_NOT_FOUND);
    for (int round = 0; round < 2; round++) {
        LS_TRY(ls_strategy_run(strategy, add_own_number, sum, NULL, why));
        LS_TRY(ls_strategy_run(strategy, add_own_number, mean, NULL, why));
        LS_TRY(round == 0 ? ls_strategy_save(strategy, path, 7, why)
                          : ls_strategy_restore(strategy, path, &step, why));
    }
    EXPECT(step == 7);
    LS_TRY(expect_reading(sum, NULL, aggregated(LS_AGGREGATE_SUM, count), why));
    LS_TRY(expect_reading(mean, NULL, aggregated(LS_AGGREGATE_MEAN, count), why));
    LS_TRY(create(strategy, "later", LS_SYNC_ON_WRITE, LS_AGGREGATE_NONE, NULL, why));
    EXPECT_REFUSAL(ls_strategy_restore(strategy, path, &step, why), "no tensor 'later'");
    return LS_OK;
}

TEST(each_variable_saves_as_one_tensor)
{
    check_every_strategy(NULL, check_files);
}

RUN_TESTS(CASE(a_write_from_replicas_is_aggregated_into_every_copy),
          CASE(a_sync_on_read_variable_is_aggregated_when_it_is_read),
          CASE(names_nest_alike_inside_and_outside_a_replica),
          CASE(each_variable_saves_as_one_tensor))
