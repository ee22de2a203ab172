/* Judges whether a line names the columns below it, or is one of their rows. */
#ifndef LS_DATA_FORMATS_CSV_HEADER_H
#define LS_DATA_FORMATS_CSV_HEADER_H

#include "data/formats/csv/preview.h"

typedef enum ls_header_guess {
    LS_ROW,           /* some cell is like those below it, and nothing shows that it is a header */
    LS_EITHER,        /* nothing shows */
    LS_LIKELY_HEADER, /* but an unusual row would look the same */
    LS_HEADER
} ls_header_guess;

ls_status ls_judge_header(const ls_csv_preview *preview, size_t record, ls_header_guess *out,
                          ls_error *err);

/* Whether it has words above several columns of numbers and no number, as a row of units has. */
bool ls_is_subheading(const ls_csv_preview *preview, size_t record);

#endif
