#include "export/export.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backend/param_store.h"
#include "data/columns/features.h"
#include "export/onnx/positions.h"
#include "graph/training_ops.h"
#include "model/network.h"
#include "model/quantiles.h"
#include "store/checkpoint.h"

/* A graph's ops, as ONNX operators. */

typedef struct ls_onnx_translation {
    ls_onnx *onnx;
    const ls_weights *weights;
    const ls_features *features;
    const char **values;   /* by tensor; the caller fills in those of the feeds */
    const char *any_input; /* to take the batch's size from */
} ls_onnx_translation;

static const char *operand(const ls_onnx_translation *self, const ls_tensor *tensor, size_t which)
{
    return self->values[tensor->operands[which]->number];
}

static const char *number(ls_onnx *onnx, double value)
{
    return ls_onnx_scalar(onnx, LS_ONNX_FLOAT, value);
}

static const char *constant(ls_onnx *onnx, float value)
{
    void *place = NULL;
    const char *name = ls_onnx_constant(onnx, LS_ONNX_FLOAT, (const size_t[]){1, 1}, 2, &place);
    if (place) *(float *)place = value;
    return name;
}

/* ONNX counts a negative index from the end, so one more row of zeros in a table serves the id -1.
 */
static ls_status variable(const ls_onnx_translation *self, const ls_tensor *tensor,
                          const char **out, ls_error *err)
{
    const ls_variable_buffer *buffer = NULL;
    LS_TRY(ls_weights_match(self->weights, tensor->variable, &buffer, err));
    const size_t shape[] = {tensor->rows + ls_is_table(tensor), tensor->columns};
    void *values = NULL;
    *out = ls_onnx_constant(self->onnx, LS_ONNX_FLOAT, shape, 2, &values);
    return values ? ls_variable_buffer_get(buffer, buffer->variable->serving_part,
                                           (ls_range){0, tensor->rows}, values, err)
                  : LS_OK;
}

/* The ids, with -1 for any from `limit` on, as a model_fn may make a table that is too short. */
static const char *ids_below(const ls_onnx_translation *self, const ls_tensor *ids, size_t limit)
{
    ls_onnx *onnx = self->onnx;
    const char *all = self->values[ids->number];
    if (self->features->transforms[ids->index].id_count <= limit) return all;
    const char *known =
        LS_ONNX(onnx, "Less", all, ls_onnx_scalar(onnx, LS_ONNX_INT64, (double)limit));
    return LS_ONNX(onnx, "Where", known, all, ls_onnx_scalar(onnx, LS_ONNX_INT64, -1));
}

/* 1 for each id that is there, and 0 for padding. */
static const char *present_mask(ls_onnx *onnx, const char *ids)
{
    const char *present = LS_ONNX(onnx, "Greater", ids, ls_onnx_scalar(onnx, LS_ONNX_INT64, -1));
    return ls_onnx_cast(onnx, present, LS_ONNX_FLOAT);
}

/* Each id's weight, and 0 for padding. Weights that are all one number fit lists of any length. */
static const char *weights_for(const ls_onnx_translation *self, const char *ids,
                               const ls_tensor *weights)
{
    if (weights->op == LS_OP_BROADCAST) weights = weights->operands[0];
    return LS_ONNX(self->onnx, "Mul", present_mask(self->onnx, ids), self->values[weights->number]);
}

static const char *length(ls_onnx *onnx, const char *x, int64_t axis, bool keeps_axis)
{
    return LS_ONNX(onnx, "Sqrt", ls_onnx_sum(onnx, LS_ONNX(onnx, "Mul", x, x), axis, keeps_axis));
}

