/* The canned DNN, as a graph. Its variables have the names that TensorFlow's has. */
#ifndef LS_ESTIMATOR_DNN_H
#define LS_ESTIMATOR_DNN_H

#include "data/examples.h"
#include "estimator/spec.h"

typedef enum ls_mode { LS_TRAIN, LS_EVALUATE, LS_PREDICT } ls_mode;

/* Training has one output, the batch's loss. Prediction has the first two of these. */
enum { LS_LOGITS, LS_VALUES, LS_ROW_LOSSES, LS_MOST_OUTPUTS };

typedef struct ls_network {
    ls_graph *graph; /* the caller destroys it, after a failure too */
    ls_tensor *outputs[LS_MOST_OUTPUTS];
    size_t output_count;
} ls_network;

/* The examples give the lengths of lists, which no variable depends on. NULL will do for a graph
 * that is wanted only for its variables. */
ls_status ls_dnn_build(const ls_spec *spec, ls_mode mode, const ls_examples *examples,
                       ls_network *network, ls_error *err);

#endif
