#include "model/class_weights.h"

#include <stdlib.h>

#include "base/math/exact_sum.h"
#include "base/math/portable_log.h"
#include "data/load/row_weights.h"
#include "graph/ops.h"

/* A graph has a constant for each class. Beyond the range, a float would lose the lighter ones. */
enum { MOST_CLASSES = 1000 };
static const double lightest = 1e-12, heaviest = 1e12;

/* -1 if there is none of this name. */
static ls_status find_class(const ls_head *head, ls_text name, int32_t *out, ls_error *err)
{
    ls_buffer room = {0};
    const bool whole = ls_spellings_find(&head->spellings, &head->classes, name, &room, out);
    ls_buffer_release(&room);
    return whole ? LS_OK : ls_fail_memory(err);
}

typedef struct counting {
    const ls_head *head;
    ls_exact_sum *sums; /* of the rows' weights, by class */
} counting;

/* A bad label or weight is left for the encoder to refuse. */
static ls_status count_rows(const counting *in, ls_table *chunk, const ls_column *labels,
                            ls_error *err)
{
    const double *weights = NULL;
    LS_TRY(ls_peek_weights(chunk, in->head->weight, &weights, err));
    const bool numeric = labels->type != LS_CELL_WORD;
    for (size_t row = 0; labels->width == 1 && row < chunk->rows; row++) {
        const double weight = weights ? weights[row] : 1;
        if (numeric ? isnan(ls_number_at(labels, row)) : ls_word_at(labels, row) < 0) continue;
        char spelled[LS_NUMBER_TEXT_SIZE];
        if (numeric) ls_format_number(ls_number_at(labels, row) + 0.0, spelled);
        int32_t found = -1;
        LS_TRY(find_class(in->head, numeric ? ls_text_of(spelled) : ls_text_at(labels, row), &found,
                          err));
        if (found >= 0 && weight > 0 && !isinf(weight)) ls_exact_sum_add(&in->sums[found], weight);
    }
    return LS_OK;
}

static ls_status count_chunk(void *context, const ls_table *chunk, const ls_column *labels,
                             ls_error *err)
{
    ls_table view = *chunk;
    view.arena = (ls_arena){0};
    const ls_status status = count_rows(context, &view, labels, err);
    ls_arena_release(&view.arena);
    return status;
}

/* Each class that has rows then weighs as much in all, and the mean row weighs 1. Held-out rows
 * count too, as a rare class may have no others. */
static ls_status balance(const ls_schema *schema, const ls_head *head, double *weights,
                         ls_error *err)
{
    if (!schema)
        return ls_refuse(err, "an input_fn's rows cannot be counted in advance, so give "
                              "class_weight as CLASS=WEIGHT for each class");
    const size_t count = ls_dictionary_size(&head->classes);
    counting in = {head, calloc(count, sizeof *in.sums)};
    if (!in.sums) return ls_fail_memory(err);
    const ls_status status =
        ls_visit_field(schema, ls_schema_field(schema, head->label), count_chunk, &in, err);
    double total = 0, present = 0;
    for (size_t i = 0; i < count; i++) {
        weights[i] = ls_exact_sum_value(&in.sums[i]);
        total += weights[i];
        present += weights[i] > 0;
    }
    for (size_t i = 0; i < count; i++)
        if (weights[i] > 0) weights[i] = fmin(total / present / weights[i], heaviest);
    free(in.sums);
    return status;
}

/* A class's name may hold the sign too, so the last one counts. */
static ls_status read_weight(const ls_head *head, const char *item, double *weights, ls_error *err)
{
    const char *sign = strrchr(item, '=');
    double weight = 0;
    if (!sign || !ls_parse_number(ls_text_of(sign + 1), &weight))
        return ls_refuse(
            err, "--class-weight takes balanced, or a list of CLASS=WEIGHT, not '%.60s'", item);
    if (!(weight >= lightest && weight <= heaviest))
        return ls_refuse(err, "--class-weight takes weights from %g to %g, not '%.60s'", lightest,
                         heaviest, item);
    const ls_text name = {item, (size_t)(sign - item)};
    int32_t found = -1;
    LS_TRY(find_class(head, name, &found, err));
    if (found < 0)
        return ls_refuse(err,
                         "--class-weight names '%.*s', which is not a class; name one such as "
                         "'%.60s' or '%.60s'",
                         (int)ls_min(name.length, 60), item,
                         ls_dictionary_at(&head->classes, 0).bytes,
                         ls_dictionary_at(&head->classes, 1).bytes);
    if (weights[found] > 0)
        return ls_refuse(err, "--class-weight names '%.60s' twice; give each class once",
                         ls_dictionary_at(&head->classes, (size_t)found).bytes);
    weights[found] = weight;
    return LS_OK;
}

