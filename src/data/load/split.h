/* Which rows are held out for validation. */
#ifndef LS_DATA_LOAD_SPLIT_H
#define LS_DATA_LOAD_SPLIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* {0} holds out nothing. */
typedef struct ls_split {
    uint32_t *held; /* in rising order */
    size_t count;
} ls_split;

void ls_split_release(ls_split *split);

/* How many of the rows before this one are held out. */
size_t ls_held_before(const ls_split *split, size_t row);

/* Answers for rows that come in rising order. It starts as {split}. */
typedef struct ls_split_walk {
    const ls_split *split;
    size_t next;
} ls_split_walk;

static inline bool ls_is_held_out(ls_split_walk *walk, size_t row)
{
    while (walk->next < walk->split->count && walk->split->held[walk->next] < row)
        walk->next++;
    return walk->next < walk->split->count && walk->split->held[walk->next] == row;
}

#endif
