#include "base/hash_set.h"

#include <stdlib.h>

enum { EMPTY = 0, FIRST_SLOTS = 256 };

static uint64_t stored(uint64_t hash)
{
    return hash == EMPTY ? 1 : hash;
}

/* The slot that has it, or else the empty one that would. */
static uint64_t *slot_of(const ls_hash_set *set, uint64_t hash)
{
    size_t at = hash & (set->slot_count - 1);
    while (set->slots[at] != EMPTY && set->slots[at] != hash)
        at = (at + 1) & (set->slot_count - 1);
    return &set->slots[at];
}

bool ls_hash_set_has(const ls_hash_set *set, uint64_t hash)
{
    return set->size > 0 && *slot_of(set, stored(hash)) != EMPTY;
}

static bool grow(ls_hash_set *set)
{
    const size_t count = set->slots ? 2 * set->slot_count : FIRST_SLOTS;
    const ls_hash_set larger = {calloc(count, sizeof(uint64_t)), set->size, count};
    if (!larger.slots) return false;
    for (size_t i = 0; set->slots && i < set->slot_count; i++)
        if (set->slots[i] != EMPTY) *slot_of(&larger, set->slots[i]) = set->slots[i];
    free(set->slots);
    *set = larger;
    return true;
}

bool ls_hash_set_add(ls_hash_set *set, uint64_t hash)
{
    if (4 * set->size >= 3 * set->slot_count && !grow(set)) return false;
    uint64_t *slot = slot_of(set, stored(hash));
    set->size += *slot == EMPTY;
    *slot = stored(hash);
    return true;
}

void ls_hash_set_release(ls_hash_set *set)
{
    free(set->slots);
    *set = (ls_hash_set){0};
}
