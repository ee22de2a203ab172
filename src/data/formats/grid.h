/* Writes rows of cells as CSV. A format whose cells have places but no names, as a sheet's do, is
 * read through this, so that one set of rules finds its titles and its header. */
#ifndef LS_DATA_FORMATS_GRID_H
#define LS_DATA_FORMATS_GRID_H

#include "data/formats/formats.h"

/* Takes any bytes, and adds no comma. False when out of memory. */
bool ls_grid_add_cell(ls_buffer *to, ls_text cell);

/* Reads such rows. */
ls_status ls_read_grid(const ls_read_request *request, ls_byte_source grid, ls_error *err);

#endif
