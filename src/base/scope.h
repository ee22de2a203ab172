/* Nested name scopes. One never changes, so a graph or a replica can start in another's. */
#ifndef LS_BASE_SCOPE_H
#define LS_BASE_SCOPE_H

#include "base/arena.h"

/* NULL is the outermost. */
typedef struct ls_scope {
    const struct ls_scope *enclosing;
    const char *prefix; /* ends in a slash */
} ls_scope;

static inline const char *ls_scope_prefix(const ls_scope *scope)
{
    return scope ? scope->prefix : "";
}

/* False when out of memory. */
static inline bool ls_scope_enter(ls_arena *arena, const ls_scope **current, const char *name)
{
    ls_scope *inner = LS_NEW(arena, ls_scope, 1);
    const char *prefix = ls_arena_format(arena, "%s%s/", ls_scope_prefix(*current), name);
    if (!inner || !prefix) return false;
    *inner = (ls_scope){*current, prefix};
    *current = inner;
    return true;
}

#endif
