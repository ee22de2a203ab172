#include "data/formats/grid.h"

#include "data/values/typed_text.h"

bool ls_grid_add_cell(ls_buffer *to, ls_text cell)
{
    bool plain = true;
    for (size_t i = 0; i < cell.length; i++)
        plain &= cell.bytes[i] > '"' && cell.bytes[i] <= '~' && cell.bytes[i] != ',';
    if (plain) return ls_buffer_append(to, cell.bytes, cell.length);
    bool whole = ls_buffer_append(to, "\"", 1);
    for (const char *quote = NULL; whole && (quote = memchr(cell.bytes, '"', cell.length));) {
        const size_t length = (size_t)(quote + 1 - cell.bytes);
        whole =
            ls_append_escaped(to, (ls_text){cell.bytes, length}) && ls_buffer_append(to, "\"", 1);
        cell = (ls_text){quote + 1, cell.length - length};
    }
    return whole && ls_append_escaped(to, cell) && ls_buffer_append(to, "\"", 1);
}
