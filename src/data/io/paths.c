#include "data/io/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dictionary.h"
#include "base/os/file.h"
#include "data/io/spill_file.h"
#include "remote/fetch.h"
#include "remote/listing.h"

static ls_status add_path(ls_buffer *paths, const char *path, ls_error *err)
{
    return path && ls_buffer_append(paths, &path, sizeof path) ? LS_OK : ls_fail_memory(err);
}

/* The search of one DATA argument. */
typedef struct walk {
    ls_arena *arena;
    ls_buffer *files;
    ls_buffer directories;    /* of strings, in the order in which they were met */
    ls_dictionary identities; /* of those same directories */
} walk;

/* Hidden files, those that Windows hides, markers such as _SUCCESS, directories such as _temporary,
 * and the files of a model directory that lies among the data, are not data. */
static bool is_hidden(const char *name)
{
    if (name[0] == '_' && strchr(name, '=')) return false; /* a partition */
    static const char *const patterns[] = {"[._]*",
                                           "*.safetensors*",
                                           "events.out.tfevents.*",
                                           "evaluations.jsonl",
                                           "@(job|best).json?(.partial)",
                                           "*.lockstep.partial",
                                           "*_$folder$",
                                           "~$*.xlsx",
                                           "@(Thumbs.db|desktop.ini)"};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (fnmatch(patterns[i], name, FNM_EXTMATCH) == 0) return true;
    return false;
}

bool ls_is_hidden_path(const char *path)
{
    for (size_t length = 0; *path; path += length + (path[length] == '/')) {
        char name[NAME_MAX + 1];
        length = strcspn(path, "/");
        (void)snprintf(name, sizeof name, "%.*s", (int)length, path);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && is_hidden(name)) return true;
    }
    return false;
}

