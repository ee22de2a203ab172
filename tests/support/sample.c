#include "support/sample.h"

ls_data *sample_rows(size_t first, size_t count)
{
    static const char *const categories[] = {"red", "green", "blue", NULL};
    double x[SAMPLE_ROWS];
    const char *c[SAMPLE_ROWS], *y[SAMPLE_ROWS];
    dice from = {3, 0};
    for (size_t row = 0; row < SAMPLE_ROWS; row++) {
        const size_t category = roll(&from, LS_COUNT(categories));
        x[row] = (double)roll_float(&from);
        c[row] = categories[category];
        y[row] = (x[row] > 0) != (category == 0) ? "yes" : "no";
    }
    ls_data *data = ls_data_create();
    ls_data_add_doubles(data, "x", x + first, count, 1);
    ls_data_add_text(data, "c", c + first, count, 1);
    ls_data_add_text(data, "y", y + first, count, 1);
    return data;
}

ls_status train_sample(ls_settings *settings, const char *directory, const ls_data *data,
                       ls_report **out)
{
    ls_settings_set(settings, "model_dir", directory);
    ls_settings_set(settings, "label", "y");
    ls_estimator *estimator = NULL;
    ls_status status = ls_estimator_create(settings, &estimator, &err);
    if (status == LS_OK) status = ls_estimator_train(estimator, data, NULL, out, &err);
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    return status;
}
