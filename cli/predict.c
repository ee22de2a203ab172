#include <string.h>

#include "print.h"

ls_status print_csv_notes(const arguments *args, const ls_report *report, ls_error *err)
{
    const double guarded = ls_report_number(report, "guarded_cells");
    if (guarded > 0)
        (void)fprintf(
            stderr,
            "lockstep: note: an apostrophe now starts %.0f cell%s that a spreadsheet would "
            "run as a formula; --raw turns this off\n",
            guarded, guarded == 1 ? "" : "s");
    if (!has(args, OPTION_QUIET))
        print_unseen(stderr, "lockstep: note: ", ls_report_get(report, "unseen"));
    print_warnings(report, "warnings");
    return has(args, OPTION_JSON) ? print_json(report, err) : LS_OK;
}

ls_status find_csv_path(const arguments *args, const char **path, ls_error *err)
{
    *path = last_value(args, OPTION_OUTPUT, NULL);
    if (*path && strcmp(*path, "-") == 0) *path = NULL;
    if (*path || !has(args, OPTION_JSON)) return LS_OK;
    return fail(err, LS_INVALID_ARGUMENT, "predictions are CSV, so --json needs --output FILE");
}

ls_status run_predict(const arguments *args, ls_error *err)
{
    if (is_server(args)) return LS_OK; /* the workers hold the tables */
    const char *path = NULL;
    if (find_csv_path(args, &path, err) != LS_OK) return err->status;
    ls_model *model = NULL;
    ls_data *data = NULL;
    ls_report *report = NULL;
    ls_output *output = NULL;
    ls_status status = open_model_and_data(args, &model, &data, err);
    if (status == LS_OK && path && is_chief(args))
        status = ls_output_create(path, model, data, &output, err);
    const unsigned options = (has(args, OPTION_LOGITS) ? LS_WITH_LOGITS : 0U) |
                             (has(args, OPTION_RAW) ? LS_RAW_TEXT : 0U);
    FILE *to = path || !is_chief(args) ? ls_output_stream(output) : stdout;
    if (status == LS_OK)
        status = ls_model_write_predictions(model, data, options, to,
                                            path ? path : "standard output", &report, err);
    if (status == LS_OK && output) status = ls_output_commit(output, err);
    if (status == LS_OK && is_chief(args)) status = print_csv_notes(args, report, err);
    ls_output_destroy(output);
    ls_report_destroy(report);
    ls_data_destroy(data);
    ls_model_destroy(model);
    return status;
}
