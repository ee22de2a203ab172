/* Tells from its start whether a text is JSON, and how its rows are laid out. */
#ifndef LS_DATA_FORMATS_JSON_LAYOUT_H
#define LS_DATA_FORMATS_JSON_LAYOUT_H

#include "base/text/text.h"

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

ls_json_layout ls_json_layout_of(ls_text start);

static inline bool ls_is_json_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

#endif
