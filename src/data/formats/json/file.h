/* The structure of a JSON file around its rows: how they are laid out, and the text before, between
 * and after the pieces that hold them. */
#ifndef LS_DATA_FORMATS_JSON_FILE_H
#define LS_DATA_FORMATS_JSON_FILE_H

#include "data/formats/formats.h"
#include "data/formats/json/scanner.h"

typedef struct ls_json_file {
    ls_decoder *text;
    ls_json_rules rules;
    size_t line, rows; /* from 1, where the next piece starts; and the rows before it */
    bool closed;       /* its array has ended */
    size_t skipped;
    ls_error first_skipped;
} ls_json_file;

/* Tells from its start whether a text is JSON, and how its rows are laid out. */
ls_json_layout ls_json_layout_of(ls_text start);

/* Consumes what comes before the first row. */
ls_status ls_json_file_open(ls_json_file *file, const ls_read_request *request, ls_error *err);

/* Counts the next piece, or fails with its fault. The caller consumes the text. */
ls_status ls_json_file_pass(ls_json_file *file, ls_json_scanner *piece, ls_error *err);

/* How much text to scan next, after `taken` bytes of `tried` were whole rows. */
size_t ls_json_next_size(size_t usual, size_t tried, size_t taken);

/* Checks what comes after the last row, and tells the table of the skipped ones. */
ls_status ls_json_file_finish(ls_json_file *file, ls_table *table, ls_error *err);

#endif
