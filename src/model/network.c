#include "model/network.h"

#include <float.h>

#include "base/math/float_mode.h"
#include "graph/ops.h"
#include "model/class_weights.h"
#include "model/label_means.h"
#include "model/matches.h"
#include "model/ranking_loss.h"
#include "model/stored_graph.h"
#include "model/towers.h"

/* Without folds to validate in, all the networks take the first one's. */
static void add_fold_feeds(ls_network *network, bool in_folds)
{
    const ls_features *features = &network->spec->features;
    ls_graph *graph = network->graph;
    ls_tensor **means = network->fed_means =
        ls_arena_alloc(&graph->arena, features->fold_count, features->count * sizeof(ls_tensor *));
    for (size_t fold = 0; means && fold < features->fold_count; fold++) {
        if (in_folds) network->fold_weights[fold] = ls_graph_input(graph, 1);
        for (size_t i = 0; i < features->count; i++, means++)
            if (features->list[i].type == LS_LABEL_MEANS_COLUMN)
                *means = in_folds || fold == 0 ? ls_graph_input(graph, features->list[i].dimension)
                                               : network->fed_means[i];
    }
}

static void add_feeds(ls_network *network, const ls_examples *examples)
{
    const ls_features *features = &network->spec->features;
    const ls_heads *heads = &network->spec->heads;
    ls_graph *graph = network->graph;
    ls_tensor **feed = network->feeds =
        LS_NEW(&graph->arena, ls_tensor *, features->transform_count + heads->feed_count);
    network->features = LS_NEW(&graph->arena, ls_tensor *, features->count);
    network->tables = LS_NEW(&graph->arena, ls_tensor *, features->count);
    if (!feed) return;
    for (size_t i = 0; i < features->transform_count; i++) {
        const ls_transform *transform = &features->transforms[i];
        const size_t width =
            examples ? examples->widths[i] : ls_feed_width(transform, transform->width);
        *feed++ = (ls_transform_gives_ids(transform) ? ls_graph_ids : ls_graph_input)(graph, width);
    }
    for (const ls_head *head = heads->list; head < heads->list + heads->count; head++) {
        *feed++ = (head->task == LS_MULTICLASS ? ls_graph_ids : ls_graph_input)(
            graph, heads->feed_widths[head->feed]);
        if (ls_head_feeds_weights(head)) *feed++ = ls_graph_input(graph, 1);
    }
    if (heads->query_feed > 0) *feed = ls_graph_input(graph, heads->feed_widths[heads->query_feed]);
    const ls_spec *spec = network->spec;
    const bool in_folds = graph->training ? ls_cross_validates(spec->job) : spec->takes_fold_rows;
    if (in_folds || (graph->training && ls_feeds_label_means(spec)))
        add_fold_feeds(network, in_folds);
    graph->feeds_closed = true;
}

/* Label means are the same in every fold, unless they are fed. */
static void begin_fold(ls_network *network, size_t fold)
{
    const ls_features *features = &network->spec->features;
    ls_graph *graph = network->graph;
    for (size_t i = 0; i < features->count; i++) {
        const ls_feature *feature = &features->list[i];
        network->features[i] = NULL;
        if (feature->type != LS_LABEL_MEANS_COLUMN)
            network->tables[feature->table] = NULL;
        else if (network->fed_means)
            network->features[i] = network->fed_means[fold * features->count + i];
    }
    network->inputs = network->logits = network->losses = NULL;
    network->members = NULL;
    network->member_count = 0;
    network->fold = fold;
    if (fold > 0) ls_graph_enter(graph, LS_FOLD_SCOPE "%zu", fold + 1);
    network->fold_scope = graph->scope;
}

static ls_status call_model_fn(ls_network *network, ls_error *err)
{
    const ls_spec *spec = network->spec;
    ls_model_options options = spec->job->model;
    ls_error cause = {0};
    const ls_float_mode ours = ls_float_mode_enter();
    const ls_status status = spec->custom.build
                                 ? spec->custom.build(spec->custom.context, network, &cause)
                                 : spec->job->canned->build(&options, network, &cause);
    ls_float_mode_leave(&ours);
    if (status != LS_OK) return ls_error_from_user(err, status, &cause);
    network->graph->scope = NULL;
    if (network->members)
        network->logits = ls_graph_mean_of(network->graph, network->logits, network->member_count);
    if (ls_retrieves(spec) && !network->towers[LS_USER_SIDE])
        (void)ls_graph_refuse(network->graph, "the task retrieval needs ls_network_set_towers");
    if (!network->logits)
        (void)ls_graph_refuse(network->graph, "it must call ls_network_set_logits");
    if (spec->custom.build) ls_network_add_summary(network, network->logits, "logits");
    return ls_graph_check(network->graph, err);
}

