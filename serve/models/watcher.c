#include "models/watcher.h"

#include <time.h>

struct watcher {
    registry *models;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool woken, stopping;
};

static void wait_for_turn(watcher *self)
{
    const double period = self->models->options->reload_seconds, end = monotonic_time() + period;
    const struct timespec until = {(time_t)end, (long)(1e9 * (end - floor(end)))};
    for (int outcome = 0; outcome == 0 && !self->woken && !self->stopping;)
        outcome = period > 0
                      ? pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &until)
                      : pthread_cond_wait(&self->changed, &self->lock);
}

static void *watch(void *context)
{
    watcher *self = context;
    for (;;) {
        (void)pthread_mutex_lock(&self->lock);
        wait_for_turn(self);
        const bool forced = self->woken, stopping = self->stopping;
        self->woken = false;
        (void)pthread_mutex_unlock(&self->lock);
        if (stopping) return NULL;
        registry_refresh(self->models, forced);
    }
}

ls_status watcher_start(registry *models, watcher **out, ls_error *err)
{
    watcher *self = *out = malloc(sizeof *self);
    if (!self) return FAIL_MEMORY(err);
    *self = (watcher){
        .models = models, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    const int code = pthread_create(&self->thread, NULL, watch, self);
    if (code == 0) return LS_OK;
    free(self);
    *out = NULL;
    return FAIL_AS(err, LS_IO_ERROR, "cannot start a thread: %s", strerror(code));
}

static void raise_flag(watcher *self, bool *flag)
{
    (void)pthread_mutex_lock(&self->lock);
    *flag = true;
    (void)pthread_cond_signal(&self->changed);
    (void)pthread_mutex_unlock(&self->lock);
}

void watcher_wake(watcher *self)
{
    raise_flag(self, &self->woken);
}

void watcher_destroy(watcher *self)
{
    if (!self) return;
    raise_flag(self, &self->stopping);
    (void)pthread_join(self->thread, NULL);
    free(self);
}
