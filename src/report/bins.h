/* Parts a sample's rows by one input column, into bins that a person can name. */
#ifndef LS_REPORT_BINS_H
#define LS_REPORT_BINS_H

#include "data/encode/lookahead.h"

enum { LS_MOST_BINS = 16, LS_NO_BIN = UINT8_MAX };

typedef enum ls_bin_kind { LS_NUMBER_BINS, LS_DATE_BINS, LS_WORD_BINS } ls_bin_kind;

typedef struct ls_bin {
    const char *name; /* a value or a range; NULL for the missing cells, which come last */
    size_t rows;
    double middle; /* the median of numbers or dates */
} ls_bin;

typedef struct ls_bins {
    const char *column;
    ls_bin_kind kind;
    ls_bin list[LS_MOST_BINS + 1];
    size_t count;
    uint8_t *of_row;
} ls_bins;

/* Rows that stand for all the data. */
typedef struct ls_sampled_rows {
    ls_table table;
    ls_lookahead ahead; /* has the features, and the order of their dates */
    uint32_t *numbers;  /* of its rows in the data, rising */
} ls_sampled_rows;

typedef struct ls_bin_limits {
    size_t ranges, words;
} ls_bin_limits;

/* Numbers and dates get rising ranges with about as many rows each, and categories the commonest
 * first. Lists, arrays and free text get no bins. All is in the table's arena. */
ls_status ls_bin_rows(ls_sampled_rows *sample, const char *column, ls_bin_limits most, ls_bins *out,
                      ls_error *err);

#endif
