#include "model/stored_graph.h"

#include "base/text/text.h"
#include "graph/depth.h"
#include "graph/describe.h"
#include "graph/training_ops.h"

/* A file's size bounds its weights, but not what is computed from them. */
enum { MOST_TENSORS = 1 << 16, MOST_IN_A_ROW = 1 << 26 };
enum { MOST_FIXED = 1 << 24, COPIES_OF_WEIGHTS = 8 };
static const double most_terms = 0x1p36;

/* Names the feeds that a stored graph takes at any width. */
typedef bool list_test(const ls_transform *transform);

static const char *name_of_feed(const ls_features *features, size_t feed)
{
    return feed < features->transform_count ? features->transforms[feed].name : "the label";
}

static json_t *describe_network(const ls_network *network, list_test *is_list)
{
    ls_graph *graph = network->graph;
    const ls_features *features = &network->spec->features;
    bool *wanted = LS_NEW(&graph->arena, bool, ls_graph_size(graph));
    size_t *places = LS_NEW(&graph->arena, size_t, ls_graph_size(graph));
    if (!wanted || !places) return NULL;
    /* With every variable, the digest is the same as by the model_fn. */
    for (size_t i = 0; i < ls_graph_variable_count(graph); i++)
        wanted[ls_graph_variable_at(graph, i)->tensor->number] = true;
    wanted[network->logits->number] = true;
    if (network->losses) wanted[network->losses->number] = true;
    ls_tensor *const *towers = ls_retrieves(network->spec) ? network->towers : NULL;
    if (towers) wanted[towers[0]->number] = wanted[towers[1]->number] = true;
    for (size_t i = LS_FIRST_NAMED; i < network->output_count; i++)
        wanted[network->outputs[i]->number] = true;
    ls_graph_mark_operands(graph, wanted);

    json_t *tensors = ls_graph_describe_part(graph, wanted, places), *outputs = json_object();
    json_t *stored = json_pack("{so}", "tensors", tensors);
    for (size_t feed = 0; stored && feed < graph->feed_count; feed++) {
        if (!wanted[feed]) continue;
        json_t *entry = json_array_get(tensors, places[feed]);
        if (feed < features->transform_count && is_list(&features->transforms[feed]))
            (void)json_object_del(entry, "columns");
        if (json_object_set_new(entry, "name", json_string(name_of_feed(features, feed))) == 0)
            continue;
        json_decref(stored);
        stored = NULL;
    }
    stored = ls_json_put(stored, "logits", ls_json_count(places[network->logits->number]));
    if (towers)
        stored = ls_json_put(stored, "towers",
                             json_pack("[oo]", ls_json_count(places[towers[0]->number]),
                                       ls_json_count(places[towers[1]->number])));
    if (network->losses)
        stored = ls_json_put(stored, "losses", ls_json_count(places[network->losses->number]));
    for (size_t i = LS_FIRST_NAMED; i < network->output_count; i++)
        outputs = ls_json_put(outputs, network->output_names[i],
                              ls_json_count(places[network->outputs[i]->number]));
    return ls_json_put(stored, "outputs", outputs);
}

static ls_status describe_at(const ls_spec *spec, list_test *is_list, size_t extra_width,
                             json_t **out, ls_error *err)
{
    ls_network network;
    ls_status status = ls_network_build_for_lists(spec, is_list, extra_width, &network, err);
    for (size_t i = LS_FIRST_NAMED; status == LS_OK && i < network.output_count; i++) {
        const char *name = network.output_names[i];
        if (ls_utf8_valid_length(name, strlen(name)) < strlen(name))
            status = ls_refuse(err, "the name of the output '%s' is not UTF-8", name);
    }
    if (status == LS_OK) *out = describe_network(&network, is_list);
    ls_graph_destroy(network.graph);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}

/* Gives a graph only if the model_fn builds the same for lists of two widths. */
static ls_status describe(const ls_spec *spec, list_test *is_list, json_t **out, ls_error *err)
{
    json_t *first = NULL, *second = NULL;
    ls_status status = describe_at(spec, is_list, 0, &first, err);
    if (status == LS_OK) status = describe_at(spec, is_list, 1, &second, err);
    if (status == LS_OK && !json_equal(first, second))
        status = ls_refuse(err, "the model_fn builds another graph at each call, or for each "
                                "length of a list");
    if (status == LS_OK) *out = json_incref(first);
    json_decref(first);
    json_decref(second);
    return status;
}

static ls_status check_loads(const ls_spec *spec, json_t *stored, ls_error *err)
{
    ls_spec loaded = *spec;
    loaded.custom = (ls_custom_model){0};
    loaded.graph = stored;
    ls_network network;
    const ls_status status = ls_network_build(&loaded, LS_PREDICT, NULL, &network, err);
    ls_graph_destroy(network.graph);
    return status;
}

