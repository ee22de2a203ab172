/* A model_fn walks the feature columns, looks a list up by position, and replaces a column. */
#include "support/stream.h"

static ls_status model_fn(void *context, ls_network *network, ls_error *why)
{
    (void)why;
    const char *list = context;
    assert_int_equal(ls_network_feature_count(network), 2);
    assert_string_equal(ls_network_feature_name(network, 0), "c_embedding");
    assert_string_equal(ls_network_feature_key(network, 0), "c");
    assert_true(ls_network_feature_is_embedding(network, 0));
    assert_false(ls_network_feature_is_embedding(network, 1));
    assert_true(!ls_network_feature_name(network, 2) && !ls_network_feature_key(network, 2) &&
                !ls_network_feature_is_embedding(network, 2));

    ls_graph *graph = ls_network_graph(network);
    ls_tensor *mask = NULL;
    ls_network_add_output(network, "before", ls_network_features(network));
    ls_tensor *items = ls_network_sequence(network, *list ? list : "c", 3, &mask);
    ls_network_add_output(network, "mask", mask);
    ls_network_set_feature(network, "c",
                           *list ? ls_graph_pool(graph, items, LS_POOL_SUM, mask) : mask);
    ls_network_set_feature(network, "x", ls_graph_negate(graph, ls_network_feature(network, "x")));
    ls_network_add_output(network, "after", ls_network_features(network));
    ls_network_set_logits(network, ls_graph_dense(graph, ls_network_features(network), 1));
    return LS_OK;
}

static ls_status train(char *list, const char **directory)
{
    ls_settings *settings = stream_job(SETTINGS("steps=2"), directory);
    ls_data *data = stream_in_memory(100);
    ls_estimator *estimator = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    ls_estimator_set_model_fn(estimator, model_fn, list);
    const ls_status status = ls_estimator_train(estimator, data, NULL, NULL, &err);
    ls_estimator_destroy(estimator);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
    return status;
}

TEST(a_sequence_comes_from_the_columns_own_table_and_may_replace_it)
{
    enum { ROWS = 100, WIDTH = 5 };
    const char *directory = NULL;
    OK(train((char[]){"c"}, &directory));
    ls_model *model = NULL;
    ls_predictions *predictions = NULL;
    ls_data *data = stream_in_memory(ROWS);
    OK(ls_model_load(directory, NULL, &model, &err));
    OK(ls_model_predict(model, data, &predictions, &err));
    for (size_t row = 0; row < ROWS; row++) {
        const float *before = ls_predictions_output(predictions, "before", row, NULL),
                    *after = ls_predictions_output(predictions, "after", row, NULL),
                    *mask = ls_predictions_output(predictions, "mask", row, NULL);
        assert_true(mask[0] == 1 && mask[2] == 0 && after[WIDTH] == -before[WIDTH]);
        for (size_t i = 0; i < WIDTH; i++)
            CLOSE((double)after[i], (double)(before[i] * (1 + mask[1])), 1e-6);
    }
    ls_predictions_destroy(predictions);
    ls_model_destroy(model);
    ls_data_destroy(data);
}

TEST(mistakes_are_named)
{
    REFUSED(train((char[]){"x"}, NULL), LS_INVALID_ARGUMENT, "'x' cannot be looked up by position");
    REFUSED(train((char[]){""}, NULL), LS_INVALID_ARGUMENT, "must have 5 columns, not 3");
    assert_int_equal(ls_network_feature_count(NULL), 0);
    assert_null(ls_network_sequence(NULL, "c", 3, NULL));
}

RUN_TESTS(CASE(a_sequence_comes_from_the_columns_own_table_and_may_replace_it),
          CASE(mistakes_are_named))
