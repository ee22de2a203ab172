/* The public API, as a program uses it. */
#include <fenv.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "canned/canned.h"
#include "lockstep/strategy.h"
#include "support/sample.h"

/* y = w x + b on x = 1..8 and y = 2x, from the stored first step to the second. */
TEST(a_step_of_sgd_equals_the_one_on_paper)
{
    const float x[] = {1, 2, 3, 4, 5, 6, 7, 8}, y[] = {2, 4, 6, 8, 10, 12, 14, 16};
    ls_data *data = ls_data_create();
    ls_data_add_floats(data, "x", x, 8, 1);
    ls_data_add_floats(data, "y", y, 8, 1);
    float w[2], b[2];
    for (int step = 0; step < 2; step++) {
        ls_settings *settings =
            SETTINGS("compat=tensorflow", "task=regression", "optimizer=sgd", "hidden_units=");
        ls_settings_set_int(settings, "steps", step + 1);
        OK(train_sample(settings, scratch_path("paper"), data, NULL));
        ls_model *model = NULL;
        OK(ls_model_load(scratch_path("paper"), NULL, &model, &err));
        OK(ls_model_read_variable(model, "dnn/logits/kernel", &w[step], 1, &err));
        OK(ls_model_read_variable(model, "dnn/logits/bias", &b[step], 1, &err));
        REFUSED(ls_model_read_variable(model, "dnn/logits/bias", b, 2, &err), LS_INVALID_ARGUMENT,
                "has 1 values");
        REFUSED(ls_model_read_variable(model, "bias", b, 1, &err), LS_NOT_FOUND,
                "no variable 'bias'");
        ls_model_destroy(model);
    }
    /* The mean of x is 4.5, and of its square 25.5. */
    CLOSE(w[1], w[0] - 0.01F * 2 * ((w[0] - 2) * 25.5F + b[0] * 4.5F), 1e-6);
    CLOSE(b[1], b[0] - 0.01F * 2 * ((w[0] - 2) * 4.5F + b[0]), 1e-6);
    ls_data_destroy(data);
}

static ls_report *train_briefly(const char *name, const ls_data *data)
{
    ls_report *report = NULL;
    OK(train_sample(SETTINGS("hidden_units=9", "epochs=3", "learning_rate=0.0123"),
                    scratch_path(name), data, &report));
    return report;
}

TEST(the_callers_rounding_mode_changes_nothing_and_is_kept)
{
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    ls_report *plain = train_briefly("plain", data);
    REQUIRE(fesetround(FE_UPWARD) == 0);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040); /* flush denormals, as -ffast-math does */
#endif
    ls_report *upward = train_briefly("upward", data);
    assert_int_equal(fegetround(), FE_UPWARD);
    REQUIRE(fesetenv(FE_DFL_ENV) == 0); // NOLINT(performance-no-int-to-ptr)
    assert_string_equal(ls_report_text(upward, "weights_digest"),
                        ls_report_text(plain, "weights_digest"));
    ls_report_destroy(plain);
    ls_report_destroy(upward);
    ls_data_destroy(data);
}

static void stop_at_first_checkpoint(void *estimator, const ls_report *event)
{
    if (strcmp(ls_report_text(event, "event"), "checkpoint") == 0 &&
        ls_report_number(event, "step") == 4)
        ls_estimator_request_stop(estimator);
}

TEST(a_stopped_estimator_goes_on_when_it_is_called_again)
{
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    ls_report *unbroken = train_briefly("unbroken", data), *resumed = NULL;
    ls_settings *settings = SETTINGS("hidden_units=9", "epochs=3", "learning_rate=0.0123",
                                     "label=y", "checkpoint_steps=4");
    ls_settings_set(settings, "model_dir", scratch_path("stopped"));
    ls_estimator *estimator = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    ls_estimator_listen(estimator, stop_at_first_checkpoint, estimator);
    REFUSED(ls_estimator_train(estimator, data, NULL, &resumed, &err), LS_INTERRUPTED, "at step 4");
    OK(ls_estimator_train(estimator, data, NULL, &resumed, &err));
    assert_string_equal(ls_report_text(resumed, "weights_digest"),
                        ls_report_text(unbroken, "weights_digest"));
    ls_report_destroy(resumed);
    ls_report_destroy(unbroken);
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
}

static void expect_bad_data(ls_data *data, const char *text)
{
    REFUSED(ls_data_inspect(data, NULL, NULL, &err), LS_INVALID_ARGUMENT, text);
    ls_data_destroy(data);
}

TEST(mistakes_in_data_are_kept)
{
    const float values[2] = {0};
    ls_data *data = sample_rows(0, 2);
    ls_data_add_floats(data, "x", values, 2, 1);
    ls_data_add_floats(data, "later", NULL, 2, 1);
    expect_bad_data(data, "column 'x' is added twice");
    data = sample_rows(0, 3);
    ls_data_add_floats(data, "z", values, 2, 1);
    expect_bad_data(data, "another count of rows");
    data = sample_rows(0, 3);
    ls_data_add_files(data, scratch_text("in.csv", "a\n1\n"));
    expect_bad_data(data, "only one of them");
    expect_bad_data(ls_data_create(), "either files or copied columns");
}

