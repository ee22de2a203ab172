/* DCN-v2, by Wang et al., 2021. A cross layer gives x0 * (x W + b) + x, where x0 is the input
 * layer, and W may be the product of two thin matrices. */
#include <math.h>

#include "canned/canned.h"

/* A dense layer with no bias. */
static ls_tensor *project(ls_graph *graph, const char *name, ls_tensor *x, size_t units)
{
    const size_t inputs = ls_tensor_columns(x);
    ls_tensor *kernel = ls_graph_variable(graph, name, LS_VARIABLE_MATRIX, inputs, units,
                                          LS_INITIAL_UNIFORM, sqrtf(6 / (float)(inputs + units)));
    return ls_graph_matmul(graph, x, kernel);
}

/* It starts at 0, so that a cross layer starts as the identity. A stacked model then begins as the
 * DNN does, and can take over from one that is trained. */
static ls_tensor *dense_from_zero(ls_graph *graph, ls_tensor *x, size_t units)
{
    ls_tensor *kernel = ls_graph_variable(graph, "kernel", LS_VARIABLE_MATRIX, ls_tensor_columns(x),
                                          units, LS_INITIAL_FILLED, 0);
    ls_tensor *bias =
        ls_graph_variable(graph, "bias", LS_VARIABLE_VECTOR, 1, units, LS_INITIAL_FILLED, 0);
    return ls_graph_add(graph, ls_graph_matmul(graph, x, kernel), bias);
}

static ls_tensor *cross_layers(ls_network *network, const ls_model_options *options,
                               ls_tensor *inputs, bool is_first)
{
    ls_graph *graph = ls_network_graph(network);
    ls_tensor *x = inputs;
    for (size_t i = 0; i < options->cross_layers; i++) {
        ls_graph_enter(graph, "cross_%zu", i);
        ls_tensor *thin =
            options->cross_rank > 0 ? project(graph, "down", x, options->cross_rank) : x;
        ls_tensor *factors = dense_from_zero(graph, thin, ls_tensor_columns(inputs));
        x = ls_graph_add(graph, ls_graph_multiply(graph, inputs, factors), x);
        ls_graph_leave(graph);
        if (is_first) ls_network_add_summary(network, x, "dnn/cross_%zu", i);
    }
    return x;
}

static ls_tensor *dcn_member(ls_network *network, const ls_model_options *options,
                             const void *context, bool is_first)
{
    (void)context;
    ls_graph *graph = ls_network_graph(network);
    ls_tensor *inputs = ls_scaled_inputs(graph, options, ls_network_features(network));
    ls_tensor *crossed = cross_layers(network, options, inputs, is_first);
    if (options->stacked) return ls_dnn_layers(network, options, crossed, is_first);
    /* The same as one dense layer over both, but with no copy. */
    ls_tensor *deep = ls_dnn_layers(network, options, inputs, is_first);
    return ls_graph_add(
        graph, deep,
        project(graph, "cross_logits/kernel", crossed, ls_network_logit_count(network)));
}

ls_status ls_build_dcn(void *context, ls_network *network, ls_error *err)
{
    const ls_status status = ls_build_input_layer(network, context, err);
    return status == LS_OK ? ls_build_ensemble(network, context, dcn_member, NULL, err) : status;
}
