/* `lockstep launch`: what to run, and how often. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launch/job.h"
#include "launch/process.h"
#include "options.h"

static int exit_code;

int launch_exit_code(void)
{
    return exit_code;
}

static ls_status read_count(const char *name, const char *text, long least, long most, size_t *out,
                            ls_error *err)
{
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    *out = (size_t)count;
    if (end != text && !*end && count >= least && count <= most) return LS_OK;
    return fail(err, LS_INVALID_ARGUMENT, "%s takes a whole number from %ld to %ld, not '%s'", name,
                least, most, text);
}

static ls_status read_options(const arguments *args, launch_plan *plan, size_t *restarts,
                              ls_error *err)
{
    if (!has(args, OPTION_WORKERS))
        return fail(err, LS_INVALID_ARGUMENT, "launch needs --workers N, the number of trainers");
    size_t trainers = 0;
    ls_status status = read_count("--workers", last_value(args, OPTION_WORKERS, ""), 1,
                                  MOST_OF_A_JOB, &trainers, err);
    if (status == LS_OK)
        status = read_count("--ps", last_value(args, OPTION_PS, "0"), 0, MOST_OF_A_JOB,
                            &plan->counts[TASK_PS], err);
    if (status == LS_OK)
        status = read_count("--max-restarts", last_value(args, OPTION_MAX_RESTARTS, "0"), 0,
                            1000000, restarts, err);
    if (status != LS_OK) return status;
    plan->counts[TASK_CHIEF] = 1;
    plan->counts[TASK_WORKER] = trainers - 1;
    plan->counts[TASK_EVALUATOR] = has(args, OPTION_EVALUATOR);

    const char *grace = last_value(args, OPTION_GRACE, "5");
    char *end = NULL;
    plan->grace = strtod(grace, &end);
    if (end != grace && !*end && plan->grace >= 0 && plan->grace <= 86400) return LS_OK;
    return fail(err, LS_INVALID_ARGUMENT, "--grace takes 0 to 86400 seconds, not '%s'", grace);
}

static bool lists_standard_input(word_list paths)
{
    for (size_t i = 0; i < paths.count; i++)
        if (strcmp(paths.words[i], "-") == 0) return true;
    return false;
}

static bool reads_standard_input(const arguments *args)
{
    return lists_standard_input(args->operands) || lists_standard_input(args->own[OPTION_EVAL]) ||
           lists_standard_input(args->own[OPTION_VALIDATION]);
}

static ls_status check_shared_input(const arguments *args, ls_error *err)
{
    if (!reads_standard_input(args)) return LS_OK;
    /* Settings that cannot be described here are left for the tasks to judge. */
    ls_report *task = NULL;
    const bool each_reads = ls_task_describe(args->settings, &task, NULL) == LS_OK &&
                            strcmp(ls_report_text(task, "input_mode"), "broadcast") != 0;
    ls_report_destroy(task);
    if (!each_reads) return LS_OK;
    return fail(err, LS_INVALID_ARGUMENT,
                "only the chief has standard input; add --input-mode broadcast, so that it sends "
                "the others the rows, or put them in a file");
}

static bool is_elastic(const arguments *args)
{
    ls_report *task = NULL;
    const bool elastic = ls_task_describe(args->settings, &task, NULL) == LS_OK &&
                         ls_report_get(task, "min_workers");
    ls_report_destroy(task);
    return elastic;
}

static ls_status check_repeatable(const command *inner, const arguments *args, ls_error *err)
{
    if (reads_standard_input(args))
        return fail(err, LS_INVALID_ARGUMENT,
                    "--max-restarts cannot read standard input again; put the rows in a file");
    if (args->overwrites)
        return fail(
            err, LS_INVALID_ARGUMENT,
            "--overwrite would start afresh at each of --max-restarts; use a new --model-dir");
    if (inner->run == run_predict && !has(args, OPTION_OUTPUT))
        return fail(err, LS_INVALID_ARGUMENT,
                    "--max-restarts would repeat rows on standard output; give predict --output");
    return LS_OK;
}

