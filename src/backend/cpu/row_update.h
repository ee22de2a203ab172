/* Runs the optimizer on some rows of a table, which are gathered into panels for the dense kernel.
 */
#ifndef LS_BACKEND_CPU_ROW_UPDATE_H
#define LS_BACKEND_CPU_ROW_UPDATE_H

#include "backend/weights.h"

enum { LS_CHUNK_ROWS = 32 };

/* One thread's panels, for that many rows. */
typedef struct ls_row_room {
    ls_view gradient, parts[LS_MOST_PARTS];
} ls_row_room;

ls_row_room ls_row_room_create(size_t columns, ls_arena *arena);

typedef struct ls_row_chunk {
    const ls_kernels *kernels;
    const ls_variable_buffer *table;
    const ls_row_room *room;
    const int32_t *ids;
    size_t count;
} ls_row_chunk;

/* Starts fetching the rows, with their state. */
void ls_rows_prefetch(const ls_row_chunk *rows, const ls_update *update);

/* The block that the caller fills with their gradient, before the update. */
ls_block ls_rows_gradient(const ls_row_chunk *rows);
void ls_rows_update(const ls_row_chunk *rows, const ls_update *update);

/* Moves the average of these rows, if the table has one. */
void ls_rows_average(const ls_kernels *kernels, const ls_variable_buffer *table, ls_range rows,
                     const ls_update *update);

#endif
