#include "rows/signature.h"

static int compare_spans(span a, span b)
{
    if (a.length != b.length) return a.length < b.length ? -1 : 1;
    return memcmp(a.bytes, b.bytes, a.length);
}

static int compare_inputs(const void *a, const void *b)
{
    return compare_spans((*(const model_input *const *)a)->name,
                         (*(const model_input *const *)b)->name);
}

static bool read_inputs(signature *self, const ls_report *inputs)
{
    self->input_count = ls_report_count(inputs);
    self->inputs = calloc(self->input_count + 1, sizeof *self->inputs);
    self->by_name = calloc(self->input_count + 1, sizeof(model_input *));
    if (!self->inputs || !self->by_name) return false;
    for (size_t i = 0; i < self->input_count; i++) {
        const ls_report *each = ls_report_at(inputs, i);
        const span type = span_of(ls_report_text(each, "type"));
        self->inputs[i] = (model_input){.name = span_of(ls_report_text(each, "name")),
                                        .is_number = span_is(type, "number"),
                                        .width = (size_t)ls_report_number(each, "width"),
                                        .separator = ls_report_text(each, "separator"),
                                        .is_prose = span_is(type, "text"),
                                        .example = ls_report_text(each, "example"),
                                        .missing_share = ls_report_number(each, "missing_share")};
        self->by_name[i] = &self->inputs[i];
    }
    qsort((void *)self->by_name, self->input_count, sizeof(model_input *), compare_inputs);
    return true;
}

/* With several heads, each name ends with its head's. */
static bool add_output(signature *self, const ls_report *head, const char *name,
                       model_output output)
{
    const char *owner = ls_report_text(head, "name");
    model_output *outputs = realloc(self->outputs, (self->output_count + 1) * sizeof *outputs);
    if (!outputs) return false;
    self->outputs = outputs;
    if (asprintf(&output.name, "%s%s%s", name, owner ? "/" : "", owner ? owner : "") < 0)
        return false;
    outputs[self->output_count++] = output;
    return true;
}

static bool add_quantities(signature *self, const ls_report *head, size_t index)
{
    const size_t values = (size_t)ls_report_number(head, "values");
    bool whole = add_output(self, head, "predictions",
                            (model_output){NULL, OUTPUT_PREDICTIONS, index, values});
    const ls_report *levels = ls_report_get(head, "quantiles");
    for (size_t i = 0; whole && i < ls_report_count(levels); i++) {
        char name[16 + LS_NUMBER_ROOM] = "quantile_";
        (void)ls_double_to_text(ls_report_number(ls_report_at(levels, i), NULL),
                                name + strlen(name));
        whole = add_output(self, head, name, (model_output){NULL, OUTPUT_QUANTILE, index, 1, i});
    }
    return whole;
}

static bool add_head(signature *self, const ls_report *head, size_t index)
{
    const size_t logits = (size_t)ls_report_number(head, "logits"),
                 classes = ls_report_count(ls_report_get(head, "classes"));
    if (!add_output(self, head, "logits", (model_output){NULL, OUTPUT_LOGITS, index, logits}))
        return false;
    if (classes == 0) return add_quantities(self, head, index);
    if (!add_output(self, head, "probabilities",
                    (model_output){NULL, OUTPUT_PROBABILITIES, index, classes}) ||
        !add_output(self, head, "all_classes",
                    (model_output){NULL, OUTPUT_ALL_CLASSES, index, classes}))
        return false;
    if (span_is(span_of(ls_report_text(head, "task")), "multilabel"))
        return add_output(self, head, "classes",
                          (model_output){NULL, OUTPUT_LIKELY_CLASSES, index, classes});
    return add_output(self, head, "classes", (model_output){NULL, OUTPUT_CLASS, index, 1}) &&
           add_output(self, head, "class_ids", (model_output){NULL, OUTPUT_CLASS_ID, index, 1});
}

/* As in ONNX, a name that is taken gets a number. */
static bool add_named(signature *self, const ls_report *named)
{
    const char *given = ls_report_text(named, "name");
    char *name = strdup(given);
    for (size_t number = 2; name && signature_output(self, span_of(name)); number++) {
        free(name);
        if (asprintf(&name, "%s_%zu", given, number) < 0) name = NULL;
    }
    const model_output output = {.kind = OUTPUT_NAMED,
                                 .width = (size_t)ls_report_number(named, "width"),
                                 .given_name = given};
    const bool added = name && add_output(self, NULL, name, output);
    free(name);
    return added;
}

ls_status signature_read(const ls_model *model, signature *out, ls_error *err)
{
    *out = (signature){0};
    const ls_status status = ls_model_signature(model, &out->report, err);
    if (status != LS_OK) return status;
    const ls_report *heads = ls_report_get(out->report, "heads");
    bool whole = read_inputs(out, ls_report_get(out->report, "inputs"));
    for (size_t i = 0; whole && i < ls_report_count(heads); i++)
        whole = add_head(out, ls_report_at(heads, i), i);
    const ls_report *named = ls_report_get(out->report, "outputs");
    for (size_t i = 0; whole && i < ls_report_count(named); i++)
        whole = add_named(out, ls_report_at(named, i));
    return whole ? LS_OK : FAIL_MEMORY(err);
}

void signature_release(signature *self)
{
    for (size_t i = 0; i < self->output_count; i++)
        free(self->outputs[i].name);
    free(self->outputs);
    free((void *)self->by_name);
    free(self->inputs);
    ls_report_destroy(self->report);
}

const model_input *signature_input(const signature *self, span name)
{
    const model_input *wanted = &(model_input){.name = name};
    const model_input *const *found =
        bsearch((const void *)&wanted, (const void *)self->by_name, self->input_count,
                sizeof(model_input *), compare_inputs);
    return found ? *found : NULL;
}

const model_output *signature_output(const signature *self, span name)
{
    for (size_t i = 0; i < self->output_count; i++)
        if (span_is(name, self->outputs[i].name)) return &self->outputs[i];
    return NULL;
}
