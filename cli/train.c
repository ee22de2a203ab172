#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "print.h"
#include "progress.h"
#include "summary.h"

static _Atomic(ls_estimator *) training;
static volatile sig_atomic_t stopped_by;

int stop_signal(void)
{
    return stopped_by;
}

static void on_signal(int number)
{
    if (number == SIGUSR1) {
        ls_estimator_request_save(atomic_load(&training));
        return;
    }
    stopped_by = number;
    ls_estimator_request_stop(atomic_load(&training));
}

static void handle(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    (void)sigemptyset(&action.sa_mask);
    (void)sigaction(number, &action, NULL);
}

/* Until the steps start and once they end there is nothing to save, so a signal to stop keeps its
 * usual effect, even while a read of standard input is blocked. */
static void catch_stop_signals(bool caught)
{
    // NOLINTBEGIN(performance-no-int-to-ptr)
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction old;
        const bool nohup =
            numbers[i] == SIGHUP && sigaction(SIGHUP, NULL, &old) == 0 && old.sa_handler == SIG_IGN;
        if (!nohup) handle(numbers[i], caught ? on_signal : SIG_DFL);
    }
    // NOLINTEND(performance-no-int-to-ptr)
}

static void on_event(void *context, const ls_report *event)
{
    static const char *const beginnings[] = {"start", "joined", "serving"};
    for (size_t i = 0; i < COUNT(beginnings); i++)
        if (strcmp(ls_report_text(event, "event"), beginnings[i]) == 0) catch_stop_signals(true);
    progress_show(context, event);
}

/* A worker other than the chief has the same events, and only the chief shows them. */
static bool is_other_worker(const arguments *args)
{
    return strcmp(ls_report_text(args->task, "role"), "worker") == 0 &&
           ls_report_number(args->task, "servers") == 0;
}

static ls_status train(const arguments *args, ls_estimator *estimator, const ls_data *data,
                       const ls_data *validation, ls_report **report, ls_error *err)
{
    progress shown = progress_start(has(args, OPTION_QUIET) || is_other_worker(args));
    ls_estimator_listen(estimator, on_event, &shown);
    atomic_store(&training, estimator);
    handle(SIGUSR1, on_signal);
    /* Losing the reader of our progress is no reason to lose the run. */
    handle(SIGPIPE, SIG_IGN); // NOLINT(performance-no-int-to-ptr)
    const ls_status status = ls_estimator_train(estimator, data, validation, report, err);
    catch_stop_signals(false);
    atomic_store(&training, NULL);
    progress_clear(&shown);
    return status;
}

ls_status run_server(const arguments *args, ls_error *err)
{
    ls_estimator *estimator = NULL;
    ls_report *report = NULL;
    ls_status status = ls_estimator_create(args->settings, &estimator, err);
    if (status == LS_OK) status = train(args, estimator, NULL, NULL, &report, err);
    ls_report_destroy(report);
    ls_estimator_destroy(estimator);
    return status;
}

/* Leaves `*out` NULL if the option was not given. */
static ls_status open_optional(const arguments *args, own_option paths, own_option labels,
                               ls_data **out, ls_error *err)
{
    if (has(args, paths)) return open_data(args, args->own[paths], args->own[labels], out, err);
    if (!has(args, labels)) return LS_OK;
    const char *name = paths == OPTION_EVAL ? "--eval" : "--validation";
    return fail(err, LS_INVALID_ARGUMENT, "%s-labels needs %s DATA", name, name);
}

ls_status run_train(const arguments *args, ls_error *err)
{
    ls_estimator *estimator = NULL;
    ls_data *data = NULL, *validation = NULL, *eval = NULL;
    ls_report *report = NULL;
    ls_status status = ls_estimator_create(args->settings, &estimator, err);
    if (status == LS_OK)
        status = open_data(args, args->operands, args->own[OPTION_LABELS], &data, err);
    if (status == LS_OK)
        status = open_optional(args, OPTION_VALIDATION, OPTION_VALIDATION_LABELS, &validation, err);
    if (status == LS_OK) status = open_optional(args, OPTION_EVAL, OPTION_EVAL_LABELS, &eval, err);
    ls_estimator_set_eval_data(estimator, eval);
    if (status == LS_OK) status = train(args, estimator, data, validation, &report, err);
    const bool shown = status == LS_OK && is_chief(args);
    if (shown && has(args, OPTION_JSON))
        status = print_json(report, err);
    else if (shown)
        print_summary(args, report);
    ls_report_destroy(report);
    ls_data_destroy(eval);
    ls_data_destroy(validation);
    ls_data_destroy(data);
    ls_estimator_destroy(estimator);
    return status;
}
