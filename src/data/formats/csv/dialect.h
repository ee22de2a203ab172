/* Finds a text file's delimiter and decimal mark from a preview, which is its first records, split
 * by one delimiter. The file's layout is judged on the same preview. */
#ifndef LS_DATA_FORMATS_CSV_DIALECT_H
#define LS_DATA_FORMATS_CSV_DIALECT_H

#include "data/columns/options.h"
#include "data/formats/csv/records.h"
#include "data/io/charset.h"
#include "data/table/table.h"

typedef struct ls_record {
    size_t start, end;      /* in the window */
    size_t line, next_line; /* from 0 at the start of the window */
    size_t count;           /* fields */
    size_t filled, used;    /* those that are not blank, and all up to the last of them */
    size_t first_span;
    char lead[2]; /* how its line starts */
    bool faulty;  /* text follows a closing quote */
} ls_record;

/* Starts as {0}. Blank records are left out. */
typedef struct ls_csv_preview {
    const ls_record *records;
    size_t count;
    size_t width;    /* the commonest count of fields above 1, or else 1 */
    size_t agreeing; /* the records that have it */
    ls_scanned stop; /* why there are no more */

    ls_scanner scanner;
    ls_buffer record_list, spans;
} ls_csv_preview;

void ls_csv_preview_release(ls_csv_preview *preview);

/* Without spaces around it, and empty beyond the record's end. */
ls_text ls_csv_preview_cell(const ls_csv_preview *preview, size_t record, size_t field);

/* Consumes the lines that --skip-lines names, blank ones and Excel's "sep=;", and counts them. Then
 * takes a preview with the file's delimiter, which has a record or else has stopped at a fault. */
ls_status ls_sniff_delimiter(ls_decoder *decoder, const ls_data_options *options, bool is_grid,
                             ls_csv_preview *preview, size_t *lines, ls_error *err);

/* From --decimal, or else the preview's rows from `first_row` on. */
ls_decimal ls_sniff_decimal(const ls_csv_preview *preview, size_t first_row,
                            const ls_data_options *options);

#endif
