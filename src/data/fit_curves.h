/* The default encoding of a single number, which docs/data.md explains. */
#ifndef LS_DATA_FIT_CURVES_H
#define LS_DATA_FIT_CURVES_H

#include "data/evidence.h"

/* All take the evidence's current column, which must have points. The first two add keys to a
 * numeric column, in the manner of ls_json_put. `weight` scales the scores. */
json_t *ls_add_scores(json_t *column, const ls_evidence *evidence, double weight);
json_t *ls_add_ramps(json_t *column, const ls_evidence *evidence, size_t most);

/* Boundaries that give each common value a bucket. The list is empty unless the label jumps about
 * from one value to the next. */
json_t *ls_value_boundaries(const ls_evidence *evidence);

#endif
