/* A custom model runs from its file as it does by its model_fn, and its graph is checked. */
#include <stdlib.h>

#include "fuzz/targets.h"
#include "store/safetensors.h"
#include "support/random_model.h"
#include "support/stream.h"

typedef enum twist { PLAIN, ENSEMBLE, OWN_LOSS, ONE_ID, BY_WIDTH, ENORMOUS } twist;

static ls_tensor *dense(ls_graph *graph, const char *name, ls_tensor *x, size_t units)
{
    ls_graph_enter(graph, "%s", name);
    x = ls_graph_dense(graph, x, units);
    ls_graph_leave(graph);
    return x;
}

static ls_status model_fn(void *context, ls_network *network, ls_error *why)
{
    (void)why;
    const twist with = *(twist *)context;
    ls_graph *graph = ls_network_graph(network);
    size_t count = 0;
    ls_tensor *ids = ls_network_ids(network, "c", &count);
    ls_tensor *table =
        ls_graph_variable(graph, "table", LS_VARIABLE_TABLE, count, 3, LS_INITIAL_UNIFORM, 1);
    ls_tensor *parts[4] = {dense(graph, "first", ls_network_features(network), 5)};
    parts[1] = ls_graph_combine(graph, table, ids, NULL, LS_COMBINE_SQRTN, 0);
    parts[2] = ls_graph_combine(graph, table, ids, NULL, LS_COMBINE_MEAN, 0.5F);
    parts[3] = with == ONE_ID
                   ? ls_graph_indicator(graph, ids, ls_graph_slice(graph, parts[0], 0, 1), count)
                   : ls_graph_indicator(graph, ids, NULL, count);
    if (with == ONE_ID) parts[3] = ls_graph_stop_gradient(graph, parts[3]);
    ls_tensor *x = ls_graph_dropout(graph, ls_graph_concat(graph, parts, 4), 0.1F);
    x = ls_graph_tanh(graph, ls_graph_batch_norm(graph, x, 0));
    if (with == BY_WIDTH)
        x = ls_graph_divide(graph, x, ls_graph_constant(graph, (float)ls_tensor_columns(ids)));
    ls_network_add_output(network, "hidden", x);
    ls_network_add_output(network, "mean", ls_graph_batch_mean(graph, x));
    for (int i = 0; with == ENORMOUS && i < 4 && !ls_network_is_training(network); i++)
        ls_network_add_output(network, &"abcd"[i], ls_graph_indicator(graph, ids, NULL, 1 << 24));
    ls_tensor *logits = dense(graph, "last", x, 1);
    (with == ENSEMBLE ? ls_network_add_member : ls_network_set_logits)(network, logits);
    if (with == ENSEMBLE) ls_network_add_member(network, dense(graph, "other", x, 1));
    ls_tensor *miss = ls_graph_subtract(graph, logits, ls_network_label(network));
    if (with == OWN_LOSS) ls_network_set_losses(network, ls_graph_multiply(graph, miss, miss));
    return LS_OK;
}

/* "x", "y", and `width` of the ids "c", some of them absent. */
static ls_data *rows_of(size_t count, size_t width)
{
    float *x = scratch_memory(count, sizeof *x), *y = scratch_memory(count, sizeof *y),
          *c = scratch_memory(count * width, sizeof *c);
    dice from = {5, 0};
    for (size_t i = 0; i < count; i++) {
        x[i] = roll_float(&from);
        y[i] = x[i] > 0 ? 1 : 0;
    }
    for (size_t i = 0; i < count * width; i++)
        c[i] = (float)roll(&from, 10) - (width > 1 ? 1.0F : 0.0F);
    ls_data *data = ls_data_create();
    ls_data_add_floats(data, "x", x, count, 1);
    ls_data_add_floats(data, "y", y, count, 1);
    ls_data_add_floats(data, "c", c, count, width);
    return data;
}

#define COLUMNS(more)                                                                             \
    "dnn_columns=[{\"type\": \"numeric\", \"key\": \"x\"}, {\"type\": \"embedding\", "            \
    "\"dimension\": 2, \"of\": {\"type\": \"identity\", \"key\": \"c\", \"num_buckets\": 10" more \
    "}}]"

