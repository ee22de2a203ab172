/* The rows that one batch uses, of a table that is kept elsewhere. Each distinct id has a place,
 * and the places of a slice are together. */
#ifndef LS_BACKEND_WINDOW_H
#define LS_BACKEND_WINDOW_H

#include "backend/program.h"

typedef struct ls_window_slot {
    int32_t id, place; /* the id is -1 if the slot is free */
} ls_window_slot;

typedef struct ls_window {
    const ls_stored *table;
    const ls_tensor **lists; /* the ids that it is looked up by */
    size_t list_count;

    size_t count;
    size_t *starts; /* by slice: its first place; and then the count */
    int32_t *rows;  /* by place: the row within its slice */
    float *values;  /* by place */
    float *sums;    /* by place, if the keeper applies the gradient; or NULL */
    bool *summed;   /* by place: a combiner may leave an id out, for its weight */

    ls_window_slot *slots;
    unsigned slot_bits;
    uint32_t *used; /* the slots, as they were filled */
} ls_window;

/* For the table's lookups among a program's needed `inputs`, in up to `rows` rows. NULL when out of
 * memory. */
ls_window *ls_window_create(const ls_stored *table, const ls_tensor *tensor,
                            const ls_tensor *const *inputs, size_t rows, bool sums,
                            ls_arena *arena);

/* Gives places to the ids in these rows of the batch. One that is out of range is absent. */
void ls_window_collect(ls_window *window, const ls_batch *batch, ls_range rows);

/* The slot that holds `id`, or the free one where it belongs. */
static inline ls_window_slot *ls_window_slot_for(const ls_window *window, int32_t id)
{
    const uint32_t golden_ratio = 0x9e3779b9, mask = UINT32_MAX >> (32 - window->slot_bits);
    uint32_t at = (uint32_t)id * golden_ratio >> (32 - window->slot_bits);
    while (window->slots[at].id != id && window->slots[at].id >= 0)
        at = (at + 1) & mask;
    return &window->slots[at];
}

/* Of an id that was collected. */
static inline size_t ls_window_place(const ls_window *window, int32_t id)
{
    return (size_t)ls_window_slot_for(window, id)->place;
}

#endif