static const char *combine(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    const char *ids = ids_below(self, tensor->operands[1], tensor->operands[0]->rows);
    const char *rows = LS_ONNX(onnx, "Gather", operand(self, tensor, 0), ids);
    const char *shares = weights_for(self, ids, tensor->operands[2]);
    if (tensor->index != LS_COMBINE_SUM) {
        shares = LS_ONNX(onnx, "Relu", shares);
        const char *total = tensor->index == LS_COMBINE_MEAN ? ls_onnx_sum(onnx, shares, 1, true)
                                                             : length(onnx, shares, 1, true);
        const char *empty = LS_ONNX(onnx, "Equal", total, number(onnx, 0));
        total = LS_ONNX(onnx, "Where", empty, number(onnx, 1), total);
        shares = LS_ONNX(onnx, "Div", shares, total);
    }
    if (tensor->value != 0) {
        const char *most = number(onnx, (double)tensor->value);
        const char *longer = LS_ONNX(onnx, "Max", length(onnx, rows, 2, false), most);
        shares = LS_ONNX(onnx, "Mul", shares, LS_ONNX(onnx, "Div", most, longer));
    }
    shares = LS_ONNX(onnx, "Unsqueeze", shares, LS_ONNX_INTEGERS(onnx, 2));
    return ls_onnx_sum(onnx, LS_ONNX(onnx, "Mul", rows, shares), 1, false);
}

static const char *lookup(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    const char *ids = ids_below(self, tensor->operands[1], tensor->operands[0]->rows);
    return ls_onnx_sum(onnx, LS_ONNX(onnx, "Gather", operand(self, tensor, 0), ids), 1, false);
}

static const char *sequence(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    const char *ids = ids_below(self, tensor->operands[1], tensor->operands[0]->rows);
    return LS_ONNX(self->onnx, "Gather", operand(self, tensor, 0),
                   ls_onnx_sequence_ids(self->onnx, ids, tensor->width));
}

static const char *id_values(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    const char *ids = ids_below(self, tensor->operands[0], tensor->index);
    return ls_onnx_cast(self->onnx, ls_onnx_sequence_ids(self->onnx, ids, tensor->columns),
                        LS_ONNX_FLOAT);
}

static const char *list_size(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    const char *ids = ids_below(self, tensor->operands[0], tensor->index);
    const char *count = ls_onnx_sum(onnx, present_mask(onnx, ids), 1, true);
    return LS_ONNX(onnx, "Max", count, number(onnx, 1));
}

/* Padding adds 0 to the last column. */
static const char *indicator(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    const char *ids = ids_below(self, tensor->operands[0], tensor->columns);
    const char *zeros =
        LS_ONNX(onnx, "ConstantOfShape", ls_onnx_shape_like(onnx, ids, tensor->columns));
    const char *weights = tensor->operand_count > 1 ? weights_for(self, ids, tensor->operands[1])
                                                    : present_mask(onnx, ids);
    const char *counts = LS_ONNX(onnx, "ScatterElements", zeros, ids, weights);
    ls_onnx_set_int(onnx, "axis", 1);
    ls_onnx_set_text(onnx, "reduction", "add");
    return counts;
}

static const char *concat(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    const char **parts = LS_NEW(&self->onnx->arena, const char *, tensor->operand_count);
    if (!parts) return NULL;
    for (size_t i = 0; i < tensor->operand_count; i++)
        parts[i] = operand(self, tensor, i);
    return ls_onnx_concat(self->onnx, parts, tensor->operand_count, -1);
}

static const char *broadcast(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    if (tensor->rows == LS_BATCH)
        return ls_onnx_expand(onnx, operand(self, tensor, 0), tensor, self->any_input);
    return LS_ONNX(onnx, "Expand", operand(self, tensor, 0),
                   LS_ONNX_INTEGERS(onnx, (int64_t)tensor->rows, (int64_t)tensor->columns));
}

static const char *gelu(ls_onnx *onnx, const char *x)
{
    const char *error = LS_ONNX(onnx, "Erf", LS_ONNX(onnx, "Mul", x, number(onnx, M_SQRT1_2)));
    const char *twice = LS_ONNX(onnx, "Mul", x, LS_ONNX(onnx, "Add", error, number(onnx, 1)));
    return LS_ONNX(onnx, "Mul", twice, number(onnx, 0.5));
}

static const char *sigmoid_loss(ls_onnx *onnx, const char *logits, const char *labels)
{
    const char *soft = LS_ONNX(onnx, "Softplus", logits);
    return LS_ONNX(onnx, "Sub", soft, LS_ONNX(onnx, "Mul", logits, labels));
}