static void note_warning(void *message, const ls_report *event)
{
    if (ls_report_number(event, "lacks_graph") == 1)
        ls_error_set(message, LS_UNSUPPORTED, "%s", ls_report_text(event, "message"));
}

static ls_error warning;

/* Gives the model directory, and destroys the settings. */
static const char *train(twist with, ls_settings *settings)
{
    const char *directory = fresh_path();
    ls_settings_set(settings, "model_dir", directory);
    ls_settings_set(settings, "label", "y");
    ls_settings_set(settings, "epochs", "1");
    ls_settings_set(settings, "save_summary_steps", "0");
    ls_data *data = rows_of(200, 1);
    ls_estimator *estimator = NULL;
    warning = (ls_error){0};
    OK(ls_estimator_create(settings, &estimator, &err));
    ls_estimator_set_model_fn(estimator, model_fn, &with);
    ls_estimator_listen(estimator, note_warning, &warning);
    OK(ls_estimator_train(estimator, data, NULL, NULL, &err));
    ls_estimator_destroy(estimator);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
    return directory;
}

/* All that the model says of these rows, as bytes. The caller releases them. */
static ls_buffer answers_of(const ls_model *model, size_t width)
{
    ls_data *data = rows_of(9, width);
    ls_buffer all = {0};
    FILE *text = open_memstream((char **)&all.data, &all.size);
    ls_report *metrics = NULL;
    void *exported = NULL;
    size_t size = 0;
    OK(ls_model_write_predictions(model, data, LS_WITH_LOGITS, text, "memory", NULL, &err));
    OK(ls_model_evaluate(model, data, &metrics, &err));
    OK(ls_model_to_bytes(model, &exported, &size, &err));
    REQUIRE(json_dumpf((const json_t *)metrics, text, 0) == 0 &&
            fwrite(exported, 1, size, text) == size && fclose(text) == 0);
    free(exported);
    ls_report_destroy(metrics);
    ls_data_destroy(data);
    return all;
}

static void check_same_answers(twist with, ls_settings *settings, size_t widest)
{
    const char *directory = train(with, settings);
    OK(ls_error_pass(&err, &warning));
    ls_settings *scoring = SETTINGS("threads=1", widest == 1 ? "explain=true" : "importance=true");
    for (size_t width = 1; width <= widest; width = 3 * width - 1) {
        ls_model *by_code = NULL, *by_graph = NULL;
        OK(ls_model_load_own(directory, scoring, model_fn, &with, &by_code, &err));
        OK(ls_model_load(directory, scoring, &by_graph, &err));
        ls_buffer wanted = answers_of(by_code, width), got = answers_of(by_graph, width);
        assert_int_equal(got.size, wanted.size);
        assert_memory_equal(got.data, wanted.data, got.size);
        assert_true(strstr(got.data, ",output_hidden_0,") && !strstr(got.data, "output_mean"));
        free(wanted.data);
        free(got.data);
        ls_model_destroy(by_code);
        ls_model_destroy(by_graph);
    }
    ls_settings_destroy(scoring);
}

TEST(it_gives_the_bits_of_its_model_fn_for_lists_of_any_width)
{
    check_same_answers(PLAIN, SETTINGS(COLUMNS("")), 200);
    check_same_answers(OWN_LOSS, SETTINGS(COLUMNS(", \"shape\": 3"), "average_weights=true"), 5);
}

TEST(so_do_folds_and_ensembles)
{
    check_same_answers(ENSEMBLE, SETTINGS("categorical=c", "folds=3"), 1);
    check_same_answers(OWN_LOSS, SETTINGS("categorical=c", "folds=2"), 1);
}

static ls_status predict(const char *path, size_t width)
{
    ls_model *model = NULL;
    ls_predictions *predictions = NULL;
    ls_data *data = rows_of(3, width);
    ls_status status = ls_model_load(path, NULL, &model, &err);
    if (status == LS_OK) status = ls_model_predict(model, data, &predictions, &err);
    ls_predictions_destroy(predictions);
    ls_model_destroy(model);
    ls_data_destroy(data);
    return status;
}

TEST(a_graph_for_one_id_refuses_lists)
{
    const char *directory = train(ONE_ID, SETTINGS(COLUMNS("")));
    OK(predict(directory, 1));
    REFUSED(predict(directory, 2), LS_BAD_DATA, "column 'c' holds lists");
}

