#include <string.h>

#include "canned/canned.h"

ls_tensor *ls_linear_logits(ls_network *network, const ls_model_options *options)
{
    ls_graph_enter(ls_network_graph(network), LS_LINEAR_SCOPE);
    ls_tensor *logits =
        ls_network_linear(network, ls_network_logit_count(network), options->sparse_combiner);
    ls_graph_leave(ls_network_graph(network));
    ls_network_add_summary(network, logits, "linear/logits");
    return logits;
}

ls_status ls_build_linear(void *context, ls_network *network, ls_error *err)
{
    ls_network_set_logits(network, ls_linear_logits(network, context));
    return ls_graph_check(ls_network_graph(network), err);
}

bool ls_is_linear_weights(const char *name)
{
    return strncmp(name, LS_LINEAR_SCOPE "/", sizeof LS_LINEAR_SCOPE) == 0 &&
           strcmp(strrchr(name, '/'), "/weights") == 0;
}
