#include "estimator/dnn.h"

#include "estimator/job.h"
#include "graph/ops.h"

static ls_tensor *feature_input(ls_graph *graph, const ls_feature *feature, size_t list_length)
{
    if (feature->encoding == LS_ENCODE_NUMBER)
        return ls_graph_input(graph, feature->width * (feature->missing_flag ? 2 : 1));
    ls_tensor *ids = ls_graph_ids(graph, list_length);
    if (feature->dimension == 0) return ls_graph_indicator(graph, ids, feature->id_count);
    ls_graph_enter(graph, "input_from_feature_columns/input_layer/%s", feature->name);
    ls_tensor *embedded =
        ls_graph_embedding(graph, ids, feature->id_count, feature->dimension, feature->combiner);
    ls_graph_leave(graph);
    return embedded;
}

static ls_tensor *input_layer(ls_graph *graph, const ls_features *features,
                              const ls_examples *examples)
{
    ls_tensor **parts = LS_NEW(&graph->arena, ls_tensor *, features->count);
    for (size_t i = 0; parts && i < features->count; i++)
        parts[i] = feature_input(graph, &features->list[i], examples ? examples->widths[i] : 1);
    return ls_graph_concat(graph, parts, features->count);
}

static ls_op activation_of(const ls_settings *settings)
{
    return ls_settings_is(settings, "activation", "gelu")      ? LS_OP_GELU
           : ls_settings_is(settings, "activation", "tanh")    ? LS_OP_TANH
           : ls_settings_is(settings, "activation", "sigmoid") ? LS_OP_SIGMOID
                                                               : LS_OP_RELU;
}

static ls_tensor *batch_norm_rate(ls_graph *graph, const ls_settings *settings)
{
    if (ls_settings_given(settings, "compat")) return ls_graph_constant(graph, 0.001F);
    return ls_graph_average_rate(graph, 0.01F);
}

static ls_tensor *hidden_layer(ls_graph *graph, const ls_settings *settings, bool training,
                               size_t index, ls_tensor *x)
{
    const json_t *units = json_array_get(ls_settings_value(settings, "hidden_units"), index);
    ls_graph_enter(graph, "hiddenlayer_%zu", index);
    x = ls_graph_dense(graph, x, (size_t)json_integer_value(units));
    x = ls_graph_unary(graph, activation_of(settings), x);
    if (training) x = ls_graph_dropout(graph, x, (float)ls_settings_float(settings, "dropout"));
    if (ls_settings_flag(settings, "batch_norm")) {
        ls_graph_enter(graph, "batchnorm_%zu", index);
        x = ls_graph_batch_norm(graph, x, training ? batch_norm_rate(graph, settings) : NULL);
        ls_graph_leave(graph);
    }
    ls_graph_leave(graph);
    return x;
}

static ls_tensor *logits_of(ls_graph *graph, const ls_spec *spec, bool training,
                            const ls_examples *examples)
{
    ls_graph_enter(graph, "dnn");
    ls_tensor *x = input_layer(graph, &spec->features, examples);
    for (size_t i = 0; i < json_array_size(ls_settings_value(spec->settings, "hidden_units")); i++)
        x = hidden_layer(graph, spec->settings, training, i, x);
    ls_graph_enter(graph, "logits");
    x = ls_graph_dense(graph, x, ls_head_logit_count(&spec->head));
    ls_graph_leave(graph);
    ls_graph_leave(graph);
    return x;
}

static ls_tensor *training_loss(ls_graph *graph, const ls_spec *spec, ls_tensor *logits)
{
    ls_tensor *losses = ls_head_losses(&spec->head, graph, logits);
    if (spec->head.weight) losses = ls_graph_multiply(graph, losses, ls_graph_input(graph, 1));
    ls_tensor *loss = ls_graph_batch_mean(graph, losses);
    const ls_optimizer optimizer = ls_job_optimizer(spec->settings);
    ls_graph_minimize(graph, &optimizer, loss);
    return loss;
}

ls_status ls_dnn_build(const ls_spec *spec, ls_mode mode, const ls_examples *examples,
                       ls_network *network, ls_error *err)
{
    ls_graph *graph = ls_graph_create();
    *network = (ls_network){.graph = graph};
    if (!graph) return ls_fail_memory(err);
    ls_tensor *logits = logits_of(graph, spec, mode == LS_TRAIN, examples);
    ls_tensor **next = network->outputs;
    if (mode == LS_TRAIN) {
        *next++ = training_loss(graph, spec, logits);
    } else {
        *next++ = logits;
        *next++ = ls_head_values(&spec->head, graph, logits);
        if (mode == LS_EVALUATE) *next++ = ls_head_losses(&spec->head, graph, logits);
    }
    network->output_count = (size_t)(next - network->outputs);
    return ls_graph_check(graph, err);
}
