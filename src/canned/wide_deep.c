#include "canned/canned.h"

/* The members of an ensemble share one linear tower. */
ls_status ls_build_wide_deep(void *context, ls_network *network, ls_error *err)
{
    const ls_model_options *options = context;
    ls_graph *graph = ls_network_graph(network);
    const ls_status status = ls_build_input_layer(network, options, err);
    if (status != LS_OK) return status;
    ls_tensor *deep[LS_MOST_MEMBERS];
    ls_build_members(network, options, ls_dnn_member, NULL, deep);
    ls_tensor *wide = ls_linear_logits(network, options);
    for (size_t i = 0; i < options->ensemble; i++)
        ls_network_add_member(network, ls_graph_add(graph, deep[i], wide));
    return ls_graph_check(graph, err);
}
