/* Reduces scores to metrics a block at a time. The sums are exact, so neither the blocks nor the
 * threads change a bit. */
#ifndef LS_SCORE_METRICS_H
#define LS_SCORE_METRICS_H

#include "score/scoring.h"

typedef struct ls_tallies ls_tallies;

/* For the blocks of a scoring that is prepared. It borrows the heads and the dataset's labels. NULL
 * when out of memory. */
ls_tallies *ls_tallies_create(const ls_scoring *scoring, const ls_heads *heads,
                              const ls_encoded *dataset);
void ls_tallies_destroy(ls_tallies *all);

/* Threads may call it at once. The block's rows are numbered as in the dataset. */
void ls_tallies_add(const ls_tallies *all, const ls_scored *block);

/* Between the last row and the report: fits the quantiles of these heads, which are the tallies'
 * own, to the rows. NULL changes nothing. */
ls_status ls_tallies_calibrate(const ls_tallies *tallies, ls_heads *heads, ls_error *err);

/* Once, after every row. NULL when out of memory. */
json_t *ls_tallies_report(const ls_tallies *tallies);

#endif