static const char *keep(ls_onnx *onnx, const char *x, const char *condition, bool if_zero)
{
    const char *zero = number(onnx, 0), *is_zero = LS_ONNX(onnx, "Equal", condition, zero);
    return LS_ONNX(onnx, "Where", is_zero, if_zero ? x : zero, if_zero ? zero : x);
}

static const char *mean_of(ls_onnx *onnx, const char *x)
{
    x = LS_ONNX(onnx, "ReduceMean", x);
    LS_ONNX_SET_INTS(onnx, "axes", -1);
    return x;
}

static const char *normalize(ls_onnx *onnx, const ls_tensor *tensor, const char *x)
{
    const char *centred = LS_ONNX(onnx, "Sub", x, mean_of(onnx, x));
    const char *variance = mean_of(onnx, LS_ONNX(onnx, "Mul", centred, centred));
    variance = LS_ONNX(onnx, "Add", variance, number(onnx, (double)tensor->value));
    return LS_ONNX(onnx, "Div", centred, LS_ONNX(onnx, "Sqrt", variance));
}

static ls_status refuse_op(const ls_tensor *tensor, ls_error *err)
{
    return ls_fail(err, LS_UNSUPPORTED,
                   "the model's predictions use an op, '%s', that has no form in ONNX; "
                   "export it as safetensors",
                   ls_op_name(tensor->op));
}

static const char *softmax_loss(ls_onnx *onnx, const char *logits, const char *ids)
{
    const char *log = LS_ONNX(onnx, "GatherElements", LS_ONNX(onnx, "LogSoftmax", logits), ids);
    ls_onnx_set_int(onnx, "axis", 1);
    return LS_ONNX(onnx, "Neg", log);
}

