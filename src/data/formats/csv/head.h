/* Reads all that comes before a text file's first row, and matches its fields with a table's
 * columns. */
#ifndef LS_DATA_FORMATS_CSV_HEAD_H
#define LS_DATA_FORMATS_CSV_HEAD_H

#include "data/columns/options.h"
#include "data/formats/csv/records.h"
#include "data/io/charset.h"
#include "data/table/table.h"

typedef struct ls_csv_head {
    ls_dialect dialect;
    ls_decimal decimal;
    size_t line; /* of the first row, from 1 */

    size_t count;        /* the fields that are read; any after them must be blank */
    size_t widths[2];    /* a row has one of these counts of fields */
    ls_column **columns; /* by field; NULL for one without a name that earlier files lack */
    ls_text *header;     /* its cells, if a row that repeats them is to be left out */
    bool has_header;
    ls_arena arena;
} ls_csv_head;

/* The head starts with only its dialect's `is_grid` set. The first file adds the columns. Release
 * the head's arena, after a failure too. */
ls_status ls_csv_read_head(ls_decoder *decoder, const ls_data_options *options, ls_table *table,
                           ls_csv_head *head, ls_error *err);

#endif
