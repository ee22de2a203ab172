/* This process as a task of a cluster. */
#include <string.h>

#include "cli.h"

bool is_chief(const arguments *args)
{
    return strcmp(ls_report_text(args->task, "role"), "chief") == 0;
}

ls_status find_task(arguments *args, bool warns, ls_error *err)
{
    const ls_status status = ls_task_describe(args->settings, &args->task, err);
    const ls_report *warnings = ls_report_get(args->task, "warnings");
    for (size_t i = 0; warns && i < ls_report_count(warnings); i++)
        (void)fprintf(stderr, "lockstep: warning: %s\n",
                      ls_report_text(ls_report_at(warnings, i), NULL));
    if (!args->model_dir) args->model_dir = ls_report_text(args->task, "model_dir");
    return status;
}

ls_status run_worker(const arguments *args, ls_error *err)
{
    return ls_worker_serve(args->settings, err);
}
