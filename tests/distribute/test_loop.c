/* The loop of steps, as an estimator's user sees it: hooks, the outfeed and the calls of an
 * input_fn. */
#include <pthread.h>
#include <stdio.h>

#include "base/os/clock.h"
#include "support/stream.h"

/* What happened, as words. Everything is called on the test's own thread. */
typedef struct diary {
    char text[4000];
    pthread_t thread;
    uint64_t rows, failing_step, ending_step;
    int failing_replica;
    bool notes_input;
    double shard_loss, all_loss, global_loss, started_at, first_call_at;
    double event_loss, event_shard_loss;
} diary;

static void note(diary *self, const char *format, ...) LS_PRINTF(2, 3);

static void note(diary *self, const char *format, ...)
{
    const size_t length = strlen(self->text);
    va_list values;
    va_start(values, format);
    (void)vsnprintf(self->text + length, sizeof self->text - length, format, values);
    if (!pthread_equal(self->thread, pthread_self())) self->text[0] = '!';
    va_end(values);
}

static diary start_diary(uint64_t rows)
{
    return (diary){.thread = pthread_self(),
                   .rows = rows,
                   .failing_step = UINT64_MAX,
                   .ending_step = UINT64_MAX};
}

static void note_event(void *context, const ls_report *event)
{
    diary *self = context;
    const char *kind = ls_report_text(event, "event");
    if (strcmp(kind, "start") == 0) self->started_at = ls_now();
    if (self->notes_input) return;
    if (strcmp(kind, "checkpoint") == 0) note(self, "save ");
    if (strcmp(kind, "progress") != 0) return;
    note(self, "hook%.0f ", ls_report_number(event, "step"));
    self->event_loss = ls_report_number(event, "last_loss");
    self->event_shard_loss = ls_report_number(event, "first_shard_loss");
}

static ls_status note_outfeed(void *context, const ls_outfeed *outfeed, ls_error *why)
{
    diary *self = context;
    if (ls_outfeed_steps_taken(outfeed) == self->failing_step)
        return ls_fail(why, LS_IO_ERROR, "the log is full");
    note(self, "%d ", (int)ls_outfeed_steps_taken(outfeed));
    double sum = 0;
    size_t total = 0;
    for (size_t replica = 0; replica < ls_outfeed_local_count(outfeed); replica++) {
        size_t rows = 0, columns = 0, named_rows = 0;
        const float *losses = ls_outfeed_values(outfeed, "losses", replica, &rows, NULL);
        EXPECT(ls_outfeed_values(outfeed, "left", replica, &named_rows, &columns) &&
               named_rows == rows && columns == 37);
        for (size_t row = 0; row < rows; row++)
            sum += (double)losses[row];
        total += rows;
        if (replica == 0) self->shard_loss = sum / (double)rows;
    }
    EXPECT(total == 16 && !ls_outfeed_values(outfeed, "right", 0, NULL, NULL));
    self->all_loss = sum / 16;
    self->global_loss = (double)*ls_outfeed_values(outfeed, "loss", 1, NULL, NULL);
    return LS_OK;
}

static ls_status note_input(void *context, const ls_input *input, ls_data *rows, ls_error *why)
{
    diary *self = context;
    if (self->first_call_at == 0) self->first_call_at = ls_now();
    const bool chosen = ls_input_replica(input) == self->failing_replica;
    if (chosen && ls_input_step(input) == self->failing_step)
        return ls_fail(why, LS_IO_ERROR, "the socket closed");
    if (chosen && ls_input_step(input) >= self->ending_step) return LS_OK;
    if (self->notes_input)
        note(self, "%zu/%zu>%d:%d+%zu ", ls_input_caller(input), ls_input_caller_count(input),
             ls_input_replica(input), (int)ls_input_first_row(input), ls_input_row_count(input));
    return stream_input_fn(&self->rows, input, rows, why);
}

/* Leaves the settings to the caller. */
static ls_status train(ls_settings *settings, diary *self, bool streamed, ls_host_call *call,
                       ls_report **out)
{
    ls_settings_set(settings, "batch_size", "16");
    ls_data *data =
        streamed ? stream_of(note_input, self) : stream_in_memory(ls_min(self->rows, 320));
    ls_estimator *estimator = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    ls_estimator_set_model_fn(estimator, tower_model_fn, NULL);
    ls_estimator_listen(estimator, note_event, self);
    ls_estimator_set_host_call(estimator, call, self);
    const ls_status status = ls_estimator_train(estimator, data, NULL, out, &err);
    ls_estimator_destroy(estimator);
    ls_data_destroy(data);
    return status;
}

static void expect_diary(ls_settings *settings, diary self, bool streamed, ls_host_call *call,
                         const char *wanted)
{
    OK(train(stream_job(settings, NULL), &self, streamed, call, NULL));
    ls_settings_destroy(settings);
    assert_string_equal(self.text, wanted);
}

