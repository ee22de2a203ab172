/* Notices a CSV file that has no header, whose first row has been taken for the names. */
#ifndef LS_DATA_HEADER_H
#define LS_DATA_HEADER_H

#include "data/table.h"

/* Fails if some name looks like a cell of its column, and nothing shows that the line is a header.
 */
ls_status ls_check_header(const ls_table *table, ls_error *err);

#endif
