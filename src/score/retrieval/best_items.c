#include "score/retrieval/best_items.h"

ls_status ls_search_open(ls_search *search, ls_catalogue catalogue, size_t most_users,
                         ls_arena *arena, ls_error *err)
{
    search->catalogue = catalogue;
    search->picks = ls_arena_alloc(arena, most_users, catalogue.top * sizeof(ls_pick));
    return ls_sweep_open(&search->sweep, catalogue.vectors, arena, err);
}

void ls_search_add_user(ls_search *search, uint64_t key, const float *vector)
{
    const size_t user = ls_sweep_add_user(&search->sweep, vector, -INFINITY);
    search->keys[user] = key;
    search->counts[user] = 0;
}

/* A user's picks so far are a heap, with the worst at its root. */

static bool is_worse(ls_pick a, ls_pick b)
{
    return a.score < b.score || (a.score == b.score && a.item > b.item);
}

static void push(ls_pick *heap, size_t count, ls_pick pick)
{
    size_t at = count;
    for (; at > 0 && is_worse(pick, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = pick;
}

static void replace_root(ls_pick *heap, size_t count, ls_pick pick)
{
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], pick)) break;
        heap[at] = heap[child];
    }
    heap[at] = pick;
}

static void sort_heap(ls_pick *heap, size_t count)
{
    while (count-- > 1) {
        const ls_pick last = heap[count];
        heap[count] = heap[0];
        replace_root(heap, count, last);
    }
}

/* Items come in order, so one that only equals the bound has lost. */
static void offer(ls_search *search, size_t user, size_t column)
{
    const ls_catalogue *all = &search->catalogue;
    ls_sweep *sweep = &search->sweep;
    const ls_pick pick = {*ls_view_at(sweep->scores.view, user, column),
                          (uint32_t)(sweep->first_item + column)};
    if (!(pick.score > sweep->bounds[user])) return;
    if (all->excluded->size > 0 &&
        ls_hash_set_has(all->excluded,
                        ls_pair_key(search->keys[user], ls_entity_at(all->items, pick.item)->key)))
        return;
    ls_pick *heap = search->picks + user * all->top;
    if (search->counts[user] < all->top)
        push(heap, search->counts[user]++, pick);
    else
        replace_root(heap, all->top, pick);
    if (search->counts[user] == all->top) sweep->bounds[user] = heap->score;
}

void ls_search_run(ls_search *search)
{
    ls_sweep *sweep = &search->sweep;
    while (ls_sweep_next(sweep))
        for (size_t column = 0; column < sweep->scores.columns; column += LS_MARKED_ITEMS)
            for (size_t user = 0; user < sweep->scores.rows; user++)
                for (uint64_t left = *ls_sweep_marks(sweep, user, column); left; left &= left - 1)
                    offer(search, user, column + (size_t)__builtin_ctzll(left));
    for (size_t user = 0; user < sweep->scores.rows; user++)
        sort_heap(search->picks + user * search->catalogue.top, search->counts[user]);
}