static ls_status choose_weights(const ls_schema *schema, const ls_head *head, const json_t *given,
                                json_t **out, ls_error *err)
{
    const size_t count = ls_dictionary_size(&head->classes);
    if (head->task != LS_BINARY && head->task != LS_MULTICLASS)
        return ls_refuse(err,
                         "--class-weight is for a binary or multiclass task, not %s; to weigh "
                         "rows, use --weight",
                         ls_task_names[head->task]);
    if (count > MOST_CLASSES)
        return ls_refuse(
            err, "--class-weight is for up to %d classes, and the label has %zu; leave it out",
            MOST_CLASSES, count);
    double weights[MOST_CLASSES] = {0}; /* 0 stands for 1 */
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *item = json_string_value(json_array_get(given, i));
        LS_TRY(json_array_size(given) == 1 && strcmp(item, "balanced") == 0
                   ? balance(schema, head, weights, err)
                   : read_weight(head, item, weights, err));
    }
    *out = json_array();
    for (size_t i = 0; i < count; i++)
        *out = ls_json_push(*out, json_real(weights[i] > 0 ? weights[i] : 1));
    return LS_OK;
}

ls_status ls_class_weights_fit(const ls_schema *schema, const ls_job *job, ls_heads *heads,
                               ls_error *err)
{
    for (size_t i = 0; i < heads->count; i++) {
        const json_t *given = json_object_get(json_array_get(job->data.targets, i), "class_weight");
        if (json_array_size(given) == 0) continue;
        json_t *weights = NULL;
        const ls_status status = choose_weights(schema, &heads->list[i], given, &weights, err);
        if (status != LS_OK && heads->count > 1)
            ls_error_prefix(err, "--heads, head {item:%zu}", i + 1);
        LS_TRY(status);
        if (json_object_set_new(json_array_get(heads->description, i), "class_weights", weights) !=
            0)
            return ls_fail_memory(err);
        heads->list[i].class_weights = weights;
    }
    return LS_OK;
}

static double weight_of(const ls_head *head, size_t index)
{
    return json_number_value(json_array_get(head->class_weights, index));
}

bool ls_class_weights_are_valid(const ls_head *head)
{
    if (!head->class_weights) return true;
    const size_t count = ls_dictionary_size(&head->classes);
    bool valid = (head->task == LS_BINARY || head->task == LS_MULTICLASS) && count <= MOST_CLASSES;
    for (size_t i = 0; i < count; i++)
        valid &= weight_of(head, i) >= lightest && weight_of(head, i) <= heaviest;
    return valid;
}

static ls_tensor *constant(ls_graph *graph, double value)
{
    return ls_graph_constant(graph, (float)value);
}

static ls_class_weighing weigh_two(const ls_head *head, ls_graph *graph, ls_tensor *labels)
{
    const double negative = weight_of(head, 0), positive = weight_of(head, 1);
    ls_tensor *others = ls_graph_subtract(graph, constant(graph, 1), labels);
    ls_tensor *weights = ls_graph_multiply(graph, others, constant(graph, negative));
    weights =
        ls_graph_add(graph, weights, ls_graph_multiply(graph, labels, constant(graph, positive)));
    return (ls_class_weighing){weights, constant(graph, ls_portable_log(positive / negative))};
}

ls_class_weighing ls_class_weighing_of(const ls_head *head, ls_graph *graph, ls_tensor *labels)
{
    if (!head->class_weights || !graph->training) return (ls_class_weighing){0};
    if (head->task == LS_BINARY) return weigh_two(head, graph, labels);
    const size_t count = head->logits.count;
    ls_tensor **parts = LS_NEW(&graph->arena, ls_tensor *, count);
    for (size_t i = 0; parts && i < count; i++)
        parts[i] = ls_graph_broadcast(graph, constant(graph, ls_portable_log(weight_of(head, i))),
                                      LS_BATCH, 1);
    ls_tensor *offsets = ls_graph_concat(graph, parts, count);
    ls_tensor *own =
        ls_graph_multiply(graph, ls_graph_indicator(graph, labels, NULL, count), offsets);
    return (ls_class_weighing){ls_graph_exp(graph, ls_graph_sum_columns(graph, own)), offsets};
}
