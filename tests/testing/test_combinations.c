#include <stdio.h>

#include "lockstep/testing.h"
#include "support/testing.h"

static ls_test_runner *runner;
static ls_test_cases *cases, *other;
static size_t calls;

static int set_up(void **state __attribute__((unused)))
{
    runner = ls_test_runner_create();
    cases = ls_test_cases_create();
    other = ls_test_cases_create();
    calls = 0;
    return !runner || !cases || !other;
}

static int tear_down(void **state __attribute__((unused)))
{
    ls_test_runner_destroy(runner);
    ls_test_cases_destroy(cases);
    ls_test_cases_destroy(other);
    return 0;
}

static void start_again(void)
{
    REQUIRE(tear_down(NULL) == 0 && set_up(NULL) == 0);
}

#define FRESH(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define BODY(name)                                                                   \
    static ls_status name(void *context __attribute__((unused)), ls_test_case *test, \
                          ls_error *why __attribute__((unused)))
#define COMBINE(list, key, ...) ls_test_cases_combine(list, key, LS_TEST_LIST(__VA_ARGS__))
#define PLACE(key, ...) ls_test_cases_combine_distributions(cases, key, LS_TEST_LIST(__VA_ARGS__))
#define RUN(function) ls_test_run(runner, cases, function, NULL, &err)

BODY(obey)
{
    calls++;
    const char *order = ls_test_case_text(test, "do");
    if (!order || strcmp(order, "pass") == 0) return LS_OK;
    if (strcmp(order, "skip") == 0) return ls_test_case_skip(test, "not today");
    if (strcmp(order, "mute") == 0) return LS_IO_ERROR;
    if (strcmp(order, "misread") == 0) return (ls_status)ls_test_case_int(test, "do");
    return ls_fail(why, LS_DIVERGED, "it broke");
}

static void expect(size_t index, ls_test_outcome outcome, const char *reason)
{
    REQUIRE(ls_test_result_name(runner, index));
    assert_int_equal(ls_test_result_outcome(runner, index), outcome);
    assert_string_equal(ls_test_result_reason(runner, index), reason);
}

static void expect_names(const char *const *names)
{
    OK(RUN(obey));
    size_t count = 0;
    for (; names[count]; count++)
        assert_string_equal(ls_test_result_name(runner, count), names[count]);
    assert_null(ls_test_result_name(runner, count));
}

static void expect_mistake(const char *text)
{
    REFUSED(RUN(obey), LS_INVALID_ARGUMENT, text);
    assert_int_equal(calls, 0);
    assert_null(ls_test_result_name(runner, 0));
    start_again();
}

static void define(const char *name, const char *need, int64_t count)
{
    ls_test_distribution *made = ls_test_distribution_create(name);
    ls_test_distribution_need(made, need, count);
    ls_test_cases_define(cases, made);
    ls_test_distribution_destroy(made);
}

TEST(combine_join_and_times_name_each_case)
{
    COMBINE(cases, "a", "1", "2");
    COMBINE(cases, "b", "x", "y");
    expect_names(LS_TEST_LIST("a=1 b=x", "a=1 b=y", "a=2 b=x", "a=2 b=y"));
    assert_int_equal(calls, 4);

    start_again();
    COMBINE(other, "a", "1");
    ls_test_cases_join(cases, other);
    ls_test_cases_destroy(other);
    other = ls_test_cases_create();
    ls_test_cases_times(cases, other);
    COMBINE(other, "b", "2");
    ls_test_cases_join(cases, other);
    expect_names(LS_TEST_LIST("a=1", "b=2"));
    ls_test_cases_destroy(other);
    other = ls_test_cases_create();
    ls_test_cases_combine_distributions(other, "on", LS_TEST_LIST("Default", "TPU"));
    ls_test_cases_times(cases, other);
    ls_test_cases_destroy(other);
    other = NULL;
    expect_names(LS_TEST_LIST("a=1 on=Default", "a=1 on=TPU", "b=2 on=Default", "b=2 on=TPU"));
    assert_int_equal(ls_test_result_count(runner, LS_TEST_SKIPPED), 2);
}

TEST(keys_and_names_must_differ)
{
    COMBINE(cases, "a", "1");
    COMBINE(other, "a", "2");
    ls_test_cases_times(cases, other);
    expect_mistake("'a' comes twice");
    COMBINE(cases, "a", "1");
    COMBINE(cases, "a", "2");
    expect_mistake("'a' comes twice");
    COMBINE(cases, "a", "1", "2");
    ls_test_cases_join(cases, cases);
    expect_mistake("two cases are named 'a=1'");
}

