#include "canned/history.h"

/* The name of the embedding that is, or reads, the history's list; or NULL. An item with no '=' in
 * its name is such a list too. */
static const char *embedding_of(const ls_network *network, const char *history)
{
    for (size_t i = 0; ls_network_feature_name(network, i); i++)
        if (ls_network_feature_is_embedding(network, i) &&
            (ls_history_has_list(history, ls_network_feature_key(network, i)) ||
             ls_history_has_list(history, ls_network_feature_name(network, i))))
            return ls_network_feature_name(network, i);
    return NULL;
}

/* For each place, the logarithm of its age, which is 1 for the last item. A short list lies at the
 * start, so the places alone would not tell. */
static ls_tensor *log_ages(ls_graph *graph, ls_tensor *mask, size_t length)
{
    ls_tensor *one = ls_graph_constant(graph, 1);
    ls_tensor *later = ls_graph_subtract(graph, ls_graph_sum_columns(graph, mask), one);
    for (size_t known = 1; known < length; known *= 2) {
        ls_tensor *next = ls_graph_subtract(graph, later, ls_graph_constant(graph, (float)known));
        later = ls_graph_concat(graph, (ls_tensor *[]){later, next}, 2);
    }
    later = ls_graph_relu(graph, ls_graph_slice(graph, later, 0, length));
    return ls_graph_log(graph, ls_graph_add(graph, later, one));
}

/* A dense layer gives the query, and one more number: the power of an item's age that its share is
 * multiplied by. Keys and values are the embeddings themselves, since a layer on the keys would
 * fold into the query's, and one on the values into the next. */
static ls_tensor *attend(ls_graph *graph, ls_tensor *asker, ls_tensor *items, ls_tensor *mask)
{
    const size_t length = ls_tensor_size(items, 0), width = ls_tensor_columns(items);
    ls_tensor *asked = ls_graph_dense(graph, asker, width + 1);
    ls_tensor *query =
        ls_graph_reshape(graph, ls_graph_slice(graph, asked, 0, width), (size_t[]){1, width}, 2);
    ls_tensor *power = ls_graph_slice(graph, asked, width, 1);
    ls_tensor *likeness = ls_graph_flatten(
        graph, ls_graph_product(graph, query, ls_graph_transpose(graph, items, 0, 1)));
    ls_tensor *recency = ls_graph_multiply(graph, log_ages(graph, mask, length), power);
    ls_tensor *shares =
        ls_graph_masked_softmax(graph, ls_graph_add(graph, likeness, recency), mask, false);
    shares = ls_graph_reshape(graph, shares, (size_t[]){1, length}, 2);
    return ls_graph_flatten(graph, ls_graph_product(graph, shares, items));
}

static const char *history_at(const ls_model_options *options, size_t index)
{
    return ls_report_text(ls_report_at(options->histories, index), NULL);
}

/* What asks where no item does: all the inputs, with each history as the mean of its items. */
static ls_tensor *all_inputs(ls_network *network, const ls_model_options *options)
{
    ls_graph *graph = ls_network_graph(network);
    for (size_t i = 0; i < ls_report_count(options->histories); i++) {
        const char *name = embedding_of(network, history_at(options, i));
        ls_tensor *mask = NULL;
        ls_tensor *items = ls_network_sequence(network, name, options->history_length, &mask);
        ls_network_set_feature(network, name, ls_graph_pool(graph, items, LS_POOL_MEAN, mask));
    }
    return ls_network_features(network);
}

ls_status ls_attend_to_histories(ls_network *network, const ls_model_options *options,
                                 ls_error *err)
{
    ls_graph *graph = ls_network_graph(network);
    const size_t count = ls_report_count(options->histories);
    bool lacks_item = false;
    for (size_t i = 0; i < count; i++) {
        const char *history = history_at(options, i);
        lacks_item |= !ls_history_item(history);
        if (!embedding_of(network, history))
            return ls_canned_fail(err, LS_INVALID_ARGUMENT,
                                  "--history names '%.*s', which no embedding reads; add one to "
                                  "--dnn-columns",
                                  (int)ls_history_list_length(history), history);
    }
    ls_tensor *inputs = lacks_item ? all_inputs(network, options) : NULL;
    for (size_t i = 0; i < count; i++) {
        const char *name = embedding_of(network, history_at(options, i)),
                   *item = ls_history_item(history_at(options, i));
        if (item && embedding_of(network, item)) item = embedding_of(network, item);
        ls_tensor *asker = item ? ls_network_feature(network, item) : inputs, *mask = NULL;
        ls_tensor *items = ls_network_sequence(network, name, options->history_length, &mask);
        ls_graph_enter(graph, "%s/%s", name, item ? "attention" : "attention_by_inputs");
        ls_network_set_feature(network, name, attend(graph, asker, items, mask));
        ls_graph_leave(graph);
    }
    return LS_OK;
}
