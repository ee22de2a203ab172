/* Estimates an upper bound on the noise in a numeric label. */
#ifndef LS_DATA_FIT_NOISE_H
#define LS_DATA_FIT_NOISE_H

#include "data/schema/schema.h"

/* Gives the deviation that a line through the numeric inputs leaves, as a share of the label's own.
 * It is 1 where there are too few rows to tell. */
ls_status ls_estimate_noise(const ls_schema *schema, const ls_field *label, double *out,
                            ls_error *err);

#endif
