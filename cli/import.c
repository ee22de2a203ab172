#include "print.h"

static void print_summary(const arguments *args, const ls_report *report)
{
    (void)printf("Imported a %s %s model at step %s from ", ls_report_text(report, "api"),
                 ls_report_text(report, "model"), grouped(ls_report_number(report, "step")).text);
    print_text(stdout, ls_report_text(report, "checkpoint"), 0);
    const char *graph = ls_report_text(report, "graph");
    (void)fputs("\nGraph: ", stdout);
    print_text(stdout, graph && *graph ? graph : "none, so only the job's shapes were checked", 0);
    (void)fputs("\nModel: ", stdout);
    print_text(stdout, args->model_dir, 0);
    (void)printf("\nWeights digest: %s\n", ls_report_text(report, "weights_digest"));
}

ls_status run_import(const arguments *args, ls_error *err)
{
    ls_report *report = NULL;
    ls_status status = ls_import(args->operands.words[0], args->settings, &report, err);
    const ls_report *notes = ls_report_get(report, "notes");
    for (size_t i = 0; i < ls_report_count(notes); i++)
        (void)fprintf(stderr, "lockstep: note: %s\n", ls_report_text(ls_report_at(notes, i), NULL));
    if (status == LS_OK && has(args, OPTION_JSON))
        status = print_json(report, err);
    else if (status == LS_OK)
        print_summary(args, report);
    ls_report_destroy(report);
    return status;
}
