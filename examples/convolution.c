/* The convolutional network of TensorFlow's MNIST tutorials, as a model_fn.
 * usage: convolution MODEL_DIR TRAIN_IMAGES TEST_IMAGES [SETTING=VALUE]...
 * such as strategy=mirrored replicas=2, or strategy=tpu */
#include <lockstep/lockstep.h>
#include <stdio.h>
#include <string.h>

static ls_tensor *block(ls_graph *graph, const char *name, ls_tensor *x, size_t filters)
{
    ls_graph_enter(graph, "%s", name);
    x = ls_graph_relu(graph, ls_graph_conv_2d(graph, x, filters, 5, 5, 1, LS_PADDING_SAME));
    ls_graph_leave(graph);
    return ls_graph_pool_2d(graph, x, LS_POOL_MAX, 2, 2, 2, LS_PADDING_VALID);
}

static ls_status model_fn(void *context, ls_network *network, ls_error *err)
{
    (void)context, (void)err;
    ls_graph *graph = ls_network_graph(network);
    ls_tensor *x = ls_graph_reshape(graph, ls_network_features(network), (size_t[]){28, 28, 1}, 3);
    x = block(graph, "conv_1", x, 32);
    x = block(graph, "conv_2", x, 64);
    ls_graph_enter(graph, "hidden");
    x = ls_graph_relu(graph, ls_graph_dense(graph, ls_graph_flatten(graph, x), 1024));
    ls_graph_leave(graph);
    ls_graph_enter(graph, "logits");
    x = ls_graph_dense(graph, ls_graph_dropout(graph, x, 0.4F), ls_network_logit_count(network));
    ls_graph_leave(graph);
    ls_network_set_logits(network, x);
    return LS_OK;
}

static ls_settings *read_settings(int argc, char **argv)
{
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "model_dir", argv[1]);
    ls_settings_set(settings, "optimizer", "adam");
    ls_settings_set_float(settings, "learning_rate", 0.001);
    ls_settings_set_int(settings, "batch_size", 128);
    ls_settings_set_int(settings, "steps", 1500);
    for (int i = 4; i < argc; i++) {
        char *equals = strchr(argv[i], '=');
        if (equals) *equals = '\0';
        ls_settings_set(settings, argv[i], equals ? equals + 1 : "");
    }
    return settings;
}

static ls_data *open_images(const char *path)
{
    ls_data *data = ls_data_create();
    ls_data_add_files(data, path);
    return data;
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        (void)fprintf(stderr, "usage: %s MODEL_DIR TRAIN_IMAGES TEST_IMAGES [SETTING=VALUE]...\n",
                      argv[0]);
        return 2;
    }
    ls_error err;
    ls_settings *settings = read_settings(argc, argv);
    ls_data *training = open_images(argv[2]), *testing = open_images(argv[3]);
    ls_estimator *estimator = NULL;
    ls_report *report = NULL;
    ls_status status = ls_estimator_create(settings, &estimator, &err);
    ls_estimator_set_model_fn(estimator, model_fn, NULL);
    ls_estimator_set_eval_data(estimator, testing);
    if (status == LS_OK) status = ls_estimator_train(estimator, training, NULL, &report, &err);
    if (status == LS_OK)
        (void)printf("accuracy %.4f\ndigest %s\n",
                     ls_report_number(ls_report_get(report, "eval"), "accuracy"),
                     ls_report_text(report, "weights_digest"));
    else
        (void)fprintf(stderr, "%s\n", err.message);
    ls_report_destroy(report);
    ls_estimator_destroy(estimator);
    ls_data_destroy(testing);
    ls_data_destroy(training);
    ls_settings_destroy(settings);
    return status != LS_OK;
}
