#include "estimator/dnn.h"

#include "base/settings.h"

static ls_tensor *activate(ls_graph *graph, const ls_settings *settings, ls_tensor *x)
{
    if (ls_settings_is(settings, "activation", "gelu")) return ls_graph_gelu(graph, x);
    if (ls_settings_is(settings, "activation", "tanh")) return ls_graph_tanh(graph, x);
    if (ls_settings_is(settings, "activation", "sigmoid")) return ls_graph_sigmoid(graph, x);
    return ls_graph_relu(graph, x);
}

static ls_tensor *hidden_layer(ls_graph *graph, const ls_settings *settings, size_t index,
                               ls_tensor *x)
{
    const json_t *units = json_array_get(ls_settings_value(settings, "hidden_units"), index);
    ls_graph_enter(graph, "hiddenlayer_%zu", index);
    x = activate(graph, settings, ls_graph_dense(graph, x, (size_t)json_integer_value(units)));
    x = ls_graph_dropout(graph, x, (float)ls_settings_float(settings, "dropout"));
    if (ls_settings_flag(settings, "batch_norm")) {
        ls_graph_enter(graph, "batchnorm_%zu", index);
        x = ls_graph_batch_norm(graph, x, ls_settings_given(settings, "compat") ? 0.001F : 0);
        ls_graph_leave(graph);
    }
    ls_graph_leave(graph);
    return x;
}

ls_status ls_dnn_model_fn(void *context, ls_network *network, ls_error *err)
{
    const ls_settings *settings = context;
    ls_graph *graph = ls_network_graph(network);
    ls_graph_enter(graph, "dnn");
    ls_graph_enter(graph, "input_from_feature_columns/input_layer");
    ls_tensor *x = ls_network_features(network);
    ls_graph_leave(graph);
    for (size_t i = 0; i < json_array_size(ls_settings_value(settings, "hidden_units")); i++)
        x = hidden_layer(graph, settings, i, x);
    ls_graph_enter(graph, "logits");
    ls_network_set_logits(network, ls_graph_dense(graph, x, ls_network_logit_count(network)));
    ls_graph_leave(graph);
    ls_graph_leave(graph);
    return ls_graph_check(graph, err);
}
