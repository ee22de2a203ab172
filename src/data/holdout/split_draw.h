/* Draws the rows to hold out: a function of the rows, the plan, the fraction and the seed. */
#ifndef LS_DATA_HOLDOUT_SPLIT_DRAW_H
#define LS_DATA_HOLDOUT_SPLIT_DRAW_H

#include "data/holdout/row_groups.h"
#include "data/load/split.h"

/* Of two rows or more, it is at least one, and never all. */
size_t ls_rows_to_hold(size_t rows, double fraction);

/* Holds out about so many rows, in whole groups, but none if all the rows are one. The groups are
 * of no use afterwards. */
ls_status ls_split_draw(const ls_examples *keys, ls_row_groups *groups, size_t wanted,
                        ls_split *split, ls_error *err);

#endif
