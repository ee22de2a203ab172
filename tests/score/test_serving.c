/* An exported model at work: rows one at a time, from many threads, with no files left. The linker
 * sends the library's calls to the system through the counters below. */
#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/sample.h"

enum { CALLERS = 4, CALLS = 10000, LIST_ROWS = 300 };

static atomic_long live_blocks, system_calls;
static _Thread_local long until_failure; /* that allocation fails; 0 for none */

static bool fails(void)
{
    return until_failure > 0 && --until_failure == 0;
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    return fails() ? NULL : counted(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
    if (fails()) return NULL;
    return block ? __real_realloc(block, size) : counted(__real_realloc(block, size));
}

WRAP(int, posix_memalign, void **out, size_t alignment, size_t size)
{
    const int status = fails() ? 1 : __real_posix_memalign(out, alignment, size);
    live_blocks += status == 0;
    return status;
}

WRAP(void, free, void *block)
{
    live_blocks -= block != NULL;
    __real_free(block);
}

WRAP(int, open, const char *path, int flags, mode_t mode)
{
    system_calls++;
    return __real_open(path, flags, mode);
}

WRAP(ssize_t, read, int descriptor, void *bytes, size_t size)
{
    system_calls++;
    return __real_read(descriptor, bytes, size);
}

WRAP(void *, mmap, void *at, size_t size, int access, int flags, int descriptor, off_t offset)
{
    system_calls++;
    return __real_mmap(at, size, access, flags, descriptor, offset);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *),
     void *context)
{
    system_calls++;
    return __real_pthread_create(thread, how, run, context);
}
// NOLINTEND(bugprone-reserved-identifier)

/* Trains, and gives the checkpoint's predictions and the export's model, with every file gone. */
static ls_model *train_and_export(ls_settings *settings, const ls_data *data, ls_predictions **all)
{
    const char *directory = scratch_path("model"), *file = scratch_path("model.safetensors");
    OK(train_sample(settings, directory, data, NULL));
    ls_model *model = NULL;
    OK(ls_model_load(directory, NULL, &model, &err));
    OK(ls_model_predict(model, data, all, &err));
    OK(ls_model_export(model, file, NULL, NULL, &err));
    ls_model_destroy(model);
    remove_tree(directory);
    const long before = system_calls;
    OK(ls_model_load(file, NULL, &model, &err));
    REQUIRE(system_calls > before && unlink(file) == 0);
    return model;
}

static bool same_bits(const void *a, const void *b, size_t floats)
{
    return memcmp(a, b, floats * sizeof(float)) == 0;
}

/* Scores the data, which it destroys, and compares its bits with those of `all` from `first` on. */
static bool agrees(const ls_model *model, ls_data *data, const ls_predictions *all, size_t first)
{
    ls_predictions *some = NULL;
    bool same = ls_model_predict(model, data, &some, NULL) == LS_OK;
    for (size_t row = 0; row < ls_predictions_rows(some); row++)
        same &=
            same_bits(ls_predictions_logits(some, row), ls_predictions_logits(all, first + row),
                      1) &&
            same_bits(ls_predictions_values(some, row), ls_predictions_values(all, first + row), 2);
    ls_predictions_destroy(some);
    ls_data_destroy(data);
    return same;
}

typedef struct caller {
    const ls_model *model;
    const ls_predictions *all;
    size_t first, agreed;
    pthread_t thread;
} caller;

static void *score_singly(void *context)
{
    caller *self = context;
    for (size_t call = self->first; call < CALLS; call += CALLERS)
        self->agreed +=
            agrees(self->model, sample_rows(call % SAMPLE_ROWS, 1), self->all, call % SAMPLE_ROWS);
    return NULL;
}

