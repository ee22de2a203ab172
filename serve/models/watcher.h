/* The thread that refreshes the registry, so that no request waits for a model to load. */
#ifndef SERVE_MODELS_WATCHER_H
#define SERVE_MODELS_WATCHER_H

#include "models/registry.h"

typedef struct watcher watcher;

ls_status watcher_start(registry *models, watcher **out, ls_error *err);

/* Asks for a forced refresh, and does not wait for it. */
void watcher_wake(watcher *self);

/* Waits for any load to end. */
void watcher_destroy(watcher *self);

#endif
