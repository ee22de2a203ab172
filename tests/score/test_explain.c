/* Explanations are the Shapley values that predicting every mix of a row and the background gives.
 * Where no more than two columns interact, a permutation and its reverse find them exactly. */
#include "score/background.h"
#include "score/model.h"
#include "support/sample.h"

enum { ROWS = 130, COLUMNS = 4, SUBSETS = 1 << COLUMNS, MIXES = SUBSETS * LS_BACKGROUND_ROWS };

static const char *const names[COLUMNS] = {"x", "z", "c", "tags"};

typedef struct cells {
    double numbers[2][MIXES];
    const char *texts[2][MIXES];
} cells;

static void copy_row(size_t row, size_t place, cells *to)
{
    static const char *const words[] = {"a", "b", "c", "d"}, *const lists[] = {"p", "p|q", "q|r|s"};
    to->numbers[0][place] = (double)(row * 37 % 101) / 10;
    to->numbers[1][place] = (double)(row * 11 % 53);
    to->texts[0][place] = words[row % 4];
    to->texts[1][place] = lists[row % 7 % 3];
}

static ls_data *data_of(const cells *from, size_t rows)
{
    ls_data *data = ls_data_create();
    for (size_t i = 0; i < 2; i++) {
        ls_data_add_doubles(data, names[i], from->numbers[i], rows, 1);
        ls_data_add_text(data, names[2 + i], from->texts[i], rows, 1);
    }
    return data;
}

static ls_data *some_rows(size_t first, size_t count)
{
    cells *all = scratch_memory(1, sizeof *all);
    double labels[ROWS];
    for (size_t i = 0, row = first; i < count; i++, row++) {
        copy_row(row, i, all);
        labels[i] = (double)((row * 37 % 101 > 50) + (row % 4 == 1 && row % 7 % 3 == 2));
    }
    ls_data *data = data_of(all, count);
    ls_data_add_doubles(data, "y", labels, count, 1);
    return data;
}

/* Destroys the settings. */
static ls_model *trained(ls_settings *settings, ls_model_fn *model_fn)
{
    ls_data *data = some_rows(0, ROWS);
    ls_settings_set(settings, "label", "y");
    ls_settings_set(settings, "list_separator", "|");
    ls_settings_set(settings, "steps", "40");
    ls_settings_set(settings, "learning_rate", "0.02");
    ls_estimator *estimator = NULL;
    ls_model *model = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    if (model_fn) ls_estimator_set_model_fn(estimator, model_fn, NULL);
    OK(ls_estimator_train(estimator, data, NULL, NULL, &err));
    OK(ls_estimator_model(estimator, NULL, &model, &err));
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
    return model;
}

static ls_predictions *explained(const ls_model *model, const char *threads, size_t first,
                                 size_t count)
{
    ls_settings *settings = SETTINGS("explain=true", threads);
    ls_data *data = some_rows(first, count);
    ls_model *explainer = NULL;
    ls_predictions *result = NULL;
    OK(ls_model_configure(model, settings, &explainer, &err));
    OK(ls_model_predict(explainer, data, &result, &err));
    ls_model_destroy(explainer);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
    return result;
}

static double output_at(const ls_predictions *result, size_t row, size_t logit)
{
    const double *quantities = ls_predictions_quantities(result, row);
    return quantities ? quantities[0] : (double)ls_predictions_logits(result, row)[logit];
}

/* For each set of columns, the mean output where only those are the row's. */
static void score_subsets(const ls_model *model, size_t row, size_t logit, double *means)
{
    ls_table background;
    OK(ls_make_background(&model->spec.features, &background, &err));
    cells *mixes = scratch_memory(1, sizeof *mixes);
    for (size_t mix = 0; mix < MIXES; mix++) {
        copy_row(row, mix, mixes);
        for (size_t i = 0; i < COLUMNS; i++) {
            const ls_column *typical = ls_table_find(&background, names[i]);
            if (mix % SUBSETS >> i & 1) continue;
            if (i < 2)
                mixes->numbers[i][mix] = ls_number_at(typical, mix / SUBSETS);
            else
                mixes->texts[i - 2][mix] = ls_text_at(typical, mix / SUBSETS).bytes;
        }
    }
    ls_data *data = data_of(mixes, MIXES);
    ls_predictions *result = NULL;
    OK(ls_model_predict(model, data, &result, &err));
    for (size_t mix = 0; mix < MIXES; mix++)
        means[mix % SUBSETS] += output_at(result, mix, logit) / LS_BACKGROUND_ROWS;
    ls_predictions_destroy(result);
    ls_data_destroy(data);
    ls_table_release(&background);
}

static double shapley_value(const double *means, const char *name)
{
    static const double by_size[COLUMNS] = {1.0 / 4, 1.0 / 12, 1.0 / 12, 1.0 / 4};
    unsigned column = 0;
    while (column + 1 < COLUMNS && strcmp(names[column], name) != 0)
        column++;
    double value = 0;
    for (unsigned others = 0; others < SUBSETS; others++)
        if (!(others >> column & 1))
            value += by_size[__builtin_popcount(others)] *
                     (means[others | 1U << column] - means[others]);
    return value;
}

