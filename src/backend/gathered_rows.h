/* The distinct rows that one batch uses, of a table in a parameter store. Each distinct id has a
 * place, and the places of a slice are together. */
#ifndef LS_BACKEND_GATHERED_ROWS_H
#define LS_BACKEND_GATHERED_ROWS_H

#include <stdint.h>
#include <string.h>

#include "backend/program.h"
#include "base/arena.h"
#include "base/numbers.h"

/* The distinct ids of a batch, each with a number of the caller's. Whether an id is new cannot be
 * predicted, so adding one takes no branch on that. */

typedef struct ls_id_slot {
    int32_t id, value; /* both -1 while it is free */
} ls_id_slot;

typedef struct ls_id_set {
    ls_id_slot *slots;
    uint32_t *used; /* the slots, as they were filled */
    size_t count;
    unsigned bits;
} ls_id_set;

/* At most a quarter full, so that probes seldom collide. */
static inline unsigned ls_id_set_bits(size_t most)
{
    return (unsigned)ls_min(ls_ceil_log2(ls_max(most, 1)) + 2, 32);
}

/* A failure is left in the arena. Clear the set before its first use. */
static inline ls_id_set ls_id_set_create(size_t most, ls_arena *arena)
{
    ls_id_slot *slots = LS_NEW(arena, ls_id_slot, (size_t)1 << ls_id_set_bits(most));
    return (ls_id_set){.slots = slots, .used = LS_NEW(arena, uint32_t, most + 1)};
}

/* Empties it, for up to `most` distinct ids. */
static inline void ls_id_set_clear(ls_id_set *set, size_t most)
{
    set->count = 0;
    set->bits = ls_id_set_bits(most);
    memset(set->slots, -1, sizeof *set->slots << set->bits);
}

/* The slot that holds `id`, or the free one where it belongs. */
static inline ls_id_slot *ls_id_set_find(const ls_id_set *set, int32_t id)
{
    const uint32_t golden_ratio = 0x9e3779b9, mask = UINT32_MAX >> (32 - set->bits);
    uint32_t at = (uint32_t)id * golden_ratio >> (32 - set->bits);
    /* Positive only if the slot is taken, and by another id. */
    while ((set->slots[at].id ^ id) > 0)
        at = (at + 1) & mask;
    return &set->slots[at];
}

/* `id` is not negative. */
static inline ls_id_slot *ls_id_set_add(ls_id_set *set, int32_t id)
{
    ls_id_slot *slot = ls_id_set_find(set, id);
    set->used[set->count] = (uint32_t)(slot - set->slots);
    set->count += (uint32_t)slot->id >> 31;
    slot->id = id;
    return slot;
}

static inline ls_id_slot *ls_id_set_at(const ls_id_set *set, size_t index)
{
    return &set->slots[set->used[index]];
}

typedef struct ls_gathered_rows {
    const ls_variable_buffer *table;
    const ls_tensor **lists; /* the ids that it is looked up by */
    size_t list_count;
    int32_t **places; /* by list: its ids as places, by the batch's row; -1 for an absent one */

    size_t most, count;
    size_t *starts; /* by slice: its first place; and then the count */
    int32_t *rows;  /* by place: the row within its slice */
    float *values;  /* by place */
    float *sums;    /* by place, if the parameter store applies the gradient; or NULL */
    bool *summed;   /* by place: a combiner may leave an id out, for its weight */
} ls_gathered_rows;

/* The most distinct ids that so many rows can look the table up by. */
size_t ls_gathered_rows_capacity(const ls_tensor *table, const ls_tensor *const *inputs,
                                 size_t rows);

/* For the table's lookups among a program's needed `inputs`, in no more than these rows of a batch.
 * NULL when out of memory. */
ls_gathered_rows *ls_gathered_rows_create(const ls_variable_buffer *table, const ls_tensor *tensor,
                                          const ls_tensor *const *inputs, ls_range rows, bool sums,
                                          ls_arena *arena);

/* Gives places to the ids in these rows of the batch. One that is out of range is absent. `scratch`
 * has room for `gathered->most` ids. */
void ls_gathered_rows_collect(ls_gathered_rows *gathered, const ls_batch *batch, ls_range rows,
                              ls_id_set scratch);

/* A list's ids, as they were fed or as places. */
typedef struct ls_id_rows {
    ls_feed feed;
    const uint32_t *order; /* NULL if they are in the batch's */
} ls_id_rows;

/* As places, unless `gathered` is NULL. */
ls_id_rows ls_gathered_rows_ids(const ls_gathered_rows *gathered, const ls_batch *batch,
                                const ls_tensor *list);

static inline const int32_t *ls_ids_at(const ls_id_rows *ids, size_t row)
{
    return ls_feed_row(&ids->feed, ids->order ? ids->order[row] : (uint32_t)row);
}

#endif
