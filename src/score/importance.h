/* Permutation importance: how much worse a model does when one column tells it nothing. */
#ifndef LS_SCORE_IMPORTANCE_H
#define LS_SCORE_IMPORTANCE_H

#include "score/metrics.h"

/* The metrics of all the rows. If `ranks_columns`, they get the list "importance", from a sample.
 */
ls_status ls_evaluate_chunks(ls_scorer scorer, const ls_chunks *chunks, bool ranks_columns,
                             json_t **out, ls_error *err);

#endif
