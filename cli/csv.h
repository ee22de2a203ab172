/* Writes predictions as CSV. */
#ifndef CLI_CSV_H
#define CLI_CSV_H

#include "cli.h"

typedef struct csv_style {
    bool logits; /* add columns for them */
    bool raw;    /* leave formulas as they are */
} csv_style;

/* The name of a kept column that the header would hold twice, or NULL. */
const char *repeated_column(const ls_predictions *predictions, csv_style style);

/* Returns how many cells got an apostrophe to keep a spreadsheet from running them. */
size_t write_predictions(FILE *to, const ls_predictions *predictions, csv_style style);

#endif
