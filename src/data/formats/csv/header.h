/* Judges whether a line names the columns below it, or is one of their rows. */
#ifndef LS_DATA_FORMATS_CSV_HEADER_H
#define LS_DATA_FORMATS_CSV_HEADER_H

#include "data/formats/csv/first_records.h"

typedef enum ls_verdict {
    LS_ROW,           /* some cell is like those below it, and nothing shows that it is a header */
    LS_EITHER,        /* nothing shows */
    LS_LIKELY_HEADER, /* but an unusual row would look the same */
    LS_HEADER
} ls_verdict;

ls_status ls_judge_header(const ls_sample *sample, size_t record, ls_verdict *out, ls_error *err);

/* Whether it has words above several columns of numbers and no number, as a row of units has. */
bool ls_is_subheading(const ls_sample *sample, size_t record);

#endif
