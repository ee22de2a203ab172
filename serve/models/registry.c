#include "models/registry.h"

#include <inttypes.h>
#include <malloc.h>

void lineup_release(lineup *models)
{
    for (size_t i = 0; i < models->count; i++)
        servable_release(models->list[i]);
    free((void *)models->list);
    *models = (lineup){0};
}

static servable *find_in(const lineup *models, span name, uint64_t version)
{
    for (size_t i = 0; i < models->count; i++) {
        servable *each = models->list[i];
        if (span_is(name, each->name) && (version == LATEST_VERSION || version == each->version))
            return each;
    }
    return NULL;
}

servable *registry_find(registry *self, span name, uint64_t version)
{
    (void)pthread_mutex_lock(&self->lock);
    servable *found = find_in(&self->current, name, version);
    if (found) (void)servable_retain(found);
    (void)pthread_mutex_unlock(&self->lock);
    return found;
}

bool registry_list(registry *self, lineup *out)
{
    (void)pthread_mutex_lock(&self->lock);
    *out = (lineup){calloc(self->current.count + 1, sizeof(servable *))};
    for (size_t i = 0; out->list && i < self->current.count; i++)
        out->list[out->count++] = servable_retain(self->current.list[i]);
    (void)pthread_mutex_unlock(&self->lock);
    return out->list != NULL;
}

/* Only this thread changes `current`, so it reads that without the lock. */
typedef struct refresh {
    registry *all;
    bool forced;
    source_list sources;
    lineup next;
    ls_error *only_failure; /* at the start, where one source's failure is the command's */
} refresh;

static bool failed_before(const registry *self, const source *from)
{
    for (size_t i = 0; i < self->seen.count; i++) {
        const source *old = &self->seen.list[i];
        if (old->stamp == from->stamp && strcmp(old->path, from->path) == 0) return old->failed;
    }
    return false;
}

static servable *load(const refresh *self, source *from)
{
    registry *all = self->all;
    servable *made = NULL;
    ls_error err;
    from->failed = !self->forced && failed_before(all, from);
    if (from->failed) return NULL;
    const ls_status status = servable_load(from, &made, &err);
    /* A network may be back by the next turn. */
    from->failed = status != LS_OK && !(from->is_remote && status == LS_IO_ERROR);
    ++*(made ? &all->loads : &all->failed_loads);
    if (made)
        tell(all->listener, SERVE_NOTE,
             "Loaded version %" PRIu64 " of %s from %s, at step %" PRIu64, made->version,
             made->name, from->shown, made->step);
    else if (self->only_failure && self->sources.count == 1)
        *self->only_failure = err;
    else
        tell(all->listener, SERVE_WARNING, "cannot load version %" PRIu64 " of %s: %s%s",
             from->version, from->name, err.message,
             find_in(&all->current, span_of(from->name), LATEST_VERSION) ? "; the old one stays"
                                                                         : "");
    return made;
}

/* A reference to what is to be served for the source, or NULL. */
static servable *choose(const refresh *self, source *from)
{
    servable *old = find_in(&self->all->current, span_of(from->name), from->version);
    const bool is_same = old && old->stamp == from->stamp && !(self->forced && from->is_remote);
    servable *made = is_same ? NULL : load(self, from);
    return made || !old ? made : servable_retain(old);
}

static void choose_versions(refresh *self)
{
    size_t taken = 0;
    for (size_t i = 0; i < self->sources.count; i++) {
        source *from = &self->sources.list[i];
        if (i > 0 && strcmp(from->name, from[-1].name) != 0) taken = 0;
        if (taken == self->all->options->versions ||
            find_in(&self->next, span_of(from->name), from->version))
            continue;
        servable *chosen = choose(self, from);
        if (chosen) self->next.list[self->next.count++] = chosen;
        taken += chosen != NULL;
    }
}

static bool is_retired(const refresh *self, const char *name)
{
    for (size_t i = 0; i < self->sources.count; i++)
        if (strcmp(self->sources.list[i].name, name) == 0) return false;
    /* With nothing at all to be seen, it is likelier that a disk has gone away. */
    return self->forced && self->sources.count > 0;
}

static void keep_or_drop_others(refresh *self)
{
    const lineup chosen = self->next, *current = &self->all->current;
    for (size_t i = 0; i < current->count; i++) {
        servable *old = current->list[i];
        if (!find_in(&chosen, span_of(old->name), LATEST_VERSION) && !is_retired(self, old->name))
            self->next.list[self->next.count++] = servable_retain(old);
        else if (!find_in(&chosen, span_of(old->name), old->version))
            tell(self->all->listener, SERVE_NOTE, "Dropped version %" PRIu64 " of %s", old->version,
                 old->name);
    }
}

static int compare_servables(const void *first, const void *second)
{
    const servable *a = *(servable *const *)first, *b = *(servable *const *)second;
    if (strcmp(a->name, b->name) != 0) return strcmp(a->name, b->name);
    return (a->version < b->version) - (a->version > b->version);
}

static void swap_in(refresh *self)
{
    registry *all = self->all;
    qsort((void *)self->next.list, self->next.count, sizeof(servable *), compare_servables);
    const lineup old = all->current;
    const source_list seen = all->seen;
    (void)pthread_mutex_lock(&all->lock);
    all->current = self->next;
    (void)pthread_mutex_unlock(&all->lock);
    all->seen = self->sources;
    self->next = old;
    self->sources = seen;
}

/* A failure leaves all as it was. */
static ls_status run_refresh(refresh self, ls_error *err)
{
    registry *all = self.all;
    const uint64_t loads = all->loads;
    ls_status status = sources_find(all->path, all->options->name, &self.sources, err);
    if (status == LS_OK)
        self.next.list = calloc(self.sources.count + all->current.count + 1, sizeof(servable *));
    if (status == LS_OK && !self.next.list) status = FAIL_MEMORY(err);
    if (self.next.list) {
        choose_versions(&self);
        keep_or_drop_others(&self);
        swap_in(&self);
    }
    lineup_release(&self.next);
    sources_release(&self.sources);
    /* Or the heap would keep the room of two models for good. */
    if (all->loads != loads) (void)malloc_trim(0);
    return status;
}

void registry_refresh(registry *self, bool forced)
{
    ls_error err;
    const bool was_blind = self->is_blind;
    self->is_blind = run_refresh((refresh){.all = self, .forced = forced}, &err) != LS_OK;
    if (self->is_blind && !was_blind)
        tell(self->listener, SERVE_WARNING, "%s; the models stay as they are", err.message);
}

ls_status registry_open(registry *self, ls_error *err)
{
    const ls_status status = run_refresh((refresh){.all = self, .only_failure = err}, err);
    if (status != LS_OK) return status;
    if (self->current.count > 0) return LS_OK;
    if (self->seen.count == 1) return err->status;
    if (self->seen.count > 1)
        return FAIL_AS(err, LS_DAMAGED, "no model in %s can be loaded", self->path);
    return FAIL_AS(
        err, LS_NOT_FOUND,
        "%s holds no model; give a model, a directory of versions such as 1.safetensors, "
        "or a directory of those by name",
        self->path);
}

void registry_release(registry *self)
{
    lineup_release(&self->current);
    sources_release(&self->seen);
}
