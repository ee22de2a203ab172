/* What a model_fn calls. */
#include "base/text.h"
#include "estimator/network.h"

ls_graph *ls_network_graph(ls_network *network)
{
    return network ? network->graph : NULL;
}

bool ls_network_is_training(const ls_network *network)
{
    return network && network->graph->training;
}

static bool is_sound(const ls_network *network)
{
    return network && ls_graph_check(network->graph, NULL) == LS_OK;
}

static void refuse_feature(const ls_network *network, const char *name)
{
    const ls_features *features = &network->spec->features;
    const char **keys = LS_NEW(&network->graph->arena, const char *, features->count);
    if (!keys) return;
    for (size_t i = 0; i < features->count; i++)
        keys[i] = features->list[i].key;
    (void)ls_graph_refuse(network->graph, "no feature column is named '%s', or reads it", name);
    ls_error_suggest(&network->graph->mistake, name, keys, features->count);
}

static bool find_feature(const ls_network *network, const char *name, size_t *index)
{
    if (!is_sound(network)) return false;
    if (!name) name = "";
    const ls_features *features = &network->spec->features;
    for (*index = 0; *index < features->count; ++*index)
        if (strcmp(features->list[*index].name, name) == 0) return true;
    size_t readers = 0;
    for (size_t i = 0; i < features->count; i++) {
        if (strcmp(features->list[i].key, name) != 0) continue;
        *index = i;
        readers++;
    }
    if (readers == 0) refuse_feature(network, name);
    if (readers > 1)
        (void)ls_graph_refuse(
            network->graph, "%zu feature columns read '%s'; ask for one by its name, such as '%s'",
            readers, name, features->list[*index].name);
    return readers == 1;
}

static ls_tensor *as_numbers(ls_network *network, size_t index)
{
    const ls_feature *feature = &network->spec->features.list[index];
    ls_tensor *feed = network->feeds[index], **numbers = &network->features[index];
    if (feature->encoding == LS_ENCODE_NUMBER) return feed;
    if (*numbers) return *numbers;
    if (feature->dimension == 0)
        return *numbers = ls_graph_indicator(network->graph, feed, feature->id_count);
    ls_graph_enter(network->graph, "%s", feature->name);
    *numbers = ls_graph_embedding(network->graph, feed, feature->id_count, feature->dimension,
                                  feature->combiner);
    ls_graph_leave(network->graph);
    return *numbers;
}

ls_tensor *ls_network_feature(ls_network *network, const char *name)
{
    size_t index = 0;
    return find_feature(network, name, &index) ? as_numbers(network, index) : NULL;
}

ls_tensor *ls_network_features(ls_network *network)
{
    if (!is_sound(network)) return NULL;
    const size_t count = network->spec->features.count;
    ls_tensor **parts = LS_NEW(&network->graph->arena, ls_tensor *, count);
    for (size_t i = 0; parts && i < count; i++)
        parts[i] = as_numbers(network, i);
    return ls_graph_concat(network->graph, parts, count);
}

ls_tensor *ls_network_ids(ls_network *network, const char *name, size_t *id_count)
{
    size_t index = 0;
    if (id_count) *id_count = 0;
    if (!find_feature(network, name, &index)) return NULL;
    const ls_feature *feature = &network->spec->features.list[index];
    if (feature->encoding == LS_ENCODE_NUMBER)
        return ls_graph_refuse(network->graph, "feature column '%s' is numeric, and has no ids",
                               feature->name);
    if (id_count) *id_count = feature->id_count;
    return network->feeds[index];
}

size_t ls_network_logit_count(const ls_network *network)
{
    return network ? ls_head_logit_count(&network->spec->head) : 0;
}

ls_tensor *ls_network_label(ls_network *network)
{
    if (!is_sound(network)) return NULL;
    return network->spec->head.label ? network->label
                                     : ls_graph_refuse(network->graph, "the job has no label");
}

/* `columns` may be 0 for any count. */
static bool accept(const ls_network *network, const char *what, const ls_tensor *tensor,
                   bool by_rows, size_t columns)
{
    if (!is_sound(network)) return false;
    ls_graph *graph = network->graph;
    if (!tensor || tensor->graph != graph || !ls_holds_numbers(tensor))
        (void)ls_graph_refuse(graph, "%s must be a tensor of numbers from the network's graph",
                              what);
    else if (by_rows && tensor->rows != LS_BATCH)
        (void)ls_graph_refuse(graph, "%s must have a row for each row of the batch", what);
    else if (columns != 0 && tensor->columns != columns)
        (void)ls_graph_refuse(graph, "%s must have %zu column%s, not %zu", what, columns,
                              columns == 1 ? "" : "s", tensor->columns);
    return is_sound(network);
}

void ls_network_set_logits(ls_network *network, ls_tensor *logits)
{
    const bool any_count = network && network->spec->head.task == LS_CUSTOM;
    if (accept(network, "the logits", logits, true,
               any_count ? 0 : ls_network_logit_count(network)))
        network->logits = logits;
}

void ls_network_set_losses(ls_network *network, ls_tensor *losses)
{
    if (accept(network, "the losses", losses, true, 1)) network->losses = losses;
}

void ls_network_add_penalty(ls_network *network, ls_tensor *penalty)
{
    if (!accept(network, "a penalty", penalty, false, 0)) return;
    if (penalty->rows != 1 || penalty->columns != 1)
        (void)ls_graph_refuse(network->graph,
                              "a penalty must be one number; sum its rows and columns first");
    network->penalty =
        network->penalty ? ls_graph_add(network->graph, network->penalty, penalty) : penalty;
}

void ls_network_add_output(ls_network *network, const char *name, ls_tensor *output)
{
    if (!accept(network, "an output", output, false, 0)) return;
    bool taken = !name || !*name;
    for (size_t i = 0; !taken && i < network->output_count; i++)
        taken = strcmp(name, network->output_names[i]) == 0;
    if (taken) {
        (void)ls_graph_refuse(network->graph, "an output needs a name of its own, not '%s'",
                              name ? name : "");
    } else if (network->output_count == LS_MOST_OUTPUTS) {
        (void)ls_graph_refuse(network->graph, "output '%s' is one more than the %d allowed", name,
                              LS_MOST_NAMED);
    } else {
        network->output_names[network->output_count] =
            ls_arena_format(&network->graph->arena, "%s", name);
        network->outputs[network->output_count++] = output;
    }
}
