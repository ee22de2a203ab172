/* The canned models, with TensorFlow's names for their variables. */
#ifndef LS_MODEL_CANNED_H
#define LS_MODEL_CANNED_H

#include "model/network.h"

#define LS_LINEAR_SCOPE "linear/linear_model"
#define LS_LINEAR_BIAS LS_LINEAR_SCOPE "/bias_weights"

/* Whether the variable is this part, such as "logits/bias", of a DNN or of any in an ensemble. */
bool ls_is_in_dnn(const char *name, const char *part);

/* Whether the variable holds one column's weights in the linear model. */
bool ls_is_linear_weights(const char *name);

/* A DNN over the deep features and a linear model over the wide ones, with their logits added. */
ls_status ls_build_canned(ls_network *network, ls_error *err);

#endif
