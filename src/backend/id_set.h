/* The distinct ids of a batch, each with a number of the caller's. Whether an id is new cannot be
 * predicted, so adding one takes no branch on that. */
#ifndef LS_BACKEND_ID_SET_H
#define LS_BACKEND_ID_SET_H

#include <stdint.h>
#include <string.h>

#include "base/arena.h"
#include "base/numbers.h"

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

#endif
