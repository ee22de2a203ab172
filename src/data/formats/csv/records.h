/* Splits text into records and fields by RFC 4180, with any delimiter. It also takes bare LF or CR
 * line ends, spaces round a quoted field, and a quote inside an unquoted one. */
#ifndef LS_DATA_FORMATS_CSV_RECORDS_H
#define LS_DATA_FORMATS_CSV_RECORDS_H

#include "base/buffer.h"
#include "base/text/text.h"
#include "data/table/text_cells.h"

enum { LS_LONGEST_RECORD = 64 << 20 };

typedef enum ls_scanned {
    LS_RECORD,
    LS_STRAY_TEXT, /* after a closing quote; the scanner has gone on to the next line */
    LS_NO_RECORD,  /* the text is used up, or ends in a record that may go on */
    LS_OPEN_QUOTE,
    LS_TOO_WIDE,
    LS_TOO_LONG
} ls_scanned;

typedef struct ls_dialect {
    char delimiter;
    bool no_quoting; /* a quote is a character like any other */
    bool is_grid;    /* of data/formats/grid.h, whose lines are its rows, whatever line ends a cell
                        holds */
} ls_dialect;

/* Starts as {0}, and may be started many times. */
typedef struct ls_scanner {
    /* Its own copy, where fields are unquoted. At least 64 bytes can be read after any of them. */
    char *text;
    size_t length;
    size_t at, lines; /* the bytes and line ends before the next record */

    /* Of the last record, or of as much as came before its fault. */
    size_t count;      /* fields */
    size_t last_field; /* where that starts, in line ends from the start of the record */
    bool spills;       /* a field for which there was no room is not blank */

    ls_dialect dialect;
    bool ended;
    ls_buffer copy, marks;
    size_t next_mark;
} ls_scanner;

/* `ended` says that nothing follows the text. False when out of memory. */
bool ls_scanner_start(ls_scanner *scanner, ls_text text, ls_dialect dialect, bool ended);
void ls_scanner_release(ls_scanner *scanner);

/* Stores the first `room` fields of the next record, `stride` spans apart. */
ls_scanned ls_scan_record(ls_scanner *scanner, ls_cell_span *fields, size_t stride, size_t room);

static inline ls_text ls_span_text(const ls_scanner *scanner, ls_cell_span span)
{
    return (ls_text){scanner->text + span.start, span.length};
}

bool ls_has_odd_quotes(ls_text text);

/* Sets the message for anything but a record, without its place. */
void ls_scan_explain(ls_scanned fault, ls_error *err);

#endif
