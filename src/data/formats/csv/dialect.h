/* Finds out how a text file divides its cells and writes its numbers. */
#ifndef LS_DATA_FORMATS_CSV_DIALECT_H
#define LS_DATA_FORMATS_CSV_DIALECT_H

#include "data/columns/options.h"
#include "data/formats/csv/preview.h"
#include "data/table/table.h"

/* Consumes the lines that --skip-lines names, blank ones and Excel's "sep=;", and counts them. Then
 * takes a preview with the file's delimiter, which has a record or else has stopped at a fault. */
ls_status ls_sniff_delimiter(ls_decoder *decoder, const ls_data_options *options, bool is_grid,
                             ls_csv_preview *preview, size_t *lines, ls_error *err);

/* From --decimal, or else the preview's rows from `first_row` on. */
ls_decimal ls_sniff_decimal(const ls_csv_preview *preview, size_t first_row,
                            const ls_data_options *options);

#endif