TEST(null_is_an_error_and_never_a_crash)
{
    ls_model *model = NULL;
    ls_predictions *predictions = NULL;
    ls_settings_set(NULL, NULL, NULL);
    ls_data_add_files(NULL, NULL);
    ls_estimator_request_stop(NULL);
    const ls_status statuses[] = {
        ls_estimator_model(NULL, NULL, &model, NULL),
        ls_model_from_bytes(NULL, 1, NULL, NULL, NULL, &model, NULL),
        ls_model_to_bytes(NULL, NULL, NULL, NULL),
        ls_model_configure(NULL, NULL, &model, NULL),
        ls_predictions_to_arrow(NULL, 0, NULL, NULL, NULL),
        ls_model_write_predictions(NULL, NULL, 0, NULL, NULL, NULL, NULL),
        ls_estimator_create(NULL, NULL, NULL),
        ls_estimator_train(NULL, NULL, NULL, NULL, NULL),
        ls_model_load(NULL, NULL, &model, NULL),
        ls_model_evaluate(NULL, NULL, NULL, NULL),
        ls_model_predict(NULL, NULL, &predictions, NULL),
        ls_model_inspect(NULL, NULL, NULL),
        ls_model_read_variable(NULL, NULL, NULL, 0, NULL),
        ls_data_inspect(NULL, NULL, NULL, NULL),
        ls_bench_run(NULL, NULL, NULL, NULL),
        train_sample(ls_settings_create(), scratch_path("null"), NULL, NULL)};
    for (size_t i = 0; i < LS_COUNT(statuses); i++)
        assert_int_equal(statuses[i], LS_INVALID_ARGUMENT);
    assert_null(ls_predictions_class(NULL, 0));
    assert_null(ls_predictions_kept(NULL, 0, 0));
    assert_int_equal(ls_report_json(NULL, NULL, 0), 0);
}

TEST(a_canned_model_builds_an_ensemble_or_refuses_one)
{
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    for (const ls_canned_model *each = ls_canned_models; each->name; each++) {
        ls_settings *settings = SETTINGS("ensemble=2", "steps=1");
        ls_settings_set(settings, "model", each->name);
        const char *directory = scratch_path(each->name);
        if (!(each->parts & LS_ENSEMBLE)) {
            REFUSED(train_sample(settings, directory, data, NULL), LS_INVALID_ARGUMENT,
                    "--ensemble has no effect");
            continue;
        }
        ls_model *model = NULL;
        float bias = 0;
        OK(train_sample(settings, directory, data, NULL));
        OK(ls_model_load(directory, NULL, &model, &err));
        OK(ls_model_read_variable(model, "dnn/member_1/logits/bias", &bias, 1, &err));
        ls_model_destroy(model);
    }
    ls_data_destroy(data);
}

static ls_status give_no_rows(void *context, const ls_input *input, ls_data *rows, ls_error *why)
{
    (void)context, (void)input, (void)rows, (void)why;
    return LS_OK;
}

static ls_status ignore_outputs(void *context, const ls_outfeed *outfeed, ls_error *why)
{
    (void)context, (void)outfeed, (void)why;
    return LS_OK;
}

/* No port is opened for any of these. */
TEST(what_cannot_outlive_a_worker_refuses_min_workers)
{
    REQUIRE(setenv("RANK", "0", 1) == 0 && setenv("WORLD_SIZE", "2", 1) == 0);
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "coordinator", "127.0.0.1:1");
    ls_settings_set_int(settings, "min_workers", 1);
    ls_strategy *strategy = NULL;
    REFUSED(ls_strategy_create(settings, &strategy, &err), LS_INVALID_ARGUMENT, "a custom loop");

    ls_settings_set(settings, "model_dir", scratch_path("elastic"));
    ls_estimator *estimator = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    ls_data *stream = ls_data_create(), *rows = sample_rows(0, SAMPLE_ROWS);
    ls_data_set_input_fn(stream, give_no_rows, NULL);
    REFUSED(ls_estimator_train(estimator, stream, NULL, NULL, &err), LS_INVALID_ARGUMENT,
            "an input_fn");
    ls_estimator_set_host_call(estimator, ignore_outputs, NULL);
    REFUSED(ls_estimator_train(estimator, rows, NULL, NULL, &err), LS_INVALID_ARGUMENT,
            "host call");
    ls_data_destroy(rows);
    ls_data_destroy(stream);
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    REQUIRE(unsetenv("RANK") == 0 && unsetenv("WORLD_SIZE") == 0);
}

RUN_TESTS(CASE(what_cannot_outlive_a_worker_refuses_min_workers),
          CASE(a_canned_model_builds_an_ensemble_or_refuses_one),
          CASE(a_step_of_sgd_equals_the_one_on_paper),
          CASE(the_callers_rounding_mode_changes_nothing_and_is_kept),
          CASE(a_stopped_estimator_goes_on_when_it_is_called_again),
          CASE(mistakes_in_data_are_kept), CASE(null_is_an_error_and_never_a_crash))