/* A mistake in the command then shows once, and not once for each task. */
static ls_status check_command(const command *inner, word_list words, launch_plan *plan,
                               bool restarts, ls_error *err)
{
    if (inner->run == run_launch)
        return fail(err, LS_INVALID_ARGUMENT, "launch cannot launch itself");
    arguments args;
    ls_status status =
        parse_arguments(inner, (word_list){words.words + 1, words.count - 1}, &args, err);
    if (status == LS_OK && restarts) status = check_repeatable(inner, &args, err);
    if (status == LS_OK && plan->counts[TASK_WORKER] > 0) status = check_shared_input(&args, err);
    plan->elastic = status == LS_OK && inner->run == run_train && is_elastic(&args);
    release_arguments(&args);
    return status;
}

/* `plan->words` has room for the operands, the program's starter and four more. */
static ls_status choose_program(const arguments *args, bool restarts, launch_plan *plan,
                                ls_error *err)
{
    static char self[PATH_MAX];
    const word_list given = args->operands;
    const command *inner = find_command(given.words[0]);
    const char **next = plan->words;
    plan->own = inner != NULL;
    if (inner) {
        const ls_status status = check_command(inner, given, plan, restarts, err);
        if (status != LS_OK) return status;
        const word_list starter = program_starter();
        if (starter.count == 0 && readlink("/proc/self/exe", self, sizeof self - 1) < 0)
            return fail(err, LS_IO_ERROR, "cannot find this program in /proc/self/exe: %s",
                        strerror(errno));
        if (starter.count == 0) *next++ = self;
        for (size_t i = 0; i < starter.count; i++)
            *next++ = starter.words[i];
    } else if (has(args, OPTION_JSON) || has(args, OPTION_QUIET)) {
        return fail(err, LS_INVALID_ARGUMENT,
                    "--json and --quiet are for a lockstep command, and '%s' is not one",
                    given.words[0]);
    }
    *next++ = given.words[0];
    if (has(args, OPTION_JSON)) *next++ = "--json";
    if (has(args, OPTION_QUIET)) *next++ = "--quiet";
    for (size_t i = 1; i < given.count; i++)
        *next++ = given.words[i];
    return LS_OK;
}

static ls_status run_attempts(const launch_plan *plan, size_t restarts, ls_error *err)
{
    ls_loopback cluster = {0};
    job_outcome last = {0};
    ls_status status = LS_OK;
    size_t done = 0;
    for (size_t left = restarts;; done++, left--) {
        status = claim_ports(&cluster, task_count(plan), err);
        if (status == LS_OK) status = run_job(plan, &cluster, &left, &last, err);
        if (status != LS_OK || last.kind != OUTCOME_FAILED || requested_stop() || left == 0) break;
        (void)fprintf(stderr, "lockstep: restarting the job (%zu of %zu), because %s\n",
                      restarts - left + 1, restarts, last.reason);
    }
    ls_loopback_release(&cluster);
    if (status != LS_OK || last.kind == OUTCOME_SUCCESS) return status;
    exit_code = last.exit_code;
    if (last.kind == OUTCOME_STOPPED || last.kind == OUTCOME_CHIEF_STOPPED)
        return fail(err, LS_INTERRUPTED, "the job was stopped: %s", last.reason);
    if (last.kind == OUTCOME_EVALUATOR_FAILED)
        return fail(err, LS_IO_ERROR, "the trainers finished, but %s", last.reason);
    if (done == 0) return fail(err, LS_IO_ERROR, "the job failed: %s", last.reason);
    return fail(err, LS_IO_ERROR, "the job failed after %zu restart%s: %s", done,
                done == 1 ? "" : "s", last.reason);
}

ls_status run_launch(const arguments *args, ls_error *err)
{
    const size_t most_words = args->operands.count + program_starter().count + 4;
    launch_plan plan = {.words = calloc(most_words, sizeof(char *))};
    if (!plan.words) return fail(err, LS_OUT_OF_MEMORY, "out of memory");
    size_t restarts = 0;
    ls_status status = read_options(args, &plan, &restarts, err);
    if (status == LS_OK) status = choose_program(args, restarts > 0, &plan, err);
    if (status == LS_OK) status = export_job_token(err);
    if (status == LS_OK) status = open_processes(err);
    if (status == LS_OK) {
        status = run_attempts(&plan, restarts, err);
        close_processes();
    }
    free((void *)plan.words);
    return status;
}
