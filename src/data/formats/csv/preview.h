/* A preview: the first records of a text file, split by one delimiter. The file's layout is judged
 * on these. */
#ifndef LS_DATA_FORMATS_CSV_PREVIEW_H
#define LS_DATA_FORMATS_CSV_PREVIEW_H

#include "data/formats/csv/charset.h"
#include "data/formats/csv/records.h"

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

/* Reads from the decoder's window, and consumes nothing. */
ls_status ls_csv_preview_take(ls_csv_preview *preview, ls_decoder *decoder, ls_dialect dialect,
                              ls_error *err);
void ls_csv_preview_release(ls_csv_preview *preview);

/* Without spaces around it, and empty beyond the record's end. */
ls_text ls_csv_preview_cell(const ls_csv_preview *preview, size_t record, size_t field);

#endif
