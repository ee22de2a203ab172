/* What a model_fn calls. */
#include "base/text/text.h"
#include "data/columns/curves.h"
#include "data/columns/sides.h"
#include "graph/ops.h"
#include "model/network.h"

ls_graph *ls_network_graph(ls_network *network)
{
    return network ? network->graph : NULL;
}

bool ls_network_is_training(const ls_network *network)
{
    return network && network->graph->training;
}

size_t ls_network_batch_size(const ls_network *network)
{
    return network ? network->spec->job->run.batch_size : 0;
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
        keys[i] = features->list[i].transform->key;
    (void)ls_graph_refuse(network->graph, "no feature column is named '%s', or reads it", name);
    ls_error_suggest(&network->graph->mistake, name, keys, features->count);
}

static bool is_taken(const ls_network *network, size_t index)
{
    return ls_fold_takes(network->fold, &network->spec->features.list[index]);
}

static bool find_feature(const ls_network *network, const char *name, size_t *index)
{
    if (!is_sound(network)) return false;
    if (!name) name = "";
    const ls_features *features = &network->spec->features;
    for (*index = 0; *index < features->count; ++*index)
        if (is_taken(network, *index) && strcmp(features->list[*index].name, name) == 0)
            return true;
    for (*index = 0; *index < features->count; ++*index)
        if (is_taken(network, *index) &&
            ls_text_alike(ls_text_of(features->list[*index].name), ls_text_of(name)))
            return true;
    size_t readers = 0;
    for (size_t i = 0; i < features->count; i++) {
        if (!is_taken(network, i) || strcmp(features->list[i].transform->key, name) != 0) continue;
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

/* As in TensorFlow, a shared table lies outside the model_fn's scopes. */
static ls_tensor *make_table(const ls_network *network, const ls_feature *feature)
{
    ls_graph *graph = network->graph;
    const ls_scope *scope = graph->scope;
    if (feature->shared_table)
        graph->scope = network->fold_scope;
    else
        ls_graph_enter(graph, "%s", feature->name);
    ls_tensor *table = ls_graph_embedding_table(
        graph, feature->shared_table ? feature->shared_table : "embedding_weights",
        feature->transform->id_count, feature->dimension, feature->initial_scale);
    graph->scope = scope;
    return table;
}

static ls_tensor *table_of(ls_network *network, const ls_feature *feature)
{
    ls_tensor **table = &network->tables[feature->table];
    if (!*table) *table = make_table(network, feature);
    return *table;
}

static ls_tensor *unless_frozen(ls_graph *graph, const ls_feature *feature, ls_tensor *rows)
{
    return feature->frozen && graph->training ? ls_graph_stop_gradient(graph, rows) : rows;
}

/* Its table, if it has one of its own, is made in the scope of the first call. */
static ls_tensor *numbers_of(ls_network *network, const ls_feature *feature)
{
    ls_graph *graph = network->graph;
    ls_tensor *feed = ls_network_feed(network, feature->transform),
              *weights = ls_network_feed(network, feature->weights);
    ls_tensor **numbers = &network->features[feature - network->spec->features.list];
    if (*numbers) return *numbers;
    if (feature->type == LS_NUMERIC_COLUMN) return feed;
    if (feature->dimension == 0)
        return *numbers = ls_graph_indicator(graph, feed, weights, feature->transform->id_count);
    ls_tensor *rows = ls_graph_combine(graph, table_of(network, feature), feed, weights,
                                       feature->combiner, feature->max_norm);
    return *numbers = unless_frozen(graph, feature, rows);
}

ls_tensor *ls_network_feature(ls_network *network, const char *name)
{
    size_t index = 0;
    if (!find_feature(network, name, &index)) return NULL;
    return numbers_of(network, &network->spec->features.list[index]);
}

size_t ls_network_feature_count(const ls_network *network)
{
    size_t count = 0;
    for (size_t i = 0; network && i < network->spec->features.deep_count; i++)
        count += is_taken(network, i);
    return count;
}

static const ls_feature *feature_at(const ls_network *network, size_t index)
{
    if (!network || index >= network->spec->features.deep_count) return NULL;
    const ls_features *features = &network->spec->features;
    if (features->fold_count == 1) return &features->list[index];
    for (size_t i = 0; i < features->deep_count; i++)
        if (is_taken(network, i) && index-- == 0) return &features->list[i];
    return NULL;
}

const char *ls_network_feature_name(const ls_network *network, size_t index)
{
    const ls_feature *feature = feature_at(network, index);
    return feature ? feature->name : NULL;
}

const char *ls_network_feature_key(const ls_network *network, size_t index)
{
    const ls_feature *feature = feature_at(network, index);
    return feature ? feature->transform->key : NULL;
}

bool ls_network_feature_is_embedding(const ls_network *network, size_t index)
{
    const ls_feature *feature = feature_at(network, index);
    return feature && ls_is_embedding(feature);
}

ls_tensor *ls_network_sequence(ls_network *network, const char *name, size_t length,
                               ls_tensor **mask)
{
    size_t index = 0;
    if (mask) *mask = NULL;
    if (!find_feature(network, name, &index)) return NULL;
    const ls_feature *feature = &network->spec->features.list[index];
    ls_graph *graph = network->graph;
    if (!ls_is_embedding(feature) || feature->weights || feature->max_norm > 0)
        return ls_graph_refuse(graph,
                               "feature column '%s' cannot be looked up by position; make it an "
                               "embedding with no weights and no 'max_norm'",
                               feature->name);
    ls_tensor *table = table_of(network, feature),
              *ids = ls_network_feed(network, feature->transform);
    if (mask) *mask = ls_graph_sequence_mask(graph, table, ids, length);
    return unless_frozen(graph, feature, ls_graph_sequence(graph, table, ids, length));
}

/* Nearly every ramp of a row lies at its foot or its top, so less a baseline, most are zeros as the
 * indicators are. That pays only if it leaves few inputs that are not. */
static void give_baseline(ls_network *network, ls_tensor *const *parts)
{
    const ls_features *features = &network->spec->features;
    float *baseline = ls_graph_set_baseline(network->graph, network->inputs);
    if (!baseline) return;
    double nonzeros = 0;
    size_t ramps = 0;
    for (size_t i = 0; i < features->deep_count; i++) {
        const ls_feature *feature = &features->list[i];
        if (!is_taken(network, i)) continue;
        const ls_tensor *part = *parts++;
        const size_t own =
            feature->type == LS_NUMERIC_COLUMN ? feature->transform->ramp_centers.count : 0;
        nonzeros += part->op == LS_OP_INDICATOR ? 1 : (double)(part->columns - own);
        if (own > 0) nonzeros += ls_usual_ramps(feature->transform, baseline);
        ramps += own;
        baseline += part->columns;
    }
    if (ramps == 0 || nonzeros > 0.4 * (double)network->inputs->columns)
        network->inputs->baseline = NULL;
}

ls_tensor *ls_network_features(ls_network *network)
{
    if (!is_sound(network)) return NULL;
    if (network->inputs) return network->inputs;
    const ls_features *features = &network->spec->features;
    ls_tensor **parts = LS_NEW(&network->graph->arena, ls_tensor *, features->deep_count);
    size_t count = 0;
    for (size_t i = 0; parts && i < features->deep_count; i++)
        if (is_taken(network, i)) parts[count++] = numbers_of(network, &features->list[i]);
    network->inputs = ls_graph_concat(network->graph, parts, count);
    if (parts) give_baseline(network, parts);
    return network->inputs;
}

bool ls_network_has_side(const ls_network *network, ls_side side)
{
    return network && (unsigned)side < LS_SIDE_COUNT &&
           ls_count_readers(&network->spec->features, network->spec->job->data.sides[side]) > 0;
}

ls_tensor *ls_network_side_features(ls_network *network, ls_side side)
{
    if (!is_sound(network)) return NULL;
    if (!ls_network_has_side(network, side))
        return ls_graph_refuse(network->graph,
                               "the job has no such side; give --user-columns and --item-columns");
    const ls_features *features = &network->spec->features;
    ls_tensor **parts = LS_NEW(&network->graph->arena, ls_tensor *, features->deep_count);
    size_t count = 0;
    for (size_t i = 0; parts && i < features->deep_count; i++)
        if (ls_reads_only(&features->list[i], network->spec->job->data.sides[side]))
            parts[count++] = numbers_of(network, &features->list[i]);
    return ls_graph_concat(network->graph, parts, count);
}

static ls_tensor *linear_term(ls_network *network, const ls_feature *feature, size_t units,
                              ls_combiner combiner)
{
    ls_graph *graph = network->graph;
    const bool sparse = feature->type != LS_NUMERIC_COLUMN && feature->type <= LS_WEIGHTED_COLUMN;
    ls_tensor *x =
        sparse ? ls_network_feed(network, feature->transform) : numbers_of(network, feature);
    ls_graph_enter(graph, "%s", feature->name);
    ls_tensor *weights = ls_graph_variable(
        graph, "weights", sparse ? LS_VARIABLE_TABLE : LS_VARIABLE_MATRIX,
        sparse ? feature->transform->id_count : ls_tensor_columns(x), units, LS_INITIAL_FILLED, 0);
    ls_graph_leave(graph);
    if (!sparse) return ls_graph_matmul(graph, x, weights);
    return ls_graph_combine(graph, weights, x, ls_network_feed(network, feature->weights), combiner,
                            0);
}

ls_tensor *ls_network_linear(ls_network *network, size_t units, ls_combiner combiner)
{
    if (!is_sound(network)) return NULL;
    const ls_features *features = &network->spec->features;
    ls_graph *graph = network->graph;
    if (features->deep_count == features->count)
        return ls_graph_refuse(graph, "the job has no linear columns; give --linear-columns, or a "
                                      "--model that infers them");
    ls_tensor *sum = NULL;
    for (size_t i = features->deep_count; i < features->count; i++) {
        if (!is_taken(network, i)) continue;
        ls_tensor *term = linear_term(network, &features->list[i], units, combiner);
        sum = sum ? ls_graph_add(graph, sum, term) : term;
    }
    return ls_graph_add(graph, sum,
                        ls_graph_variable(graph, "bias_weights", LS_VARIABLE_VECTOR, 1, units,
                                          LS_INITIAL_FILLED, 0));
}

ls_tensor *ls_network_ids(ls_network *network, const char *name, size_t *id_count)
{
    size_t index = 0;
    if (id_count) *id_count = 0;
    if (!find_feature(network, name, &index)) return NULL;
    const ls_feature *feature = &network->spec->features.list[index];
    if (feature->type == LS_NUMERIC_COLUMN)
        return ls_graph_refuse(network->graph, "feature column '%s' is numeric, and has no ids",
                               feature->name);
    if (id_count) *id_count = feature->transform->id_count;
    return ls_network_feed(network, feature->transform);
}

size_t ls_network_logit_count(const ls_network *network)
{
    return network ? network->spec->heads.logit_count : 0;
}

ls_tensor *ls_network_label(ls_network *network)
{
    if (!is_sound(network)) return NULL;
    const ls_spec *spec = network->spec;
    if (spec->heads.count > 1 || !spec->heads.list->label)
        return ls_graph_refuse(network->graph, "the job has %s",
                               spec->heads.count > 1 ? "several labels" : "no label");
    return network->feeds[spec->features.transform_count];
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
    else if (by_rows && ls_has_positions(tensor))
        (void)ls_graph_refuse(graph, "%s must have one axis, not the shape %s; flatten or pool it",
                              what, ls_shape_of(tensor).text);
    else if (columns != 0 && tensor->columns != columns)
        (void)ls_graph_refuse(graph, "%s must have %zu column%s, not %zu", what, columns,
                              columns == 1 ? "" : "s", tensor->columns);
    return is_sound(network);
}

void ls_network_set_feature(ls_network *network, const char *name, ls_tensor *numbers)
{
    size_t index = 0;
    if (!find_feature(network, name, &index)) return;
    const size_t width = ls_feature_width(&network->spec->features.list[index]);
    if (!accept(network, "a feature column's numbers", numbers, true, width)) return;
    network->features[index] = numbers;
    network->inputs = NULL;
}

static bool accept_logits(ls_network *network, const ls_tensor *logits, bool of_member)
{
    if (network && network->logits && (network->member_count > 0) != of_member)
        (void)ls_graph_refuse(network->graph, "an ensemble's logits are those of its members");
    const bool any_count = network && network->spec->heads.list->task == LS_CUSTOM;
    return accept(network, "the logits", logits, true,
                  any_count ? 0 : ls_network_logit_count(network));
}

void ls_network_set_logits(ls_network *network, ls_tensor *logits)
{
    if (accept_logits(network, logits, false)) network->logits = logits;
}

void ls_network_set_towers(ls_network *network, ls_tensor *user, ls_tensor *item)
{
    if (!accept(network, "the user's vector", user, true, 0) ||
        !accept(network, "the item's vector", item, true, user->columns))
        return;
    network->towers[LS_USER_SIDE] = user;
    network->towers[LS_ITEM_SIDE] = item;
    ls_network_set_logits(
        network,
        ls_graph_sum_columns(network->graph, ls_graph_multiply(network->graph, user, item)));
}

/* Gives a list in the graph's arena room for one more. NULL when out of memory. */
static void *grown(ls_graph *graph, void *list, size_t count)
{
    if (count & (count - 1)) return list;
    void *larger = ls_arena_alloc(&graph->arena, 2 * count + 1, sizeof(void *));
    return larger && count > 0 ? memcpy(larger, list, count * sizeof(void *)) : larger;
}

void ls_network_add_member(ls_network *network, ls_tensor *logits)
{
    if (!accept_logits(network, logits, true)) return;
    network->members = grown(network->graph, network->members, network->member_count);
    if (!network->members) return;
    network->members[network->member_count++] = logits;
    network->logits =
        network->logits ? ls_graph_add(network->graph, network->logits, logits) : logits;
}

void ls_network_add_summary(ls_network *network, ls_tensor *layer, const char *format, ...)
{
    if (layer && is_sound(network)) layer = ls_graph_flatten(network->graph, layer);
    if (!accept(network, "a summary", layer, true, 0) || network->fold > 0) return;
    ls_graph *graph = network->graph;
    network->layers = grown(graph, network->layers, network->layer_count);
    network->layer_names = grown(graph, network->layer_names, network->layer_count);
    if (!network->layers || !network->layer_names) return;
    va_list values;
    va_start(values, format);
    network->layer_names[network->layer_count] = ls_arena_vformat(&graph->arena, format, values);
    va_end(values);
    network->layers[network->layer_count++] = layer;
}

void ls_network_set_losses(ls_network *network, ls_tensor *losses)
{
    if (is_sound(network) && network->spec->heads.count > 1)
        (void)ls_graph_refuse(network->graph, "several heads keep their own losses");
    const ls_head *head = is_sound(network) ? network->spec->heads.list : NULL;
    if (head && (head->quantile_levels || head->class_weights || head->loss != LS_USUAL_LOSS ||
                 head->ranking != LS_NO_RANKING))
        (void)ls_graph_refuse(network->graph, "losses of its own cannot go with --loss, "
                                              "--quantiles or --class-weight; leave those out");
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
    if (!accept(network, "an output", output, false, 0) || network->fold > 0) return;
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
        network->outputs[network->output_count++] = ls_graph_flatten(network->graph, output);
    }
}
