/* What a model takes and gives, for a program that stands between it and its callers. */
#include <stdlib.h>

#include "model/quantiles.h"
#include "model/towers.h"
#include "score/model.h"

enum { MOST_VALUES_SHOWN = 100 };

/* What the transforms that read one column have to say of it. */
typedef struct input {
    const ls_transform *vocabulary;
    size_t width; /* 0 if none of them needs a fixed count of values */
    bool is_date, is_identity;
} input;

static void note_transform(input *inputs, const ls_transform *transform)
{
    input *column = &inputs[transform->key_number];
    if (ls_dictionary_size(&transform->vocabulary) > 0) column->vocabulary = transform;
    if (transform->type <= LS_BUCKETIZED_COLUMN || transform->one_value)
        column->width = transform->width;
    column->is_date |= transform->date_part != LS_NO_DATE;
    column->is_identity |= transform->type == LS_IDENTITY_COLUMN;
}

static json_t *list_words(const ls_dictionary *words, size_t most)
{
    json_t *list = json_array();
    for (size_t i = 0; i < ls_min(ls_dictionary_size(words), most); i++) {
        const ls_text word = ls_dictionary_at(words, i);
        list = ls_json_push(list, json_stringn(word.bytes, word.length));
    }
    return list;
}

/* Every identity has the id 0, and 1 suits a logarithm or a weight. */
static json_t *example_of(const input *column, const ls_use *use)
{
    if (column->is_date) return json_string("2024-01-01");
    if (column->vocabulary && !use->as_numbers) {
        const ls_text word = ls_dictionary_at(&column->vocabulary->vocabulary, 0);
        return json_stringn(word.bytes, word.length);
    }
    char text[LS_NUMBER_TEXT_SIZE];
    const double usual = isfinite(use->seen.median) ? use->seen.median : 1;
    ls_format_number(column->is_identity ? 0 : usual, text);
    return json_string(text);
}

static const char *type_of(const input *column, const ls_use *use)
{
    if (column->is_date) return "date";
    if (use->list.separator && !*use->list.separator) return "text";
    return use->as_text ? "category" : "number";
}

static json_t *describe_input(const input *column, const char *name, const ls_use *use)
{
    const char *separator = use->list.separator;
    const bool is_prose = separator && !*separator;
    json_t *made = json_pack("{ss ss sI ss* so so}", "name", name, "type", type_of(column, use),
                             "width", (json_int_t)(separator ? 0 : column->width), "separator",
                             is_prose ? NULL : separator, "example", example_of(column, use),
                             "missing_share", ls_json_number(use->seen.missing_share));
    if (!column->vocabulary || is_prose) return made;
    return ls_json_put(made, "values",
                       list_words(&column->vocabulary->vocabulary, MOST_VALUES_SHOWN));
}

static json_t *describe_inputs(const ls_features *features)
{
    const size_t count = ls_dictionary_size(&features->keys);
    input *inputs = calloc(count + 1, sizeof *inputs);
    if (!inputs) return NULL;
    for (size_t i = 0; i < features->transform_count; i++) {
        const ls_transform *transform = &features->transforms[i];
        for (size_t child = 0; child < transform->child_count; child++)
            note_transform(inputs, &transform->children[child]);
        if (!transform->children) note_transform(inputs, transform);
    }
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = ls_json_push(list,
                            describe_input(&inputs[i], ls_dictionary_at(&features->keys, i).bytes,
                                           ls_use_at(features, i)));
    free(inputs);
    return list;
}

/* The task "custom" has the logits that its graph gives. */
static json_t *describe_head(const ls_head *head, const ls_network *network)
{
    const size_t own = head->task == LS_CUSTOM ? ls_tensor_columns(network->logits) : 0;
    json_t *levels = json_array();
    for (size_t i = 0; i < head->quantiles.count; i++)
        levels = ls_json_push(levels, json_real(ls_quantile_level(head, i)));
    return json_pack("{ss* ss* ss so sI sI so}", "name", head->name, "label", head->label, "task",
                     ls_task_names[head->task], "classes", list_words(&head->classes, SIZE_MAX),
                     "logits", (json_int_t)(own ? own : head->logits.count), "values",
                     (json_int_t)(own ? own : head->values.count), "quantiles", levels);
}

static json_t *describe_model(const ls_spec *spec, const ls_network *network)
{
    json_t *heads = json_array(), *outputs = json_array();
    for (size_t i = 0; i < spec->heads.count; i++)
        heads = ls_json_push(heads, describe_head(&spec->heads.list[i], network));
    for (size_t i = LS_FIRST_NAMED; i < network->output_count; i++)
        outputs = ls_json_push(
            outputs, json_pack("{so sI}", "name", ls_json_printable(network->output_names[i]),
                               "width", (json_int_t)network->outputs[i]->columns));
    return json_pack("{so so so}", "inputs", describe_inputs(&spec->features), "heads", heads,
                     "outputs", outputs);
}

ls_status ls_model_signature(const ls_model *model, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!model) return ls_fail_null(err, "the model");
    LS_TRY(ls_model_require_model_fn(model, err));
    const ls_spec *spec = &model->spec;
    ls_network network = {0};
    ls_status status = spec->custom.build || spec->graph || ls_is_lone_tower(spec)
                           ? ls_network_build(spec, LS_PREDICT, NULL, &network, err)
                           : LS_OK;
    if (status == LS_OK) status = ls_report_give(describe_model(spec, &network), out, err);
    ls_graph_destroy(network.graph);
    return status;
}
