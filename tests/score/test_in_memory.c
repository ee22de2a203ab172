/* Models that never touch a disk: from an estimator, as bytes, as views, and after a fork. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cells.h"
#include "support/sample.h"

static ls_settings *options(void)
{
    return SETTINGS("label=y", "hidden_units=8", "patience=2", "learning_rate=0.1");
}

static ls_model *train_in_memory(ls_settings *settings, const ls_data *data, ls_report **report)
{
    ls_estimator *estimator = NULL;
    ls_model *model = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    REFUSED(ls_estimator_model(estimator, NULL, &model, &err), LS_NOT_FOUND, "train it first");
    OK(ls_estimator_train(estimator, data, NULL, report, &err));
    OK(ls_estimator_model(estimator, NULL, &model, &err));
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    return model;
}

TEST(the_bytes_of_a_model_from_memory_are_those_that_a_directory_exports)
{
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    ls_report *report = NULL;
    ls_model *model = train_in_memory(options(), data, &report), *other = NULL;
    assert_true(ls_report_number(report, "model_step") < ls_report_number(report, "step"));
    OK(train_sample(options(), scratch_path("model"), data, NULL));
    OK(ls_model_load(scratch_path("model"), NULL, &other, &err));
    OK(ls_model_export(other, scratch_path("export.safetensors"), NULL, NULL, &err));
    ls_model_destroy(other);
    const ls_text file = read_whole(scratch_path("export.safetensors"));

    void *bytes = NULL;
    size_t size = 0;
    OK(ls_model_to_bytes(model, &bytes, &size, &err));
    assert_true(ls_text_equal((ls_text){bytes, size}, file));
    OK(ls_model_from_bytes(bytes, size, NULL, NULL, NULL, &other, &err));
    ls_model_destroy(other);
    REFUSED(ls_model_from_bytes(bytes, size - 1, NULL, NULL, NULL, &other, &err), LS_DAMAGED,
            "the model in memory is damaged");
    REFUSED(ls_model_from_bytes(NULL, 0, NULL, NULL, NULL, &other, &err), LS_DAMAGED, "damaged");
    free(bytes);
    ls_model_destroy(model);
    ls_report_destroy(report);
    ls_data_destroy(data);
}

TEST(a_view_has_settings_of_its_own_and_its_predictions_come_as_arrow)
{
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    ls_model *model = train_in_memory(options(), data, NULL), *view = NULL;
    ls_settings *settings = SETTINGS("keep=c");
    OK(ls_model_configure(model, settings, &view, &err));
    ls_predictions *plain = NULL, *kept = NULL;
    OK(ls_model_predict(view, data, &kept, &err));
    ls_model_destroy(view);
    OK(ls_model_predict(model, data, &plain, &err));
    assert_int_equal(ls_predictions_kept_count(plain), 0);

    struct ArrowSchema schema;
    struct ArrowArray batch;
    OK(ls_predictions_to_arrow(kept, LS_WITH_LOGITS, &schema, &batch, &err));
    ls_predictions_destroy(kept);
    static const char *const names[] = {"c", "prediction", "probability_no", "probability_yes",
                                        "logit"};
    assert_int_equal(schema.n_children, LS_COUNT(names));
    for (size_t i = 0; i < LS_COUNT(names); i++) {
        assert_string_equal(schema.children[i]->name, names[i]);
        assert_string_equal(schema.children[i]->format, i < 2 ? "U" : "f");
    }
    /* A column that is moved out outlives its batch. */
    struct ArrowArray logits = *batch.children[4];
    batch.children[4]->release = NULL;
    batch.release(&batch);
    schema.release(&schema);
    assert_int_equal(logits.length, SAMPLE_ROWS);
    assert_memory_equal(logits.buffers[1], ls_predictions_logits(plain, 0),
                        SAMPLE_ROWS * sizeof(float));
    logits.release(&logits);
    ls_predictions_destroy(plain);
    ls_settings_destroy(settings);
    ls_model_destroy(model);
    ls_data_destroy(data);
}

typedef struct scoring {
    const ls_model *model;
    const ls_data *data;
    atomic_bool done;
} scoring;

static float first_logit(const scoring *with)
{
    ls_predictions *predictions = NULL;
    const bool scored = ls_model_predict(with->model, with->data, &predictions, NULL) == LS_OK;
    const float logit = scored ? *ls_predictions_logits(predictions, 0) : NAN;
    ls_predictions_destroy(predictions);
    return logit;
}

static void *keep_scoring(void *context)
{
    scoring *with = context;
    while (!with->done)
        (void)first_logit(with);
    return NULL;
}

TEST(a_child_scores_though_another_thread_was_scoring_at_the_fork)
{
    ls_data *data = sample_rows(0, SAMPLE_ROWS), *row = sample_rows(0, 1);
    ls_model *model = train_in_memory(options(), data, NULL);
    scoring with = {.model = model, .data = row};
    const float wanted = first_logit(&with);
    pthread_t thread = 0;
#ifdef __SANITIZE_ADDRESS__
    with.done = true; /* this sanitizer's own malloc may be locked in a child */
#endif
    REQUIRE(pthread_create(&thread, NULL, keep_scoring, &with) == 0);
    size_t failures = 0;
    for (size_t i = 0; i < 100; i += sweep_stride()) {
        const pid_t child = fork();
        if (child == 0) {
            (void)alarm(60);
            _exit(first_logit(&with) != wanted);
        }
        int status = -1;
        failures += child < 0 || waitpid(child, &status, 0) != child || status != 0;
    }
    with.done = true;
    REQUIRE(pthread_join(thread, NULL) == 0);
    assert_int_equal(failures, 0);
    ls_model_destroy(model);
    ls_data_destroy(row);
    ls_data_destroy(data);
}

/* The child keeps its copies of the descriptors until the pipe is closed. */
static void fork_at_start(void *context, const ls_report *event)
{
    const int *ends = context;
    if (strcmp(ls_report_text(event, "event"), "start") != 0 || fork() != 0) return;
    (void)close(ends[1]);
    _exit((int)read(ends[0], &(char){0}, 1));
}

TEST(a_child_does_not_keep_a_model_directory_locked)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    ls_settings *settings = options();
    ls_settings_set(settings, "model_dir", scratch_path("locked"));
    ls_estimator *estimator = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    ls_estimator_listen(estimator, fork_at_start, ends);
    OK(ls_estimator_train(estimator, data, NULL, NULL, &err));
    ls_estimator_destroy(estimator);
    const ls_status again = train_sample(settings, scratch_path("locked"), data, NULL);
    (void)close(ends[0]);
    (void)close(ends[1]);
    assert_true(wait(NULL) > 0);
    OK(again);
    ls_data_destroy(data);
}

RUN_TESTS(CASE(the_bytes_of_a_model_from_memory_are_those_that_a_directory_exports),
          CASE(a_view_has_settings_of_its_own_and_its_predictions_come_as_arrow),
          CASE(a_child_scores_though_another_thread_was_scoring_at_the_fork),
          CASE(a_child_does_not_keep_a_model_directory_locked))
