#include "remote/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "base/os/file.h"
#include "base/os/scratch_directory.h"
#include "remote/fetch.h"
#include "remote/listing.h"
#include "remote/reader.h"
#include "remote/upload.h"

#define OWNER_NAME ".lockstep-owner"

struct ls_mirror {
    ls_arena arena;
    const char *prefix, *owner_url, *owner;
    const char *const *patterns;
    ls_scratch_directory scratch;
    json_t
        *published; /* under each name that the bucket has, the stamp of the file that it holds */
};

/* Files are replaced by a rename or grow at their end, and either changes this. */
static json_t *stamp_of(int descriptor)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) return NULL;
    return json_pack("[IIII]", (json_int_t)facts.st_ino, (json_int_t)facts.st_size,
                     (json_int_t)facts.st_mtim.tv_sec, (json_int_t)facts.st_mtim.tv_nsec);
}

static ls_status note_published(ls_mirror *own, const char *name, json_t *stamp, ls_error *err)
{
    return json_object_set_new_nocheck(own->published, name, stamp) == 0 ? LS_OK
                                                                         : ls_fail_memory(err);
}

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_PATHNAME) == 0 && !ls_ends_with(name, LS_TEMPORARY_SUFFIX);
}

/* Empty for a name at the top. */
static const char *parent_of(const char *name, ls_arena *arena)
{
    const char *slash = strchr(name, '/');
    return ls_arena_format(arena, "%.*s", slash ? (int)(slash + 1 - name) : 0, name);
}

static ls_status download(ls_mirror *own, const char *url, ls_error *err)
{
    const char *name = url + strlen(own->prefix), *const *pattern = own->patterns;
    while (*pattern && !matches(*pattern, name))
        pattern++;
    if (!*pattern) return LS_OK;
    const char *parent = parent_of(name, &own->arena);
    LS_TRY(ls_arena_check(&own->arena, err));
    if (*parent) (void)ls_create_directory_at(own->scratch.descriptor, parent, LS_OWNER_ONLY);
    const int file = ls_create_file_at(own->scratch.descriptor, name, O_WRONLY, LS_OWNER_ONLY);
    if (file < 0) return ls_system_error(err, "write in", own->scratch.path);
    ls_status status = ls_object_download(url, file, err);
    if (status == LS_OK) status = note_published(own, name, stamp_of(file), err);
    (void)close(file);
    if (status != LS_NOT_FOUND) return status;
    /* The run that is being taken over has just pruned it. */
    (void)unlinkat(own->scratch.descriptor, name, 0);
    return LS_OK;
}

/* Some stores tidy such a key when it is written and not when it is listed, so nothing would ever
 * resume. */
static ls_status refuse_untidy(const char *url, ls_error *err)
{
    for (const char *part = ls_url_key(url); *part; part += *part == '/') {
        const size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length)
            return ls_refuse(err,
                             "{file:%s} has a doubled slash, a . or a .. in it, which stores treat "
                             "differently; leave that out",
                             ls_public_name_of(url).text);
        part += length;
    }
    return LS_OK;
}

/* Whoever gave this URL later would get the object, and not what is published below it. Rights that
 * cover only what is below may forbid the question, so a failure is no reason to stop. */
static ls_status refuse_object(const char *url, ls_error *err)
{
    bool is_prefix = true;
    if (ls_object_is_prefix(url, &is_prefix, NULL) != LS_OK || is_prefix) return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "{file:%s} is an object, not a directory; use another --model-dir", url);
}

/* It writes first, so that a job that may not write learns so before its work is done. */
static ls_status take_over(ls_mirror *own, const char *url, ls_error *err)
{
    uint64_t token = 0;
    if (getentropy(&token, sizeof token) != 0) return ls_system_error(err, "write", url);
    own->prefix = ls_arena_format(&own->arena, "%s%s", url, ls_ends_with(url, "/") ? "" : "/");
    own->owner = ls_arena_format(&own->arena, "%016" PRIx64 "\n", token);
    LS_TRY(ls_arena_check(&own->arena, err));
    own->owner_url = ls_arena_format(&own->arena, "%s" OWNER_NAME, own->prefix);
    LS_TRY(ls_arena_check(&own->arena, err));
    return ls_object_put(own->owner_url, ls_text_of(own->owner), (ls_haste){0}, err);
}

static ls_status fill(ls_mirror *own, ls_error *err)
{
    ls_buffer urls = {0};
    ls_status status = ls_list_objects(own->prefix, (ls_haste){0}, &own->arena, &urls, err);
    for (size_t i = 0; status == LS_OK && i < urls.size / sizeof(char *); i++)
        status = download(own, ((const char **)urls.data)[i], err);
    ls_buffer_release(&urls);
    return status;
}

ls_status ls_mirror_open(const char *url, const char *const *patterns, ls_mirror **out,
                         ls_error *err)
{
    *out = NULL;
    LS_TRY(ls_require_bucket(url, err));
    LS_TRY(refuse_untidy(url, err));
    LS_TRY(refuse_object(url, err));
    ls_mirror *own = calloc(1, sizeof *own);
    if (!own) return ls_fail_memory(err);
    own->patterns = patterns;
    own->published = json_object();
    ls_status status = ls_scratch_directory_open(&own->scratch, err);
    if (status == LS_OK) status = take_over(own, url, err);
    if (status == LS_OK) status = fill(own, err);
    if (status == LS_OK)
        *out = own;
    else
        ls_mirror_close(own);
    return status;
}

