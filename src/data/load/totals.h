/* Finds a row of totals at the end of a file. */
#ifndef LS_DATA_LOAD_TOTALS_H
#define LS_DATA_LOAD_TOTALS_H

#include "data/load/chunks.h"

/* Follows the files from chunk to chunk. It starts as {options, earlier}. */
typedef struct ls_totals_search {
    const ls_data_options *options;
    const ls_chunks *earlier; /* to read again; or NULL, and then it keeps each column's sum */
    ls_pool *pool;            /* for that, or NULL */

    size_t rows_before; /* that earlier chunks have, of the file being read */
    ls_dictionary names;
    ls_buffer sums; /* by name */
} ls_totals_search;

/* Takes each chunk in turn. It refuses a row of totals or, under --on-bad-row skip, leaves it out.
 */
ls_status ls_check_totals(ls_totals_search *search, ls_table *chunk, bool is_last, ls_error *err);
void ls_totals_search_release(ls_totals_search *search);

#endif