/* Fills in the value of a tensor whose operands have theirs. */
static ls_status onnx_translate(const ls_onnx_translation *self, const ls_tensor *tensor,
                                ls_error *err)
{
    ls_onnx *onnx = self->onnx;
    const char **out = &self->values[tensor->number];
    const char *a = tensor->operand_count > 0 ? operand(self, tensor, 0) : NULL,
               *b = tensor->operand_count > 1 ? operand(self, tensor, 1) : NULL;
    switch (tensor->op) {
    case LS_OP_INPUT:
    case LS_OP_IDS: break;
    case LS_OP_VARIABLE: return variable(self, tensor, out, err);
    case LS_OP_CONSTANT: *out = constant(onnx, tensor->value); break;
    case LS_OP_BROADCAST: *out = broadcast(self, tensor); break;
    case LS_OP_NEGATE: *out = LS_ONNX(onnx, "Neg", a); break;
    case LS_OP_SQRT: *out = LS_ONNX(onnx, "Sqrt", a); break;
    case LS_OP_EXP: *out = LS_ONNX(onnx, "Exp", a); break;
    case LS_OP_LOG: *out = LS_ONNX(onnx, "Log", a); break;
    case LS_OP_RELU: *out = LS_ONNX(onnx, "Relu", a); break;
    case LS_OP_TANH: *out = LS_ONNX(onnx, "Tanh", a); break;
    case LS_OP_SIGMOID: *out = LS_ONNX(onnx, "Sigmoid", a); break;
    case LS_OP_GELU: *out = gelu(onnx, a); break;
    case LS_OP_ADD: *out = LS_ONNX(onnx, "Add", a, b); break;
    case LS_OP_SUBTRACT: *out = LS_ONNX(onnx, "Sub", a, b); break;
    case LS_OP_MULTIPLY: *out = LS_ONNX(onnx, "Mul", a, b); break;
    case LS_OP_DIVIDE: *out = LS_ONNX(onnx, "Div", a, b); break;
    case LS_OP_SIGMOID_LOSS: *out = sigmoid_loss(onnx, a, b); break;
    case LS_OP_GREATER:
    case LS_OP_EQUAL:
        *out = LS_ONNX(onnx, tensor->op == LS_OP_EQUAL ? "Equal" : "Greater", a, b);
        *out = ls_onnx_cast(onnx, *out, LS_ONNX_FLOAT);
        break;
    case LS_OP_KEEP:
    case LS_OP_CLEAR: *out = keep(onnx, a, b, tensor->op == LS_OP_CLEAR); break;
    case LS_OP_RESHAPE: *out = ls_onnx_reshape(onnx, tensor, a); break;
    case LS_OP_TRANSPOSE: *out = ls_onnx_transpose(onnx, tensor, a); break;
    case LS_OP_TRIANGLE: *out = ls_onnx_triangle(onnx, tensor, a); break;
    case LS_OP_CONVOLVE:
    case LS_OP_SUM_POOL:
    case LS_OP_MAX_POOL: *out = ls_onnx_windows(onnx, tensor, a, b); break;
    case LS_OP_SUM_POOL_BACK:
        if (!ls_sums_whole_axes(tensor->window, tensor, tensor->operands[0]))
            return refuse_op(tensor, err);
        *out = ls_onnx_repeat(onnx, tensor, a);
        break;
    case LS_OP_SEQUENCE: *out = sequence(self, tensor); break;
    case LS_OP_ID_VALUES: *out = id_values(self, tensor); break;
    case LS_OP_NORMALIZE: *out = normalize(onnx, tensor, a); break;
    case LS_OP_LOG_SUM_EXP:
        *out = LS_ONNX(onnx, "ReduceLogSumExp", a);
        LS_ONNX_SET_INTS(onnx, "axes", -1);
        break;
    case LS_OP_PRODUCT:
    case LS_OP_MATMUL: *out = LS_ONNX(onnx, "MatMul", a, b); break;
    case LS_OP_CONCAT: *out = concat(self, tensor); break;
    case LS_OP_SLICE:
        *out = ls_onnx_columns(onnx, a, (ls_range){tensor->index, tensor->columns});
        break;
    case LS_OP_LOOKUP: *out = lookup(self, tensor); break;
    case LS_OP_COMBINE: *out = combine(self, tensor); break;
    case LS_OP_LIST_SIZE: *out = list_size(self, tensor); break;
    case LS_OP_INDICATOR: *out = indicator(self, tensor); break;
    case LS_OP_SOFTMAX: *out = ls_onnx_softmax(onnx, tensor, a, b); break;
    case LS_OP_SOFTMAX_LOSS: *out = softmax_loss(onnx, a, b); break;
    case LS_OP_SUM_COLUMNS: *out = ls_onnx_sum(onnx, a, -1, true); break;
    case LS_OP_SUM_ROWS:
        *out = ls_onnx_sum(onnx, a, 0, true);
        break;
        LS_CASES(LS_TRAINING_OPS)
        return refuse_op(tensor, err);
    }
    return LS_OK;
}

typedef struct exporter {
    const ls_spec *spec;
    ls_network network;
    ls_onnx onnx;
    ls_onnx_translation translation;
    ls_tensor **values; /* by head */
    bool *needed;       /* by tensor */
} exporter;

static ls_status build_network(exporter *self, ls_error *err)
{
    const ls_spec *spec = self->spec;
    LS_TRY(ls_network_build_for_lists(spec, ls_transform_is_ragged, 0, &self->network, err));
    self->values = LS_NEW(&self->onnx.arena, ls_tensor *, spec->heads.count);
    if (!self->values) return ls_fail_memory(err);
    for (size_t i = 0; i < spec->heads.count; i++)
        self->values[i] =
            ls_head_values(&spec->heads.list[i], self->network.graph, self->network.logits);
    return ls_graph_check(self->network.graph, err);
}

static void mark_needed(exporter *self)
{
    const ls_network *network = &self->network;
    const ls_features *features = &self->spec->features;
    self->needed[network->logits->number] = true;
    for (size_t i = 0; i < self->spec->heads.count; i++)
        self->needed[self->values[i]->number] = true;
    for (size_t i = LS_FIRST_NAMED; i < network->output_count; i++)
        self->needed[network->outputs[i]->number] = true;
    ls_graph_mark_operands(network->graph, self->needed);
    for (size_t i = 0; i < features->transform_count; i++) {
        const ls_transform *each = &features->transforms[i],
                           *sources[] = {each->weighed, each->paired[0], each->paired[1]};
        for (size_t n = 0; self->needed[network->feeds[i]->number] && n < LS_COUNT(sources); n++)
            if (sources[n]) self->needed[ls_network_feed(network, sources[n])->number] = true;
    }
}

