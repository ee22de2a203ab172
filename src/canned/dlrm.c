/* DLRM, by Naumov et al., 2019. The bottom layers make one more embedding of the numbers. The top
 * layers take that, and the dot product of each two embeddings. */
#include <stdlib.h>

#include "canned/canned.h"

/* The top's inputs grow with the square of the embeddings. */
enum { MOST_EMBEDDINGS = 512, WIDTH_WITHOUT_EMBEDDINGS = 16 };

typedef struct inputs {
    ls_tensor *numbers; /* what the bottom takes */
    ls_tensor *embeddings[MOST_EMBEDDINGS];
    size_t count, width;
} inputs;

/* Given columns may differ in width, and a dot product needs one. */
static void widen_embeddings(ls_network *network, inputs *in)
{
    ls_graph *graph = ls_network_graph(network);
    for (size_t i = 0, next = 0; next < in->count; i++) {
        if (!ls_network_feature_is_embedding(network, i)) continue;
        ls_tensor **embedding = &in->embeddings[next++];
        if (ls_tensor_columns(*embedding) == in->width) continue;
        ls_graph_enter(graph, LS_TABLES_SCOPE "/%s/widened", ls_network_feature_name(network, i));
        *embedding = ls_graph_dense(graph, *embedding, in->width);
        ls_graph_leave(graph);
    }
}

static ls_status sort_inputs(ls_network *network, inputs *in, ls_error *err)
{
    const size_t count = ls_network_feature_count(network);
    size_t embedded = 0, plain = 0;
    for (size_t i = 0; i < count; i++)
        embedded += ls_network_feature_is_embedding(network, i);
    if (embedded > MOST_EMBEDDINGS)
        return ls_canned_fail(
            err, LS_INVALID_ARGUMENT,
            "--model dlrm takes up to %d embedded columns, and here are %zu; give "
            "--model dcn, or leave some out",
            MOST_EMBEDDINGS, embedded);
    ls_tensor **numbers = (ls_tensor **)calloc(count + 1, sizeof(ls_tensor *));
    if (!numbers) return ls_canned_fail(err, LS_OUT_OF_MEMORY, "out of memory");
    in->width = embedded > 0 ? 0 : WIDTH_WITHOUT_EMBEDDINGS;
    for (size_t i = 0; i < count; i++) {
        ls_tensor *x = ls_network_feature(network, ls_network_feature_name(network, i));
        if (ls_network_feature_is_embedding(network, i)) {
            in->embeddings[in->count++] = x;
            if (ls_tensor_columns(x) > in->width) in->width = ls_tensor_columns(x);
        } else {
            numbers[plain++] = x;
        }
    }
    /* The top hears of an embedding by itself only through the bottom, so there must be one. */
    in->numbers = plain > 0 && embedded > 0
                      ? ls_graph_concat(ls_network_graph(network), numbers, plain)
                      : ls_network_features(network);
    free((void *)numbers);
    widen_embeddings(network, in);
    return LS_OK;
}

/* Its last layer is narrow, so it has no dropout. */
static ls_tensor *bottom_layers(ls_graph *graph, const ls_model_options *options, const inputs *in)
{
    size_t count = ls_report_count(options->bottom_units);
    if (count > 0 && ls_units_at(options->bottom_units, count - 1) == in->width) count--;
    ls_tensor *x = ls_scaled_inputs(graph, options, in->numbers);
    for (size_t i = 0; i < count; i++)
        x = ls_hidden_layer(graph, options, "bottom", i, ls_units_at(options->bottom_units, i), x);
    ls_graph_enter(graph, "bottom_%zu", count);
    x = ls_activate(graph, options, ls_graph_dense(graph, x, in->width));
    ls_graph_leave(graph);
    return x;
}

static ls_tensor *interact(ls_graph *graph, ls_tensor *bottom, const inputs *in)
{
    if (in->count == 0) return bottom;
    ls_tensor *parts[1 + MOST_EMBEDDINGS] = {bottom};
    for (size_t i = 0; i < in->count; i++)
        parts[1 + i] = in->embeddings[i];
    ls_tensor *all = ls_graph_reshape(graph, ls_graph_concat(graph, parts, 1 + in->count),
                                      (size_t[]){1 + in->count, in->width}, 2);
    ls_tensor *dots = ls_graph_product(graph, all, ls_graph_transpose(graph, all, 0, 1));
    return ls_graph_concat(graph, (ls_tensor *[]){bottom, ls_graph_lower_triangle(graph, dots)}, 2);
}

static ls_tensor *dlrm_member(ls_network *network, const ls_model_options *options,
                              const void *context, bool is_first)
{
    ls_graph *graph = ls_network_graph(network);
    ls_tensor *bottom = bottom_layers(graph, options, context);
    if (is_first) ls_network_add_summary(network, bottom, "dnn/bottom");
    return ls_dnn_layers(network, options, interact(graph, bottom, context), is_first);
}

ls_status ls_build_dlrm(void *context, ls_network *network, ls_error *err)
{
    inputs in = {0};
    ls_status status = ls_build_input_layer(network, context, err);
    if (status == LS_OK) status = sort_inputs(network, &in, err);
    return status == LS_OK ? ls_build_ensemble(network, context, dlrm_member, &in, err) : status;
}