static ls_tensor *const *feeds_of(const ls_network *network, const ls_head *head)
{
    return &network->feeds[network->spec->features.transform_count + head->feed];
}

static void weigh_classes(ls_network *network)
{
    const ls_heads *heads = &network->spec->heads;
    network->classes = LS_NEW(&network->graph->arena, ls_class_weighing, heads->count);
    for (size_t i = 0; network->classes && network->feeds && i < heads->count; i++)
        network->classes[i] = ls_class_weighing_of(&heads->list[i], network->graph,
                                                   feeds_of(network, &heads->list[i])[0]);
}

static ls_tensor *row_losses(const ls_network *network, const ls_head *head)
{
    if (network->losses) return network->losses;
    ls_graph *graph = network->graph;
    ls_tensor *labels = feeds_of(network, head)[0], *sum = NULL;
    if (head->task == LS_RETRIEVAL)
        return ls_match_losses(graph, network->towers, labels, ls_network_batch_size(network));
    const ls_class_weighing classes = network->classes[head - network->spec->heads.list];
    if (!graph->training || !network->members)
        return ls_head_losses(head, graph, network->logits, labels, classes);
    for (size_t i = 0; i < network->member_count; i++) {
        ls_tensor *losses = ls_head_losses(head, graph, network->members[i], labels, classes);
        sum = sum ? ls_graph_add(graph, sum, losses) : losses;
    }
    return ls_graph_mean_of(graph, sum, network->member_count);
}

static ls_tensor *values(const ls_network *network, const ls_head *head)
{
    return ls_head_values(head, network->graph, network->logits);
}

static ls_tensor *side_by_side(const ls_network *network,
                               ls_tensor *(*part_of)(const ls_network *, const ls_head *))
{
    const ls_heads *heads = &network->spec->heads;
    ls_tensor **parts = LS_NEW(&network->graph->arena, ls_tensor *, heads->count);
    for (size_t i = 0; parts && i < heads->count; i++)
        parts[i] = part_of(network, &heads->list[i]);
    return ls_graph_concat(network->graph, parts, heads->count);
}

static ls_tensor *row_weights(const ls_network *network, const ls_head *head)
{
    ls_graph *graph = network->graph;
    ls_tensor *weights = feeds_of(network, head)[1];
    if (!head->weights_by_batch) return weights;
    /* So that a batch with no weight at all has no loss. */
    ls_tensor *mean =
        ls_graph_add(graph, ls_graph_batch_mean(graph, weights), ls_graph_constant(graph, FLT_MIN));
    return ls_graph_divide(graph, weights, mean);
}

static ls_tensor *add_to(ls_graph *graph, ls_tensor *sum, ls_tensor *term)
{
    return sum && term ? ls_graph_add(graph, sum, term) : term;
}

static void add_ranking_factors(ls_network *network)
{
    const ls_heads *heads = &network->spec->heads;
    ls_graph *graph = network->graph;
    network->factors = LS_NEW(&graph->arena, ls_tensor *, heads->count);
    graph->scope = network->fold_scope;
    for (size_t i = 0; network->factors && i < heads->count; i++)
        if (heads->list[i].ranking != LS_NO_RANKING)
            network->factors[i] = ls_ranking_factor(&heads->list[i], graph);
    graph->scope = NULL;
}

/* A row that this fold holds out is no rival, or its label would leak. */
static ls_tensor *ranking_losses(const ls_network *network, const ls_head *head)
{
    const ls_spec *spec = network->spec;
    ls_graph *graph = network->graph;
    if (!network->factors) return NULL;
    ls_tensor *weights = network->fold_weights[network->fold], *sum = NULL;
    if (ls_head_feeds_weights(head))
        weights = weights ? ls_graph_multiply(graph, weights, row_weights(network, head))
                          : row_weights(network, head);
    const ls_ranked_batch batch = ls_ranked_batch_of(
        graph, network->feeds[spec->features.transform_count + spec->heads.query_feed],
        feeds_of(network, head)[0], weights, ls_network_batch_size(network));
    const size_t count = network->members ? network->member_count : 1;
    for (size_t i = 0; i < count; i++)
        sum = add_to(graph, sum,
                     ls_ranking_losses(head, graph, batch,
                                       network->members ? network->members[i] : network->logits,
                                       network->factors[head - spec->heads.list]));
    return ls_gradient_alone(graph, ls_graph_mean_of(graph, sum, count));
}

