/* Tells copies of a row, as oversampling and joins make, from rows that are equal by chance. The
 * second kind recurs in new data too, so holding whole cases out would only cost the model them. */
#ifndef LS_DATA_HOLDOUT_REPEATS_H
#define LS_DATA_HOLDOUT_REPEATS_H

#include "data/holdout/holdout.h"
#include "data/holdout/row_groups.h"

typedef struct ls_repeats {
    size_t distinct;
    double chance; /* that two rows have the same value */
} ls_repeats;

ls_status ls_count_repeats(ls_table *table, const ls_column *column, ls_repeats *out,
                           ls_error *err);

/* Adds to the list the inputs by which a model could tell rows apart, which a row's id is not. */
ls_status ls_list_telling_columns(const ls_holdout_view *view, json_t *names, ls_error *err);

/* The groups are of the rows that are equal in those columns. */
ls_status ls_are_copies(const ls_holdout_view *view, const ls_row_groups *groups, bool *out,
                        ls_error *err);

#endif