static void add_feeds(exporter *self, json_t *warnings)
{
    const ls_features *features = &self->spec->features;
    ls_onnx_feed *feeds = LS_NEW(&self->onnx.arena, ls_onnx_feed, features->transform_count);
    if (!feeds) return;
    for (size_t i = 0; i < features->transform_count; i++)
        if (self->needed[self->network.feeds[i]->number])
            feeds[i].transform = &features->transforms[i];
    ls_onnx_add_inputs(&self->onnx, self->spec, feeds, warnings);

    const char *missing = self->spec->job->data.missing;
    const char **values = self->translation.values;
    for (size_t i = 0; i < features->transform_count; i++) {
        if (!feeds[i].transform) continue;
        /* Ids come before their pairs and their weights. */
        const ls_transform *const *paired = feeds[i].transform->paired;
        if (*paired) {
            values[self->network.feeds[i]->number] =
                ls_onnx_pair(&self->onnx, feeds[i].transform,
                             values[ls_network_feed(&self->network, paired[0])->number],
                             values[ls_network_feed(&self->network, paired[1])->number]);
            continue;
        }
        const ls_tensor *ids = ls_network_feed(&self->network, feeds[i].transform->weighed);
        self->translation.any_input = feeds[i].input;
        values[self->network.feeds[i]->number] = ls_onnx_apply_transform(
            &self->onnx, &feeds[i], missing, ids ? values[ids->number] : NULL);
    }
}

static void add_output(ls_onnx *onnx, const ls_head *head, const char *name, ls_onnx_type type,
                       size_t columns, const char *doc, const char *value)
{
    if (head->name) name = ls_arena_format(&onnx->arena, "%s/%s", name, head->name);
    ls_onnx_output(onnx, (ls_onnx_io){.name = name, .type = type, .columns = columns, .doc = doc},
                   value);
}

static void add_classes(ls_onnx *onnx, const ls_head *head, const char *logits)
{
    const size_t count = ls_dictionary_size(&head->classes);
    const char *names = ls_onnx_strings(onnx, head->classes.entries, count);
    add_output(onnx, head, "all_classes", LS_ONNX_STRING, count, "each class's name",
               LS_ONNX(onnx, "Expand", names, ls_onnx_shape_like(onnx, logits, count)));
    const char *ids = NULL;
    if (head->task == LS_MULTICLASS) {
        ids = LS_ONNX(onnx, "ArgMax", logits);
        ls_onnx_set_int(onnx, "axis", 1);
    } else {
        const char *likely =
            LS_ONNX(onnx, "Greater", logits, ls_onnx_scalar(onnx, LS_ONNX_FLOAT, 0));
        if (head->task == LS_MULTILABEL) {
            const ls_text none = ls_text_of("");
            add_output(onnx, head, "classes", LS_ONNX_STRING, count,
                       "each class's name if it is more likely than not, or \"\"",
                       LS_ONNX(onnx, "Where", likely, names, ls_onnx_strings(onnx, &none, 0)));
            return;
        }
        ids = ls_onnx_cast(onnx, likely, LS_ONNX_INT64);
    }
    add_output(onnx, head, "classes", LS_ONNX_STRING, 1, "the most likely class",
               LS_ONNX(onnx, "Gather", names, ids));
    add_output(onnx, head, "class_ids", LS_ONNX_INT64, 1, "that class's number", ids);
}

/* Puts a column among some that are sorted. */
static const char *insert_column(ls_onnx *onnx, const char *sorted, const char *x)
{
    const char *lesser = LS_ONNX(onnx, "Min", sorted, x);
    const char *capped = ls_onnx_concat(onnx, (const char *[]){lesser, x}, 2, 1);
    const char *least = ls_onnx_columns(onnx, lesser, (ls_range){0, 1});
    return LS_ONNX(onnx, "Max", capped,
                   ls_onnx_concat(onnx, (const char *[]){least, sorted}, 2, 1));
}

