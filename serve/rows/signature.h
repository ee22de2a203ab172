/* The columns that a model takes, and the tensors that it gives. */
#ifndef SERVE_ROWS_SIGNATURE_H
#define SERVE_ROWS_SIGNATURE_H

#include "base/common.h"

typedef struct model_input {
    span name; /* terminated too */
    bool is_number;
    size_t width;          /* the count of values in a row, or 0 for any */
    const char *separator; /* at which the model splits a cell into a list, or NULL */
    bool is_prose;         /* it splits a cell into words instead */
    const char *example;
    double missing_share; /* in training, or NaN */
} model_input;

typedef enum output_kind {
    OUTPUT_LOGITS,
    OUTPUT_PROBABILITIES,
    OUTPUT_CLASS,
    OUTPUT_CLASS_ID,
    OUTPUT_LIKELY_CLASSES, /* of a multilabel task: each name, or "" */
    OUTPUT_ALL_CLASSES,
    OUTPUT_PREDICTIONS,
    OUTPUT_QUANTILE,
    OUTPUT_NAMED
} output_kind;

typedef struct model_output {
    char *name; /* as in the ONNX export */
    output_kind kind;
    size_t head, width;
    size_t quantile;
    const char *given_name; /* by the model_fn */
} model_output;

typedef struct signature {
    model_input *inputs;
    size_t input_count;
    const model_input **by_name; /* sorted */
    model_output *outputs;
    size_t output_count;
    ls_report *report; /* of ls_model_signature, which the inputs borrow from */
} signature;

/* Release it after a failure too. */
ls_status signature_read(const ls_model *model, signature *out, ls_error *err);
void signature_release(signature *self);

/* Both give NULL if there is none. */
const model_input *signature_input(const signature *self, span name);
const model_output *signature_output(const signature *self, span name);

#endif