TEST(a_model_that_no_graph_stands_for_says_so_before_it_trains)
{
    const char *directory = train(BY_WIDTH, SETTINGS(COLUMNS(", \"shape\": 2")));
    REFUSED(ls_error_pass(&err, &warning), LS_UNSUPPORTED, "for each length of a list");
    REFUSED(predict(directory, 2), LS_UNSUPPORTED, "ls_model_load_own");
    (void)train(ENORMOUS, SETTINGS(COLUMNS("")));
    REFUSED(ls_error_pass(&err, &warning), LS_UNSUPPORTED, "values for each row, and the limit");
}

TEST(a_file_without_a_graph_opens_by_its_function_and_exports_with_one)
{
    const char *old = GOLDEN_DIR "/../fixtures/format-2/custom/export.safetensors",
               *upgraded = fresh_path();
    REFUSED(predict(old, 2), LS_UNSUPPORTED, "holds no graph, as none before format 3 does");
    ls_model *model = NULL;
    OK(ls_model_load_own(old, NULL, tower_model_fn, NULL, &model, &err));
    OK(ls_model_export(model, upgraded, NULL, NULL, &err));
    ls_model_destroy(model);

    ls_data *data = stream_in_memory(2);
    ls_predictions *predictions = NULL;
    OK(ls_model_load(upgraded, NULL, &model, &err));
    OK(ls_model_predict(model, data, &predictions, &err));
    CLOSE(*ls_predictions_logits(predictions, 0), -0.0534059592, 1e-6);
    CLOSE(*ls_predictions_logits(predictions, 1), -0.237161934, 1e-6);
    ls_predictions_destroy(predictions);
    ls_model_destroy(model);
    ls_data_destroy(data);
}

/* Exports a model, and gives its graph. */
static json_t *export_graph(const char *path)
{
    ls_model *model = NULL;
    ls_tensor_file *file = NULL;
    OK(ls_model_load(train(OWN_LOSS, SETTINGS(COLUMNS(""))), NULL, &model, &err));
    OK(ls_model_export(model, path, NULL, NULL, &err));
    OK(ls_tensor_file_open(path, true, &file, &err));
    json_t *graph = json_incref(json_object_get(file->description, "graph"));
    ls_tensor_file_close(file);
    ls_model_destroy(model);
    return graph;
}

#define X "{'op': 'INPUT', 'name': 'x', 'columns': 1}"

