/* The rows that explanations compare a row with. They are made up: each column takes values spread
 * evenly over what the model knows of it, in an order of its own. They depend on the model alone.
 */
#ifndef LS_SCORE_BACKGROUND_H
#define LS_SCORE_BACKGROUND_H

#include "data/columns/features.h"
#include "data/table/table.h"

enum { LS_BACKGROUND_ROWS = 32 };

/* Has a column for each key. Release the table after a failure too. */
ls_status ls_make_background(const ls_features *features, ls_table *table, ls_error *err);

#endif
