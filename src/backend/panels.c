#include "backend/panels.h"

#include <string.h>

void ls_view_read(ls_view view, size_t rows, size_t columns, float *values, size_t row_length)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column += LS_PANEL)
            memcpy(values + row * row_length + column, ls_view_at(view, row, column),
                   ls_min(LS_PANEL, columns - column) * sizeof(float));
}

void ls_view_write(ls_view view, size_t rows, size_t columns, const float *values)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column += LS_PANEL)
            memcpy(ls_view_at(view, row, column), values + row * columns + column,
                   ls_min(LS_PANEL, columns - column) * sizeof(float));
}
