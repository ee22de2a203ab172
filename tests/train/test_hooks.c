/* What only a C program meets in a run's life cycle: hooks, and an input_fn that is continued. */
#include <stdio.h>

#include "support/sample.h"
#include "support/stream.h"

typedef struct hook {
    ls_estimator *estimator;
    double finish_at;
    char diary[400];
} hook;

static void keep_diary(void *context, const ls_report *event)
{
    hook *self = context;
    const size_t length = strlen(self->diary);
    (void)snprintf(self->diary + length, sizeof self->diary - length, "%s%.0f%s ",
                   ls_report_text(event, "event"), ls_report_number(event, "step"),
                   ls_report_get(event, "report")     ? "+"
                   : ls_report_text(event, "message") ? "!"
                                                      : "");
}

static void finish_in_time(void *context, const ls_report *event)
{
    const hook *self = context;
    if (ls_report_number(event, "step") == self->finish_at)
        ls_estimator_request_finish(self->estimator);
}

static ls_estimator *create(ls_settings *settings, const char *name)
{
    ls_estimator *estimator = NULL;
    ls_settings_set(settings, "label", "y");
    ls_settings_set(settings, "hidden_units", "5");
    ls_settings_set(settings, "batch_size", "4");
    ls_settings_set(settings, "iterations_per_loop", "1000");
    ls_settings_set(settings, "model_dir", scratch_path(name));
    OK(ls_estimator_create(settings, &estimator, &err));
    ls_settings_destroy(settings);
    return estimator;
}

TEST(a_hook_ends_training_as_if_its_length_were_reached)
{
    ls_data *data = sample_rows(0, 50);
    ls_report *wanted = NULL, *got = NULL;
    ls_estimator *plain = create(SETTINGS("steps=14", "validation=0.2"), "plain");
    OK(ls_estimator_train(plain, data, NULL, &wanted, &err));

    hook self = {create(SETTINGS("steps=20", "validation=0.2", "listen_every=7"), "hooked"), 14};
    ls_estimator_listen(self.estimator, finish_in_time, &self);
    ls_estimator_listen(self.estimator, keep_diary, &self);
    OK(ls_estimator_train(self.estimator, data, NULL, &got, &err));
    assert_string_equal(self.diary, "start0 progress7 progress10 validation10 checkpoint10 "
                                    "progress14 validation14 checkpoint14 warningnan! end14+ ");
    assert_string_equal(ls_report_text(got, "weights_digest"),
                        ls_report_text(wanted, "weights_digest"));
    assert_true(ls_report_number(got, "stopped_early") == 1);

    /* The request is spent, so the next call goes on. */
    self = (hook){self.estimator, -1};
    OK(ls_estimator_train(self.estimator, data, NULL, NULL, &err));
    assert_string_equal(self.diary,
                        "start14 progress20 validation20 checkpoint20 warningnan! end20+ ");
    ls_report_destroy(wanted);
    ls_report_destroy(got);
    ls_estimator_destroy(plain);
    ls_estimator_destroy(self.estimator);
    ls_data_destroy(data);
}

TEST(the_end_comes_however_a_run_ends)
{
    ls_data *data = sample_rows(0, 50);
    hook self = {create(SETTINGS("steps=9"), "ends"), 0};
    ls_estimator_listen(self.estimator, keep_diary, &self);
    ls_estimator_request_stop(self.estimator);
    REFUSED(ls_estimator_train(self.estimator, data, NULL, NULL, &err), LS_INTERRUPTED, "step 0");
    ls_estimator_listen(self.estimator, finish_in_time, &self);
    OK(ls_estimator_train(self.estimator, data, NULL, NULL, &err));
    assert_string_equal(self.diary, "start0 checkpoint0 end0! start0 end0+ ");
    ls_estimator_destroy(self.estimator);
    ls_data_destroy(data);
}

static void train_stream(ls_settings *settings, uint64_t rows, const char **directory,
                         ls_report **out)
{
    ls_data *data = stream_of(stream_input_fn, &rows);
    ls_estimator *estimator = NULL;
    ls_settings_set(settings, "batch_size", "16");
    OK(ls_estimator_create(stream_job(settings, directory), &estimator, &err));
    ls_estimator_set_model_fn(estimator, tower_model_fn, NULL);
    OK(ls_estimator_train(estimator, data, NULL, out, &err));
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
}

TEST(a_continued_input_fn_starts_from_its_first_row)
{
    const char *old = NULL;
    train_stream(SETTINGS("steps=7"), 320, &old, NULL);
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "continue_from", old);
    ls_report *report = NULL;
    train_stream(settings, 40, NULL, &report);
    assert_true(ls_report_number(report, "step") == 10 &&
                ls_report_number(report, "examples") == 40);
    ls_report_destroy(report);
}

RUN_TESTS(CASE(a_continued_input_fn_starts_from_its_first_row),
          CASE(a_hook_ends_training_as_if_its_length_were_reached),
          CASE(the_end_comes_however_a_run_ends))
