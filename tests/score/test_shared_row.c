/* The calls that a server needs beside predicting: shared rows, counts of cells, and exact text. */
#include <lockstep/lockstep.h>
#include <math.h>
#include <string.h>

#include "support/testing.h"

static ls_model *train(void)
{
    ls_data *data = ls_data_create();
    ls_data_add_doubles(data, "age", (const double[]){20, 30, 40, 50}, 4, 1);
    ls_data_add_text(data, "item", (const char *[]){"a", "b", "a", "b"}, 4, 1);
    ls_data_add_text(data, "y", (const char *[]){"no", "yes", "yes", "no"}, 4, 1);
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "label", "y");
    ls_settings_set_int(settings, "steps", 2);
    ls_estimator *estimator = NULL;
    ls_model *model = NULL;
    assert_int_equal(ls_estimator_create(settings, &estimator, &err), LS_OK);
    assert_int_equal(ls_estimator_train(estimator, data, NULL, NULL, &err), LS_OK);
    assert_int_equal(ls_estimator_model(estimator, NULL, &model, &err), LS_OK);
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
    return model;
}

static ls_predictions *score_items(const ls_model *model, bool shares)
{
    ls_data *data = ls_data_create();
    ls_data_add_doubles(data, "age", (const double[]){99, 99, 99}, shares ? 1 : 3, 1);
    if (shares) ls_data_share_row(data, 3);
    ls_data_add_text(data, "item", (const char *[]){"a", "new", NULL}, 3, 1);
    ls_predictions *scores = NULL;
    assert_int_equal(ls_model_predict(model, data, &scores, &err), LS_OK);
    ls_data_destroy(data);
    return scores;
}

TEST(a_shared_row_scores_and_counts_as_its_copies)
{
    ls_model *model = train();
    ls_report *signature = NULL;
    assert_int_equal(ls_model_signature(model, &signature, &err), LS_OK);
    const ls_report *inputs = ls_report_get(signature, "inputs");
    assert_string_equal(ls_report_text(ls_report_at(inputs, 0), "type"), "number");
    assert_string_equal(ls_report_text(ls_report_at(inputs, 1), "name"), "item");

    ls_predictions *shared = score_items(model, true), *copied = score_items(model, false);
    for (size_t row = 0; row < 3; row++)
        assert_memory_equal(ls_predictions_logits(shared, row), ls_predictions_logits(copied, row),
                            sizeof(float));
    assert_int_equal(ls_predictions_count_cells(shared, 0, LS_CELLS_OUT_OF_RANGE), 3);
    assert_int_equal(ls_predictions_count_cells(shared, 1, LS_CELLS_PRESENT), 2);
    assert_int_equal(ls_predictions_count_cells(shared, 1, LS_CELLS_UNSEEN), 1);
    assert_int_equal(ls_predictions_count_cells(shared, 1, LS_CELLS_MISSING), 1);
    assert_int_equal(ls_predictions_count_cells(shared, 2, LS_CELLS_PRESENT), 0);
    ls_predictions_destroy(shared);
    ls_predictions_destroy(copied);
    ls_report_destroy(signature);
    ls_model_destroy(model);
}

TEST(only_one_row_can_be_shared)
{
    for (size_t rows = 0; rows <= 2; rows += 2) {
        ls_data *data = ls_data_create();
        ls_data_add_doubles(data, "age", (const double[]){1, 2}, rows, 1);
        ls_data_share_row(data, 3);
        assert_int_equal(ls_data_check(data, &err), LS_INVALID_ARGUMENT);
        assert_non_null(strstr(err.message, "one row"));
        ls_data_destroy(data);
    }
}

TEST(numbers_get_their_shortest_text)
{
    char text[LS_NUMBER_ROOM];
    assert_int_equal(ls_float_to_text(0.1F, text), 3);
    assert_string_equal(text, "0.1");
    (void)ls_double_to_text((double)0.1F, text);
    assert_string_equal(text, "0.10000000149011612");
    (void)ls_double_to_text(-1.7976931348623157e308, text);
    assert_string_equal(text, "-1.7976931348623157e+308");
    assert_int_equal(ls_float_to_text(NAN, text), 0);
}

RUN_TESTS(CASE(a_shared_row_scores_and_counts_as_its_copies), CASE(only_one_row_can_be_shared),
          CASE(numbers_get_their_shortest_text))
