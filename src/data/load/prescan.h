/* A first pass over every row, which finds the rows that the sample must include. */
#ifndef LS_DATA_LOAD_PRESCAN_H
#define LS_DATA_LOAD_PRESCAN_H

#include "data/load/chunks.h"

typedef struct ls_prescan {
    size_t row_bytes; /* what a row takes on average, whatever its format */
    bool *numbers;    /* by column: it is stored as numbers in some chunk, and could be in all */
    ls_buffer pinned_rows; /* of uint32_t rows, in any order and perhaps repeated */
    ls_arena arena;
} ls_prescan;

/* `targets` may be NULL. Release the prescan after a failure too. */
ls_status ls_prescan_chunks(const ls_chunks *chunks, const ls_data_options *options,
                            ls_text_filter filter, const json_t *targets, ls_prescan *prescan,
                            ls_error *err);
void ls_prescan_release(ls_prescan *prescan);

#endif
