/* A set of 64-bit hashes, in 11 to 22 bytes for each. */
#ifndef LS_BASE_HASH_SET_H
#define LS_BASE_HASH_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as {0}. Readers may share one that nobody adds to. The hashes 0 and 1 count as one. */
typedef struct ls_hash_set {
    uint64_t *slots;
    size_t size, slot_count;
} ls_hash_set;

bool ls_hash_set_has(const ls_hash_set *set, uint64_t hash);

/* False when out of memory. */
bool ls_hash_set_add(ls_hash_set *set, uint64_t hash);

void ls_hash_set_release(ls_hash_set *set);

#endif
