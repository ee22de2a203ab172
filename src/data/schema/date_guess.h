/* Tells dates from categories, and which way round they are. */
#ifndef LS_DATA_SCHEMA_DATE_GUESS_H
#define LS_DATA_SCHEMA_DATE_GUESS_H

#include "data/schema/schema.h"

/* Makes a categorical field a datetime if all its values are dates. Its order comes in as the user
 * gave it, and is settled from the dates if they need it. It fails if some file cannot settle it,
 * or if a few cells are no date. */
ls_status ls_guess_dates(const ls_table *table, ls_field *field, ls_error *err);

/* For a model that knows no order: the one that the column's dates show, or none if they need none.
 * A file that needs one must show it. */
ls_status ls_find_date_order(const ls_chunks *chunks, const char *name, ls_date_order *out,
                             ls_error *err);

/* The same, a chunk at a time. It starts as {0}, and the caller releases the arena. */
typedef struct ls_date_order_search {
    ls_date_order order;
    const char *file;
    bool settled;       /* that file has shown its order */
    ls_error ambiguous; /* for its first date that needs one */
    ls_arena arena;
} ls_date_order_search;

ls_status ls_date_order_add_chunk(ls_date_order_search *search, ls_table *chunk, ls_column *column,
                                  ls_error *err);

/* Whether some date so far can be read only once a later one has shown the order. */
bool ls_date_order_is_open(const ls_date_order_search *search);

/* Call it after the last chunk. */
ls_status ls_date_order_end_file(ls_date_order_search *search, ls_error *err);

#endif
