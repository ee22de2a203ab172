/* Splits a piece of JSON into rows of cells. A number keeps its digits, the keys of nested objects
 * are joined by dots, and a list is one cell. It takes RFC 8259, and Python's NaN and Infinity. */
#ifndef LS_DATA_FORMATS_JSON_SCANNER_H
#define LS_DATA_FORMATS_JSON_SCANNER_H

#include "base/dictionary.h"
#include "data/formats/csv/records.h"

typedef enum ls_json_form {
    LS_NOT_JSON,
    LS_JSON_LINES,    /* a row on each line */
    LS_JSON_SEQUENCE, /* rows end to end, with any line ends, as jq writes them */
    LS_JSON_ARRAY     /* the items of one array */
} ls_json_form;

typedef struct ls_json_layout {
    ls_json_form form;
    char opener; /* of a row: { or [ */
} ls_json_layout;

static inline bool ls_is_json_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

#define LS_JSON_ROWS_ADVICE                                                                   \
    "save an object for each row, as pandas' to_json(orient='records', lines=True) does, or " \
    "pick the rows out, as in jq -c {text:'.data[]'}"

typedef struct ls_json_rules {
    ls_json_layout layout;
    const char *separator; /* of a list's items */
    const char *encoding;  /* for messages */
    bool skips;            /* bad lines */
} ls_json_rules;

typedef struct ls_json_key {
    bool is_nested; /* in another key's object */

    /* Rows mostly have their keys in one order, so the next is guessed and not looked up. */
    int32_t parent, successor;
    ls_text written; /* its own part of the name, unless the text has it otherwise */
    size_t attempt;  /* at a row, in which it last had a cell */
} ls_json_key;

/* What the lists of a cell, or of all the cells of a key, are like. */
enum { LS_JSON_HAS_ITEMS = 1, LS_JSON_HOLDS_SEPARATOR = 2, LS_JSON_HOLDS_STRUCTURES = 4 };

typedef struct ls_json_cell {
    ls_cell_span span;
    int32_t key; /* -1 in a row that is an array */
    uint32_t row;
    uint32_t lists;
} ls_json_cell;

typedef struct ls_json_fault {
    size_t line, byte; /* both from 0, in the piece and in the line */
    size_t row;
    ls_error why; /* without the place; its status is LS_OK if there is no fault */
} ls_json_fault;

/* Starts as {0}, and may scan many pieces. */
typedef struct ls_json_scanner {
    const char *text; /* that the spans are in. At least 64 bytes can be read after any of them. */
    size_t rows;
    ls_buffer cells;     /* of ls_json_cell, in the order of the text */
    ls_buffer row_lines; /* of uint32_t: where each row starts, from 0 */
    ls_dictionary names; /* of the keys, some of which may have no cell */
    ls_buffer keys;      /* of ls_json_key */
    size_t taken, lines; /* the bytes and the line ends of the whole rows */
    bool closed;         /* the last of them ended the file's array */
    size_t skipped;
    ls_json_fault first_skipped, fatal;

    ls_buffer copy, name, value, item;
} ls_json_scanner;

/* The text must start before a row, and `ended` says that nothing follows it. */
void ls_json_scan(ls_json_scanner *scanner, const ls_json_rules *rules, ls_text text, bool ended);
void ls_json_scanner_release(ls_json_scanner *scanner);

#endif
