/* Class weights, which shape training alone.
 *
 * A loss with such weights is least where each logit is too large by the logarithm of its class's
 * weight. So the loss adds those itself, and the network learns the logits of the real rows, which
 * no way of scoring need correct. */
#ifndef LS_MODEL_CLASS_WEIGHTS_H
#define LS_MODEL_CLASS_WEIGHTS_H

#include "model/head.h"

/* Gives weights to each head whose target asks for them, in its description too. With no schema,
 * the job must say everything. */
ls_status ls_class_weights_fit(const ls_schema *schema, const ls_job *job, ls_heads *heads,
                               ls_error *err);

/* Whether a stored head's are sound. */
bool ls_class_weights_are_valid(const ls_head *head);

/* Both are NULL, unless the graph trains and the head has weights. */
ls_class_weighing ls_class_weighing_of(const ls_head *head, ls_graph *graph, ls_tensor *labels);

#endif
