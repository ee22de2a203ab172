/* The canned DNN. Its variables have the names that TensorFlow's has. */
#ifndef LS_ESTIMATOR_DNN_H
#define LS_ESTIMATOR_DNN_H

#include "lockstep/network.h"

/* The context is the job's settings. */
ls_model_fn ls_dnn_model_fn;

#endif
