#include "models/tree.h"

#include <dirent.h>
#include <sys/stat.h>

static const char *text_at(tree self, size_t index, const char *key)
{
    return ls_report_text(ls_report_at(self.objects, index), key);
}

/* The rest of an object's URL after the directory and its slash, or NULL. */
static const char *below(tree self, size_t index, const char *directory)
{
    const char *url = text_at(self, index, "url");
    size_t length = strlen(directory);
    length -= directory[length - 1] == '/';
    return strncmp(url, directory, length) == 0 && url[length] == '/' ? url + length + 1 : NULL;
}

static bool holds(tree self, const char *directory, const char *start)
{
    for (size_t i = 0; i < ls_report_count(self.objects); i++) {
        const char *rest = below(self, i, directory);
        if (rest && strncmp(rest, start, strlen(start)) == 0) return true;
    }
    return false;
}

bool tree_is_directory(tree self, const char *path)
{
    struct stat facts;
    if (self.objects) return holds(self, path, "");
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool tree_is_model(tree self, const char *directory)
{
    return self.objects ? holds(self, directory, "checkpoint-") : ls_is_model(directory);
}

static uint64_t mix(uint64_t stamp, uint64_t part)
{
    return ((stamp ^ stamp >> 29) + part) * UINT64_C(0x9e3779b97f4a7c15);
}

/* A directory's is that of all below it, as its own never changes. */
static uint64_t stamp_of_objects(tree self, const char *path)
{
    uint64_t stamp = 0;
    for (size_t i = 0; i < ls_report_count(self.objects); i++) {
        if (strcmp(text_at(self, i, "url"), path) != 0 && !below(self, i, path)) continue;
        stamp = mix(stamp, 1);
        for (const char *at = text_at(self, i, "version"); *at; at++)
            stamp = mix(stamp, (unsigned char)*at);
    }
    return stamp;
}

uint64_t tree_stamp(tree self, const char *path)
{
    if (self.objects) return stamp_of_objects(self, path);
    struct stat facts;
    if (stat(path, &facts) != 0) return 0;
    const uint64_t parts[] = {facts.st_dev, facts.st_ino, (uint64_t)facts.st_size,
                              (uint64_t)facts.st_ctim.tv_sec, (uint64_t)facts.st_ctim.tv_nsec};
    uint64_t stamp = 0;
    for (size_t i = 0; i < COUNT(parts); i++)
        stamp = mix(stamp, parts[i]);
    return stamp;
}

void tree_list(tree self, const char *directory, void (*take)(void *context, span name),
               void *context)
{
    /* A listing is sorted, so the objects of one directory come together. */
    span last = span_of("");
    for (size_t i = 0; i < ls_report_count(self.objects); i++) {
        const char *rest = below(self, i, directory);
        if (!rest) continue;
        const span name = {rest, strcspn(rest, "/")};
        if (name.length != last.length || memcmp(name.bytes, last.bytes, name.length) != 0)
            take(context, last = name);
    }
    DIR *listing = self.objects ? NULL : opendir(directory);
    for (const struct dirent *each = NULL; listing && (each = readdir(listing));)
        take(context, span_of(each->d_name));
    if (listing) (void)closedir(listing);
}
