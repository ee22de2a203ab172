#include "models/sources.h"

#include <limits.h>

#include "models/tree.h"

#define EXTENSION ".safetensors"

typedef struct search {
    tree files;
    source_list *found;
    span name; /* of the model whose versions are being listed */
    uint64_t stamp;
    bool failed;
} search;

static bool join(char path[PATH_MAX], const char *directory, span name)
{
    const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
    return snprintf(path, PATH_MAX, "%s%s%.*s", directory, slash, (int)name.length, name.bytes) <
           PATH_MAX;
}

typedef struct visitor {
    search *self;
    const char *directory;
    void (*take)(search *self, const char *path, span stem);
} visitor;

static void visit_entry(void *context, span name)
{
    const visitor *in = context;
    const size_t extension = strlen(EXTENSION);
    char path[PATH_MAX];
    if (name.length == 0 || *name.bytes == '.' || !join(path, in->directory, name)) return;
    if (name.length > extension && strcmp(path + strlen(path) - extension, EXTENSION) == 0)
        in->take(in->self, path, (span){name.bytes, name.length - extension});
    else if (tree_is_directory(in->self->files, path))
        in->take(in->self, path, name);
}

/* Visits the directories and the models' files, and gives their names without the extension. Hidden
 * ones are passed over, so that a copy can be made there and then renamed. */
static void visit(search *self, const char *directory,
                  void (*take)(search *self, const char *path, span stem))
{
    tree_list(self->files, directory, visit_entry, &(visitor){self, directory, take});
}

static bool is_one_model(const search *self, const char *path)
{
    return !tree_is_directory(self->files, path) || tree_is_model(self->files, path);
}

/* A sum does not depend on the order of the listing. A directory, such as that of a refit, changes
 * when a checkpoint is renamed into it. */
static void add_stamp(search *self, const char *path, span stem)
{
    (void)stem;
    self->stamp += tree_stamp(self->files, path);
}

static void add_source(search *self, const char *path, uint64_t version)
{
    /* A web address is listed without its secrets. */
    const char *shown = strncmp(path, "http", 4) == 0 && self->files.objects
                            ? ls_report_text(ls_report_at(self->files.objects, 0), "url")
                            : path;
    self->stamp = 0;
    if (tree_is_directory(self->files, path))
        visit(self, path, add_stamp);
    else
        self->stamp = tree_stamp(self->files, shown);
    source_list *found = self->found;
    source *list = realloc(found->list, (found->count + 1) * sizeof *list);
    self->failed |= !list;
    if (!list) return;
    found->list = list;
    source *made = &list[found->count++];
    *made = (source){.name = strndup(self->name.bytes, self->name.length),
                     .path = strdup(path),
                     .shown = strdup(shown),
                     .version = version,
                     .stamp = self->stamp,
                     .is_remote = self->files.objects != NULL};
    self->failed |= !made->name || !made->path || !made->shown;
}

/* False for a directory that is not a model's, and holds no export under the usual name. */
static bool add_model(search *self, const char *path, uint64_t version)
{
    char export[PATH_MAX];
    if (is_one_model(self, path))
        add_source(self, path, version);
    else if (join(export, path, span_of("model" EXTENSION)) && tree_stamp(self->files, export) != 0)
        add_source(self, export, version);
    else
        return false;
    return true;
}

static void add_version(search *self, const char *path, span stem)
{
    uint64_t version = 0;
    if (span_to_count(stem, &version)) (void)add_model(self, path, version);
}

static void add_named(search *self, const char *path, span stem)
{
    self->name = stem;
    if (!add_model(self, path, 1)) visit(self, path, add_version);
}

static int compare_sources(const void *first, const void *second)
{
    const source *a = first, *b = second;
    if (strcmp(a->name, b->name) != 0) return strcmp(a->name, b->name);
    if (a->version != b->version) return a->version > b->version ? -1 : 1;
    return strcmp(a->path, b->path);
}

ls_status sources_find(const char *path, const char *name, source_list *out, ls_error *err)
{
    *out = (source_list){0};
    search self = {.found = out, .name = span_of(name)};
    const ls_status status = ls_list_url(path, &self.files.objects, err);
    if (status != LS_OK) return status;
    if (is_one_model(&self, path)) add_source(&self, path, 1);
    if (out->count == 0) visit(&self, path, add_version);
    if (out->count == 0) visit(&self, path, add_named);
    if (!self.failed && out->count > 1)
        qsort(out->list, out->count, sizeof(source), compare_sources);
    ls_report_destroy(self.files.objects);
    return self.failed ? FAIL_MEMORY(err) : LS_OK;
}

void sources_release(source_list *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        free(sources->list[i].name);
        free(sources->list[i].path);
        free(sources->list[i].shown);
    }
    free(sources->list);
    *sources = (source_list){0};
}
