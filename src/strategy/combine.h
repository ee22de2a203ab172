/* Makes one array of every replica's. Sums run in doubles, in the order of replicas and then rows,
 * so one along an axis does not depend on where that axis was cut. */
#ifndef LS_STRATEGY_COMBINE_H
#define LS_STRATEGY_COMBINE_H

#include "lockstep/variable.h"
#include "strategy/array.h"

ls_status ls_value_reduce(const ls_value *all, ls_reduction reduction, ls_axis axis, ls_array **out,
                          ls_error *err);
ls_status ls_value_join(const ls_value *all, ls_axis axis, ls_array **out, ls_error *err);
ls_status ls_value_aggregate(const ls_value *all, ls_aggregation aggregation, ls_array **out,
                             ls_error *err);

#endif
