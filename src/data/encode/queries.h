/* A row's query, as a hash: from its cell, and in its record. */
#ifndef LS_DATA_ENCODE_QUERIES_H
#define LS_DATA_ENCODE_QUERIES_H

#include "data/encode/examples.h"
#include "data/table/table.h"

/* The hash where the cell is missing. Such a row is ranked against no other. */
enum { LS_NO_QUERY = 0 };

/* Gives a hash for each row, in the table's arena. 3 and 3.0 are one query, but upper and lower
 * case are not, as ids often differ only in that. */
ls_status ls_queries_read(ls_table *table, const char *name, uint64_t **out, ls_error *err);

/* A feed has 48 bits of the hash, as two whole numbers. The first is 0 only for no query. */
enum { LS_QUERY_FEED_WIDTH = 2 };
void ls_query_write(uint64_t query, float *feed);

/* Lists the rows so that each query's are together, as ls_row_order takes them. The caller frees
 * the list, after a failure too. */
ls_status ls_sort_by_query(const ls_examples *examples, size_t feed, const ls_budget *budget,
                           uint64_t **out, ls_error *err);

#endif