ls_status ls_stored_graph_make(const ls_spec *spec, json_t **out, ls_error *err)
{
    *out = NULL;
    /* Rows in memory may bring lists for almost any category, but a model_fn may rely on one id. */
    ls_status status = describe(spec, ls_transform_accepts_lists, out, err);
    if (status != LS_OK && status != LS_OUT_OF_MEMORY)
        status = describe(spec, ls_transform_is_ragged, out, err);
    if (status == LS_OK) status = check_loads(spec, *out, err);
    if (status == LS_OK) return LS_OK;
    json_decref(*out);
    *out = NULL;
    if (status == LS_OUT_OF_MEMORY) return status;
    if (err) err->status = LS_UNSUPPORTED;
    return LS_UNSUPPORTED;
}

/* The names guard against feeds that have changed their order. */
static ls_status check_feed(const ls_network *network, const json_t *entry, ls_error *err)
{
    if (!ls_json_text_is(entry, "op", "INPUT") && !ls_json_text_is(entry, "op", "IDS"))
        return LS_OK;
    const ls_features *features = &network->spec->features;
    const size_t feed = (size_t)json_integer_value(json_object_get(entry, "index"));
    if (!ls_json_text_is(entry, "name", name_of_feed(features, feed)))
        return ls_refuse(err, "the graph's input %zu is not that of the feature columns", feed);
    if (feed >= features->transform_count || !json_object_get(entry, "columns")) return LS_OK;
    const ls_transform *transform = &features->transforms[feed];
    if (network->feeds[feed]->columns <= ls_feed_width(transform, transform->width)) return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "column '{column:%s}' holds lists, and the model's graph takes one value a row",
                   transform->key);
}

static ls_status check_ops(const ls_graph *graph, ls_error *err)
{
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_op op = ls_graph_tensor(graph, n)->op;
        if (ls_op_only_trains(op))
            return ls_refuse(err, "the graph has an op, '%s', that only training uses",
                             ls_op_name(op));
    }
    return LS_OK;
}

/* Memory is laid out in whole vectors. */
static ls_status check_size(ls_network *network, ls_error *err)
{
    const ls_graph *graph = network->graph;
    double weights = 0, fixed = 0, in_a_row = 0, terms = 0;
    for (size_t n = graph->feed_count; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        const double values = (double)(ls_positions(tensor) * ls_round_up(tensor->columns, 16));
        if (tensor->op == LS_OP_VARIABLE)
            weights += (double)tensor->rows * (double)tensor->columns;
        else if (tensor->rows == LS_BATCH)
            in_a_row += values;
        else
            fixed += (double)tensor->rows * values;
        terms += values * (double)ls_depth_of(tensor);
    }
    if (in_a_row > MOST_IN_A_ROW)
        return ls_refuse(err, "the graph computes %.0f values for each row, and the limit is %d",
                         in_a_row, MOST_IN_A_ROW);
    if (terms > most_terms)
        return ls_refuse(err, "the graph adds up %.0f terms for each row, and the limit is %.0f",
                         terms, most_terms);
    if (fixed > MOST_FIXED + COPIES_OF_WEIGHTS * weights)
        return ls_refuse(err, "the graph computes %.0f values from only %.0f weights", fixed,
                         weights);
    network->row_bytes = (size_t)in_a_row * sizeof(float);
    return LS_OK;
}

static ls_tensor *tensor_at(ls_tensor *const *tensors, size_t count, const json_t *place)
{
    const size_t number = (size_t)json_integer_value(place);
    return json_is_integer(place) && number < count ? tensors[number] : NULL;
}

ls_status ls_stored_graph_build(ls_network *network, ls_error *err)
{
    const json_t *stored = network->spec->graph, *list = json_object_get(stored, "tensors"),
                 *losses = json_object_get(stored, "losses");
    const size_t count = json_array_size(list);
    if (count > MOST_TENSORS)
        return ls_refuse(err, "the graph has %zu tensors, and the limit is %d", count,
                         MOST_TENSORS);
    for (size_t i = 0; i < count; i++)
        LS_TRY(check_feed(network, json_array_get(list, i), err));
    ls_tensor **tensors = ls_graph_parse_part(network->graph, list);
    if (!tensors) return ls_graph_check(network->graph, err);
    LS_TRY(check_ops(network->graph, err));
    LS_TRY(check_size(network, err));

    const json_t *towers = json_object_get(stored, "towers");
    if (ls_retrieves(network->spec))
        ls_network_set_towers(network, tensor_at(tensors, count, json_array_get(towers, 0)),
                              tensor_at(tensors, count, json_array_get(towers, 1)));
    ls_network_set_logits(network, tensor_at(tensors, count, json_object_get(stored, "logits")));
    if (losses) ls_network_set_losses(network, tensor_at(tensors, count, losses));
    json_t *outputs = json_object_get(stored, "outputs");
    for (void *each = json_object_iter(outputs); each; each = json_object_iter_next(outputs, each))
        ls_network_add_output(network, json_object_iter_key(each),
                              tensor_at(tensors, count, json_object_iter_value(each)));
    return ls_graph_check(network->graph, err);
}
