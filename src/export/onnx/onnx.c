#include "export/export.h"

#include <inttypes.h>
#include <stdlib.h>

#include "data/columns/features.h"
#include "export/onnx/ops.h"
#include "model/network.h"
#include "model/quantiles.h"
#include "store/checkpoint.h"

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
        x = LS_ONNX(onnx, "Mul", x, ls_onnx_scalar(onnx, LS_ONNX_FLOAT, head->deviation));
        x = LS_ONNX(onnx, "Add", x,
                    ls_onnx_scalar(onnx, LS_ONNX_FLOAT, head->mean + ls_quantile_shift(head, i)));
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
        LS_TRY(ls_onnx_translate(&self->translation, tensor, err));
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
