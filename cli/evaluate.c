#include "print.h"

ls_status run_evaluate(const arguments *args, ls_error *err)
{
    if (is_server(args)) return LS_OK; /* the workers hold the tables */
    ls_model *model = NULL;
    ls_data *data = NULL;
    ls_report *metrics = NULL;
    ls_status status = open_model_and_data(args, &model, &data, err);
    if (status == LS_OK) status = ls_model_evaluate(model, data, &metrics, err);
    const bool shown = status == LS_OK && is_chief(args);
    if (shown) print_warnings(metrics, "warnings");
    if (shown && has(args, OPTION_JSON))
        status = print_json(metrics, err);
    else if (shown)
        print_metrics(stdout, metrics);
    ls_report_destroy(metrics);
    ls_data_destroy(data);
    ls_model_destroy(model);
    return status;
}
