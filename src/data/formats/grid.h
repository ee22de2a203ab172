/* Writes rows of cells as CSV. A format whose cells have places but no names, as a sheet's do, is
 * read through this, so that one set of rules finds its titles and its header. */
#ifndef LS_DATA_FORMATS_GRID_H
#define LS_DATA_FORMATS_GRID_H

#include "data/formats/formats.h"

/* Both give false when out of memory. The first adds no comma, and takes any bytes. */
bool ls_grid_add_cell(ls_buffer *to, ls_text cell);
bool ls_grid_repeat(ls_buffer *to, char byte, size_t count);

/* Reads what they have written. */
ls_status ls_read_grid(const ls_read_request *request, ls_byte_source grid, ls_error *err);

#endif
