/* Some distinct users, or items, with the cells that stand for them in a recommendation. */
#ifndef LS_SCORE_RETRIEVAL_ENTITIES_H
#define LS_SCORE_RETRIEVAL_ENTITIES_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json.h"
#include "base/text/text.h"

typedef struct ls_entity {
    size_t row; /* of the data */
    uint64_t key;
    const ls_text *cells; /* terminated */
} ls_entity;

/* Starts as {0}. */
typedef struct ls_entities {
    json_t *columns; /* their names in the output */
    size_t count;
    ls_buffer list;
    ls_arena arena;
} ls_entities;

static inline const ls_entity *ls_entity_at(const ls_entities *entities, size_t index)
{
    return (const ls_entity *)entities->list.data + index;
}

/* Copies it. False when out of memory. */
bool ls_entities_add(ls_entities *entities, ls_entity entity);

/* Leaves only the columns. */
void ls_entities_clear(ls_entities *entities);
void ls_entities_release(ls_entities *entities);

#endif
