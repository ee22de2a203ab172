#include "canned/canned.h"

/* The members of an ensemble share one linear tower. */
ls_status ls_build_wide_deep(void *context, ls_network *network, ls_error *err)
{
    const ls_model_options *options = context;
    ls_graph *graph = ls_network_graph(network);
    ls_tensor *deep[LS_MOST_MEMBERS];
    for (size_t i = 0; i < options->ensemble; i++)
        deep[i] = ls_dnn_logits(network, options, i);
    ls_tensor *wide = ls_linear_logits(network, options);
    for (size_t i = 0; i < options->ensemble; i++)
        ls_network_add_member(network, ls_graph_add(graph, deep[i], wide));
    return ls_graph_check(graph, err);
}