TEST(a_damaged_cyclic_or_enormous_graph_is_refused)
{
    static const struct {
        const char *tensors;
        ls_status status;
        const char *text;
    } cases[] = {
        {X ", {'op': 'RELU', 'of': [0], 'columns': 1}", LS_OK},
        {X ", {'op': 'RELU', 'of': [1], 'columns': 1}", LS_DAMAGED, "not an earlier tensor"},
        {"{'op': 'RELU', 'of': [1], 'columns': 1}, {'op': 'RELU', 'of': [0], 'columns': 1}",
         LS_DAMAGED, "tensor 0 of the graph: an operand"},
        {X ", {'op': 'RELU', 'of': [0], 'columns': 2}", LS_DAMAGED, "tensor 1 of the graph"},
        {X ", {'op': 'RELU', 'of': [0], 'columns': -1}", LS_DAMAGED, "not valid"},
        {X ", {'op': 'SWISH', 'of': [0]}", LS_UNSUPPORTED, "op 'SWISH'; use a newer"},
        {X ", {'op': 'RELU', 'of': [0], 'leak': 1}", LS_UNSUPPORTED, "key 'leak'"},
        {X ", 7", LS_DAMAGED, "not valid"},
        {X, LS_DAMAGED, "the logits must be"},
        {"{'op': 'INPUT', 'name': 'c', 'columns': 1}", LS_DAMAGED, "input 0 is not"},
        {"{'op': 'INPUT', 'name': 'the label', 'index': 9}", LS_DAMAGED, "not valid"},
        {X ", {'op': 'INPUT', 'name': 'the label', 'index': 2}", LS_DAMAGED, "depend on the label"},
        {X ", {'op': 'SUM_ROWS', 'of': [0], 'rows': 1, 'columns': 1}", LS_DAMAGED,
         "a row for each"},
        {"{'op': 'VARIABLE', 'name': 'last/bias', 'kind': 1, 'rows': 1, 'columns': 1},"
         "{'op': 'RELU', 'of': [0], 'rows': 1, 'columns': 1},"
         "{'op': 'ASSIGN', 'of': [1], 'to': 0, 'rows': 1, 'columns': 1}",
         LS_DAMAGED, "tensor 2 of the graph"},
        {"{'op': 'VARIABLE', 'name': 'table', 'kind': 3, 'rows': 2000000000, 'columns': 9999}," X,
         LS_DAMAGED, "no tensor 'table' of 2000000000"},
        {X ", {'op': 'TANH_GRAD', 'of': [0, 0], 'columns': 1}", LS_DAMAGED, "only training uses"},
        {X ", {'op': 'SUM_POOL_BACK', 'of': [0], 'columns': 1, 'height': 2048, 'width': 2048,"
           "'window_height': 2048, 'window_width': 2048, 'stride': 1},"
           "{'op': 'RELU', 'of': [0], 'columns': 1}",
         LS_DAMAGED, "67108880 values for each row"},
        {X ", {'op': 'BROADCAST', 'of': [0], 'columns': 1},"
           "{'op': 'SUM_POOL_BACK', 'of': [0], 'columns': 1, 'width': 400000,"
           "'window_height': 1, 'window_width': 400000, 'stride': 1},"
           "{'op': 'SUM_POOL', 'of': [2], 'columns': 1, 'width': 200001,"
           "'window_height': 1, 'window_width': 200000, 'stride': 1}",
         LS_DAMAGED, "terms for each row"},
        {"{'op': 'CONSTANT', 'rows': 1, 'columns': 1},"
         "{'op': 'BROADCAST', 'of': [0], 'rows': 2000000000, 'columns': 16777216}",
         LS_DAMAGED, "from only 0 weights"}};
    const char *path = fresh_path();
    json_decref(export_graph(path));
    for (size_t i = 0; i < LS_COUNT(cases); i++) {
        char text[512];
        (void)snprintf(text, sizeof text, "{'logits': 1, 'tensors': [%s]}", cases[i].tensors);
        for (char *quote = text; (quote = strchr(quote, '\''));)
            *quote = '"';
        json_t *graph = json_loads(text, 0, NULL);
        const ls_status status = predict(seal_with_graph(path, graph), 1);
        if (cases[i].status == LS_OK)
            OK(status);
        else
            REFUSED(status, cases[i].status, cases[i].text);
        json_decref(graph);
    }
    json_t *tensors = json_array();
    for (size_t i = 0; i <= 1 << 16; i++)
        tensors = ls_json_push(tensors, json_null());
    json_t *graph = json_pack("{so}", "tensors", tensors);
    REFUSED(predict(seal_with_graph(path, graph), 1), LS_DAMAGED, "65537 tensors");
    json_decref(graph);
}

TEST(a_graph_with_any_change_is_refused_or_runs)
{
    const char *path = fresh_path();
    json_t *sound = export_graph(path);
    size_t refused = 0, run = 0;
    for (uint64_t seed = 0; seed < 300; seed += sweep_stride()) {
        json_t *graph = json_deep_copy(sound);
        change_a_tensor(json_object_get(graph, "tensors"), &(dice){seed, 0});
        const ls_status status = predict(seal_with_graph(path, graph), 1 + seed % 3);
        REQUIRE(status != LS_OUT_OF_MEMORY);
        ++*(status == LS_OK ? &run : &refused);
        json_decref(graph);
    }
    json_decref(sound);
    assert_true(refused > run && run > 0);
}

RUN_TESTS(CASE(it_gives_the_bits_of_its_model_fn_for_lists_of_any_width),
          CASE(so_do_folds_and_ensembles), CASE(a_graph_for_one_id_refuses_lists),
          CASE(a_model_that_no_graph_stands_for_says_so_before_it_trains),
          CASE(a_file_without_a_graph_opens_by_its_function_and_exports_with_one),
          CASE(a_damaged_cyclic_or_enormous_graph_is_refused),
          CASE(a_graph_with_any_change_is_refused_or_runs))