TEST(hooks_fire_only_between_loops_and_the_last_stops_on_target)
{
    for (int streamed = 0; streamed < 2; streamed++) {
        expect_diary(SETTINGS("steps=10", "iterations_per_loop=4", "replicas=2"), start_diary(320),
                     streamed, note_outfeed, "1 2 3 4 hook4 5 6 7 8 hook8 9 10 hook10 save ");
        expect_diary(SETTINGS("steps=10", "iterations_per_loop=4", "replicas=2",
                              "checkpoint_steps=6", "host_call_every_n_steps=3"),
                     start_diary(320), streamed, note_outfeed,
                     "3 hook4 6 hook6 save 9 hook10 save ");
        expect_diary(SETTINGS("steps=10", "iterations_per_loop=1h"), start_diary(320), streamed,
                     NULL, "hook1 hook10 save ");
        /* Longer than the queues. */
        expect_diary(SETTINGS("steps=700", "iterations_per_loop=1000"), start_diary(UINT64_MAX),
                     streamed, NULL, "hook700 save ");
    }
}

TEST(a_loop_reports_the_global_loss_and_the_first_shards)
{
    diary self = start_diary(320);
    ls_settings *settings = stream_job(SETTINGS("steps=3", "iterations_per_loop=3", "replicas=4",
                                                "optimizer=sgd", "learning_rate=0"),
                                       NULL);
    const char *directory = fresh_path();
    ls_settings_set(settings, "model_dir", directory);
    OK(train(settings, &self, false, note_outfeed, NULL));
    ls_settings_destroy(settings);
    assert_true(self.event_loss == self.global_loss && self.event_shard_loss == self.shard_loss);
    assert_true(fabs(self.shard_loss - self.all_loss) > 1e-3);

    /* The penalty is in the global loss once, and not once for each replica. */
    ls_model *model = NULL;
    float scales[37];
    OK(ls_model_load(directory, NULL, &model, &err));
    OK(ls_model_read_variable(model, "scales", scales, 37, &err));
    ls_model_destroy(model);
    double penalty = 0;
    for (size_t i = 0; i < 37; i++)
        penalty += (double)scales[i] * (double)scales[i];
    assert_true(penalty > 0.05);
    CLOSE(self.global_loss, self.all_loss + penalty, 1e-6);
}

TEST(each_mode_calls_the_input_fn_from_its_own_places)
{
    /* caller/callers>replica:first+count */
    static const char *const modes[][2] = {
        {"input_mode=per-replica",
         "0/3>0:0+6 1/3>1:6+6 2/3>2:12+4 0/3>0:16+6 1/3>1:22+6 2/3>2:28+4 "},
        {"input_mode=per-host-v2",
         "0/1>0:0+6 0/1>1:6+6 0/1>2:12+4 0/1>0:16+6 0/1>1:22+6 0/1>2:28+4 "},
        {"input_mode=per-host", "0/1>-1:0+16 0/1>-1:16+16 "},
        {"input_mode=broadcast", "0/1>-1:0+16 0/1>-1:16+16 "}};
    diary self = start_diary(320);
    self.notes_input = true;
    for (size_t i = 0; i < LS_COUNT(modes); i++)
        expect_diary(SETTINGS("steps=2", "replicas=3", modes[i][0]), self, true, NULL, modes[i][1]);
}

static ls_status note_mode(void *context, const ls_input *input, ls_data *rows, ls_error *why)
{
    note(context, "%s ", ls_input_mode(input));
    return note_input(context, input, rows, why);
}

TEST(scoring_calls_it_per_host_or_sliced)
{
    static const char *const modes[][2] = {
        {"input_mode=per-replica", "per-host 0/1>-1:0+8 "},
        {"input_mode=per-host-v2", "per-host-v2 0/1>0:0+4 per-host-v2 0/1>1:4+4 "},
        {"eval_input_mode=sliced", "sliced 0/1>-1:0+8 "}};
    const char *directory = NULL;
    diary self = start_diary(320);
    ls_settings *settings = stream_job(SETTINGS("steps=1"), &directory);
    OK(train(settings, &self, true, NULL, NULL));
    ls_settings_destroy(settings);
    for (size_t i = 0; i < LS_COUNT(modes); i++) {
        self = start_diary(320);
        self.notes_input = true;
        settings = SETTINGS("replicas=2", "eval_batch_size=8", "eval_steps=1", modes[i][0]);
        ls_model *model = NULL;
        ls_data *data = stream_of(note_mode, &self);
        OK(ls_model_load_own(directory, settings, tower_model_fn, NULL, &model, &err));
        OK(ls_model_evaluate(model, data, NULL, &err));
        assert_string_equal(self.text, modes[i][1]);
        ls_model_destroy(model);
        ls_data_destroy(data);
        ls_settings_destroy(settings);
    }
}

