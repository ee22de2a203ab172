/* A network for users and one for items, which meet only in the dot product of their vectors. */
#include "canned/canned.h"

static ls_tensor *dense_in(ls_graph *graph, const char *scope, ls_tensor *x, size_t units)
{
    ls_graph_enter(graph, "%s", scope);
    x = ls_graph_dense(graph, x, units);
    ls_graph_leave(graph);
    return x;
}

typedef ls_tensor *dropout_fn(ls_graph *graph, ls_tensor *x, float rate);

/* Dropout that keeps or drops all of a row's numbers together. */
static ls_tensor *whole_dropout(ls_graph *graph, ls_tensor *x, float rate)
{
    ls_tensor *first = ls_graph_slice(graph, x, 0, 1), *ones = ls_graph_equal(graph, first, first);
    return ls_graph_multiply(graph, x, ls_graph_dropout(graph, ones, rate));
}

/* An id is soon learnt by heart, so dropout takes the embeddings too. It would only blur a number.
 */
static void drop_embeddings(ls_network *network, dropout_fn *drop, double rate)
{
    ls_graph *graph = ls_network_graph(network);
    ls_graph_enter(graph, "embeddings");
    for (size_t i = 0; i < ls_network_feature_count(network); i++) {
        if (!ls_network_feature_is_embedding(network, i)) continue;
        const char *name = ls_network_feature_name(network, i);
        ls_tensor *rows = ls_network_feature(network, name);
        ls_network_set_feature(network, name, drop(graph, rows, (float)rate));
    }
    ls_graph_leave(graph);
}

/* NULL for a side that the model lacks. */
static ls_tensor *inputs_of(ls_network *network, ls_side side)
{
    return ls_network_has_side(network, side) ? ls_network_side_features(network, side) : NULL;
}

/* The linear part alone would factorise the matrix of matches, and hidden layers add to it. NULL
 * with no inputs. */
static ls_tensor *tower(ls_network *network, const ls_model_options *options, ls_side side,
                        ls_tensor *inputs)
{
    if (!inputs) return NULL;
    const char *scope = side == LS_USER_SIDE ? LS_USER_SCOPE : LS_ITEM_SCOPE;
    ls_graph *graph = ls_network_graph(network);
    ls_graph_enter(graph, "%s", scope);
    ls_tensor *x = ls_scaled_inputs(graph, options, inputs);
    ls_tensor *vector = dense_in(graph, "linear", x, options->vector_dim);
    const size_t layers = ls_report_count(options->hidden_units);
    for (size_t i = 0; i < layers; i++) {
        x = ls_hidden_layer(graph, options, "hiddenlayer", i, ls_units_at(options->hidden_units, i),
                            x);
        ls_network_add_summary(network, x, "%s/hiddenlayer_%zu", scope, i);
    }
    if (layers > 0)
        vector = ls_graph_add(graph, vector, dense_in(graph, "deep", x, options->vector_dim));
    ls_network_add_summary(network, vector, "%s/vector", scope);
    ls_graph_leave(graph);
    return vector;
}

/* The first is still the dot product, so that items can be ranked by it. */
static ls_tensor *several_logits(ls_graph *graph, ls_tensor *user, ls_tensor *item, size_t count)
{
    ls_tensor *terms = ls_graph_multiply(graph, user, item), *parts[2];
    parts[0] = ls_graph_sum_columns(graph, terms);
    parts[1] = dense_in(graph, "other_logits", terms, count - 1);
    return ls_graph_concat(graph, parts, 2);
}

ls_status ls_build_two_tower(void *context, ls_network *network, ls_error *err)
{
    ls_graph *graph = ls_network_graph(network);
    const ls_model_options *options = context;
    drop_embeddings(network, ls_graph_dropout, options->dropout);
    ls_tensor *item_inputs = inputs_of(network, LS_ITEM_SIDE);
    /* If no user is rare, an unknown one's embedding stays near 0. Rows without their user teach
     * the tower what that means. The item's inputs are already taken, and so are spared. */
    if (ls_network_is_training(network) && options->dropout > 0)
        drop_embeddings(network, whole_dropout, options->dropout / 5);
    ls_tensor *user = tower(network, options, LS_USER_SIDE, inputs_of(network, LS_USER_SIDE));
    ls_tensor *item = tower(network, options, LS_ITEM_SIDE, item_inputs);
    const size_t count = ls_network_logit_count(network);
    if (!user || !item)
        ls_network_set_logits(network, user ? user : item);
    else if (count == 1)
        ls_network_set_towers(network, user, item);
    else
        ls_network_set_logits(network, several_logits(graph, user, item, count));
    return ls_graph_check(graph, err);
}
