/* Writes the values of a model's outputs. */
#ifndef SERVE_API_OUTPUTS_H
#define SERVE_API_OUTPUTS_H

#include "base/buffer.h"
#include "rows/signature.h"

typedef enum element_type {
    ELEMENT_FLOAT,
    ELEMENT_DOUBLE,
    ELEMENT_INTEGER,
    ELEMENT_TEXT
} element_type;

element_type output_type(const model_output *output);

static inline element_type input_type(const model_input *input)
{
    return input->is_number ? ELEMENT_DOUBLE : ELEMENT_TEXT;
}

/* One row's values: in JSON, divided by commas, or as the bytes of a binary tensor. */
void put_output_json(buffer *to, const ls_predictions *scores, const model_output *output,
                     size_t row);
void put_output_binary(buffer *to, const ls_predictions *scores, const model_output *output,
                       size_t row);

#endif