TEST(one_row_calls_from_four_threads_read_no_file_and_keep_no_memory)
{
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    ls_predictions *all = NULL;
    ls_model *model = train_and_export(
        SETTINGS("hidden_units=20,9", "batch_norm=true", "epochs=2", "average_weights=true"), data,
        &all);
    const long blocks = live_blocks, calls = system_calls;
    REQUIRE(agrees(model, sample_rows(0, 1), all, 0));
    const long blocks_of_a_plan = live_blocks - blocks;
    REQUIRE(blocks_of_a_plan > 0);

    caller callers[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        callers[i] = (caller){model, all, i};
        REQUIRE(pthread_create(&callers[i].thread, NULL, score_singly, &callers[i]) == 0);
    }
    for (size_t i = 0; i < CALLERS; i++) {
        REQUIRE(pthread_join(callers[i].thread, NULL) == 0);
        assert_int_equal(callers[i].agreed, CALLS / CALLERS);
    }
    assert_int_equal(system_calls - calls, CALLERS); /* this test's own threads */
    /* A plan for each caller, whose count of blocks varies a little with where they land. */
    REQUIRE(live_blocks - blocks <= blocks_of_a_plan * 2 * CALLERS);

    for (size_t count = 1; count <= SAMPLE_ROWS; count += 47)
        REQUIRE(agrees(model, sample_rows(SAMPLE_ROWS - count, count), all, SAMPLE_ROWS - count));
    ls_model_destroy(model);
    ls_predictions_destroy(all);
    ls_data_destroy(data);
}

TEST(large_calls_use_the_cached_plans_too)
{
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    ls_predictions *all = NULL;
    ls_model *model = train_and_export(SETTINGS("hidden_units=20,9", "epochs=1"), data, &all);
    long blocks = live_blocks;
    REQUIRE(agrees(model, sample_rows(0, SAMPLE_ROWS), all, 0));
    REQUIRE(live_blocks > blocks);
    blocks = live_blocks;
    const long calls = system_calls;
    REQUIRE(agrees(model, sample_rows(3, 1), all, 3) && agrees(model, sample_rows(3, 256), all, 3));
    assert_int_equal(system_calls, calls);
    REQUIRE(agrees(model, sample_rows(0, SAMPLE_ROWS), all, 0));
    assert_int_equal(live_blocks, blocks);
    ls_model_destroy(model);
    ls_predictions_destroy(all);
    ls_data_destroy(data);
}

/* Lists of 0 to 6 tags with their weights, and now and then one of 100. */
static ls_data *list_rows(size_t first, size_t count)
{
    static char cells[2][LIST_ROWS][512];
    const char *tags[LIST_ROWS], *weights[LIST_ROWS], *labels[LIST_ROWS];
    for (size_t i = 0, row = first; i < count; i++, row++) {
        char *tag = cells[0][row], *weight = cells[1][row];
        tags[i] = tag;
        weights[i] = weight;
        labels[i] = row % 3 ? "yes" : "no";
        for (size_t n = 0; n < (row % 50 == 20 ? 100 : row % 7); n++) {
            tag += snprintf(tag, 5, "%st%zu", n ? "|" : "", (row + n) % 9);
            weight += snprintf(weight, 5, "%s%zu", n ? "|" : "", 1 + n % 3);
        }
    }
    ls_data *data = ls_data_create();
    ls_data_add_text(data, "tags", tags, count, 1);
    ls_data_add_text(data, "w", weights, count, 1);
    ls_data_add_text(data, "y", labels, count, 1);
    return data;
}

#define TAGS "{\"type\":\"hash\",\"key\":\"tags\",\"num_buckets\":7,\"separator\":\"|\"}"
#define WEIGHTED "{\"type\":\"weighted\",\"weight_feature_key\":\"w\",\"of\":" TAGS "}"

static ls_settings *list_job(void)
{
    ls_settings *settings = SETTINGS("hidden_units=5", "epochs=2");
    ls_settings_set(settings, "dnn_columns",
                    "[{\"type\":\"embedding\",\"dimension\":3,\"of\":" TAGS "},"
                    "{\"type\":\"embedding\",\"dimension\":3,\"combiner\":\"sqrtn\","
                    "\"max_norm\":0.5,\"of\":" WEIGHTED "},"
                    "{\"type\":\"indicator\",\"of\":" WEIGHTED "}]");
    return settings;
}

