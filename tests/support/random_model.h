#ifndef TESTS_SUPPORT_RANDOM_MODEL_H
#define TESTS_SUPPORT_RANDOM_MODEL_H

#include "support/rig.h"

enum { RANDOM_MODEL_OUTPUTS = 3 };

/* Builds a model of random layers at awkward sizes, with a random optimizer. The outputs are its
 * loss, its logits and a sum over rows. */
void build_random_model(rig *on, ls_tensor *outputs[RANDOM_MODEL_OUTPUTS]);

/* Changes one number or the op of one tensor, in the description of a graph. */
void change_a_tensor(json_t *tensors, dice *from);

#endif