/* A NULL path is one that ran out of memory. */
static ls_status visit(walk *search, const char *path, ls_error *err)
{
    struct stat facts;
    if (!path || stat(path, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return add_path(search->files, path, err);
    const uint64_t identity[] = {facts.st_dev, facts.st_ino};
    const int32_t index =
        ls_dictionary_add(&search->identities, (ls_text){(const char *)identity, sizeof identity});
    if (index < 0) return ls_fail_memory(err);
    if ((size_t)index >= search->directories.size / sizeof path)
        return add_path(&search->directories, path, err);
    return ls_fail(err, LS_BAD_DATA,
                   "{file:%s} and {file:%s} are the same directory, so its rows would be read "
                   "again; remove the link, or name the files with a glob",
                   ((const char **)search->directories.data)[index], path);
}

/* Such a table keeps the files of its earlier versions, and only its log tells them apart. */
ls_status ls_refuse_versioned(const char *container, const char *path, ls_error *err)
{
    for (size_t length = 0; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        const ls_text name = {path, length};
        const bool delta = ls_text_equal(name, ls_text_of("_delta_log"));
        if (!delta && !ls_text_equal(name, ls_text_of(".hoodie"))) continue;
        return ls_fail(
            err, LS_BAD_DATA,
            "{file:%s} is a %s table, whose files may hold rows that it has deleted; export it as "
            "Parquet, or name the files with a glob if rows were only ever added",
            container, delta ? "Delta Lake" : "Hudi");
    }
    return LS_OK;
}

static ls_status visit_entries(walk *search, const char *path, ls_error *err)
{
    DIR *directory = opendir(path);
    if (!directory) return ls_system_error(err, "read", path);
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    ls_status status = LS_OK;
    for (const struct dirent *entry = NULL; status == LS_OK && (entry = readdir(directory));)
        if (!is_hidden(entry->d_name) && !strstr(entry->d_name, LS_CACHE_SUFFIX))
            status = visit(
                search, ls_arena_format(search->arena, "%s%s%s", path, slash, entry->d_name), err);
        else
            status = ls_refuse_versioned(path, entry->d_name, err);
    (void)closedir(directory);
    return status;
}

static const char *last_name(const char *path)
{
    const char *name = path;
    for (const char *at = path; *at; at++)
        if (at[0] == '/' && at[1] != '/' && at[1] != '\0') name = at + 1;
    return name;
}

static ls_status visit_matches(walk *search, const char *pattern, ls_error *err)
{
    glob_t matches = {0};
    ls_status status =
        glob(pattern, GLOB_NOSORT, NULL, &matches) == GLOB_NOSPACE ? ls_fail_memory(err) : LS_OK;
    for (size_t i = 0; status == LS_OK && i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i];
        if (!is_hidden(last_name(path)) || !ls_is_directory(path))
            status = visit(search, ls_arena_format(search->arena, "%s", path), err);
    }
    globfree(&matches);
    return status;
}

static ls_status add_tree(const char *path, bool is_pattern, ls_arena *arena, ls_buffer *paths,
                          ls_error *err)
{
    walk search = {.arena = arena, .files = paths};
    ls_status status = is_pattern ? visit_matches(&search, path, err)
                                  : visit(&search, ls_arena_format(arena, "%s", path), err);
    for (size_t i = 0; status == LS_OK && i < search.directories.size / sizeof path; i++)
        status = visit_entries(&search, ((const char **)search.directories.data)[i], err);
    ls_buffer_release(&search.directories);
    ls_dictionary_release(&search.identities);
    return status;
}

/* As the search of a directory would treat what lies at `below` in it. */
static ls_status add_object(const char *url, const char *below, const char *container,
                            ls_buffer *paths, ls_error *err)
{
    LS_TRY(ls_refuse_versioned(container, below, err));
    return ls_is_hidden_path(below) ? LS_OK : add_path(paths, url, err);
}

/* The pattern may match the object, or a directory above it. */
static ls_status add_if_matched(const char *url, const char *pattern, ls_arena *arena,
                                ls_buffer *paths, ls_error *err)
{
    if (fnmatch(pattern, url, FNM_PATHNAME | FNM_PERIOD) == 0) return add_path(paths, url, err);
    char *directory = ls_arena_format(arena, "%s", url);
    LS_TRY(ls_arena_check(arena, err));
    for (char *slash = NULL; (slash = strrchr(directory, '/'));) {
        slash[1] = '\0';
        if (!ls_ends_with(pattern, "/")) *slash = '\0';
        if (fnmatch(pattern, directory, FNM_PATHNAME | FNM_PERIOD) == 0)
            return is_hidden(last_name(directory))
                       ? LS_OK
                       : add_object(url, url + (slash + 1 - directory), directory, paths, err);
        *slash = '\0';
    }
    return LS_OK;
}

/* Lists all that starts as the URL does, up to any wildcard. */
static ls_status add_objects(const char *given, ls_arena *arena, ls_buffer *paths, ls_error *err)
{
    const char *key = ls_url_key(given);
    const bool has_wildcard = strpbrk(key, "*?[") != NULL;
    bool is_literal = false; /* as on a disk, a directory of just that name comes first */
    if (has_wildcard) LS_TRY(ls_has_objects_below(given, &is_literal, err));
    const bool is_pattern = has_wildcard && !is_literal;
    const char *prefix =
        is_pattern ? ls_arena_text(arena, given, (size_t)(key - given) + strcspn(key, "*?[\\"))
                   : ls_arena_format(arena, "%s%s", given, ls_ends_with(given, "/") ? "" : "/");
    LS_TRY(ls_arena_check(arena, err));
    ls_buffer found = {0};
    ls_status status = ls_list_objects(prefix, (ls_haste){0}, arena, &found, err);
    for (size_t i = 0; status == LS_OK && i < found.size / sizeof given; i++) {
        const char *url = ((const char **)found.data)[i];
        status = is_pattern ? add_if_matched(url, given, arena, paths, err)
                            : add_object(url, url + strlen(prefix), given, paths, err);
    }
    ls_buffer_release(&found);
    return status;
}

ls_status ls_expand_path(const char *path, ls_arena *arena, ls_buffer *paths, ls_error *err)
{
    const size_t before = paths->size;
    if (ls_is_url(path)) {
        bool is_prefix = false;
        LS_TRY(ls_object_is_prefix(path, &is_prefix, err));
        if (!is_prefix) return add_path(paths, ls_arena_format(arena, "%s", path), err);
        LS_TRY(add_objects(path, arena, paths, err));
    } else if (ls_is_directory(path)) {
        LS_TRY(add_tree(path, false, arena, paths, err));
    } else if (strcmp(path, "-") == 0 || access(path, R_OK) == 0) {
        return add_path(paths, ls_arena_format(arena, "%s", path), err);
    } else if (errno == ENOENT && strpbrk(path, "*?[")) {
        LS_TRY(add_tree(path, true, arena, paths, err));
    } else {
        return ls_system_error(err, "read", path);
    }
    if (paths->size == before) return ls_fail(err, LS_NOT_FOUND, "{file:%s} names no files", path);
    ls_sort_strings((const char **)paths->data + before / sizeof path,
                    (paths->size - before) / sizeof path);
    return LS_OK;
}

static bool exists(const char *path)
{
    if (!ls_is_url(path)) return access(path, F_OK) == 0;
    return ls_object_look_up(path, &(ls_object_facts){0}, NULL) == LS_OK;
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
        if (sibling && exists(sibling)) return sibling;
    }
    return NULL;
}

static bool names_file(const char *path, const char *name, const struct stat *file)
{
    if (path && ls_is_url(name)) return strcmp(path, name) == 0;
    struct stat facts;
    return path &&
           (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &facts) : stat(path, &facts)) == 0 &&
           facts.st_dev == file->st_dev && facts.st_ino == file->st_ino;
}

bool ls_paths_reach(const ls_buffer *paths, const char *file)
{
    struct stat facts = {0};
    if (!ls_is_url(file) && stat(file, &facts) != 0) return false;
    const char *const *list = paths->data;
    ls_arena arena = {0};
    bool found = false;
    for (size_t i = 0; !found && i < paths->size / sizeof *list; i++)
        found = names_file(list[i], file, &facts) ||
                names_file(ls_sibling_labels(list[i], &arena), file, &facts);
    ls_arena_release(&arena);
    return found;
}
