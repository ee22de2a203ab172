/* Threads share one model, and a row's prediction does not depend on the rows beside it. */
#include <pthread.h>

#include "support/sample.h"

enum { CALLERS = 4 };

typedef struct caller {
    const ls_model *model;
    const ls_predictions *together;
    size_t first, agreed;
    pthread_t thread;
} caller;

static void *score_singly(void *context)
{
    caller *self = context;
    for (size_t row = self->first; row < SAMPLE_ROWS; row += CALLERS) {
        ls_data *data = sample_rows(row, 1);
        ls_predictions *alone = NULL;
        if (ls_model_predict(self->model, data, &alone, NULL) == LS_OK)
            self->agreed +=
                *ls_predictions_logits(alone, 0) == *ls_predictions_logits(self->together, row);
        ls_predictions_destroy(alone);
        ls_data_destroy(data);
    }
    return NULL;
}

TEST(rows_scored_singly_from_many_threads_equal_the_batch)
{
    const char *directory = scratch_path("model");
    ls_data *data = sample_rows(0, SAMPLE_ROWS);
    OK(train_sample(SETTINGS("hidden_units=20,9", "batch_norm=true", "epochs=3", "threads=3"),
                    directory, data, NULL));
    ls_model *model = NULL;
    ls_predictions *together = NULL;
    OK(ls_model_load(directory, NULL, &model, &err));
    remove_tree(directory);
    OK(ls_model_predict(model, data, &together, &err));

    caller callers[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        callers[i] = (caller){model, together, i};
        REQUIRE(pthread_create(&callers[i].thread, NULL, score_singly, &callers[i]) == 0);
    }
    for (size_t i = 0; i < CALLERS; i++) {
        REQUIRE(pthread_join(callers[i].thread, NULL) == 0);
        assert_int_equal(callers[i].agreed, SAMPLE_ROWS / CALLERS);
    }
    ls_predictions_destroy(together);
    ls_model_destroy(model);
    ls_data_destroy(data);
}

RUN_TESTS(CASE(rows_scored_singly_from_many_threads_equal_the_batch))