TEST(lists_of_any_length_score_the_same_alone)
{
    ls_data *data = list_rows(0, LIST_ROWS);
    ls_predictions *all = NULL;
    ls_model *model = train_and_export(list_job(), data, &all);
    for (size_t row = 0; row < LIST_ROWS; row++)
        REQUIRE(agrees(model, list_rows(row, 1), all, row));
    const long blocks = live_blocks;
    for (size_t row = 0; row + 60 < LIST_ROWS; row += 7)
        REQUIRE(agrees(model, list_rows(row, 1 + row % 60), all, row));
    assert_int_equal(live_blocks, blocks);
    ls_model_destroy(model);
    ls_predictions_destroy(all);
    ls_data_destroy(data);
}

TEST(a_call_that_runs_out_of_memory_leaves_the_model_sound)
{
    ls_data *data = list_rows(0, LIST_ROWS), *row = list_rows(5, 1);
    ls_predictions *all = NULL;
    ls_model *model = train_and_export(list_job(), data, &all);
    long failures = 0;
    for (ls_status status = LS_OUT_OF_MEMORY; status != LS_OK; failures++) {
        ls_predictions *one = NULL;
        REQUIRE(agrees(model, list_rows(1, 1), all, 1));
        until_failure = failures + 1;
        status = ls_model_predict(model, row, &one, &err);
        until_failure = 0;
        REQUIRE(status == (one ? LS_OK : LS_OUT_OF_MEMORY));
        ls_predictions_destroy(one);
    }
    REQUIRE(failures > 10 && agrees(model, row, all, 5));
    ls_model_destroy(model);
    ls_predictions_destroy(all);
    ls_data_destroy(data);
}

TEST(an_export_that_runs_out_of_memory_leaves_no_file)
{
    ls_data *data = list_rows(0, LIST_ROWS);
    ls_predictions *all = NULL;
    ls_model *model = train_and_export(list_job(), data, &all);
    const char *const paths[] = {scratch_path("faulty.safetensors"), scratch_path("faulty.onnx")};
    for (size_t i = 0; i < LS_COUNT(paths); i++) {
        ls_status status = LS_OUT_OF_MEMORY;
        for (long failures = 0; status == LS_OUT_OF_MEMORY; failures++) {
            REQUIRE(access(paths[i], F_OK) != 0);
            until_failure = failures + 1;
            status = ls_model_export(model, paths[i], NULL, NULL, &err);
            until_failure = 0;
        }
        if (i == 0 || !strstr(err.message, "this build cannot write ONNX")) OK(status);
    }
    ls_model_destroy(model);
    ls_predictions_destroy(all);
    ls_data_destroy(data);
}

static long blocks_kept_by_training(const char *epochs)
{
    const long before = live_blocks;
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    ls_settings *settings = SETTINGS("label=y", "hidden_units=8", "validation=0.2", epochs);
    ls_estimator *estimator = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    OK(ls_estimator_train(estimator, data, NULL, NULL, &err));
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
    return live_blocks - before;
}

TEST(a_validation_keeps_no_memory)
{
    json_set_alloc_funcs(malloc, free);        /* the library frees the text that Jansson writes */
    (void)blocks_kept_by_training("epochs=1"); /* the process sets some things up once */
    const long by_one = blocks_kept_by_training("epochs=1"),
               by_four = blocks_kept_by_training("epochs=4");
    json_set_alloc_funcs(__real_malloc, __real_free);
    assert_int_equal(by_four, by_one);
}

RUN_TESTS(CASE(a_validation_keeps_no_memory),
          CASE(one_row_calls_from_four_threads_read_no_file_and_keep_no_memory),
          CASE(large_calls_use_the_cached_plans_too),
          CASE(lists_of_any_length_score_the_same_alone),
          CASE(a_call_that_runs_out_of_memory_leaves_the_model_sound),
          CASE(an_export_that_runs_out_of_memory_leaves_no_file))
