#include "estimator/network.h"

#include "base/float_mode.h"
#include "estimator/dnn.h"
#include "graph/optimizer_settings.h"

static void add_feeds(ls_network *network, const ls_examples *examples)
{
    const ls_spec *spec = network->spec;
    ls_graph *graph = network->graph;
    network->feeds = LS_NEW(&graph->arena, ls_tensor *, spec->features.count);
    network->features = LS_NEW(&graph->arena, ls_tensor *, spec->features.count);
    for (size_t i = 0; network->feeds && i < spec->features.count; i++) {
        const ls_feature *feature = &spec->features.list[i];
        network->feeds[i] =
            feature->encoding == LS_ENCODE_NUMBER
                ? ls_graph_input(graph, feature->width * (feature->missing_flag ? 2 : 1))
                : ls_graph_ids(graph, examples ? examples->widths[i] : 1);
    }
    network->label = (spec->head.task == LS_MULTICLASS ? ls_graph_ids : ls_graph_input)(graph, 1);
    if (spec->head.weight) network->weight = ls_graph_input(graph, 1);
    graph->feeds_closed = true;
}

static ls_status call_model_fn(ls_network *network, ls_error *err)
{
    const ls_spec *spec = network->spec;
    ls_error cause = {0};
    const ls_float_mode ours = ls_float_mode_enter();
    const ls_status status = spec->own.build ? spec->own.build(spec->own.context, network, &cause)
                                             : ls_dnn_model_fn(spec->settings, network, &cause);
    ls_float_mode_leave(&ours);
    if (status != LS_OK) return ls_error_from_user(err, status, &cause);
    network->graph->scope = NULL;
    if (!network->logits)
        (void)ls_graph_refuse(network->graph, "it must call ls_network_set_logits");
    return ls_graph_check(network->graph, err);
}

static ls_tensor *row_losses(const ls_network *network)
{
    if (network->losses) return network->losses;
    return ls_head_losses(&network->spec->head, network->graph, network->logits, network->label);
}

static void finish_training(ls_network *network, ls_mode mode)
{
    ls_graph *graph = network->graph;
    ls_tensor *losses = row_losses(network);
    if (network->weight) losses = ls_graph_multiply(graph, losses, network->weight);
    ls_tensor *loss = ls_graph_batch_mean(graph, losses);
    if (network->penalty) loss = ls_graph_add(graph, loss, network->penalty);
    const ls_optimizer optimizer = ls_optimizer_from(network->spec->settings);
    ls_graph_minimize(graph, &optimizer, loss);
    network->outputs[LS_LOSS] = loss;
    network->outputs[LS_WEIGHTED_LOSSES] = losses;
    if (mode == LS_TRAIN) network->output_count = LS_FIRST_NAMED;
}

/* By tensor. NULL when out of memory. */
static const bool *find_label_users(const ls_network *network)
{
    ls_graph *graph = network->graph;
    bool *uses = LS_NEW(&graph->arena, bool, ls_graph_size(graph));
    for (size_t n = 0; uses && n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        uses[n] = tensor == network->label;
        for (size_t i = 0; i < tensor->operand_count; i++)
            uses[n] |= uses[tensor->operands[i]->number];
    }
    return uses;
}

static void finish_scoring(ls_network *network, ls_mode mode)
{
    ls_graph *graph = network->graph;
    const bool *uses_label = find_label_users(network);
    if (!uses_label) return;
    if (uses_label[network->logits->number])
        (void)ls_graph_refuse(graph,
                              "the logits depend on the label, which is absent when predicting");
    if (network->logits->mixes_rows || (network->losses && network->losses->mixes_rows))
        (void)ls_graph_refuse(graph, "outside training, a row's logits and loss may not depend on "
                                     "the other rows of its batch; see ls_network_is_training");
    size_t count = LS_FIRST_NAMED;
    for (size_t i = LS_FIRST_NAMED; mode == LS_PREDICT && i < network->output_count; i++) {
        ls_tensor *output = network->outputs[i];
        if (output->rows != LS_BATCH || output->mixes_rows || uses_label[output->number]) continue;
        network->output_names[count] = network->output_names[i];
        network->outputs[count++] = output;
    }
    network->outputs[LS_LOGITS] = network->logits;
    network->outputs[LS_VALUES] = ls_head_values(&network->spec->head, graph, network->logits);
    if (mode == LS_EVALUATE) network->outputs[count++] = row_losses(network);
    network->output_count = count;
}

ls_status ls_network_build(const ls_spec *spec, ls_mode mode, const ls_examples *examples,
                           ls_network *network, ls_error *err)
{
    const bool training = mode == LS_TRAIN || mode == LS_TRAIN_FOR_HOST;
    *network = (ls_network){.graph = ls_graph_create(training),
                            .output_names = {"loss", "losses"},
                            .output_count = LS_FIRST_NAMED,
                            .spec = spec};
    if (!network->graph) return ls_fail_memory(err);
    add_feeds(network, examples);
    LS_TRY(ls_graph_check(network->graph, err));
    ls_status status = call_model_fn(network, err);
    if (status == LS_OK) {
        (training ? finish_training : finish_scoring)(network, mode);
        status = ls_graph_check(network->graph, err);
    }
    if (status != LS_OK && spec->own.build) ls_error_prefix(err, "the model_fn");
    return status;
}
