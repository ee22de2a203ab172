/* What each element-wise op and each optimizer does to one number. */
#ifndef LS_BACKEND_REFERENCE_FORMULAS_H
#define LS_BACKEND_REFERENCE_FORMULAS_H

#include "backend/arithmetic.h"

/* An op of one operand ignores `b`. */
float ls_reference_elementwise(ls_op op, float a, float b);

/* `parts` holds the weight, then its state. */
void ls_reference_update(const ls_update *update, float gradient, float *parts);

#endif