TEST(builders_keep_their_first_mistake)
{
    expect_mistake("no cases");
    PLACE("on", "Mirored2CPUs");
    COMBINE(cases, "a", NULL);
    expect_mistake("did you mean 'Mirrored2CPUs'?");
    COMBINE(other, "a", NULL);
    ls_test_cases_join(cases, other);
    expect_mistake("'a' needs a key and at least one value");
    ls_test_cases_times(cases, NULL);
    expect_mistake("the other list is NULL");
    define("Mine", "num_worker", 2);
    expect_mistake("did you mean 'num_workers'?");
    define("Mine", "has_chief", 2);
    expect_mistake("has_chief takes 0 to 1, not 2");
    define(NULL, "num_ps", 0);
    expect_mistake("needs a name");
    ls_test_cases_expect_failure(cases, "too early");
    expect_mistake("no case yet");
    ls_test_runner_set(runner, "gpu", 1);
    expect_mistake("unknown runner setting 'gpu'");
    ls_test_runner_set(runner, "gpus", -1);
    expect_mistake("gpus cannot be -1");
    ls_test_runner_set(runner, "join_timeout", 0);
    expect_mistake("join_timeout cannot be 0");
    REFUSED(ls_test_run(NULL, cases, obey, NULL, &err), LS_INVALID_ARGUMENT, "NULL");
    REFUSED(ls_test_run(runner, NULL, obey, NULL, &err), LS_INVALID_ARGUMENT, "NULL");
    assert_int_equal(ls_test_run(runner, cases, NULL, NULL, NULL), LS_INVALID_ARGUMENT);
}

BODY(read_values)
{
    assert_string_equal(ls_test_case_name(test), "size=-8 fast=true counter=calls");
    assert_true(ls_test_case_int(test, "size") == -8 && ls_test_case_int(test, "fast") == 1);
    assert_string_equal(ls_test_case_text(test, "counter"), "calls");
    assert_ptr_equal(ls_test_case_object(test, "counter"), context);
    assert_null(ls_test_case_text(test, "absent"));
    return LS_OK;
}

TEST(a_case_gives_its_values)
{
    COMBINE(cases, "size", "-8");
    COMBINE(cases, "fast", "true");
    ls_test_cases_combine_objects(cases, "counter", LS_TEST_LIST("calls"),
                                  (const void *[]){&calls});
    OK(ls_test_run(runner, cases, read_values, &calls, &err));
    expect(0, LS_TEST_PASSED, "");
}

TEST(a_run_goes_on_after_a_failure)
{
    COMBINE(cases, "do", "fail", "pass", "skip", "mute", "misread");
    REFUSED(RUN(obey), LS_DIVERGED, "3 of 5 cases failed, first 'do=fail': it broke");
    expect(0, LS_TEST_FAILED, "it broke");
    expect(1, LS_TEST_PASSED, "");
    expect(2, LS_TEST_SKIPPED, "not today");
    expect(3, LS_TEST_FAILED, "failed with no message");
    expect(4, LS_TEST_FAILED, "the case has no whole number under 'do'");
}

TEST(an_expected_failure_must_fail)
{
    COMBINE(other, "do", "fail");
    ls_test_cases_expect_failure(other, "known");
    PLACE("on", "Default", "TPU");
    ls_test_cases_times(cases, other);
    OK(RUN(obey));
    expect(0, LS_TEST_FAILED_AS_EXPECTED, "known: it broke");
    assert_int_equal(ls_test_result_outcome(runner, 1), LS_TEST_SKIPPED);

    start_again();
    COMBINE(cases, "do", "pass", "misread");
    ls_test_cases_expect_failure(cases, "known");
    COMBINE(other, "do", "fail");
    ls_test_cases_join(cases, other);
    REFUSED(RUN(obey), LS_CONFLICT, "passed, but was expected to fail: known");
    assert_int_equal(ls_test_result_count(runner, LS_TEST_FAILED), 3);
}

