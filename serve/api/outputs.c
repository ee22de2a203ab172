#include "api/outputs.h"

typedef union element {
    float narrow;
    double wide;
    int64_t integer;
    const char *text;
} element;

element_type output_type(const model_output *output)
{
    switch (output->kind) {
    case OUTPUT_LOGITS:
    case OUTPUT_NAMED:
    case OUTPUT_PROBABILITIES: return ELEMENT_FLOAT;
    case OUTPUT_PREDICTIONS:
    case OUTPUT_QUANTILE: return ELEMENT_DOUBLE;
    case OUTPUT_CLASS_ID: return ELEMENT_INTEGER;
    default: return ELEMENT_TEXT;
    }
}

static int64_t class_id(const ls_predictions *head, size_t row)
{
    const char *name = ls_predictions_class(head, row);
    size_t id = 0;
    while (strcmp(ls_predictions_class_name(head, id), name) != 0)
        id++;
    return (int64_t)id;
}

static element element_at(const ls_predictions *head, const model_output *output, size_t row,
                          size_t index)
{
    switch (output->kind) {
    case OUTPUT_LOGITS: return (element){.narrow = ls_predictions_logits(head, row)[index]};
    case OUTPUT_PROBABILITIES: return (element){.narrow = ls_predictions_values(head, row)[index]};
    case OUTPUT_PREDICTIONS: return (element){.wide = ls_predictions_quantities(head, row)[index]};
    case OUTPUT_QUANTILE:
        return (element){.wide = ls_predictions_quantiles(head, row)[output->quantile]};
    case OUTPUT_NAMED:
        return (element){.narrow =
                             ls_predictions_output(head, output->given_name, row, NULL)[index]};
    case OUTPUT_CLASS_ID: return (element){.integer = class_id(head, row)};
    case OUTPUT_CLASS: return (element){.text = ls_predictions_class(head, row)};
    case OUTPUT_LIKELY_CLASSES:
        if (!(ls_predictions_logits(head, row)[index] > 0)) return (element){.text = ""};
        break;
    case OUTPUT_ALL_CLASSES: break;
    }
    return (element){.text = ls_predictions_class_name(head, index)};
}

void put_output_json(buffer *to, const ls_predictions *scores, const model_output *output,
                     size_t row)
{
    const ls_predictions *head = ls_predictions_head(scores, output->head);
    const element_type type = output_type(output);
    for (size_t i = 0; i < output->width; i++) {
        const element value = element_at(head, output, row, i);
        char digits[LS_NUMBER_ROOM];
        put_comma(to, i);
        switch (type) {
        case ELEMENT_FLOAT: put_float(to, value.narrow); break;
        case ELEMENT_DOUBLE: put_double(to, value.wide); break;
        case ELEMENT_TEXT: put_string(to, value.text); break;
        case ELEMENT_INTEGER:
            put_bytes(to, digits, ls_double_to_text((double)value.integer, digits));
        }
    }
}

void put_output_binary(buffer *to, const ls_predictions *scores, const model_output *output,
                       size_t row)
{
    const ls_predictions *head = ls_predictions_head(scores, output->head);
    const element_type type = output_type(output);
    for (size_t i = 0; i < output->width; i++) {
        const element value = element_at(head, output, row, i);
        if (type != ELEMENT_TEXT) {
            put_bytes(to, &value, type == ELEMENT_FLOAT ? sizeof(float) : sizeof(double));
            continue;
        }
        const uint32_t length = (uint32_t)strlen(value.text);
        put_bytes(to, &length, sizeof length);
        put_bytes(to, value.text, length);
    }
}