/* As ls_quantiles_of, from all the network's logits. */
static void add_quantiles(ls_onnx *onnx, const ls_head *head, const char *logits)
{
    const char *prediction = ls_onnx_columns(onnx, logits, head->logits), *sorted = NULL;
    for (size_t i = 0; i < head->quantiles.count; i++) {
        const char *x = ls_onnx_columns(onnx, logits, (ls_range){head->quantiles.first + i, 1});
        x = LS_ONNX(onnx, "Add", prediction, x);
        x = LS_ONNX(onnx, "Mul", x, number(onnx, head->deviation));
        x = LS_ONNX(onnx, "Add", x, number(onnx, head->mean + ls_quantile_shift(head, i)));
        sorted = i > 0 ? insert_column(onnx, sorted, x) : x;
    }
    for (size_t i = 0; i < head->quantiles.count; i++) {
        char name[16 + LS_NUMBER_TEXT_SIZE] = "quantile_";
        ls_format_number(ls_quantile_level(head, i), name + strlen(name));
        add_output(onnx, head, ls_arena_format(&onnx->arena, "%s", name), LS_ONNX_FLOAT, 1,
                   "in the label's units", ls_onnx_columns(onnx, sorted, (ls_range){i, 1}));
    }
}

static void add_head(exporter *self, size_t index)
{
    ls_onnx *onnx = &self->onnx;
    const ls_head *head = &self->spec->heads.list[index];
    const ls_tensor *values = self->values[index], *all = self->network.logits;
    const bool has_classes = ls_task_has_classes(head->task),
               alone = self->spec->heads.count == 1 && !head->quantile_levels;
    add_output(onnx, head, has_classes ? "probabilities" : "predictions", LS_ONNX_FLOAT,
               values->columns, has_classes ? "each class's probability" : "in the label's units",
               self->translation.values[values->number]);
    const char *logits = self->translation.values[all->number];
    if (head->quantile_levels) add_quantiles(onnx, head, logits);
    if (!alone) logits = ls_onnx_columns(onnx, logits, head->logits);
    add_output(onnx, head, "logits", LS_ONNX_FLOAT, alone ? all->columns : head->logits.count,
               "the last layer's outputs", logits);
    if (has_classes) add_classes(onnx, head, logits);
}

static void warn_of_rounding(exporter *self, const ls_head *head, json_t *warnings)
{
    if (!ls_head_needs_doubles(head)) return;
    self->onnx.failed |=
        json_array_append_new(
            warnings,
            json_sprintf("predictions of '%s' are float32, which is coarse so far from 0; for "
                         "all their digits, take logits * %.17g + %.17g in doubles",
                         head->label, head->deviation, head->mean)) != 0;
}

/* A column takes lists here only if its description says that it holds them. */
static void warn_of_single_ids(exporter *self, const ls_tensor *tensor, json_t *warnings)
{
    if (tensor->op != LS_OP_SEQUENCE || tensor->width == 1) return;
    const ls_transform *ids = &self->spec->features.transforms[tensor->operands[1]->index];
    if (ls_transform_is_ragged(ids)) return;
    self->onnx.failed |=
        json_array_append_new(warnings,
                              json_sprintf("column '%s' takes one value a row, though the model "
                                           "reads a sequence; for lists, train with a 'separator' "
                                           "in its feature column",
                                           ids->key)) != 0;
}

