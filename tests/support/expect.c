#include "support/plugin.h" /* first, as its headers name their own `err` */

#include "support/expect.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

ls_status expect_refusal(ls_status got, const char *text, const char *file, int line, ls_error *why)
{
    if (got == LS_OK) return ls_fail(why, LS_CONFLICT, "%s:%d: no error '%s'", file, line, text);
    if (got == why->status && strstr(why->message, text)) return LS_OK;
    ls_error_prefix(why, "%s:%d: expected '%s'", file, line, text);
    return got;
}

bool take_if_equal(ls_array *array, size_t rows, size_t columns, const float *values)
{
    bool equal = ls_array_values(array) && ls_array_rows(array) == rows &&
                 ls_array_columns(array) == columns;
    for (size_t i = 0; equal && i < rows * columns; i++)
        equal = ls_array_values(array)[i] == values[i];
    ls_array_destroy(array);
    return equal;
}

bool take_if_number(ls_array *array, float value)
{
    return take_if_equal(array, 1, 1, &value);
}

ls_array *number(float value)
{
    return ls_array_create(1, 1, &value);
}

static bool is_chosen(const char *group)
{
    const char *chosen = getenv("LOCKSTEP_TEST_GROUP");
    return strcmp(chosen ? chosen : "cpus", group) == 0;
}

static bool runs_here(const char *name)
{
    if (!strstr(name, "GPU") && !strstr(name, "TPU") && !strstr(name, "3Devices"))
        return is_chosen("cpus");
    if (real_gpus() > 0 && strstr(name, "TPU")) return false;
    if (real_gpus() == 1 && (strstr(name, "2GPUs") || strstr(name, "3Devices"))) return false;
    const bool forks = strstr(name, "Worker") || strstr(name, "Remote") || strstr(name, "Hosts");
    return is_chosen(forks ? "accelerator-clusters" : "accelerators");
}

bool is_accelerated(ls_test_case *test)
{
    return ls_test_case_int(test, "required_gpus") + ls_test_case_int(test, "required_tpu") > 0;
}

bool agree(ls_test_case *test, const float *got, const float *wanted, size_t count)
{
    if (!is_accelerated(test))
        return memcmp((const void *)got, (const void *)wanted, count * sizeof *got) == 0;
    bool close = true;
    for (size_t i = 0; i < count; i++)
        close &= fabsf(got[i] - wanted[i]) <= 1e-3F;
    return close;
}

void run_on_every_strategy(ls_test_cases *more, ls_test_fn *function, void *context)
{
    const char *names[64] = {0};
    size_t count = 0;
    for (size_t i = 0; ls_test_builtin_name(i); i++)
        if (runs_here(ls_test_builtin_name(i))) names[count++] = ls_test_builtin_name(i);
    ls_test_cases *cases = ls_test_cases_create();
    ls_test_cases_combine_distributions(cases, "on", names);
    if (more) ls_test_cases_times(cases, more);
    ls_test_cases_destroy(more);
    (void)scratch_path(""); /* made now, so that every task has the same */
    ls_test_runner *runner = ls_test_runner_create();
    if (!is_chosen("cpus")) (void)require_plugin();
    if (is_chosen("accelerators")) (void)connect_to_plugin();
    ls_test_runner_set(runner, "gpus", 2);
    ls_test_runner_set(runner, "tpu", 1);
    const ls_status status = ls_test_run(runner, cases, function, context, &err);
    const size_t passed = ls_test_result_count(runner, LS_TEST_PASSED),
                 skipped = ls_test_result_count(runner, LS_TEST_SKIPPED);
    ls_test_runner_destroy(runner);
    ls_test_cases_destroy(cases);
    OK(status);
    assert_true(passed >= count && count >= (real_gpus() > 0 ? 3 : 5) && skipped == 0);
}

bool is_task(const ls_test_case *test, const char *type)
{
    return ls_test_case_task_type(test) && strcmp(ls_test_case_task_type(test), type) == 0;
}

bool has_servers(ls_test_case *test)
{
    return ls_test_case_int(test, "num_ps") > 0;
}

typedef struct checking {
    strategy_check *check;
    bool shares_steps;
} checking;

static ls_status check_one(void *context, ls_test_case *test, ls_error *why)
{
    const checking *job = context;
    ls_settings *settings = SETTINGS("threads=2", "max_staleness=0", "partitioner=fixed:3");
    ls_strategy *strategy = NULL;
    ls_status status = ls_test_case_apply(test, "on", settings, why);
    if (status == LS_OK)
        status = is_task(test, "ps") ? ls_worker_serve(settings, NULL, NULL, why)
                                     : ls_strategy_create(settings, &strategy, why);
    ls_settings_destroy(settings);
    if (strategy && (job->shares_steps || !has_servers(test) || is_task(test, "chief")))
        status = job->check(strategy, test, why);
    ls_strategy_destroy(strategy);
    return status;
}

void check_every_strategy(ls_test_cases *more, strategy_check *check)
{
    run_on_every_strategy(more, check_one, &(checking){check, false});
}

void check_steps_on_every_strategy(ls_test_cases *more, strategy_check *check)
{
    run_on_every_strategy(more, check_one, &(checking){check, true});
}

const char *fresh_path(void)
{
    static unsigned calls;
    char name[64];
    (void)snprintf(name, sizeof name, "fresh-%ld-%u", (long)getpid(), calls++);
    return scratch_path(name);
}

bool same_files(const char *a, const char *b)
{
    FILE *left = fopen(a, "rb"), *right = fopen(b, "rb");
    bool same = left && right;
    for (int byte = 0; same && byte != EOF;) {
        byte = fgetc(left);
        same = byte == fgetc(right);
    }
    if (left) (void)fclose(left);
    if (right) (void)fclose(right);
    return same;
}