static ls_tensor *weighted_losses(const ls_network *network)
{
    const ls_heads *heads = &network->spec->heads;
    ls_graph *graph = network->graph;
    ls_tensor *sum = NULL;
    for (const ls_head *head = heads->list; head < heads->list + heads->count; head++) {
        ls_tensor *losses = row_losses(network, head);
        if (head->ranking != LS_NO_RANKING)
            losses = ls_graph_add(graph, losses, ranking_losses(network, head));
        if (ls_head_feeds_weights(head))
            losses = ls_graph_multiply(graph, losses, row_weights(network, head));
        if (head->share != 1)
            losses = ls_graph_multiply(graph, losses, ls_graph_constant(graph, head->share));
        sum = sum ? ls_graph_add(graph, sum, losses) : losses;
    }
    return sum;
}

static ls_tensor *table_of_means(ls_graph *graph, const ls_feature *feature)
{
    return ls_graph_variable(
        graph, ls_arena_format(&graph->arena, LS_LABEL_MEANS_SCOPE "%s", feature->name),
        LS_VARIABLE_TABLE, feature->transform->id_count, feature->dimension, LS_INITIAL_FILLED, 0);
}

/* Folds train without the factor, which follows from what they learn. A later run without them
 * takes it as a part of the network. */
static void scale_logits(ls_network *network)
{
    const ls_spec *spec = network->spec;
    ls_graph *graph = network->graph;
    const float scale = spec->heads.list->logit_scale;
    if (scale == 1 || spec->unscaled || (graph->training && ls_cross_validates(spec->job))) return;
    ls_tensor *factor = ls_graph_constant(graph, scale);
    network->logits = ls_graph_multiply(graph, network->logits, factor);
    for (size_t i = 0; graph->training && i < network->member_count; i++)
        network->members[i] = ls_graph_multiply(graph, network->members[i], factor);
}

/* Leaves the mean of the folds' logits, and gives that of their losses in training. */
static ls_status build_folds(ls_network *network, ls_tensor **losses, ls_error *err)
{
    const ls_spec *spec = network->spec;
    const ls_range folds = spec->only_fold > 0 ? (ls_range){spec->only_fold - 1, 1}
                                               : (ls_range){0, spec->features.fold_count};
    ls_graph *graph = network->graph;
    ls_tensor *logits = NULL, *own_losses = NULL;
    /* Training holds these even where it has no use for them. They come first in every graph, as a
     * digest follows the order of the variables. */
    for (size_t i = 0; network->tables && i < spec->features.count; i++)
        if (spec->features.list[i].type == LS_LABEL_MEANS_COLUMN)
            network->tables[spec->features.list[i].table] =
                table_of_means(graph, &spec->features.list[i]);
    for (size_t fold = folds.first; fold < folds.first + folds.count; fold++) {
        begin_fold(network, fold);
        LS_TRY(call_model_fn(network, err));
        scale_logits(network);
        add_ranking_factors(network);
        logits = add_to(graph, logits, network->logits);
        own_losses = add_to(graph, own_losses, network->losses);
        if (!graph->training) continue;
        ls_tensor *term = weighted_losses(network), *weights = network->fold_weights[fold];
        *losses = add_to(graph, *losses, weights ? ls_graph_multiply(graph, term, weights) : term);
    }
    if (folds.count == 1) return LS_OK;
    network->logits = ls_graph_mean_of(graph, logits, folds.count);
    if (own_losses) network->losses = ls_graph_mean_of(graph, own_losses, folds.count);
    if (*losses) *losses = ls_graph_mean_of(graph, *losses, folds.count);
    if (network->penalty) network->penalty = ls_graph_mean_of(graph, network->penalty, folds.count);
    return ls_graph_check(graph, err);
}

static ls_tensor *with_penalty(const ls_network *network, ls_tensor *loss)
{
    return network->penalty ? ls_graph_add(network->graph, loss, network->penalty) : loss;
}

