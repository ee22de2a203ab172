/* What only a C program can see of weights and of large labels. */
#include "support/stream.h"

TEST(quantities_keep_their_digits_around_a_large_offset)
{
    enum { ROWS = 200 };
    double x[ROWS], y[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        x[row] = (double)(row * 37 % ROWS);
        y[row] = 1.7e12 + 2 * x[row];
    }
    ls_data *data = ls_data_create();
    ls_data_add_doubles(data, "x", x, ROWS, 1);
    ls_data_add_doubles(data, "y", y, ROWS, 1);
    ls_settings *settings = SETTINGS("label=y", "model=linear");
    const char *directory = fresh_path();
    ls_settings_set(settings, "model_dir", directory);
    ls_estimator *estimator = NULL;
    ls_model *model = NULL;
    ls_predictions *predictions = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    OK(ls_estimator_train(estimator, data, NULL, NULL, &err));
    OK(ls_model_load(directory, NULL, &model, &err));
    OK(ls_model_predict(model, data, &predictions, &err));
    ls_model_destroy(model);
    for (size_t row = 0; row < ROWS; row++)
        assert_true(fabs(*ls_predictions_quantities(predictions, row) - y[row]) < 1);
    assert_null(ls_predictions_quantities(predictions, ROWS));

    ls_report *report = NULL;
    OK(ls_predictions_report(predictions, &report, &err));
    const ls_report *counts = ls_report_get(ls_report_get(report, "drift"), "x");
    assert_true(ls_report_number(counts, "out_of_range") == 0);
    ls_report_destroy(report);
    ls_predictions_destroy(predictions);
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
}

static ls_status scaled_rows(void *scale, const ls_input *input, ls_data *rows, ls_error *why)
{
    (void)why;
    float x[64], w[64], y[64];
    const size_t count = ls_input_row_count(input);
    for (size_t i = 0; i < count; i++) {
        const uint64_t row = ls_input_first_row(input) + i;
        x[i] = (float)(row % 7) - 3;
        y[i] = (float)(x[i] > 0);
        /* The second batch has no weight at all. */
        w[i] = row / 16 == 1 ? 0 : *(const float *)scale * (float)(1 + row % 3);
    }
    ls_data_add_floats(rows, "x", x, count, 1);
    ls_data_add_floats(rows, "w", w, count, 1);
    ls_data_add_floats(rows, "y", y, count, 1);
    return LS_OK;
}

static ls_report *train_with_scale(float scale)
{
    ls_settings *settings =
        SETTINGS("label=y", "weight=w", "task=binary", "steps=9", "batch_size=16",
                 "linear_columns=[{\"type\": \"numeric\", \"key\": \"x\"}]");
    ls_settings_set(settings, "model_dir", fresh_path());
    ls_data *data = stream_of(scaled_rows, &scale);
    ls_estimator *estimator = NULL;
    ls_report *report = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    OK(ls_estimator_train(estimator, data, NULL, &report, &err));
    ls_estimator_destroy(estimator);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
    return report;
}

TEST(the_scale_of_an_input_fns_weights_changes_nothing)
{
    ls_report *usual = train_with_scale(1), *tiny = train_with_scale(0x1p-20F);
    assert_string_equal(ls_report_text(usual, "weights_digest"),
                        ls_report_text(tiny, "weights_digest"));
    ls_report_destroy(usual);
    ls_report_destroy(tiny);
}

RUN_TESTS(CASE(quantities_keep_their_digits_around_a_large_offset),
          CASE(the_scale_of_an_input_fns_weights_changes_nothing))
