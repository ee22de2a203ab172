#include <string.h>

#include "print.h"

static ls_status report_drift(const arguments *args, const ls_predictions *predictions,
                              ls_error *err)
{
    if (!has(args, OPTION_QUIET))
        print_unseen(stderr, "lockstep: note: ", ls_predictions_unseen(predictions));
    ls_report *report = NULL;
    ls_status status = ls_predictions_report(predictions, &report, err);
    print_warnings(report, "warnings");
    if (status == LS_OK && has(args, OPTION_JSON)) status = print_json(report, err);
    ls_report_destroy(report);
    return status;
}

static ls_status write_result(const arguments *args, ls_output *output,
                              const ls_predictions *predictions, ls_error *err)
{
    const unsigned options = (has(args, OPTION_LOGITS) ? LS_WITH_LOGITS : 0U) |
                             (has(args, OPTION_RAW) ? LS_RAW_TEXT : 0U);
    FILE *to = output ? ls_output_stream(output) : stdout;
    size_t guarded = 0;
    if (ls_predictions_write_csv(predictions, options, to, &guarded, err) != LS_OK)
        return err->status;
    if (output && ls_output_commit(output, err) != LS_OK) return err->status;
    if (guarded > 0)
        (void)fprintf(
            stderr,
            "lockstep: note: an apostrophe now starts %zu cell%s that a spreadsheet would "
            "run as a formula; --raw turns this off\n",
            guarded, guarded == 1 ? "" : "s");
    return report_drift(args, predictions, err);
}

ls_status run_predict(const arguments *args, ls_error *err)
{
    if (is_server(args)) return LS_OK; /* the workers hold the tables */
    const char *path = last_value(args, OPTION_OUTPUT, NULL);
    if (path && strcmp(path, "-") == 0) path = NULL;
    if (!path && has(args, OPTION_JSON))
        return fail(err, LS_INVALID_ARGUMENT, "predictions are CSV, so --json needs --output FILE");
    ls_model *model = NULL;
    ls_data *data = NULL;
    ls_predictions *predictions = NULL;
    ls_output *output = NULL;
    ls_status status = open_model_and_data(args, &model, &data, err);
    if (status == LS_OK && path && is_chief(args))
        status = ls_output_create(path, model, data, &output, err);
    if (status == LS_OK) status = ls_model_predict(model, data, &predictions, err);
    if (status == LS_OK && is_chief(args)) status = write_result(args, output, predictions, err);
    ls_output_destroy(output);
    ls_predictions_destroy(predictions);
    ls_data_destroy(data);
    ls_model_destroy(model);
    return status;
}
