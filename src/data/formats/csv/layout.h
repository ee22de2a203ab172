/* Finds where a text file's table starts, whether it has a header, and what its columns are called.
 */
#ifndef LS_DATA_FORMATS_CSV_LAYOUT_H
#define LS_DATA_FORMATS_CSV_LAYOUT_H

#include "data/columns/options.h"
#include "data/formats/csv/dialect.h"
#include "data/table/table.h"

/* Whether it has words above several columns of numbers and no number, as a row of units has. */
bool ls_is_subheading(const ls_csv_preview *preview, size_t record);

/* The names that are known before a file is opened. Starts as {0}. */
typedef struct ls_known_names {
    ls_table listed;    /* the columns of a file without a header, if anything says */
    ls_table mentioned; /* all that the options name, as they spell them */
    ls_table labels;
} ls_known_names;

/* `table` has the files before this one. Release the result after a failure too. */
ls_status ls_know_names(const ls_data_options *options, const ls_table *table,
                        ls_known_names *known, ls_error *err);
void ls_known_names_release(ls_known_names *known);

typedef struct ls_layout {
    size_t top; /* the preview's record that is the header, or else the first row */
    bool has_header;
    bool uses_header; /* else the columns are named by their places */
    bool heeds_label; /* it would be otherwise without one */
} ls_layout;

/* The preview must have a record. A message lacks the place, which is the line of `top`. */
ls_status ls_find_layout(const ls_csv_preview *preview, const ls_data_options *options,
                         const ls_known_names *known, ls_layout *layout, ls_error *err);

#endif
