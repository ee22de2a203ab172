/* A YAML or JSON file as a tree that remembers its lines. Scalars stay text, since only the reader
 * knows whether `no` or `007` is meant as anything else. */
#ifndef LS_SETTINGS_YAML_TREE_H
#define LS_SETTINGS_YAML_TREE_H

#include "base/arena.h"

typedef enum ls_yaml_kind { LS_YAML_SCALAR, LS_YAML_LIST, LS_YAML_MAP } ls_yaml_kind;

enum { LS_YAML_MOST_DEPTH = 32 };

/* An alias shares the children of its anchor. */
typedef struct ls_yaml {
    ls_yaml_kind kind;
    bool plain;       /* a scalar without quotes or a tag */
    size_t line;      /* from 1; of the key, if it has one */
    const char *key;  /* in a map */
    const char *text; /* of a scalar */
    const struct ls_yaml *children;
    size_t count;
} ls_yaml;

/* The tree lives in the arena. An empty file gives an empty map. A mistake is named by line. */
ls_status ls_yaml_read(const char *path, ls_arena *arena, ls_yaml *root, ls_error *err);

#endif
