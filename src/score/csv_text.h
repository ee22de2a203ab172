/* Text as a cell of CSV that is safe to open in a spreadsheet. */
#ifndef LS_SCORE_CSV_TEXT_H
#define LS_SCORE_CSV_TEXT_H

#include "base/text/text.h"

/* The most bytes that it takes. */
static inline size_t ls_csv_text_room(ls_text text)
{
    return 2 * text.length + sizeof "\"'\"";
}

/* Gives the end of what it wrote. Unless the options have LS_RAW_TEXT, an apostrophe starts what a
 * spreadsheet would run, and `*guarded` counts that. */
char *ls_write_csv_text(char *to, ls_text text, unsigned options, size_t *guarded);

#endif
