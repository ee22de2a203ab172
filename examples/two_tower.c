/* A custom model: one tower for users and one for items, whose dot product says how well they
 * suit each other. An input_fn makes up the clicks.
 * usage: two_tower MODEL_DIR [SETTING=VALUE]...     such as replicas=4 */
#include <lockstep/lockstep.h>
#include <stdio.h>
#include <string.h>

enum { USERS = 200, ITEMS = 50, TASTES = 5, BATCH = 100, WIDTH = 24 };

static ls_tensor *tower(ls_network *network, const char *name)
{
    ls_graph *graph = ls_network_graph(network);
    ls_graph_enter(graph, "%s_tower", name);
    ls_tensor *x = ls_network_feature(network, name);
    ls_graph_enter(graph, "hidden");
    x = ls_graph_dropout(graph, ls_graph_relu(graph, ls_graph_dense(graph, x, 40)), 0.1F);
    ls_graph_leave(graph);
    x = ls_graph_dense(graph, x, WIDTH);
    ls_graph_leave(graph);
    ls_network_add_output(network, name, x);
    return x;
}

/* It says nothing of replicas, and does not scale its loss. The graph keeps any mistake. */
static ls_status model_fn(void *context, ls_network *network, ls_error *err)
{
    (void)context, (void)err;
    ls_graph *graph = ls_network_graph(network);
    ls_tensor *user = tower(network, "user");
    ls_tensor *item = tower(network, "item");
    ls_network_set_logits(network,
                          ls_graph_sum_columns(graph, ls_graph_multiply(graph, user, item)));
    return LS_OK;
}

/* Each row follows from its number alone, so it does not matter who asks for it. The context is the
 * number of the first. */
static ls_status input_fn(void *context, const ls_input *input, ls_data *rows, ls_error *err)
{
    (void)err;
    float users[BATCH], items[BATCH], clicks[BATCH];
    const size_t count = ls_input_row_count(input);
    for (size_t i = 0; i < count; i++) {
        uint64_t mixed =
            (*(uint64_t *)context + ls_input_first_row(input) + i) * 0x9e3779b97f4a7c15;
        mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> 32;
        const uint64_t user = mixed % USERS, item = mixed / USERS % ITEMS;
        users[i] = (float)user;
        items[i] = (float)item;
        clicks[i] = user % TASTES == item % TASTES ? 1 : 0;
    }
    ls_data_add_floats(rows, "user", users, count, 1);
    ls_data_add_floats(rows, "item", items, count, 1);
    ls_data_add_floats(rows, "click", clicks, count, 1);
    return LS_OK;
}

static ls_status train(const ls_settings *settings, ls_error *err)
{
    uint64_t first_row = 0;
    ls_data *data = ls_data_create();
    ls_data_set_input_fn(data, input_fn, &first_row);
    ls_estimator *estimator = NULL;
    ls_report *report = NULL;
    ls_status status = ls_estimator_create(settings, &estimator, err);
    ls_estimator_set_model_fn(estimator, model_fn, NULL);
    if (status == LS_OK) status = ls_estimator_train(estimator, data, NULL, &report, err);
    if (status == LS_OK) (void)printf("digest %s\n", ls_report_text(report, "weights_digest"));
    ls_report_destroy(report);
    ls_estimator_destroy(estimator);
    ls_data_destroy(data);
    return status;
}

static ls_status score(const char *model_dir, const ls_settings *settings, ls_error *err)
{
    uint64_t first_row = 1000000;
    ls_data *data = ls_data_create();
    ls_data_set_input_fn(data, input_fn, &first_row);
    ls_model *model = NULL;
    ls_report *metrics = NULL;
    ls_predictions *predictions = NULL;
    ls_status status = ls_model_load(model_dir, settings, &model, err);
    if (status == LS_OK) status = ls_model_evaluate(model, data, &metrics, err);
    if (status == LS_OK) status = ls_model_predict(model, data, &predictions, err);
    if (status == LS_OK)
        (void)printf("auc %.9g\nthe first user's vector starts with %.9g\n",
                     ls_report_number(metrics, "auc"),
                     (double)ls_predictions_output(predictions, "user", 0, NULL)[0]);
    ls_predictions_destroy(predictions);
    ls_report_destroy(metrics);
    ls_model_destroy(model);
    ls_data_destroy(data);
    return status;
}

static ls_settings *read_settings(int argc, char **argv)
{
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "model_dir", argv[1]);
    ls_settings_set(settings, "label", "click");
    ls_settings_set(settings, "dnn_columns",
                    "[{\"type\": \"embedding\", \"dimension\": 8,"
                    "  \"of\": {\"type\": \"identity\", \"key\": \"user\", \"num_buckets\": 200}},"
                    " {\"type\": \"embedding\", \"dimension\": 8,"
                    "  \"of\": {\"type\": \"identity\", \"key\": \"item\", \"num_buckets\": 50}}]");
    ls_settings_set_int(settings, "n_classes", 2);
    ls_settings_set_float(settings, "learning_rate", 0.01);
    ls_settings_set_int(settings, "steps", 600);
    ls_settings_set_int(settings, "eval_steps", 10);
    for (int i = 2; i < argc; i++) {
        char *equals = strchr(argv[i], '=');
        if (equals) *equals = '\0';
        ls_settings_set(settings, argv[i], equals ? equals + 1 : "");
    }
    /* The input_fn has room for no more. */
    ls_settings_set_int(settings, "batch_size", BATCH);
    ls_settings_set_int(settings, "eval_batch_size", BATCH);
    return settings;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        (void)fprintf(stderr, "usage: %s MODEL_DIR [SETTING=VALUE]...\n", argv[0]);
        return 2;
    }
    ls_error err;
    ls_settings *settings = read_settings(argc, argv);
    const bool done = train(settings, &err) == LS_OK && score(argv[1], settings, &err) == LS_OK;
    ls_settings_destroy(settings);
    if (!done) (void)fprintf(stderr, "%s\n", err.message);
    return !done;
}
