#include <stdlib.h>
#include <string.h>

#include "print.h"

static ls_status print_result(const arguments *args, const char *path, const ls_report *metrics,
                              ls_error *err)
{
    print_warnings(metrics, "warnings");
    if (has(args, OPTION_JSON)) return print_json(metrics, err);
    if (has(args, OPTION_QUIET)) return LS_OK;
    (void)fputs("Wrote ", stderr);
    print_text(stderr, path, 0);
    (void)fputs(": ", stderr);
    print_main_metrics(stderr, metrics);
    (void)fputs("\n", stderr);
    return LS_OK;
}

ls_status run_report(const arguments *args, ls_error *err)
{
    const char *path = last_value(args, OPTION_OUTPUT, "report.html");
    const bool to_file = strcmp(path, "-") != 0;
    if (!to_file && has(args, OPTION_JSON))
        return fail(err, LS_INVALID_ARGUMENT, "the report is HTML, so --json needs --output FILE");
    /* Alone, whatever cluster the environment describes. */
    ls_settings_set(args->settings, "strategy", "default");
    ls_model *model = NULL;
    ls_data *data = NULL;
    ls_output *output = NULL;
    ls_report *metrics = NULL;
    char *page = NULL;
    ls_status status = open_model_and_data(args, &model, &data, err);
    if (status == LS_OK && to_file) status = ls_output_create_html(path, model, data, &output, err);
    if (status == LS_OK) status = ls_model_report(model, data, &page, &metrics, err);
    if (status == LS_OK) (void)fputs(page, to_file ? ls_output_stream(output) : stdout);
    if (status == LS_OK && to_file) status = ls_output_commit(output, err);
    if (status == LS_OK) status = print_result(args, to_file ? path : "the report", metrics, err);
    free(page);
    ls_report_destroy(metrics);
    ls_output_destroy(output);
    ls_data_destroy(data);
    ls_model_destroy(model);
    return status;
}
