#include "data/paths.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static ls_status add_path(ls_buffer *paths, const char *path, ls_error *err)
{
    return path && ls_buffer_append(paths, &path, sizeof path) ? LS_OK : ls_fail_memory(err);
}

/* Hidden files, and markers such as _SUCCESS, are not data. */
static ls_status add_directory(const char *path, ls_arena *arena, ls_buffer *paths, ls_error *err)
{
    DIR *directory = opendir(path);
    if (!directory) return ls_system_error(err, "read", path);
    ls_status status = LS_OK;
    for (const struct dirent *entry = NULL; status == LS_OK && (entry = readdir(directory));) {
        if (entry->d_name[0] == '.' || entry->d_name[0] == '_') continue;
        const char *file = ls_arena_format(arena, "%s/%s", path, entry->d_name);
        if (!file || !ls_is_directory(file)) status = add_path(paths, file, err);
    }
    (void)closedir(directory);
    return status;
}

static ls_status add_matches(const char *pattern, ls_arena *arena, ls_buffer *paths, ls_error *err)
{
    glob_t matches = {0};
    ls_status status =
        glob(pattern, GLOB_NOSORT, NULL, &matches) == GLOB_NOSPACE ? ls_fail_memory(err) : LS_OK;
    for (size_t i = 0; status == LS_OK && i < matches.gl_pathc; i++)
        if (!ls_is_directory(matches.gl_pathv[i]))
            status = add_path(paths, ls_arena_format(arena, "%s", matches.gl_pathv[i]), err);
    globfree(&matches);
    return status;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

ls_status ls_expand_path(const char *path, ls_arena *arena, ls_buffer *paths, ls_error *err)
{
    const size_t before = paths->size;
    LS_TRY(ls_require_local(path, err));
    if (ls_is_directory(path)) {
        LS_TRY(add_directory(path, arena, paths, err));
    } else if (strcmp(path, "-") == 0 || access(path, R_OK) == 0) {
        return add_path(paths, ls_arena_format(arena, "%s", path), err);
    } else if (errno == ENOENT && strpbrk(path, "*?[")) {
        LS_TRY(add_matches(path, arena, paths, err));
    } else {
        return ls_system_error(err, "read", path);
    }
    if (paths->size == before) return ls_fail(err, LS_NOT_FOUND, "%s names no files", path);
    qsort((char *)paths->data + before, (paths->size - before) / sizeof(char *), sizeof(char *),
          compare_paths);
    return LS_OK;
}

const char *ls_sibling_labels(const char *path, ls_arena *arena)
{
    static const char *const pairs[][2] = {{"images-idx3", "labels-idx1"},
                                           {"images.idx3", "labels.idx1"}};
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < 2; i++) {
        const char *at = strstr(slash ? slash : path, pairs[i][0]);
        const char *sibling = at ? ls_arena_format(arena, "%.*s%s%s", (int)(at - path), path,
                                                   pairs[i][1], at + strlen(pairs[i][0]))
                                 : NULL;
        if (sibling && access(sibling, F_OK) == 0) return sibling;
    }
    return NULL;
}

static bool names_file(const char *path, const struct stat *file)
{
    struct stat facts;
    return path &&
           (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &facts) : stat(path, &facts)) == 0 &&
           facts.st_dev == file->st_dev && facts.st_ino == file->st_ino;
}

bool ls_paths_reach(const ls_buffer *paths, const char *file)
{
    struct stat facts;
    if (stat(file, &facts) != 0) return false;
    const char *const *list = paths->data;
    ls_arena arena = {0};
    bool found = false;
    for (size_t i = 0; !found && i < paths->size / sizeof *list; i++)
        found =
            names_file(list[i], &facts) || names_file(ls_sibling_labels(list[i], &arena), &facts);
    ls_arena_release(&arena);
    return found;
}
