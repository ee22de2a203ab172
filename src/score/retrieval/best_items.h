/* An exact search for some users' best items. */
#ifndef LS_SCORE_RETRIEVAL_BEST_ITEMS_H
#define LS_SCORE_RETRIEVAL_BEST_ITEMS_H

#include "base/hash_set.h"
#include "data/values/hash.h"
#include "score/retrieval/entities.h"
#include "score/retrieval/sweep.h"

typedef struct ls_pick {
    float score;
    uint32_t item;
} ls_pick;

/* What may be picked. All is borrowed. */
typedef struct ls_catalogue {
    const ls_item_vectors *vectors;
    const ls_entities *items;
    const ls_hash_set *excluded; /* of ls_pair_key */
    size_t top;                  /* at most the count of items */
} ls_catalogue;

static inline uint64_t ls_pair_key(uint64_t user, uint64_t item)
{
    return ls_hash_join(user, item);
}

/* One thread's. It takes up to `most_users`. */
typedef struct ls_search {
    ls_catalogue catalogue;
    ls_sweep sweep;
    uint64_t keys[LS_SWEPT_USERS];
    size_t counts[LS_SWEPT_USERS];
    ls_pick *picks; /* `top` for each user */
} ls_search;

/* Its memory is in the arena. */
ls_status ls_search_open(ls_search *search, ls_catalogue catalogue, size_t most_users,
                         ls_arena *arena, ls_error *err);

/* Users come after ls_sweep_begin. */
void ls_search_add_user(ls_search *search, uint64_t key, const float *vector);

/* Leaves each user's picks in order: by falling score, and then by item. */
void ls_search_run(ls_search *search);

#endif
