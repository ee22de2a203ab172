/* The models being served. One thread at a time refreshes it, while any others look models up. */
#ifndef SERVE_MODELS_REGISTRY_H
#define SERVE_MODELS_REGISTRY_H

#include <pthread.h>

#include "base/options.h"
#include "models/servable.h"

/* References, by name, and then from the highest version down. */
typedef struct lineup {
    servable **list;
    size_t count;
} lineup;

void lineup_release(lineup *models);

/* Starts with its first four members set. */
typedef struct registry {
    const char *path;
    const serve_options *options;
    serve_listener listener;
    pthread_mutex_t lock; /* held only to replace or to copy from `current` */
    lineup current;
    source_list seen; /* at the last refresh */
    bool is_blind;    /* that could not list the models */
    _Atomic uint64_t loads, failed_loads;
} registry;

/* The first refresh, which fails unless some model loads. */
ls_status registry_open(registry *self, ls_error *err);
void registry_release(registry *self);

/* Loads what is new beside what is served, and then swaps. A model whose files are damaged or gone
 * keeps its old versions. If `forced`, it tries failed files again, loads remote ones anew,
 * and drops models that are gone. */
void registry_refresh(registry *self, bool forced);

#define LATEST_VERSION UINT64_MAX

/* A reference, or NULL. */
servable *registry_find(registry *self, span name, uint64_t version);

/* False when out of memory. */
bool registry_list(registry *self, lineup *out);

#endif
