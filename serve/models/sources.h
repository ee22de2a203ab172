/* Finds the models under the path that is served, without opening them. */
#ifndef SERVE_MODELS_SOURCES_H
#define SERVE_MODELS_SOURCES_H

#include "base/common.h"

typedef struct source {
    char *name, *path;
    char *shown; /* the path, without any secret */
    bool is_remote;
    uint64_t version;
    uint64_t stamp; /* changes whenever its files do; 0 if there are none */
    bool failed;    /* for the caller to note */
} source;

/* By name, and then from the highest version down. */
typedef struct source_list {
    source *list;
    size_t count;
} source_list;

/* The path is a model, a directory of its numbered versions, or a directory of either kind by name.
 * The first two get `name`. Release the list after a failure too. */
ls_status sources_find(const char *path, const char *name, source_list *out, ls_error *err);
void sources_release(source_list *sources);

#endif