TEST(the_machine_decides_what_is_skipped)
{
    PLACE("on", "Default", "Mirrored1GPU", "Mirrored2GPUs", "TPU");
    OK(RUN(obey));
    assert_int_equal(calls, 1);
    expect(1, LS_TEST_SKIPPED, "needs 1 GPU, and the machine has 0");
    expect(3, LS_TEST_SKIPPED, "needs a TPU, and the machine has none");
    ls_test_runner_set(runner, "gpus", 1);
    ls_test_runner_set(runner, "tpu", 1);
    ls_test_runner_set(runner, "accelerators_only", 1);
    OK(RUN(obey));
    expect(0, LS_TEST_SKIPPED, "needs no GPU or TPU, and this run is for cases that do");
    expect(1, LS_TEST_PASSED, "");
    expect(2, LS_TEST_SKIPPED, "needs 2 GPUs, and the machine has 1");
    expect(3, LS_TEST_PASSED, "");
}

TEST(a_parameter_can_ask_for_accelerators)
{
    PLACE("on", "Default");
    COMBINE(cases, "required_gpus", "0", "3");
    OK(RUN(obey));
    expect(0, LS_TEST_PASSED, "");
    expect(1, LS_TEST_SKIPPED, "needs 3 GPUs, and the machine has 0");
    start_again();
    PLACE("on", "Mirrored2GPUs");
    COMBINE(cases, "required_gpus", "1");
    expect_mistake("required_gpus=1 disagrees with the distribution, which has 2");
}

BODY(read_cluster)
{
    const bool given = ls_test_case_text(test, "has_chief") != NULL;
    assert_int_equal(ls_test_case_int(test, "has_chief"), given);
    const char *workers = ls_test_case_text(test, "num_workers");
    assert_int_equal(ls_test_case_int(test, "num_workers"), workers ? *workers - '0' : 1);
    assert_int_equal(ls_test_case_int(test, "num_ps"), 0);
    return LS_OK;
}

TEST(the_cluster_comes_from_the_combination_or_the_defaults)
{
    COMBINE(cases, "has_chief", "true");
    COMBINE(cases, "num_workers", "0", "2");
    COMBINE(other, "a", "1");
    ls_test_cases_join(cases, other);
    OK(RUN(read_cluster));
    assert_int_equal(ls_test_result_count(runner, LS_TEST_PASSED), 3);
}

TEST(the_cluster_may_not_disagree)
{
    PLACE("on", "MultiWorkerMirrored4x1CPU");
    COMBINE(cases, "num_workers", "3");
    OK(RUN(obey));
    COMBINE(cases, "has_chief", "false");
    expect_mistake("has_chief=false disagrees with the distribution, which has 1");
    COMBINE(cases, "num_workers", "1", "2");
    PLACE("on", "Default");
    expect_mistake("case 'num_workers=2 on=Default': num_workers=2 disagrees");
    COMBINE(cases, "num_ps", "few");
    expect_mistake("num_ps takes a whole number, not 'few'");
    COMBINE(cases, "num_workers", "0");
    expect_mistake("a chief or a worker");
    COMBINE(cases, "num_workers", "129");
    expect_mistake("at most 128 tasks");
}

TEST(only_the_first_distribution_may_span_tasks)
{
    PLACE("first", "Default");
    PLACE("second", "MultiWorkerMirrored2x1CPU");
    expect_mistake("MultiWorkerMirrored2x1CPU has several tasks, so it may not follow Default");
    PLACE("first", "MultiWorkerMirrored2x1CPU", "Default");
    PLACE("second", "Mirrored2CPUs", "OneDeviceGPU");
    OK(RUN(obey));
    assert_int_equal(calls, 1);
    expect(2, LS_TEST_PASSED, "");
    expect(3, LS_TEST_SKIPPED, "needs 1 GPU, and the machine has 0");
}

BODY(apply)
{
    ls_settings *settings = ls_settings_create();
    const ls_status status =
        ls_test_case_apply(test, ls_test_case_text(test, "key"), settings, why);
    if (status == LS_OK) {
        assert_int_equal(job_of(settings)->placement.threads, 3);
        assert_int_equal(job_of(settings)->run.batch_size, 16);
        assert_string_equal(ls_test_case_setting(test, NULL, "threads"), "3");
    }
    ls_settings_destroy(settings);
    return status;
}

