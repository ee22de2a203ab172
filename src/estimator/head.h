/* The head: what the label is, and how logits become a loss and predictions. */
#ifndef LS_ESTIMATOR_HEAD_H
#define LS_ESTIMATOR_HEAD_H

#include "data/schema.h"
#include "graph/graph.h"

typedef enum ls_task_kind { LS_BINARY, LS_MULTICLASS, LS_REGRESSION, LS_CUSTOM } ls_task_kind;

extern const char *const ls_task_names[];

/* Starts as {0}. */
typedef struct ls_head {
    ls_task_kind task;
    const char *label,
        *weight;            /* columns; the weight may be NULL, and so may a custom task's label */
    ls_dictionary classes;  /* of two, the second is positive */
    bool numeric_label;     /* so "1" and "1.0" are one class */
    double mean, deviation; /* a regression learns (label - mean) / deviation */
    json_t *description;
} ls_head;

/* Describes the head for the schema's label. Classes come from all rows, and a regression's scale
 * from `rows`. */
ls_status ls_head_fit(ls_schema *schema, ls_rows rows, const ls_settings *settings, json_t **out,
                      ls_error *err);

/* Describes the head from the settings alone, for rows that cannot be seen in advance. */
ls_status ls_head_declare(const ls_settings *settings, json_t **out, ls_error *err);

/* Shares the description. Release the head after a failure too. */
ls_status ls_head_parse(json_t *description, ls_head *head, ls_error *err);
void ls_head_release(ls_head *head);

size_t ls_head_logit_count(const ls_head *head);

/* The first of the largest, which for one logit is class 1 if it is positive. */
size_t ls_most_likely_class(const float *logits, size_t count);

/* Each row's loss. A custom task has none of its own. */
ls_tensor *ls_head_losses(const ls_head *head, ls_graph *graph, ls_tensor *logits,
                          ls_tensor *labels);

/* Each class's probability, a regression's prediction in the label's units, or else the logits. */
ls_tensor *ls_head_values(const ls_head *head, ls_graph *graph, ls_tensor *logits);

#endif
