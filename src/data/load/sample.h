/* A table of bounded size that stands for all the rows. Small data is its own excerpt. Of large
 * data it has rows drawn evenly, and witnesses: the rows that first show something which a rare row
 * can decide, such as a class or a word among numbers. It depends on the rows alone. */
#ifndef LS_DATA_LOAD_SAMPLE_H
#define LS_DATA_LOAD_SAMPLE_H

#include "data/load/chunks.h"

typedef struct ls_excerpt_row {
    uint32_t row; /* of the data */
    bool drawn;   /* or else it is only a witness */
} ls_excerpt_row;

typedef struct ls_excerpt {
    ls_table table;
    const ls_excerpt_row *rows; /* in the table's arena; NULL if it has them all */
} ls_excerpt;

/* `targets`, of data/columns/targets.h, may be NULL. Release the table after a failure too. */
ls_status ls_take_excerpt(const ls_parts *parts, const ls_settings *settings, ls_text_filter filter,
                          const json_t *targets, ls_excerpt *excerpt, ls_error *err);

/* One of `count` rows out of `total`: each from a stretch of its own, at a random place, since an
 * even stride could fall in step with the data. */
size_t ls_draw_evenly(size_t total, size_t count, size_t index);

#endif
