/* The DNN, whose layers the click models use too. */
#include "canned/canned.h"
#include "canned/history.h"

ls_tensor *ls_activate(ls_graph *graph, const ls_model_options *options, ls_tensor *x)
{
    static ls_tensor *(*const activations[])(ls_graph *,
                                             ls_tensor *) = {[LS_RELU] = ls_graph_relu,
                                                             [LS_GELU] = ls_graph_gelu,
                                                             [LS_TANH] = ls_graph_tanh,
                                                             [LS_SIGMOID] = ls_graph_sigmoid};
    return activations[options->activation](graph, x);
}

ls_tensor *ls_hidden_layer(ls_graph *graph, const ls_model_options *options, const char *name,
                           size_t index, size_t units, ls_tensor *x)
{
    ls_graph_enter(graph, "%s_%zu", name, index);
    x = ls_activate(graph, options, ls_graph_dense(graph, x, units));
    x = ls_graph_dropout(graph, x, (float)options->dropout);
    if (options->batch_norm) {
        ls_graph_enter(graph, "batchnorm_%zu", index);
        x = ls_graph_batch_norm(graph, x, options->batch_norm_rate);
        ls_graph_leave(graph);
    }
    ls_graph_leave(graph);
    return x;
}

/* The gain lets the factors move faster than the weights, and weight decay draws them towards 1. */
ls_tensor *ls_scaled_inputs(ls_graph *graph, const ls_model_options *options, ls_tensor *x)
{
    if (!options->input_scale) return x;
    const float gain = 6;
    ls_tensor *learned = ls_graph_variable(graph, LS_INPUT_SCALE, LS_VARIABLE_VECTOR, 1,
                                           ls_tensor_columns(x), LS_INITIAL_FILLED, 0);
    ls_tensor *change = ls_graph_multiply(graph, ls_graph_constant(graph, gain), learned);
    return ls_graph_multiply(graph, x, ls_graph_add(graph, ls_graph_constant(graph, 1), change));
}

ls_tensor *ls_dnn_layers(ls_network *network, const ls_model_options *options, ls_tensor *x,
                         bool is_first)
{
    ls_graph *graph = ls_network_graph(network);
    for (size_t i = 0; i < ls_report_count(options->hidden_units); i++) {
        x = ls_hidden_layer(graph, options, "hiddenlayer", i, ls_units_at(options->hidden_units, i),
                            x);
        if (is_first) ls_network_add_summary(network, x, "dnn/hiddenlayer_%zu", i);
    }
    ls_graph_enter(graph, "logits");
    x = ls_graph_dense(graph, x, ls_network_logit_count(network));
    if (is_first) ls_network_add_summary(network, x, "dnn/logits");
    ls_graph_leave(graph);
    return x;
}

ls_status ls_build_input_layer(ls_network *network, const ls_model_options *options, ls_error *err)
{
    ls_graph *graph = ls_network_graph(network);
    ls_graph_enter(graph, LS_TABLES_SCOPE);
    const ls_status status = ls_attend_to_histories(network, options, err);
    (void)ls_network_features(network);
    ls_graph_leave(graph);
    return status == LS_OK ? ls_graph_check(graph, err) : status;
}

void ls_build_members(ls_network *network, const ls_model_options *options, ls_member_fn *build,
                      const void *context, ls_tensor **logits)
{
    ls_graph *graph = ls_network_graph(network);
    ls_graph_enter(graph, "dnn");
    for (size_t i = 0; i < options->ensemble; i++) {
        if (i > 0) ls_graph_enter(graph, "member_%zu", i);
        logits[i] = build(network, options, context, i == 0);
        if (i > 0) ls_graph_leave(graph);
    }
    ls_graph_leave(graph);
}

ls_status ls_build_ensemble(ls_network *network, const ls_model_options *options,
                            ls_member_fn *build, const void *context, ls_error *err)
{
    ls_tensor *members[LS_MOST_MEMBERS];
    ls_build_members(network, options, build, context, members);
    for (size_t i = 0; i < options->ensemble; i++)
        ls_network_add_member(network, members[i]);
    return ls_graph_check(ls_network_graph(network), err);
}

ls_tensor *ls_dnn_member(ls_network *network, const ls_model_options *options, const void *context,
                         bool is_first)
{
    (void)context;
    ls_tensor *x = ls_network_features(network);
    return ls_dnn_layers(network, options, ls_scaled_inputs(ls_network_graph(network), options, x),
                         is_first);
}

ls_status ls_build_dnn(void *context, ls_network *network, ls_error *err)
{
    const ls_status status = ls_build_input_layer(network, context, err);
    return status == LS_OK ? ls_build_ensemble(network, context, ls_dnn_member, NULL, err) : status;
}
