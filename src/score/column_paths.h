/* A path turns a background row into the row to explain, one column at a time, in a seeded order.
 * Its mirror takes the same steps from the other end. */
#ifndef LS_SCORE_COLUMN_PATHS_H
#define LS_SCORE_COLUMN_PATHS_H

#include "data/encode/bound_chunk.h"
#include "score/background.h"

enum { LS_PATHS = LS_BACKGROUND_ROWS };

typedef enum ls_direction { LS_TO_ROW, LS_TO_BACKGROUND, LS_DIRECTIONS } ls_direction;

/* Weights move with their ids, so a key that holds only those is no column here. */
typedef struct ls_column_paths {
    const ls_features *features;
    size_t column_count;
    const char **names;
    size_t *columns;             /* by key */
    size_t *feeds, *first_feeds; /* those that read each column; by column, and one more */
    size_t *steps;               /* by feed: how many columns it reads */
    size_t most_steps;
    uint32_t *orders, *places; /* by path: the column at each place, and each column's place */
} ls_column_paths;

/* All its memory is in the arena. */
ls_status ls_column_paths_draw(const ls_features *features, ls_arena *arena, ls_column_paths *out,
                               ls_error *err);

/* Part of the way along, a cross has some keys from each end. A mixed record holds every cross as
 * it is after so many of its own steps, from 1. */
static inline size_t ls_mixed_count(const ls_column_paths *paths)
{
    return (paths->most_steps - 1) * LS_PATHS * LS_DIRECTIONS;
}

static inline size_t ls_mixed_index(size_t path, ls_direction direction, size_t steps)
{
    return ((steps - 1) * LS_PATHS + path) * LS_DIRECTIONS + direction;
}

/* Gives the layout that takes these rows, the background's and any mix of them. Release it after a
 * failure too. */
ls_status ls_lay_out_mixed(const ls_features *features, const ls_bound_chunk *rows,
                           ls_examples *out, ls_error *err);

typedef struct ls_path_ends {
    const ls_bound_chunk *background, *rows;
    size_t row;
} ls_path_ends;

/* Writes the crosses of all the mixed records, and leaves their other feeds alone. */
ls_status ls_encode_mixed(const ls_column_paths *paths, ls_path_ends ends,
                          const ls_examples *layout, char *records, ls_error *err);

#endif
