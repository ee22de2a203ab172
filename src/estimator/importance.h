/* Permutation importance: how much worse a model does when one column tells it nothing. */
#ifndef LS_ESTIMATOR_IMPORTANCE_H
#define LS_ESTIMATOR_IMPORTANCE_H

#include "estimator/metrics.h"

/* The metrics of all the table's rows. If `ranks_columns`, they get the list "importance". */
ls_status ls_evaluate_table(ls_scorer scorer, ls_table *table, bool ranks_columns, json_t **out,
                            ls_error *err);

#endif