static void finish_training(ls_network *network, ls_tensor *losses, ls_mode mode)
{
    const ls_job *job = network->spec->job;
    ls_graph *graph = network->graph;
    ls_tensor *mean = with_penalty(network, ls_graph_batch_mean(graph, losses)), *followed = mean;
    if (job->sums_loss) {
        /* TensorFlow 1 also sums over the values of a label. */
        const ls_heads *heads = &network->spec->heads;
        const bool spread =
            heads->count == 1 && !network->losses && heads->list->task != LS_MULTILABEL;
        ls_tensor *count = ls_graph_constant(graph, spread ? (float)heads->list->label_width : 1);
        followed = with_penalty(network,
                                ls_graph_multiply(graph, ls_graph_sum_rows(graph, losses), count));
    }
    /* Each fold then takes the steps that it would take alone. */
    const size_t folds = network->spec->features.fold_count;
    if (folds > 1)
        followed = ls_graph_multiply(graph, followed, ls_graph_constant(graph, (float)folds));
    ls_graph_train(graph, job, followed);
    network->outputs[LS_LOSS] = mean;
    network->outputs[LS_WEIGHTED_LOSSES] = losses;
    if (mode == LS_TRAIN) network->output_count = LS_FIRST_NAMED;
}

/* By tensor. NULL when out of memory. */
static const bool *find_label_users(const ls_network *network)
{
    ls_graph *graph = network->graph;
    const size_t first = network->spec->features.transform_count;
    bool *uses = LS_NEW(&graph->arena, bool, ls_graph_size(graph));
    for (size_t n = 0; uses && n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        uses[n] = (tensor->op == LS_OP_INPUT || tensor->op == LS_OP_IDS) &&
                  tensor->index >= first && tensor->index < first + network->spec->heads.feed_count;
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
    for (size_t i = 0; i < network->layer_count; i++)
        if (uses_label[network->layers[i]->number])
            (void)ls_graph_refuse(graph, "the summary '%s' depends on the label",
                                  network->layer_names[i]);
    size_t count = LS_FIRST_NAMED;
    for (size_t i = LS_FIRST_NAMED; mode == LS_PREDICT && i < network->output_count; i++) {
        ls_tensor *output = network->outputs[i];
        if (output->rows != LS_BATCH || output->mixes_rows || uses_label[output->number]) continue;
        network->output_names[count] = network->output_names[i];
        network->outputs[count++] = output;
    }
    network->outputs[LS_LOGITS] = network->logits;
    network->outputs[LS_VALUES] = side_by_side(network, values);
    if (mode == LS_EVALUATE && ls_retrieves(network->spec))
        for (size_t side = 0; side < LS_SIDE_COUNT; side++)
            network->outputs[count++] = network->towers[side];
    else if (mode == LS_EVALUATE)
        network->outputs[count++] = side_by_side(network, row_losses);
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
    if (mode != LS_PREDICT && ls_is_lone_tower(spec))
        return ls_refuse(err, "a tower alone only gives vectors; this needs the whole model");
    add_feeds(network, examples);
    weigh_classes(network);
    LS_TRY(ls_graph_check(network->graph, err));
    ls_tensor *losses = NULL;
    ls_status status = spec->graph && !spec->custom.build ? ls_stored_graph_build(network, err)
                                                          : build_folds(network, &losses, err);
    if (status == LS_OK && training) finish_training(network, losses, mode);
    if (status == LS_OK && !training) finish_scoring(network, mode);
    if (status == LS_OK) status = ls_graph_check(network->graph, err);
    if (status != LS_OK && spec->custom.build) ls_error_prefix(err, "the model_fn");
    return status;
}

ls_status ls_network_build_for_lists(const ls_spec *spec, bool (*is_list)(const ls_transform *),
                                     size_t extra_width, ls_network *network, ls_error *err)
{
    *network = (ls_network){0};
    ls_examples layout;
    ls_status status =
        ls_examples_lay_out((ls_recipe){.features = &spec->features}, NULL, &layout, err);
    for (size_t i = 0; status == LS_OK && i < layout.feed_count; i++)
        if (is_list(&spec->features.transforms[i]))
            layout.widths[i] = ls_max(layout.widths[i], 2) + extra_width;
    if (status == LS_OK) status = ls_network_build(spec, LS_PREDICT, &layout, network, err);
    ls_examples_release(&layout);
    return status;
}
