#include "model/canned.h"

#include "graph/ops.h"
#include "settings/settings.h"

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

static ls_tensor *deep_logits(ls_network *network, size_t member)
{
    const ls_settings *settings = network->spec->settings;
    ls_graph *graph = network->graph;
    ls_graph_enter(graph, "dnn");
    ls_graph_enter(graph, "input_from_feature_columns/input_layer");
    ls_tensor *x = ls_network_features(network);
    ls_graph_leave(graph);
    if (member > 0) ls_graph_enter(graph, "member_%zu", member);
    for (size_t i = 0; i < json_array_size(ls_settings_value(settings, "hidden_units")); i++) {
        x = hidden_layer(graph, settings, i, x);
        if (member == 0)
            ls_network_add_layer(network, ls_arena_format(&graph->arena, "dnn/hiddenlayer_%zu", i),
                                 x);
    }
    ls_graph_enter(graph, "logits");
    x = ls_graph_dense(graph, x, ls_network_logit_count(network));
    if (member == 0) ls_network_add_layer(network, "dnn/logits", x);
    ls_graph_leave(graph);
    if (member > 0) ls_graph_leave(graph);
    ls_graph_leave(graph);
    return x;
}

static ls_tensor *linear_term(ls_network *network, const ls_feature *feature)
{
    const ls_settings *settings = network->spec->settings;
    const ls_combiner combiner = ls_settings_is(settings, "sparse_combiner", "sum") ? LS_COMBINE_SUM
                                 : ls_settings_is(settings, "sparse_combiner", "mean")
                                     ? LS_COMBINE_MEAN
                                     : LS_COMBINE_SQRTN;
    ls_graph *graph = network->graph;
    const bool sparse = feature->type != LS_NUMERIC_COLUMN && feature->type <= LS_WEIGHTED_COLUMN;
    ls_tensor *x = sparse ? ls_network_feed(network, feature->transform)
                          : ls_network_numbers(network, feature);
    ls_graph_enter(graph, "%s", feature->name);
    ls_tensor *weights =
        ls_graph_variable(graph, "weights", sparse ? LS_VARIABLE_TABLE : LS_VARIABLE_MATRIX,
                          sparse ? feature->transform->id_count : ls_tensor_columns(x),
                          ls_network_logit_count(network), LS_INITIAL_FILLED, 0);
    ls_graph_leave(graph);
    if (!sparse) return ls_graph_matmul(graph, x, weights);
    return ls_graph_combine(graph, weights, x, ls_network_feed(network, feature->weights), combiner,
                            0);
}

static ls_tensor *wide_logits(ls_network *network)
{
    const ls_features *features = &network->spec->features;
    ls_graph *graph = network->graph;
    ls_tensor *sum = NULL;
    ls_graph_enter(graph, LS_LINEAR_SCOPE);
    for (size_t i = features->deep_count; i < features->count; i++) {
        ls_tensor *term = linear_term(network, &features->list[i]);
        sum = sum ? ls_graph_add(graph, sum, term) : term;
    }
    ls_tensor *bias = ls_graph_variable(graph, "bias_weights", LS_VARIABLE_VECTOR, 1,
                                        ls_network_logit_count(network), LS_INITIAL_FILLED, 0);
    ls_graph_leave(graph);
    sum = ls_graph_add(graph, sum, bias);
    ls_network_add_layer(network, "linear/logits", sum);
    return sum;
}

bool ls_is_linear_weights(const char *name)
{
    return strncmp(name, LS_LINEAR_SCOPE "/", sizeof LS_LINEAR_SCOPE) == 0 &&
           strcmp(strrchr(name, '/'), "/weights") == 0;
}

bool ls_is_in_dnn(const char *name, const char *part)
{
    const char *member = "dnn/member_";
    if (strncmp(name, "dnn/", strlen("dnn/")) != 0) return false;
    const char *slash =
        strchr(strncmp(name, member, strlen(member)) == 0 ? name + strlen(member) : name, '/');
    return slash && strcmp(slash + 1, part) == 0;
}

ls_status ls_build_canned(ls_network *network, ls_error *err)
{
    const ls_features *features = &network->spec->features;
    ls_graph *graph = network->graph;
    const size_t count = (size_t)ls_settings_int(network->spec->settings, "ensemble");
    ls_tensor **members = LS_NEW(&graph->arena, ls_tensor *, count), *sum = NULL;
    if (!members) return ls_fail_memory(err);
    for (size_t i = 0; features->deep_count > 0 && i < count; i++)
        members[i] = deep_logits(network, i);
    ls_tensor *wide = features->deep_count < features->count ? wide_logits(network) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (wide) members[i] = members[i] ? ls_graph_add(graph, members[i], wide) : wide;
        sum = sum ? ls_graph_add(graph, sum, members[i]) : members[i];
    }
    network->members = members;
    network->member_count = count;
    ls_network_set_logits(network, ls_graph_mean_of(graph, sum, count));
    return ls_graph_check(network->graph, err);
}
