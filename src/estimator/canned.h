/* The canned models, with TensorFlow's names for their variables. */
#ifndef LS_ESTIMATOR_CANNED_H
#define LS_ESTIMATOR_CANNED_H

#include "estimator/network.h"

/* A DNN over the deep features and a linear model over the wide ones, with their logits added. */
ls_status ls_build_canned(ls_network *network, ls_error *err);

#endif
