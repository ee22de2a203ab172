#include <string.h>

#include "canned/canned.h"

static ls_tensor *hidden_layer(ls_graph *graph, const ls_model_options *options, size_t index,
                               ls_tensor *x)
{
    static ls_tensor *(*const activations[])(ls_graph *,
                                             ls_tensor *) = {[LS_RELU] = ls_graph_relu,
                                                             [LS_GELU] = ls_graph_gelu,
                                                             [LS_TANH] = ls_graph_tanh,
                                                             [LS_SIGMOID] = ls_graph_sigmoid};
    const double units = ls_report_number(ls_report_at(options->hidden_units, index), NULL);
    ls_graph_enter(graph, "hiddenlayer_%zu", index);
    x = activations[options->activation](graph, ls_graph_dense(graph, x, (size_t)units));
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
static ls_tensor *scale_inputs(ls_graph *graph, ls_tensor *x)
{
    const float gain = 6;
    ls_tensor *learned = ls_graph_variable(graph, LS_INPUT_SCALE, LS_VARIABLE_VECTOR, 1,
                                           ls_tensor_columns(x), LS_INITIAL_FILLED, 0);
    ls_tensor *change = ls_graph_multiply(graph, ls_graph_constant(graph, gain), learned);
    return ls_graph_multiply(graph, x, ls_graph_add(graph, ls_graph_constant(graph, 1), change));
}

ls_tensor *ls_dnn_logits(ls_network *network, const ls_model_options *options, size_t member)
{
    ls_graph *graph = ls_network_graph(network);
    ls_graph_enter(graph, "dnn");
    ls_graph_enter(graph, "input_from_feature_columns/input_layer");
    ls_tensor *x = ls_network_features(network);
    ls_graph_leave(graph);
    if (member > 0) ls_graph_enter(graph, "member_%zu", member);
    if (options->input_scale) x = scale_inputs(graph, x);
    for (size_t i = 0; i < ls_report_count(options->hidden_units); i++) {
        x = hidden_layer(graph, options, i, x);
        if (member == 0) ls_network_add_summary(network, x, "dnn/hiddenlayer_%zu", i);
    }
    ls_graph_enter(graph, "logits");
    x = ls_graph_dense(graph, x, ls_network_logit_count(network));
    if (member == 0) ls_network_add_summary(network, x, "dnn/logits");
    ls_graph_leave(graph);
    if (member > 0) ls_graph_leave(graph);
    ls_graph_leave(graph);
    return x;
}

ls_status ls_build_dnn(void *context, ls_network *network, ls_error *err)
{
    const ls_model_options *options = context;
    ls_tensor *members[LS_MOST_MEMBERS];
    for (size_t i = 0; i < options->ensemble; i++)
        members[i] = ls_dnn_logits(network, options, i);
    for (size_t i = 0; i < options->ensemble; i++)
        ls_network_add_member(network, members[i]);
    return ls_graph_check(ls_network_graph(network), err);
}

bool ls_is_in_dnn(const char *name, const char *part)
{
    const char *member = "dnn/member_";
    if (strncmp(name, "dnn/", strlen("dnn/")) != 0) return false;
    const char *slash =
        strchr(strncmp(name, member, strlen(member)) == 0 ? name + strlen(member) : name, '/');
    return slash && strcmp(slash + 1, part) == 0;
}
