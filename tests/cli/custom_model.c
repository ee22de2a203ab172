/* Trains a model_fn that uses every op, exports it in both formats, and prints what the exported
 * safetensors file predicts: the logits and then the output "extra", a line for each row.
 * usage: custom_model CSV */
#include <lockstep/lockstep.h>
#include <stdio.h>

static ls_tensor *dense(ls_graph *graph, const char *name, ls_tensor *x, size_t units)
{
    ls_graph_enter(graph, "%s", name);
    x = ls_graph_dense(graph, x, units);
    ls_graph_leave(graph);
    return x;
}

static ls_status model_fn(void *context, ls_network *network, ls_error *err)
{
    (void)context;
    ls_graph *graph = ls_network_graph(network);
    size_t colour_count = 0;
    ls_tensor *colours = ls_network_ids(network, "colour", &colour_count);
    ls_tensor *shops = ls_network_ids(network, "shop", NULL);
    ls_tensor *x = dense(graph, "first", ls_network_feature(network, "x1"), 8);
    ls_tensor *matrix =
        ls_graph_variable(graph, "matrix", LS_VARIABLE_MATRIX, 3, 8, LS_INITIAL_UNIFORM, 1);
    ls_tensor *positive = ls_graph_add(graph, ls_graph_exp(graph, x), ls_graph_constant(graph, 1));
    ls_tensor *parts[] = {
        ls_graph_gelu(graph, ls_graph_add(graph, x, ls_graph_sum_rows(graph, matrix))),
        ls_graph_tanh(graph, ls_graph_stop_gradient(graph, ls_graph_negate(graph, x))),
        ls_graph_divide(graph, ls_graph_log(graph, positive), ls_graph_sqrt(graph, positive)),
        ls_graph_softmax(graph, ls_graph_slice(graph, x, 2, 5)),
        ls_graph_sum_columns(graph, ls_graph_relu(graph, ls_graph_dropout(graph, x, 0.5F))),
        /* Too small for some ids, which then count as absent. */
        ls_graph_embedding(graph, shops, 10, 2, LS_COMBINE_MEAN),
        ls_graph_indicator(graph, shops, NULL, 5),
        ls_graph_indicator(graph, colours, ls_network_feature(network, "x2"), colour_count)};
    ls_tensor *all = ls_graph_concat(graph, parts, sizeof parts / sizeof(ls_tensor *));
    ls_network_set_logits(network, dense(graph, "last", ls_graph_batch_norm(graph, all, 0), 1));
    ls_tensor *extra[] = {ls_graph_softmax_loss(graph, x, colours),
                          ls_graph_sigmoid_loss(graph, x, ls_graph_sigmoid(graph, positive))};
    ls_network_add_output(network, "extra", ls_graph_concat(graph, extra, 2));
    return ls_graph_check(graph, err);
}

static ls_status train(const ls_data *data, ls_error *err)
{
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "model_dir", "own");
    ls_settings_set(settings, "label", "y");
    ls_settings_set_int(settings, "epochs", 3);
    ls_estimator *estimator = NULL;
    ls_status status = ls_estimator_create(settings, &estimator, err);
    ls_estimator_set_model_fn(estimator, model_fn, NULL);
    if (status == LS_OK) status = ls_estimator_train(estimator, data, NULL, NULL, err);
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    return status;
}

static ls_status export_model(const char *from, const char *to, ls_error *err)
{
    ls_model *model = NULL;
    ls_status status = ls_model_load_own(from, NULL, model_fn, NULL, &model, err);
    if (status == LS_OK) status = ls_model_export(model, to, NULL, NULL, err);
    ls_model_destroy(model);
    return status;
}

static ls_status print_predictions(const char *path, const ls_data *data, ls_error *err)
{
    ls_model *model = NULL;
    ls_predictions *predictions = NULL;
    ls_status status = ls_model_load_own(path, NULL, model_fn, NULL, &model, err);
    if (status == LS_OK) status = ls_model_predict(model, data, &predictions, err);
    for (size_t row = 0, count = 0; row < ls_predictions_rows(predictions); row++) {
        const float *extra = ls_predictions_output(predictions, "extra", row, &count);
        (void)printf("%.9g", (double)ls_predictions_logits(predictions, row)[0]);
        for (size_t i = 0; i < count; i++)
            (void)printf(" %.9g", (double)extra[i]);
        (void)putchar('\n');
    }
    ls_predictions_destroy(predictions);
    ls_model_destroy(model);
    return status;
}

int main(int argc, char **argv)
{
    ls_error err;
    ls_data *data = ls_data_create();
    ls_data_add_files(data, argc == 2 ? argv[1] : NULL);
    const bool done = train(data, &err) == LS_OK &&
                      export_model("own", "own.safetensors", &err) == LS_OK &&
                      export_model("own", "own.onnx", &err) == LS_OK &&
                      print_predictions("own.safetensors", data, &err) == LS_OK;
    ls_data_destroy(data);
    if (!done) (void)fprintf(stderr, "%s\n", err.message);
    return !done;
}
