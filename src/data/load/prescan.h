/* A first look at every row, which decides what an excerpt must hold. */
#ifndef LS_DATA_LOAD_PRESCAN_H
#define LS_DATA_LOAD_PRESCAN_H

#include "data/load/chunks.h"

typedef struct ls_survey {
    size_t row_bytes;    /* what a row takes on average, whatever its format */
    bool *numbers;       /* by column: it is stored as numbers in some part, and could be in all */
    ls_buffer witnesses; /* of uint32_t rows, in any order and perhaps repeated */
    ls_arena arena;
} ls_survey;

/* `targets` may be NULL. Release the survey after a failure too. */
ls_status ls_survey_parts(const ls_parts *parts, const ls_settings *settings, ls_text_filter filter,
                          const json_t *targets, ls_survey *survey, ls_error *err);
void ls_survey_release(ls_survey *survey);

#endif
