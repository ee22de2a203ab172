/* This process as a task of a cluster. */
#include <signal.h>
#include <string.h>

#include "print.h"

static bool says(const ls_report *report, const char *key, const char *text)
{
    return strcmp(ls_report_text(report, key), text) == 0;
}

bool is_chief(const arguments *args)
{
    return args->has_results;
}

bool is_in_cluster(const arguments *args)
{
    return args->task && (says(args->task, "strategy", "multi-worker") ||
                          ls_report_number(args->task, "workers") > 1 ||
                          ls_report_number(args->task, "servers") > 0);
}

bool is_server(const arguments *args)
{
    return says(args->task, "role", "server");
}

ls_status find_task(const command *chosen, arguments *args, ls_error *err)
{
    const ls_status status = ls_task_describe(args->settings, &args->task, err);
    if (status != LS_OK || chosen->run == run_worker) return status;
    const bool trains = chosen->run == run_train;
    /* Under any other strategy it works alone, or as a client of remote devices. */
    const bool stray_evaluator = !trains && says(args->task, "role", "evaluator");
    if (stray_evaluator && is_in_cluster(args))
        return fail(err, LS_INVALID_ARGUMENT,
                    "%s is an evaluator, which has a part only in train; to %s here alone, add "
                    "--strategy default",
                    ls_report_text(args->task, "task"), chosen->name);
    args->has_results = stray_evaluator || says(args->task, "role", "chief");

    /* Training has them as events. */
    if (!trains) print_warnings(args->task, "warnings");
    if (chosen->run == run_bench) print_warnings(args->task, "training_warnings");
    if (!args->model_dir) args->model_dir = ls_report_text(args->task, "model_dir");
    if (trains && !args->model_dir && args->has_results) {
        args->model_dir = "model";
        ls_settings_set(args->settings, "model_dir", args->model_dir);
    }
    return LS_OK;
}

static void log_event(void *context, const ls_report *event)
{
    (void)context;
    const char *client = ls_report_text(event, "client"),
               *message = ls_report_text(event, "message");
    if (says(event, "event", "listening"))
        (void)fprintf(stderr, "Serving the devices of %s at %s", ls_report_text(event, "task"),
                      ls_report_text(event, "address"));
    else if (says(event, "event", "session_start"))
        (void)fprintf(stderr, "Began a session for %s", client);
    else if (says(event, "event", "session_end"))
        (void)fprintf(stderr, "Ended the session for %s: ", client);
    else if (says(event, "event", "refusal"))
        (void)fprintf(stderr, "Refused %s: ", client ? client : "a client");
    else
        return;
    if (message) print_text(stderr, message, 0);
    (void)fputs("\n", stderr);
}

ls_status run_worker(const arguments *args, ls_error *err)
{
    if (is_server(args)) return run_server(args, err);
    /* Losing the reader of the log is no reason to lose a client's run. */
    (void)signal(SIGPIPE, SIG_IGN); // NOLINT(performance-no-int-to-ptr)
    return ls_worker_serve(args->settings, has(args, OPTION_QUIET) ? NULL : log_event, NULL, err);
}
