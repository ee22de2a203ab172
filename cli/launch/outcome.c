#include "launch/outcome.h"

#include <stdlib.h>
#include <string.h>

static verdict_kind failure_of(const task_name *name)
{
    return name->kind == TASK_EVALUATOR ? VERDICT_EVALUATOR_FAILED : VERDICT_FAILED;
}

verdict judge_end(const task_name *name, const siginfo_t *end)
{
    const bool exited = end->si_code == CLD_EXITED, chief = name->kind == TASK_CHIEF;
    const int code = end->si_status, signal_number = exited ? code - EXIT_SIGNALLED : code;
    if (exited && code == 0) return (verdict){0};

    /* 128 + n promises a save, so a crash or a kill is a plain failure. */
    verdict found = {failure_of(name), exited && code < EXIT_SIGNALLED ? code : EXIT_FAILURE};
    const bool stop =
        signal_number == SIGINT || signal_number == SIGTERM || signal_number == SIGHUP;
    /* Whoever read the results has all that they want, as after `| head`. */
    const bool unread = chief && signal_number == SIGPIPE;
    if (stop || unread) {
        found.kind = chief ? VERDICT_CHIEF_STOPPED : VERDICT_STOPPED;
        found.exit_code = EXIT_SIGNALLED + signal_number;
    }
    if (found.kind == VERDICT_FAILED && found.exit_code == EXIT_USAGE) found.kind = VERDICT_MISUSED;

    if (exited)
        (void)snprintf(found.reason, sizeof found.reason, "%s exited with code %d", name->text,
                       code);
    else
        (void)snprintf(found.reason, sizeof found.reason, "%s was killed by signal %d (%s)",
                       name->text, code, strsignal(code));
    return found;
}

verdict judge_stuck(const task_name *name, bool frozen)
{
    verdict found = {failure_of(name), EXIT_FAILURE};
    (void)snprintf(found.reason, sizeof found.reason, "%s %s", name->text,
                   frozen ? "was frozen" : "did not stop when asked");
    return found;
}
