/* What the encoding of a row can owe to later rows: the order of its dates, and columns that come
 * late. This follows the chunks, and says when those so far can be encoded. */
#ifndef LS_DATA_ENCODE_LOOKAHEAD_H
#define LS_DATA_ENCODE_LOOKAHEAD_H

#include "data/columns/features.h"
#include "data/load/chunks.h"

/* Starts as {features, options}. Release it after a failure too. */
typedef struct ls_lookahead {
    const ls_features *features;
    const ls_data_options *options;
    ls_date_order *date_orders; /* by key, as far as they are known; NULL if no key has dates */

    bool begun;
    struct ls_date_order_search **searches; /* by key, where the dates must show their order */
    struct ls_column_history *histories;    /* by key */
    ls_arena arena;
} ls_lookahead;

/* Takes each chunk in turn. It fails where rows that were ready turn out to have been misread. */
ls_status ls_lookahead_add(ls_lookahead *ahead, ls_table *chunk, bool is_last, bool *ready,
                           ls_error *err);

/* In place of that, for rows that are all at hand. */
ls_status ls_lookahead_add_all(ls_lookahead *ahead, const ls_chunks *chunks, ls_error *err);

void ls_lookahead_release(ls_lookahead *ahead);

#endif
