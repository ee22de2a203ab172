/* Looks at the weights of rows before they are encoded. A bad weight is left for the encoder to
 * refuse, or for --on-bad-row to skip. */
#ifndef LS_DATA_LOAD_ROW_WEIGHTS_H
#define LS_DATA_LOAD_ROW_WEIGHTS_H

#include "data/load/chunks.h"

typedef struct ls_weight_summary {
    size_t zeros;
    double mean; /* of the weights above 0, or else 1 */
} ls_weight_summary;

/* Rows without the column have a weight of 1. */
ls_status ls_summarize_weights(const ls_chunks *chunks, const char *column, ls_weight_summary *out,
                               ls_error *err);

/* Gives each row's weight, in the table's arena; or NULL if it has no such column of numbers. */
ls_status ls_peek_weights(ls_table *table, const char *column, const double **out, ls_error *err);

/* Leaves out the rows that have a weight of 0 for each of the heads. */
ls_status ls_drop_weightless_rows(ls_table *table, const json_t *heads, ls_error *err);

#endif
