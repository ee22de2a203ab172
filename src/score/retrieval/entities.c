#include "score/retrieval/entities.h"

bool ls_entities_add(ls_entities *entities, ls_entity entity)
{
    const size_t count = json_array_size(entities->columns);
    ls_text *cells = LS_NEW(&entities->arena, ls_text, count);
    for (size_t i = 0; cells && i < count; i++) {
        const ls_text cell = entity.cells[i];
        cells[i] = (ls_text){ls_arena_text(&entities->arena, cell.bytes, cell.length), cell.length};
    }
    entity.cells = cells;
    if (entities->arena.failed || !ls_buffer_append(&entities->list, &entity, sizeof entity))
        return false;
    entities->count++;
    return true;
}

void ls_entities_clear(ls_entities *entities)
{
    ls_buffer_release(&entities->list);
    ls_arena_release(&entities->arena);
    *entities = (ls_entities){.columns = entities->columns};
}

void ls_entities_release(ls_entities *entities)
{
    ls_entities_clear(entities);
    json_decref(entities->columns);
    entities->columns = NULL;
}
