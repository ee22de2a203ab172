/* Scores some users with every item, a tile of items at a time. Each score is one chain of FMAs,
 * so it has the same bits in any tile, on any thread and with any instruction set. */
#ifndef LS_SCORE_RETRIEVAL_SWEEP_H
#define LS_SCORE_RETRIEVAL_SWEEP_H

#include "backend/cpu/kernels/kernels.h"
#include "base/arena.h"
#include "base/buffer.h"

/* A tile's scores stay in L2 until they have been looked at. */
enum { LS_SWEPT_USERS = 128, LS_TILE_ITEMS = 256, LS_MARKED_ITEMS = 64 };

/* The items' vectors, as the columns of matrices. Starts as {width}. */
typedef struct ls_item_vectors {
    size_t width, count;
    ls_buffer tiles; /* of pointers */
    ls_arena arena;
} ls_item_vectors;

/* Makes the count at least this. False when out of memory. */
bool ls_item_vectors_grow(ls_item_vectors *items, size_t count);

/* Threads may set different items at once. */
void ls_item_vectors_set(const ls_item_vectors *items, size_t item, const float *vector);
void ls_item_vectors_release(ls_item_vectors *items);

/* One thread's work on its users. */
typedef struct ls_sweep {
    const ls_item_vectors *items;
    const ls_kernels *kernels;
    ls_view users;
    float *scratch;

    ls_block scores; /* a row for each user, and a column for each item of the tile; and room for
                        one more */
    size_t first_item;
    float bounds[LS_SWEPT_USERS]; /* the caller's, which it may raise between tiles */
    uint64_t marks[LS_TILE_ITEMS / LS_MARKED_ITEMS * LS_SWEPT_USERS];
} ls_sweep;

/* Its memory is in the arena. */
ls_status ls_sweep_open(ls_sweep *sweep, const ls_item_vectors *items, ls_arena *arena,
                        ls_error *err);

/* Starts again, with no users; and adds one, whose row that gives. */
void ls_sweep_begin(ls_sweep *sweep);
size_t ls_sweep_add_user(ls_sweep *sweep, const float *vector, float bound);

/* Scores the next tile, and marks what exceeds the bounds. False if there is none. */
bool ls_sweep_next(ls_sweep *sweep);

/* A bit for each of the 64 items from this column on, which is a multiple of that. */
static inline uint64_t *ls_sweep_marks(ls_sweep *sweep, size_t user, size_t column)
{
    return &sweep->marks[column / LS_MARKED_ITEMS * sweep->scores.rows + user];
}

/* What a sweep would give. */
float ls_score_of_pair(const float *user, const float *item, size_t width);

#endif