const char *ls_mirror_directory(const ls_mirror *mirror)
{
    return mirror->scratch.path;
}

ls_status ls_mirror_note_stray(ls_mirror *mirror, const char *name, ls_error *err)
{
    return note_published(mirror, name, json_null(), err);
}

void ls_mirror_close(ls_mirror *mirror)
{
    if (!mirror) return;
    ls_scratch_directory_close(&mirror->scratch);
    json_decref(mirror->published);
    ls_arena_release(&mirror->arena);
    free(mirror);
}

typedef struct publishing {
    ls_mirror *mirror;
    ls_haste haste;
    ls_arena arena;
    ls_buffer names; /* of strings in the arena */
    bool is_owner;   /* as the bucket has said in this call */
} publishing;

static ls_status check_owner(publishing *own, ls_error *err)
{
    if (own->is_owner) return LS_OK;
    const ls_mirror *mirror = own->mirror;
    const ls_text ours = ls_text_of(mirror->owner);
    ls_buffer found = {0};
    ls_object_facts facts;
    const ls_status status =
        ls_object_peek(mirror->owner_url, ours.length, own->haste, &found, &facts, err);
    own->is_owner = status == LS_OK && ls_text_equal(ours, (ls_text){found.data, found.size});
    ls_buffer_release(&found);
    if (own->is_owner || (status != LS_OK && status != LS_NOT_FOUND)) return status;
    return ls_fail(err, LS_CONFLICT,
                   "another run has taken over {file:%s}, or it was removed; give each job a "
                   "--model-dir of its own",
                   mirror->prefix);
}

static ls_status upload_if_changed(publishing *own, const char *name, ls_error *err)
{
    ls_mirror *mirror = own->mirror;
    const char *url = ls_arena_format(&own->arena, "%s%s", mirror->prefix, name);
    LS_TRY(ls_arena_check(&own->arena, err));
    const int file = openat(mirror->scratch.descriptor, name, O_RDONLY | O_CLOEXEC);
    if (file < 0) return errno == ENOENT ? LS_OK : ls_system_error(err, "write", url);
    json_t *stamp = stamp_of(file);
    ls_status status = LS_OK;
    if (!json_equal(stamp, json_object_get(mirror->published, name))) {
        status = check_owner(own, err);
        if (status == LS_OK) status = ls_object_upload(url, file, own->haste, err);
        if (status == LS_OK) status = note_published(mirror, name, json_incref(stamp), err);
    }
    json_decref(stamp);
    (void)close(file);
    return status;
}

static bool add_name(publishing *own, const char *name)
{
    return name && ls_buffer_append(&own->names, &name, sizeof name);
}

static size_t sort_names(publishing *own)
{
    const size_t count = own->names.size / sizeof(char *);
    ls_sort_strings(own->names.data, count);
    return count;
}

static ls_status upload_matches(publishing *own, const char *pattern, ls_error *err)
{
    const char *parent = parent_of(pattern, &own->arena);
    LS_TRY(ls_arena_check(&own->arena, err));
    const char *path = ls_arena_format(&own->arena, "%s/%s", own->mirror->scratch.path, parent);
    LS_TRY(ls_arena_check(&own->arena, err));
    DIR *listing = opendir(path);
    if (!listing) return *parent && errno == ENOENT ? LS_OK : ls_system_error(err, "read", path);
    bool whole = true;
    own->names.size = 0;
    for (const struct dirent *entry = NULL; whole && (entry = readdir(listing));) {
        const char *name = ls_arena_format(&own->arena, "%s%s", parent, entry->d_name);
        if (!name || matches(pattern, name)) whole = add_name(own, name);
    }
    (void)closedir(listing);
    if (!whole) return ls_fail_memory(err);
    for (size_t i = 0, count = sort_names(own); i < count; i++)
        LS_TRY(upload_if_changed(own, ((const char **)own->names.data)[i], err));
    return LS_OK;
}

static ls_status remove_missing(publishing *own, ls_error *err)
{
    ls_mirror *mirror = own->mirror;
    own->names.size = 0;
    for (void *each = json_object_iter(mirror->published); each;
         each = json_object_iter_next(mirror->published, each)) {
        const char *name = json_object_iter_key(each);
        if (faccessat(mirror->scratch.descriptor, name, F_OK, 0) != 0 && errno == ENOENT &&
            !add_name(own, ls_arena_format(&own->arena, "%s%s", mirror->prefix, name)))
            return ls_fail_memory(err);
    }
    for (size_t i = sort_names(own); i-- > 0;) {
        const char *url = ((const char **)own->names.data)[i];
        LS_TRY(check_owner(own, err));
        LS_TRY(ls_object_remove(url, own->haste, err));
        (void)json_object_del(mirror->published, url + strlen(mirror->prefix));
    }
    return LS_OK;
}

ls_status ls_mirror_publish(ls_mirror *mirror, ls_haste haste, ls_error *err)
{
    publishing own = {.mirror = mirror, .haste = haste};
    ls_status status = LS_OK;
    for (const char *const *pattern = mirror->patterns; status == LS_OK && *pattern; pattern++)
        status = upload_matches(&own, *pattern, err);
    if (status == LS_OK) status = remove_missing(&own, err);
    ls_buffer_release(&own.names);
    ls_arena_release(&own.arena);
    return status;
}
