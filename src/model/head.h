/* A head: what a label is, and how its share of the logits becomes a loss and predictions. */
#ifndef LS_MODEL_HEAD_H
#define LS_MODEL_HEAD_H

#include "data/columns/targets.h"
#include "data/schema/schema.h"
#include "data/values/spellings.h"
#include "graph/graph.h"
#include "job/job.h"

typedef enum ls_task_kind {
    LS_BINARY,
    LS_MULTICLASS,
    LS_MULTILABEL, /* these have classes */
    LS_REGRESSION,
    LS_POISSON,
    LS_LOGISTIC,
    LS_CUSTOM,
    LS_RETRIEVAL, /* of model/matches.h */
    LS_TASK_COUNT
} ls_task_kind;

extern const char *const ls_task_names[LS_TASK_COUNT];

typedef enum ls_loss_kind { LS_USUAL_LOSS, LS_ABSOLUTE_LOSS, LS_HUBER_LOSS } ls_loss_kind;

typedef struct ls_head {
    const char *name; /* NULL if it is the only head */
    ls_task_kind task;
    const char *label,
        *weight;            /* columns; either may be NULL, the label only in the last two tasks */
    const char *separator;  /* if the label's cells hold lists */
    ls_dictionary classes;  /* of two, the second is positive */
    bool numeric_label;     /* so "1" and "1.0" are one class */
    ls_spellings spellings; /* of the classes */
    bool swapped;           /* for its metrics, the first class is the positive one */
    bool optional;          /* a row may lack this label, if it has another head's */
    bool relative_weights;  /* so rows of weight 0 are left out */
    bool weights_by_batch;  /* each batch's mean weight counts as 1 */
    double weight_unit;     /* the weight that counts as 1 in training */
    size_t label_width;     /* values in a row of its feed */
    double mean,
        deviation; /* a regression, or the logarithm of a count, is logit × deviation + mean */
    ls_loss_kind loss;
    ls_ranking_loss ranking; /* of model/ranking_loss.h, which training adds to that */
    double huber_delta;      /* in the label's units */
    float logit_scale;       /* of model/calibration.h */
    const json_t *thresholds;
    const json_t *class_weights;                     /* of model/class_weights.h, or NULL */
    const json_t *quantile_levels, *quantile_shifts; /* of model/quantiles.h, or NULL */
    float share;                                     /* of its loss in the model's */

    ls_range logits, values; /* its columns of the network's; a custom task has them all */
    ls_range quantiles;      /* more logits, which follow those */
    size_t feed;             /* of its label, after the features'; that of any weight is next */
} ls_head;

/* Starts as {0}. */
typedef struct ls_heads {
    ls_head *list;
    size_t count, logit_count;
    size_t *feed_widths, feed_count;
    size_t query_feed; /* the last, if a head has a ranking loss; or else 0 */
    json_t *description;
    ls_arena arena;
} ls_heads;

/* Describes the heads that the job asks for. Classes come from all of the schema's rows, and
 * scales from its training rows. With no schema, the job must say everything. */
ls_status ls_heads_fit(const ls_schema *schema, const ls_job *job, json_t **out, ls_error *err);

/* Shares the description. Release the heads after a failure too. */
ls_status ls_heads_parse(json_t *description, ls_heads *heads, ls_error *err);
void ls_heads_release(ls_heads *heads);

/* These shape only metrics, so a trained model may be given others: the thresholds of each binary
 * or multilabel head, of which there must be one, and the class that counts as positive. NULL
 * changes nothing. */
ls_status ls_replace_thresholds(ls_heads *heads, json_t *thresholds, ls_error *err);
ls_status ls_choose_positive_class(ls_heads *heads, const json_t *name, ls_error *err);

/* LS_TASK_COUNT if there is none of this name. */
ls_task_kind ls_task_named(const char *name);

static inline bool ls_task_has_classes(ls_task_kind task)
{
    return task <= LS_MULTILABEL;
}

static inline bool ls_head_feeds_weights(const ls_head *head)
{
    return head->weight || head->optional;
}

/* What turns its loss into the label's units. */
static inline double ls_head_loss_scale(const ls_head *head)
{
    return head->loss == LS_ABSOLUTE_LOSS ? head->deviation : head->deviation * head->deviation;
}

/* Whether a float cannot hold its predictions as finely as the logits give them. */
static inline bool ls_head_needs_doubles(const ls_head *head)
{
    return head->task == LS_REGRESSION && fabs(head->mean) > 64 * head->deviation;
}

/* One of a row's values, from the network's floats for it and for its logit. */
static inline double ls_head_precise_value(const ls_head *head, float value, float logit)
{
    return ls_head_needs_doubles(head) ? (double)logit * head->deviation + head->mean
                                       : (double)value;
}

/* Gives each head that has weights their unit: the job's, or else the mean of these rows'. With no
 * rows, as from an input_fn, it is the mean of each batch. */
ls_status ls_heads_fit_weights(const ls_chunks *chunks, const ls_data_options *options,
                               json_t *description, ls_error *err);

/* The first of the largest, which for one logit is class 1 if it is positive. */
size_t ls_most_likely_class(const float *logits, size_t count);

/* Zeros that have the gradient of `x`. The loss that training shows then stays the one that
 * validation measures. */
ls_tensor *ls_gradient_alone(ls_graph *graph, ls_tensor *x);

/* Each row's class weight, and what its loss adds to the head's logits. */
typedef struct ls_class_weighing {
    ls_tensor *weights, *offsets;
} ls_class_weighing;

/* Both take all the network's logits. The first gives each row's loss, which a custom task lacks;
 * in training, its gradient is also that of any quantiles and class weights.
 * The second gives each class's probability, a prediction in the label's units, or else the logits.
 */
ls_tensor *ls_head_losses(const ls_head *head, ls_graph *graph, ls_tensor *logits,
                          ls_tensor *labels, ls_class_weighing classes);
ls_tensor *ls_head_values(const ls_head *head, ls_graph *graph, ls_tensor *logits);

#endif
