/* Loads data as the readers leave it, and compares its cells. */
#ifndef TESTS_SUPPORT_CELLS_H
#define TESTS_SUPPORT_CELLS_H

#include "data/load/data.h"
#include "support/testing.h"

/* What the last call loaded. Only a column whose name starts with "number" may lose its text. */
extern ls_table loaded;

/* These destroy the data and the settings, which may be NULL, at the next call. */
ls_status load_data(ls_data *data, ls_settings *settings);
ls_status load_file(const char *path, ls_settings *settings);
void unload(void);

const char *cell_at(const char *column, size_t row);

/* The column's cells, with a comma between each two, are this text. */
#define CELLS(column, wanted) check_cells(column, wanted, __FILE__, __LINE__)
void check_cells(const char *column, const char *wanted, const char *file, int line);

/* In scratch memory. */
ls_text read_whole(const char *path);

#endif
