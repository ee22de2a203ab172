#include "launch/outcome.h"

#include <stdlib.h>
#include <string.h>

static outcome_kind failure_of(const task_name *name)
{
    return name->kind == TASK_EVALUATOR ? OUTCOME_EVALUATOR_FAILED : OUTCOME_FAILED;
}

job_outcome judge_end(const task_name *name, const siginfo_t *end)
{
    const bool exited = end->si_code == CLD_EXITED, chief = name->kind == TASK_CHIEF;
    const int code = end->si_status, signal_number = exited ? code - EXIT_SIGNALLED : code;
    if (exited && code == 0) return (job_outcome){0};

    /* 128 + n promises a save, so a crash or a kill is a plain failure. */
    job_outcome found = {.kind = failure_of(name),
                         .exit_code = exited && code < EXIT_SIGNALLED ? code : EXIT_FAILURE};
    const bool stop =
        signal_number == SIGINT || signal_number == SIGTERM || signal_number == SIGHUP;
    /* Whoever read the results has all that they want, as after `| head`. */
    const bool unread = chief && signal_number == SIGPIPE;
    if (stop || unread) {
        found.kind = chief ? OUTCOME_CHIEF_STOPPED : OUTCOME_STOPPED;
        found.exit_code = EXIT_SIGNALLED + signal_number;
    }
    if (found.kind == OUTCOME_FAILED && found.exit_code == EXIT_USAGE) found.kind = OUTCOME_MISUSED;

    if (exited)
        (void)snprintf(found.reason, sizeof found.reason, "%s exited with code %d", name->text,
                       code);
    else
        (void)snprintf(found.reason, sizeof found.reason, "%s was killed by signal %d (%s)",
                       name->text, code, strsignal(code));
    return found;
}

job_outcome judge_stuck(const task_name *name, bool frozen)
{
    job_outcome found = {.kind = failure_of(name), .exit_code = EXIT_FAILURE};
    (void)snprintf(found.reason, sizeof found.reason, "%s %s", name->text,
                   frozen ? "was frozen" : "did not stop when asked");
    return found;
}
