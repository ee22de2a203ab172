/* What a test function can ask in a case of several tasks. */
#include "message.h"

static bool in_task(const ls_test_case *test)
{
    return test && ls_test_task_count(&test->needs) > 1;
}

const char *ls_test_case_task_type(const ls_test_case *test)
{
    return in_task(test) ? ls_test_task_at(&test->needs, test->task).type : NULL;
}

size_t ls_test_case_task_index(const ls_test_case *test)
{
    return in_task(test) ? ls_test_task_at(&test->needs, test->task).index : 0;
}

size_t ls_test_case_restart_count(const ls_test_case *test)
{
    return test ? test->restarts : 0;
}

static ls_status ask(const char *caller, const ls_test_case *test, ls_test_request_kind kind,
                     ls_test_task target, ls_error *err)
{
    ls_test_request request = {kind};
    ls_error reply = {0};
    if (!in_task(test))
        ls_test_fail(&reply, LS_INVALID_ARGUMENT,
                     "%s is for a case of several tasks, and this is the main process", caller);
    else if (kind != LS_REQUEST_BARRIER &&
             !ls_test_task_find(&test->needs, target, &request.target))
        ls_test_fail(&reply, LS_INVALID_ARGUMENT, "%s: the case has no task %s %zu", caller,
                     target.type ? target.type : "NULL", target.index);
    else if (!ls_test_send(test->channel, &request, sizeof request) ||
             !ls_test_receive(test->channel, &reply, sizeof reply))
        ls_test_fail(&reply, LS_IO_ERROR, "%s: the runner has gone", caller);
    return ls_test_report(&reply, err);
}

ls_status ls_test_case_barrier(ls_test_case *test, ls_error *err)
{
    return ask(__func__, test, LS_REQUEST_BARRIER, (ls_test_task){0}, err);
}

ls_status ls_test_case_kill(ls_test_case *test, const char *type, size_t index, ls_error *err)
{
    return ask(__func__, test, LS_REQUEST_KILL, (ls_test_task){type, index}, err);
}

ls_status ls_test_case_restart(ls_test_case *test, const char *type, size_t index, ls_error *err)
{
    return ask(__func__, test, LS_REQUEST_RESTART, (ls_test_task){type, index}, err);
}
