/* Splits a piece of a text file into checked rows, and lists their cells column by column. */
#ifndef LS_DATA_FORMATS_CSV_PIECE_H
#define LS_DATA_FORMATS_CSV_PIECE_H

#include "data/formats/csv/head.h"
#include "data/formats/csv/records.h"

/* Lines count from 0 at the start of the piece. */
typedef struct ls_row_line {
    size_t row, line;
} ls_row_line;

typedef struct ls_row_fault {
    size_t line, field;
    ls_error why; /* without the place; its status is LS_OK if there is no fault */
} ls_row_fault;

/* Starts as {0}, and may be split many times. */
typedef struct ls_csv_piece {
    ls_scanner scanner; /* its `at` and `lines` say how much the whole records took */
    size_t rows, stride;
    ls_buffer spans;
    ls_buffer jumps; /* of ls_row_line, for each row that is not on the line after the last */
    size_t skipped;
    ls_row_fault first_skipped, fatal;
} ls_csv_piece;

typedef struct ls_splitting {
    const ls_csv_head *head;
    const char *encoding; /* for messages */
    bool skips;
} ls_splitting;

/* The text must start with a record, and `ended` says that nothing follows it. */
void ls_csv_piece_split(ls_csv_piece *piece, const ls_splitting *how, ls_text text, bool ended);
void ls_csv_piece_release(ls_csv_piece *piece);

static inline const ls_cell_span *ls_csv_piece_column(const ls_csv_piece *piece, size_t field)
{
    return (const ls_cell_span *)piece->spans.data + field * piece->stride;
}

#endif
