#include "models/sources.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

#define EXTENSION ".safetensors"

typedef struct search {
    source_list *found;
    span name; /* of the model whose versions are being listed */
    uint64_t stamp;
    bool failed;
} search;

static bool is_directory(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

static bool join(char path[PATH_MAX], const char *directory, const char *name)
{
    const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
    return snprintf(path, PATH_MAX, "%s%s%s", directory, slash, name) < PATH_MAX;
}

/* Visits the directories and the models' files, and gives their names without the extension. Hidden
 * ones are passed over, so that a copy can be made there and then renamed. */
static void visit(search *self, const char *directory,
                  void (*take)(search *self, const char *path, span stem))
{
    DIR *listing = opendir(directory);
    for (const struct dirent *each = NULL; listing && (each = readdir(listing));) {
        char path[PATH_MAX];
        if (each->d_name[0] == '.' || !join(path, directory, each->d_name)) continue;
        const char *dot = strrchr(each->d_name, '.');
        if (dot && strcmp(dot, EXTENSION) == 0)
            take(self, path, (span){each->d_name, (size_t)(dot - each->d_name)});
        else if (is_directory(path))
            take(self, path, span_of(each->d_name));
    }
    if (listing) (void)closedir(listing);
}

static uint64_t stamp_of_file(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0) return 0;
    const uint64_t parts[] = {facts.st_dev, facts.st_ino, (uint64_t)facts.st_size,
                              (uint64_t)facts.st_ctim.tv_sec, (uint64_t)facts.st_ctim.tv_nsec};
    uint64_t stamp = 0;
    for (size_t i = 0; i < COUNT(parts); i++)
        stamp = ((stamp ^ stamp >> 29) + parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return stamp;
}

/* A sum does not depend on the order of the listing. A directory, such as that of a refit, changes
 * when a checkpoint is renamed into it. */
static void add_stamp(search *self, const char *path, span stem)
{
    (void)stem;
    self->stamp += stamp_of_file(path);
}

static void add_source(search *self, const char *path, uint64_t version)
{
    self->stamp = 0;
    if (is_directory(path))
        visit(self, path, add_stamp);
    else
        self->stamp = stamp_of_file(path);
    source_list *found = self->found;
    source *list = realloc(found->list, (found->count + 1) * sizeof *list);
    self->failed |= !list;
    if (!list) return;
    found->list = list;
    source *made = &list[found->count++];
    *made =
        (source){strndup(self->name.bytes, self->name.length), strdup(path), version, self->stamp};
    self->failed |= !made->name || !made->path;
}

/* False for a directory that is not a model's, and holds no export under the usual name. */
static bool add_model(search *self, const char *path, uint64_t version)
{
    char export[PATH_MAX];
    if (!is_directory(path) || ls_is_model(path))
        add_source(self, path, version);
    else if (join(export, path, "model" EXTENSION) && stamp_of_file(export) != 0)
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

bool sources_find(const char *path, const char *name, source_list *out)
{
    *out = (source_list){0};
    search self = {.found = out, .name = span_of(name)};
    if (!is_directory(path) || ls_is_model(path)) add_source(&self, path, 1);
    if (out->count == 0) visit(&self, path, add_version);
    if (out->count == 0) visit(&self, path, add_named);
    if (!self.failed && out->count > 1)
        qsort(out->list, out->count, sizeof(source), compare_sources);
    return !self.failed;
}

void sources_release(source_list *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        free(sources->list[i].name);
        free(sources->list[i].path);
    }
    free(sources->list);
    *sources = (source_list){0};
}
