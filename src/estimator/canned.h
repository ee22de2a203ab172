/* The canned models, with TensorFlow's names for their variables. */
#ifndef LS_ESTIMATOR_CANNED_H
#define LS_ESTIMATOR_CANNED_H

#include "estimator/network.h"

#define LS_FIRST_KERNEL "dnn/hiddenlayer_0/kernel"
#define LS_FIRST_BIAS "dnn/hiddenlayer_0/bias"
#define LS_LOGITS_KERNEL "dnn/logits/kernel"
#define LS_LOGITS_BIAS "dnn/logits/bias"
#define LS_LINEAR_SCOPE "linear/linear_model"
#define LS_LINEAR_BIAS LS_LINEAR_SCOPE "/bias_weights"

/* Whether the variable holds one column's weights in the linear model. */
bool ls_is_linear_weights(const char *name);

/* A DNN over the deep features and a linear model over the wide ones, with their logits added. */
ls_status ls_build_canned(ls_network *network, ls_error *err);

#endif
