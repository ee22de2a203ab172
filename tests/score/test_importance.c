/* Importance is what evaluating data with one column shuffled would show, for any kind of model. */
#include "base/math/permutation.h"
#include "support/sample.h"

enum { ROWS = 130, ROUNDS = 10 };

static const char *const names[] = {"x", "z", "c", "tags"};

/* With that column's rows in that round's order, unless it is none of them. */
static ls_data *rows_with_shuffled(size_t column, size_t round)
{
    static const char *const words[] = {"a", "b", "c", "d"}, *const lists[] = {"p", "p|q", "q|r|s"};
    const ls_permutation order =
        ls_permutation_draw(ls_random_key_for(0, LS_FOR_IMPORTANCE, 0), round, ROWS);
    double numbers[2][ROWS], weights[ROWS], labels[ROWS];
    const char *texts[2][ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        size_t from[] = {row, row, row, row, row};
        from[column] = ls_permutation_at(&order, row);
        numbers[0][row] = (double)(from[0] * 37 % 101) / 10;
        numbers[1][row] = (double)(from[1] * 11 % 53);
        texts[0][row] = words[from[2] % 4];
        texts[1][row] = lists[from[3] % 7 % 3];
        weights[row] = (double)(1 + row % 3);
        labels[row] = (double)((row * 37 % 101 > 50) + (row % 4 == 1) + (row % 7 % 3 == 2));
    }
    ls_data *data = ls_data_create();
    for (size_t i = 0; i < 2; i++) {
        ls_data_add_doubles(data, names[i], numbers[i], ROWS, 1);
        ls_data_add_text(data, names[2 + i], texts[i], ROWS, 1);
    }
    ls_data_add_doubles(data, "w", weights, ROWS, 1);
    ls_data_add_doubles(data, "y", labels, ROWS, 1);
    return data;
}

static double loss_with_shuffled(const ls_model *model, size_t column, size_t round)
{
    ls_data *data = rows_with_shuffled(column, round);
    ls_report *report = NULL;
    OK(ls_model_evaluate(model, data, &report, &err));
    const double loss = ls_report_number(report, "loss");
    ls_report_destroy(report);
    ls_data_destroy(data);
    return loss;
}

static void expect_definition(ls_settings *settings, ls_model_fn *model_fn)
{
    ls_data *data = rows_with_shuffled(LS_COUNT(names), 0);
    ls_settings_set(settings, "label", "y");
    ls_settings_set(settings, "list_separator", "|");
    ls_settings_set(settings, "steps", "30");
    ls_settings_set(settings, "learning_rate", "0.02");
    ls_settings_set(settings, "model_dir", scratch_path("model"));
    ls_estimator *estimator = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    if (model_fn) ls_estimator_set_model_fn(estimator, model_fn, NULL);
    OK(ls_estimator_train(estimator, data, NULL, NULL, &err));
    ls_settings *ranking = SETTINGS("importance=true", "threads=3");
    ls_model *model = NULL, *ranker = NULL;
    ls_report *report = NULL;
    OK(ls_estimator_model(estimator, NULL, &model, &err));
    OK(ls_model_configure(model, ranking, &ranker, &err));
    OK(ls_model_evaluate(ranker, data, &report, &err));
    const ls_report *list = ls_report_get(report, "importance");
    assert_int_equal(ls_report_count(list), LS_COUNT(names));
    REQUIRE(ls_report_number(ls_report_at(list, 0), "loss_increase") > 1e-3);
    for (size_t i = 0; i < LS_COUNT(names); i++) {
        size_t column = 0;
        while (strcmp(names[column], ls_report_text(ls_report_at(list, i), "column")) != 0)
            column++;
        double rise = -ls_report_number(report, "loss");
        for (size_t round = 0; round < ROUNDS; round++)
            rise += loss_with_shuffled(model, column, round) / ROUNDS;
        REQUIRE(fabs(ls_report_number(ls_report_at(list, i), "loss_increase") - rise) < 1e-6);
    }
    ls_report_destroy(report);
    ls_model_destroy(ranker);
    ls_model_destroy(model);
    ls_estimator_destroy(estimator);
    ls_settings_destroy(ranking);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
    remove_tree(scratch_path("model"));
}

TEST(of_canned_models)
{
    expect_definition(SETTINGS("hidden_units=40,5", "ensemble=2", "weight=w"), NULL);
    expect_definition(SETTINGS("model=linear", "task=regression", "weight=w"), NULL);
}

#define WORDS "{\"type\":\"hash\",\"key\":\"c\",\"num_buckets\":9}"
#define TAGS "{\"type\":\"hash\",\"key\":\"tags\",\"num_buckets\":7,\"separator\":\"|\"}"

static ls_settings *with_columns(ls_settings *settings)
{
    ls_settings_set(settings, "ignore", "w");
    ls_settings_set(settings, "dnn_columns",
                    "[{\"type\":\"numeric\",\"key\":\"x\",\"deviation\":5},"
                    "{\"type\":\"numeric\",\"key\":\"z\",\"deviation\":30},"
                    "{\"type\":\"indicator\",\"of\":" WORDS "},"
                    "{\"type\":\"embedding\",\"dimension\":3,\"of\":" TAGS "}]");
    return settings;
}

TEST(of_crosses_whose_keys_are_shuffled_one_at_a_time)
{
    ls_settings *settings = with_columns(SETTINGS("model=wide-deep", "hidden_units=6"));
    ls_settings_set(settings, "linear_columns",
                    "[{\"type\":\"crossed\",\"num_buckets\":50,\"keys\":[\"c\","
                    "{\"type\":\"vocabulary\",\"key\":\"tags\",\"separator\":\"|\","
                    "\"vocabulary\":[\"p\",\"q\",\"r\",\"s\"]}]}]");
    expect_definition(settings, NULL);
}

/* Its columns meet in a product, and in ids whose weights come from another column. */
static ls_status tangled(void *context, ls_network *network, ls_error *why)
{
    (void)context;
    ls_graph *graph = ls_network_graph(network);
    ls_tensor *z = ls_network_feature(network, "z"), *ids = ls_network_ids(network, "c", NULL);
    ls_tensor *parts[2] = {ls_graph_indicator(graph, ids, z, 9)};
    ls_tensor *x = ls_network_feature(network, "x");
    parts[1] = ls_graph_multiply(graph, ls_network_feature(network, "tags"), x);
    ls_network_set_logits(network, ls_graph_dense(graph, ls_graph_concat(graph, parts, 2),
                                                  ls_network_logit_count(network)));
    return ls_graph_check(graph, why);
}

TEST(of_a_model_with_no_first_layer_to_share)
{
    expect_definition(with_columns(ls_settings_create()), tangled);
}

RUN_TESTS(CASE(of_canned_models), CASE(of_crosses_whose_keys_are_shuffled_one_at_a_time),
          CASE(of_a_model_with_no_first_layer_to_share))