static ls_status translate(exporter *self, json_t *warnings, ls_error *err)
{
    const ls_network *network = &self->network;
    const size_t size = ls_graph_size(network->graph);
    self->needed = LS_NEW(&self->onnx.arena, bool, size);
    self->translation.values = LS_NEW(&self->onnx.arena, const char *, size);
    if (!self->needed || !self->translation.values) return ls_fail_memory(err);
    mark_needed(self);
    add_feeds(self, warnings);
    LS_TRY(ls_onnx_check(&self->onnx, err));
    if (!self->translation.any_input)
        return ls_fail(err, LS_UNSUPPORTED,
                       "the model's predictions read no column, from which ONNX could take the "
                       "count of rows; export it as safetensors");
    for (size_t n = 0; n < size; n++) {
        if (!self->needed[n]) continue;
        const ls_tensor *tensor = ls_graph_tensor(network->graph, n);
        warn_of_single_ids(self, tensor, warnings);
        LS_TRY(onnx_translate(&self->translation, tensor, err));
    }
    for (size_t i = 0; i < self->spec->heads.count; i++) {
        add_head(self, i);
        warn_of_rounding(self, &self->spec->heads.list[i], warnings);
    }
    for (size_t i = LS_FIRST_NAMED; i < network->output_count; i++)
        ls_onnx_output(&self->onnx,
                       (ls_onnx_io){.name = network->output_names[i],
                                    .type = LS_ONNX_FLOAT,
                                    .columns = network->outputs[i]->columns,
                                    .doc = "named by the model_fn"},
                       self->translation.values[network->outputs[i]->number]);
    return ls_onnx_check(&self->onnx, err);
}

/* NULL when out of memory. */
static const char *describe_model(exporter *self, const json_t *warnings)
{
    ls_buffer notes = {0};
    bool whole = ls_buffer_reserve(&notes, 1);
    for (size_t i = 0; whole && i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i));
        whole = ls_buffer_append(&notes, "\nThe ", strlen("\nThe ")) &&
                ls_buffer_append(&notes, warning, strlen(warning)) &&
                ls_buffer_append(&notes, ".", 1);
    }
    const char *doc =
        whole ? ls_arena_format(&self->onnx.arena,
                                "A lockstep model (%s) that takes raw columns.%.*s",
                                ls_spec_kind(self->spec), (int)notes.size, (const char *)notes.data)
              : NULL;
    ls_buffer_release(&notes);
    return doc;
}

static ls_status write_file(exporter *self, uint64_t step, const json_t *warnings,
                            ls_atomic_file *atomic_file, ls_error *err)
{
    ls_digest digest;
    LS_TRY(ls_weights_digest(self->translation.weights, &digest, err));
    const char *doc = describe_model(self, warnings);
    char *columns = json_dumps(self->spec->features.description, JSON_COMPACT);
    json_t *metadata = json_pack("{so ss ss}", "step", json_sprintf("%" PRIu64, step),
                                 "weights_digest", digest.hex, "columns", columns);
    free(columns);
    const ls_status status = doc && metadata
                                 ? ls_onnx_write(&self->onnx, doc, metadata, atomic_file, err)
                                 : ls_fail_memory(err);
    json_decref(metadata);
    return status;
}

static ls_status run(exporter *self, uint64_t step, ls_atomic_file *atomic_file, json_t *report,
                     ls_error *err)
{
    json_t *warnings = json_object_get(report, "warnings");
    LS_TRY(build_network(self, err));
    LS_TRY(translate(self, warnings, err));
    if (json_object_set_new(report, "inputs", ls_onnx_describe_io(&self->onnx.inputs)) != 0 ||
        json_object_set_new(report, "outputs", ls_onnx_describe_io(&self->onnx.outputs)) != 0)
        return ls_fail_memory(err);
    return write_file(self, step, warnings, atomic_file, err);
}

ls_status ls_export_onnx(const ls_spec *spec, const ls_weights *weights, uint64_t step,
                         ls_atomic_file *atomic_file, json_t *report, ls_error *err)
{
    /* Before the weights are copied. */
    size_t count = 0;
    for (size_t i = 0; i < weights->count; i++)
        count += weights->variables[i].variable->rows * weights->variables[i].variable->columns;
    LS_TRY(ls_onnx_check_size(count * sizeof(float), err));

    exporter self = {
        .spec = spec,
        .translation = {.onnx = &self.onnx, .weights = weights, .features = &spec->features}};
    const ls_status status = run(&self, step, atomic_file, report, err);
    ls_graph_destroy(self.network.graph);
    ls_onnx_release(&self.onnx);
    return status;
}