/* Destroys the model. */
static void expect_shapley_values(ls_model *model, double tolerance)
{
    ls_predictions *result = explained(model, "threads=3", 0, 24);
    assert_int_equal(ls_predictions_input_count(result), COLUMNS);
    assert_int_equal(ls_predictions_explained_count(result), 1);
    double largest = 0;
    for (size_t row = 0; row < ls_predictions_rows(result); row += 3) {
        const size_t logits = ls_predictions_logit_count(result),
                     logit = logits > 1
                                 ? ls_most_likely_class(ls_predictions_logits(result, row), logits)
                                 : 0;
        double means[SUBSETS] = {0}, sum = ls_predictions_baseline(result, row, 0);
        score_subsets(model, row, logit, means);
        CLOSE(sum, means[0], 1e-6);
        const double *contributions = ls_predictions_contributions(result, row, 0);
        for (size_t i = 0; i < COLUMNS; i++) {
            CLOSE(contributions[i], shapley_value(means, ls_predictions_input_name(result, i)),
                  tolerance);
            sum += contributions[i];
            largest = fmax(largest, fabs(contributions[i]));
        }
        CLOSE(sum, output_at(result, row, logit), 1e-6);
    }
    REQUIRE(largest > 0.3);
    ls_predictions_destroy(result);
    ls_model_destroy(model);
}

TEST(are_exact_for_a_linear_model)
{
    expect_shapley_values(
        trained(SETTINGS("model=linear", "optimizer=adam", "task=regression"), NULL), 1e-5);
    expect_shapley_values(trained(SETTINGS("model=linear", "optimizer=adam"), NULL), 1e-5);
}

#define NUMBERS                                             \
    "{\"type\":\"numeric\",\"key\":\"x\",\"deviation\":5}," \
    "{\"type\":\"numeric\",\"key\":\"z\",\"deviation\":30},"
#define TAGS                                                         \
    "{\"type\":\"vocabulary\",\"key\":\"tags\",\"separator\":\"|\"," \
    "\"vocabulary\":[\"p\",\"q\",\"r\",\"s\"]}"
#define BUCKETS(key, at) "{\"type\":\"bucketized\",\"key\":\"" #key "\",\"boundaries\":[" #at "]}"
#define CROSS(keys) "{\"type\":\"crossed\",\"num_buckets\":50,\"keys\":[" keys "]}"

/* Every row has z in one bucket, so only two keys of each cross interact. */
TEST(share_a_cross_among_its_keys)
{
    static const char *const columns[] = {
        "[" NUMBERS CROSS("\"c\"," TAGS) "]",
        "[" NUMBERS TAGS "," CROSS("\"c\"," BUCKETS(x, 3) "," BUCKETS(x, 5)) "]",
        "[" NUMBERS TAGS "," CROSS("\"c\"," BUCKETS(z, 99) "," BUCKETS(x, 5)) "]"};
    for (size_t i = 0; i < LS_COUNT(columns); i++) {
        ls_settings *settings = SETTINGS("model=linear", "optimizer=adam");
        ls_settings_set(settings, "linear_columns", columns[i]);
        expect_shapley_values(trained(settings, NULL), 1e-5);
    }
}

TEST(are_close_for_a_network)
{
    expect_shapley_values(trained(SETTINGS("hidden_units=40,5", "ensemble=2"), NULL), 0.04);
    expect_shapley_values(
        trained(SETTINGS("model=wide-deep", "hidden_units=6", "task=regression"), NULL), 0.01);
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

TEST(serve_a_model_with_no_first_layer_to_share)
{
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "dnn_columns",
                    "[" NUMBERS "{\"type\":\"embedding\",\"dimension\":3,\"of\":" TAGS "},"
                    "{\"type\":\"indicator\",\"of\":"
                    "{\"type\":\"hash\",\"key\":\"c\",\"num_buckets\":9}}]");
    expect_shapley_values(trained(settings, tangled), 1e-5);
}

TEST(have_the_same_bits_alone_as_among_others)
{
    ls_model *model = trained(SETTINGS("hidden_units=40,5"), NULL);
    ls_predictions *all = explained(model, "threads=3", 0, ROWS);
    for (size_t row = 0; row < ROWS; row += 43) {
        ls_predictions *alone = explained(model, "threads=1", row, 1);
        assert_memory_equal(ls_predictions_contributions(alone, 0, 0),
                            ls_predictions_contributions(all, row, 0), COLUMNS * sizeof(double));
        ls_predictions_destroy(alone);
    }
    assert_null(ls_predictions_contributions(all, ROWS, 0));
    assert_null(ls_predictions_contributions(all, 0, 1));
    assert_null(ls_predictions_input_name(all, COLUMNS));
    REQUIRE(isnan(ls_predictions_baseline(all, ROWS, 0)));
    ls_predictions_destroy(all);
    ls_model_destroy(model);
}

RUN_TESTS(CASE(are_exact_for_a_linear_model), CASE(share_a_cross_among_its_keys),
          CASE(are_close_for_a_network), CASE(serve_a_model_with_no_first_layer_to_share),
          CASE(have_the_same_bits_alone_as_among_others))