/* After the failure, a sound run must go on from the saved step to an unbroken run's weights. */
static void expect_failure(diary faulty, ls_host_call *call, ls_status status, const char *text)
{
    ls_report *reports[2];
    for (int broken = 0; broken < 2; broken++) {
        diary sound = start_diary(320);
        ls_settings *settings = stream_job(
            SETTINGS("steps=12", "replicas=3", "input_mode=per-replica", "checkpoint_steps=4"),
            NULL);
        if (broken) {
            REFUSED(train(settings, &faulty, true, call, NULL), status, text);
            REQUIRE(strstr(err.message, " is saved"));
        }
        OK(train(settings, &sound, true, NULL, &reports[broken]));
        ls_settings_destroy(settings);
    }
    assert_string_equal(ls_report_text(reports[0], "weights_digest"),
                        ls_report_text(reports[1], "weights_digest"));
    assert_true(ls_report_number(reports[1], "examples") == 12 * 16);
    ls_report_destroy(reports[0]);
    ls_report_destroy(reports[1]);
}

TEST(a_failure_of_input_or_host_call_names_its_place_and_loses_nothing)
{
    for (int replica = 0; replica < 3; replica++) {
        char text[80];
        diary faulty = start_diary(320);
        faulty.failing_replica = replica;
        faulty.ending_step = 6;
        (void)snprintf(text, sizeof text, "ended early for replica %d, at step 6", replica);
        expect_failure(faulty, NULL, LS_BAD_DATA, text);
        faulty.failing_step = 5;
        (void)snprintf(text, sizeof text,
                       "at step 5 for replica %d: the socket closed; step 5 is saved", replica);
        expect_failure(faulty, NULL, LS_IO_ERROR, text);
    }
    diary faulty = start_diary(320);
    faulty.failing_replica = 9;
    faulty.failing_step = 6;
    expect_failure(faulty, note_outfeed, LS_IO_ERROR,
                   "the host call, at step 6: the log is full; step 4 is saved");
}

TEST(training_ends_with_its_input)
{
    const uint64_t counts[] = {1, 15, 16, 17, 64, 70};
    for (size_t i = 0; i < 2 * LS_COUNT(counts); i++) {
        ls_settings *settings =
            stream_job(SETTINGS("replicas=4", "input_mode=per-host-v2",
                                i % 2 ? "iterations_per_loop=1" : "iterations_per_loop=4"),
                       NULL);
        /* The second call finds the run finished. */
        for (int call = 0; call < 2; call++) {
            diary self = start_diary(counts[i / 2]);
            ls_report *report = NULL;
            OK(train(settings, &self, true, NULL, &report));
            assert_true(ls_report_number(report, "examples") == (double)self.rows);
            assert_true(ls_report_number(report, "step") == (double)ls_ceil_div(self.rows, 16));
            assert_int_equal(strstr(self.text, "save") != NULL, call == 0);
            ls_report_destroy(report);
        }
        /* Rows that were added since can follow only a whole batch. */
        diary longer = start_diary(200);
        const ls_status status = train(settings, &longer, true, NULL, NULL);
        if (counts[i / 2] % 16 == 0)
            OK(status);
        else
            REFUSED(status, LS_CONFLICT, "inside a batch");
        ls_settings_destroy(settings);
    }
    diary empty = start_diary(0);
    ls_settings *settings = stream_job(SETTINGS("steps=3"), NULL);
    REFUSED(train(settings, &empty, true, NULL, NULL), LS_BAD_DATA, "gave no rows");
    ls_settings_destroy(settings);
    settings = stream_job(SETTINGS("epochs=3"), NULL);
    REFUSED(train(settings, &empty, true, NULL, NULL), LS_INVALID_ARGUMENT, "has no epochs");
    ls_settings_destroy(settings);
}

TEST(fewer_rows_than_a_batch_give_the_bytes_that_they_do_from_memory)
{
    ls_report *reports[2];
    for (int streamed = 0; streamed < 2; streamed++) {
        diary self = start_diary(5);
        ls_settings *settings = stream_job(SETTINGS("steps=1", "weight_unit=1"), NULL);
        OK(train(settings, &self, streamed, NULL, &reports[streamed]));
        ls_settings_destroy(settings);
    }
    assert_string_equal(ls_report_text(reports[0], "weights_digest"),
                        ls_report_text(reports[1], "weights_digest"));
    ls_report_destroy(reports[0]);
    ls_report_destroy(reports[1]);
}

TEST(the_first_batch_can_be_delayed)
{
    diary self = start_diary(16);
    ls_settings *settings = stream_job(SETTINGS("initial_infeed_sleep_secs=1"), NULL);
    OK(train(settings, &self, true, NULL, NULL));
    ls_settings_destroy(settings);
    assert_true(self.first_call_at - self.started_at >= 1);
}

RUN_TESTS(CASE(fewer_rows_than_a_batch_give_the_bytes_that_they_do_from_memory),
          CASE(hooks_fire_only_between_loops_and_the_last_stops_on_target),
          CASE(a_loop_reports_the_global_loss_and_the_first_shards),
          CASE(each_mode_calls_the_input_fn_from_its_own_places),
          CASE(scoring_calls_it_per_host_or_sliced),
          CASE(a_failure_of_input_or_host_call_names_its_place_and_loses_nothing),
          CASE(training_ends_with_its_input), CASE(the_first_batch_can_be_delayed))