TEST(a_case_applies_its_distribution)
{
    ls_test_distribution *mine = ls_test_distribution_create("Default");
    ls_test_distribution_set(mine, "threads", "2");
    ls_test_distribution_set(mine, "batch_size", "16");
    ls_test_distribution_set(mine, "threads", "3");
    ls_test_cases_define(cases, mine);
    PLACE("good", "Default");
    OK(RUN(apply));

    ls_test_distribution_set(mine, "threds", "1");
    ls_test_cases_define(cases, mine);
    ls_test_distribution_destroy(mine);
    PLACE("bad", "Default");
    COMBINE(cases, "key", "bad", "good", "key");
    REFUSED(RUN(apply), LS_INVALID_ARGUMENT, "applying Default: unknown setting 'threds'");
    expect(1, LS_TEST_PASSED, "");
    expect(2, LS_TEST_FAILED, "the case has no distribution under key");
}

/* Skips, to leave the settings where the test can read them. */
BODY(tell_settings)
{
    static const char *const names[] = {"strategy",          "device",           "replicas",
                                        "cores_per_replica", "packed_variables", "shard_tables"};
    char line[200] = "";
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *text = ls_test_case_setting(test, "on", names[i]);
        const size_t used = strlen(line);
        if (text) (void)snprintf(line + used, sizeof line - used, "%s=%s;", names[i], text);
    }
    return ls_test_case_skip(test, line);
}

TEST(builtins_select_their_strategies_or_state_their_needs)
{
    static const char *const on_cpus[][2] = {
        {"on=Default", "strategy=default;"},
        {"on=OneDeviceCPU", "strategy=one-device;device=/cpu:0;"},
        {"on=MirroredCPU", "strategy=mirrored;replicas=1;"},
        {"on=Mirrored2CPUs", "strategy=mirrored;replicas=2;"},
        {"on=Mirrored3CPUs", "strategy=mirrored;replicas=3;packed_variables=false;"},
        {"on=Mirrored8CPUs", "strategy=mirrored;replicas=8;"},
        {"on=Mirrored2x2Cores", "strategy=mirrored;replicas=2;cores_per_replica=2;"},
        {"on=CentralStorage", "strategy=parameter-server;replicas=2;"},
        {"on=Collective2CPUs", "strategy=multi-worker;replicas=2;"},
        {"on=OneDeviceOnWorker1CPU", "strategy=one-device;device=/job:worker/task:1/cpu:0;"},
        {"on=MirroredRemoteCPUs",
         "strategy=mirrored;device=/job:worker/task:1/cpu:0,/job:worker/task:2/cpu:0;"},
        {"on=MultiWorkerMirrored2x1CPU", "strategy=multi-worker;"},
        {"on=MultiWorkerMirrored2x2CPUs", "strategy=multi-worker;replicas=2;"},
        {"on=MultiWorkerMirrored4x1CPU", "strategy=multi-worker;"},
        {"on=MultiWorkerMirrored8x1CPU", "strategy=multi-worker;"},
        {"on=MultiWorkerSharded3x1CPU", "strategy=multi-worker;shard_tables=true;"},
        {"on=ParameterServer3Worker2PS", "strategy=parameter-server;"}};
    const char *names[64] = {0};
    for (size_t i = 0; i < 63; i++)
        names[i] = ls_test_builtin_name(i);
    ls_test_cases_combine_distributions(cases, "on", names);
    OK(RUN(tell_settings));
    size_t ran = 0;
    for (size_t at = 0; names[at]; at++) {
        if (strncmp(ls_test_result_reason(runner, at), "needs ", 6) == 0) continue;
        REQUIRE(ran < LS_COUNT(on_cpus));
        assert_string_equal(ls_test_result_name(runner, at), on_cpus[ran][0]);
        expect(at, LS_TEST_SKIPPED, on_cpus[ran++][1]);
    }
    assert_int_equal(ran, LS_COUNT(on_cpus));
}

RUN_TESTS(FRESH(combine_join_and_times_name_each_case), FRESH(keys_and_names_must_differ),
          FRESH(builders_keep_their_first_mistake), FRESH(a_case_gives_its_values),
          FRESH(a_run_goes_on_after_a_failure), FRESH(an_expected_failure_must_fail),
          FRESH(the_machine_decides_what_is_skipped), FRESH(a_parameter_can_ask_for_accelerators),
          FRESH(the_cluster_comes_from_the_combination_or_the_defaults),
          FRESH(the_cluster_may_not_disagree), FRESH(only_the_first_distribution_may_span_tasks),
          FRESH(a_case_applies_its_distribution),
          FRESH(builtins_select_their_strategies_or_state_their_needs))
