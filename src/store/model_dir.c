#include "store/model_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "remote/fetch.h"
#include "remote/listing.h"
#include "remote/mirror.h"
#include "store/checkpoint.h"
#include "store/foreign_model.h"

#define PREFIX "checkpoint-"
#define NAME_FORMAT PREFIX "%09" PRIu64 ".safetensors"
#define DAMAGED_SUFFIX ".damaged"

/* In the order of their upload: whoever sees a checkpoint sees the records that led to it. */
const char *const ls_model_dir_files[] = {LS_JOB_FILE,
                                          "evaluations.jsonl",
                                          "events.out.tfevents.*",
                                          "eval/events.out.tfevents.*",
                                          "validation/events.out.tfevents.*",
                                          "export/best.json",
                                          "export/best.safetensors",
                                          "checkpoint-[0-9]*.safetensors*",
                                          NULL};

ls_path ls_path_in(const char *directory, const char *name)
{
    ls_path path;
    const size_t length = strlen(directory);
    const char *slash = length == 0 || directory[length - 1] == '/' ? "" : "/";
    (void)snprintf(path.text, sizeof path.text, "%s%s%s", directory, slash, name);
    return path;
}

typedef struct file_name {
    char text[80];
} file_name;

static file_name name_of(uint64_t step, const char *suffix)
{
    file_name name;
    (void)snprintf(name.text, sizeof name.text, NAME_FORMAT "%s", step, suffix);
    return name;
}

ls_path ls_checkpoint_path(const char *directory, uint64_t step)
{
    return ls_path_in(directory, name_of(step, "").text);
}

/* Only names that we would have written, so that nothing of the user's is ever removed. */
static bool parse_name(const char *name, const char *suffix, uint64_t *step)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0) return false;
    *step = strtoull(name + strlen(PREFIX), NULL, 10);
    return strcmp(name, name_of(*step, suffix).text) == 0;
}

static int newest_first(const void *a, const void *b)
{
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left < right) - (left > right);
}

static size_t count_of(const ls_buffer *steps)
{
    return steps->size / sizeof(uint64_t);
}

static uint64_t step_at(const ls_buffer *steps, size_t index)
{
    return ((const uint64_t *)steps->data)[index];
}

/* False when out of memory. */
static bool add_step(const char *name, const char *suffix, ls_buffer *steps)
{
    uint64_t step = 0;
    return !parse_name(name, suffix, &step) || ls_buffer_append(steps, &step, sizeof step);
}

static ls_status list_bucket(const char *url, const char *suffix, ls_haste haste, ls_buffer *steps,
                             ls_error *err)
{
    const ls_path start = ls_path_in(url, PREFIX);
    const size_t name_at = strlen(start.text) - strlen(PREFIX);
    ls_arena arena = {0};
    ls_buffer urls = {0};
    ls_status status = ls_list_objects(start.text, haste, &arena, &urls, err);
    for (size_t i = 0; status == LS_OK && i < urls.size / sizeof url; i++)
        if (!add_step(((const char **)urls.data)[i] + name_at, suffix, steps))
            status = ls_fail_memory(err);
    ls_buffer_release(&urls);
    ls_arena_release(&arena);
    return status;
}

static ls_status list_directory(const char *directory, const char *suffix, ls_buffer *steps,
                                ls_error *err)
{
    DIR *listing = opendir(directory);
    if (!listing) return ls_system_error(err, "read", directory);
    bool whole = true;
    for (const struct dirent *entry = NULL; whole && (entry = readdir(listing));)
        whole = add_step(entry->d_name, suffix, steps);
    (void)closedir(listing);
    return whole ? LS_OK : ls_fail_memory(err);
}

/* Fills `steps` with a uint64_t for each checkpoint that has the suffix, newest first. */
static ls_status list(const char *directory, const char *suffix, ls_buffer *steps, ls_error *err)
{
    LS_TRY(ls_is_in_bucket(directory) ? list_bucket(directory, suffix, (ls_haste){0}, steps, err)
                                      : list_directory(directory, suffix, steps, err));
    if (steps->size > 0) qsort(steps->data, count_of(steps), sizeof(uint64_t), newest_first);
    return LS_OK;
}

static ls_status open_local(const char *path, ls_access access, ls_model_dir *out, ls_error *err)
{
    LS_TRY(ls_create_directories(path, access, err));
    /* Better now than at the first save, after the work is done. */
    if (faccessat(AT_FDCWD, path, W_OK, 0) != 0) return ls_system_error(err, "write to", path);
    const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return ls_system_error(err, "open", path);
    /* Some network file systems have no locks, which is no reason to refuse them. */
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        (void)close(descriptor);
        return ls_fail(
            err, LS_CONFLICT,
            "another run is training in {file:%s}; wait for it, or use another --model-dir", path);
    }
    ls_remove_stale_temporaries(descriptor, "");
    *out = (ls_model_dir){.path = path, .descriptor = descriptor, .access = access, .name = path};
    return LS_OK;
}

ls_status ls_model_dir_open(const char *path, ls_access access, ls_model_dir *out, ls_error *err)
{
    *out = (ls_model_dir){0};
    if (!ls_is_url(path)) return open_local(path, access, out, err);
    ls_mirror *mirror = NULL;
    LS_TRY(ls_mirror_open(path, ls_model_dir_files, &mirror, err));
    const ls_status status = open_local(ls_mirror_directory(mirror), access, out, err);
    out->name = path;
    out->mirror = mirror;
    if (status != LS_OK) ls_model_dir_close(out);
    return status;
}

/* A pre-empted job has little time, but its last checkpoint is worth a few tries. */
static ls_haste haste_of(const ls_model_dir *directory)
{
    return (ls_haste){.asked = directory->stopping, .seconds = 5};
}

ls_status ls_model_dir_publish(const ls_model_dir *directory, ls_error *err)
{
    if (!directory->mirror) return LS_OK;
    /* A mirror that has gone must not empty the bucket. */
    LS_TRY(ls_model_dir_check(directory, err));
    return ls_mirror_publish(directory->mirror, haste_of(directory), err);
}

void ls_model_dir_close(ls_model_dir *directory)
{
    if (directory->path) {
        /* A child that was forked meanwhile has the descriptor too, and would keep the lock. */
        (void)flock(directory->descriptor, LOCK_UN);
        (void)close(directory->descriptor);
    }
    ls_mirror_close(directory->mirror);
    *directory = (ls_model_dir){0};
}

ls_status ls_model_dir_check(const ls_model_dir *directory, ls_error *err)
{
    struct stat held, named;
    if (fstat(directory->descriptor, &held) == 0 && stat(directory->path, &named) == 0 &&
        held.st_dev == named.st_dev && held.st_ino == named.st_ino)
        return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "{file:%s} was removed or moved while this run was using it; train again",
                   directory->path);
}

ls_status ls_model_dir_enter(const ls_model_dir *directory, const char *name, bool create,
                             int *descriptor, ls_error *err)
{
    *descriptor = -1;
    LS_TRY(ls_model_dir_check(directory, err));
    const ls_path path = ls_path_in(directory->path, name);
    if (create && *name &&
        ls_create_directory_at(directory->descriptor, name, directory->access) != 0 &&
        errno != EEXIST)
        return ls_system_error(err, "make the directory", path.text);
    *descriptor =
        openat(directory->descriptor, *name ? name : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*descriptor >= 0 || (!create && (errno == ENOENT || errno == ENOTDIR))) return LS_OK;
    return ls_system_error(err, "open", path.text);
}

static file_name subdirectory_of(const char *name)
{
    file_name parent;
    const char *slash = strrchr(name, '/');
    (void)snprintf(parent.text, sizeof parent.text, "%.*s", slash ? (int)(slash - name) : 0, name);
    return parent;
}

ls_status ls_model_dir_new_file(const ls_model_dir *directory, const char *name,
                                ls_atomic_file **out, ls_error *err)
{
    *out = NULL;
    const file_name below = subdirectory_of(name);
    int parent = -1;
    LS_TRY(ls_model_dir_enter(directory, below.text, true, &parent, err));
    if (*below.text) ls_remove_stale_temporaries(parent, "");
    const ls_status status = ls_atomic_file_open_in(parent, ls_path_in(directory->path, name).text,
                                                    directory->access, out, err);
    (void)close(parent);
    return status;
}

ls_status ls_model_dir_write(const ls_model_dir *directory, const char *name, const void *bytes,
                             size_t size, ls_error *err)
{
    ls_atomic_file *atomic_file = NULL;
    ls_status status = ls_model_dir_new_file(directory, name, &atomic_file, err);
    if (status == LS_OK) status = ls_atomic_file_write_at(atomic_file, 0, bytes, size, err);
    if (status == LS_OK) status = ls_atomic_file_commit(atomic_file, err);
    ls_atomic_file_destroy(atomic_file);
    return status;
}

ls_status ls_model_dir_remove(const ls_model_dir *directory, const char *name, ls_error *err)
{
    LS_TRY(ls_model_dir_check(directory, err));
    if (unlinkat(directory->descriptor, name, 0) == 0)
        (void)unlinkat(directory->descriptor, subdirectory_of(name).text, AT_REMOVEDIR);
    else if (errno != ENOENT)
        return ls_system_error(err, "remove", ls_path_in(directory->path, name).text);
    return LS_OK;
}

ls_status ls_model_dir_save(const ls_model_dir *directory, uint64_t step, const json_t *description,
                            const ls_weights *weights, ls_error *err)
{
    ls_atomic_file *atomic_file = NULL;
    ls_status status = ls_model_dir_new_file(directory, name_of(step, "").text, &atomic_file, err);
    if (status == LS_OK)
        status = ls_checkpoint_commit(atomic_file, description, weights, false, err);
    ls_atomic_file_destroy(atomic_file);
    return status == LS_OK ? ls_model_dir_publish(directory, err) : status;
}

static ls_status set_aside(const ls_model_dir *directory, uint64_t step, ls_warner *warn,
                           void *context, ls_error *err)
{
    const ls_path path = ls_checkpoint_path(directory->name, step);
    const file_name aside = name_of(step, DAMAGED_SUFFIX);
    const int within = directory->descriptor;
    if (renameat(within, name_of(step, "").text, within, aside.text) != 0)
        return ls_system_error(err, "rename", path.text);
    ls_error warning;
    ls_error_set(&warning, LS_DAMAGED,
                 "{file:%s} is damaged; it is now {file:%s}, and training resumes from an earlier "
                 "checkpoint",
                 path.text, aside.text);
    warn(context, warning.message);
    return LS_OK;
}

static uint64_t pointer_of(const ls_tensor_file *file, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(file->description, key));
}

/* Leaves the progress as it is before the first validation, so that the next one is the best. Even
 * a run that was out of patience then goes on. See train/progress.c. */
static ls_status forget_best(ls_tensor_file *file, uint64_t step, ls_error *err)
{
    json_t *description = file->description, *progress = json_object_get(description, "progress");
    bool whole = json_object_set_new(description, "best_step", json_integer(0)) == 0;
    if (pointer_of(file, "model_step") != step) {
        whole &= json_object_set_new(description, "model_step", ls_json_count(step)) == 0;
        (void)json_object_del(progress, "model");
    }
    (void)json_object_del(progress, "best_model");
    if (progress)
        whole &=
            json_object_update_new(progress, json_pack("{sf si sf}", "best_score", 0.0, "gain_step",
                                                       0, "gain_score", 0.0)) == 0;
    return whole ? LS_OK : ls_fail_memory(err);
}

/* A `model_step` is either the checkpoint's own step or its `best_step`, so one check covers both.
 */
static ls_status check_best(const char *directory, uint64_t step, ls_tensor_file *file,
                            ls_warner *warn, void *context, ls_error *err)
{
    const uint64_t best_step = pointer_of(file, "best_step");
    if (best_step == 0 || best_step == step) return LS_OK;
    const ls_path path = ls_checkpoint_path(directory, best_step);
    ls_tensor_file *best = NULL;
    const ls_status status = ls_tensor_file_open(path.text, true, &best, err);
    ls_tensor_file_close(best);
    if (status != LS_NOT_FOUND && status != LS_DAMAGED) return status;
    LS_TRY(forget_best(file, step, err));
    ls_error warning;
    ls_error_set(
        &warning, status,
        "{file:%s} is %s, so the best weights so far are gone; training resumes from step %" PRIu64
        " and picks a new best from any steps that remain",
        path.text, status == LS_DAMAGED ? "damaged" : "missing", step);
    warn(context, warning.message);
    return LS_OK;
}

ls_status ls_model_dir_resume(const ls_model_dir *directory, ls_warner *warn, void *context,
                              ls_tensor_file **out, ls_error *err)
{
    *out = NULL;
    ls_tensor_file *file = NULL;
    ls_buffer steps = {0};
    ls_status status = list(directory->path, "", &steps, err);
    size_t tried = 0;
    while ((status == LS_OK || status == LS_DAMAGED) && !file && tried < count_of(&steps))
        status = ls_tensor_file_open(
            ls_checkpoint_path(directory->path, step_at(&steps, tried++)).text, true, &file, err);
    if (status == LS_DAMAGED)
        ls_error_append(err,
                        "; no checkpoint there is whole, so restore one or use a new --model-dir");
    for (size_t i = 0; status == LS_OK && i + 1 < tried; i++)
        status = set_aside(directory, step_at(&steps, i), warn, context, err);
    if (status == LS_OK && file)
        status = check_best(directory->path, step_at(&steps, tried - 1), file, warn, context, err);
    ls_buffer_release(&steps);
    if (status == LS_OK)
        *out = file;
    else
        ls_tensor_file_close(file);
    return status;
}

static ls_status prune(const ls_model_dir *directory, const ls_buffer *steps, size_t keep,
                       ls_buffer *pinned, ls_error *err)
{
    for (size_t i = 0; i < keep && keep < count_of(steps); i++) {
        ls_tensor_file *file = NULL;
        /* When in doubt about what is needed, remove nothing. */
        if (ls_tensor_file_open(ls_checkpoint_path(directory->path, step_at(steps, i)).text, false,
                                &file, NULL) != LS_OK)
            return LS_OK;
        const uint64_t pointers[] = {pointer_of(file, "best_step"), pointer_of(file, "model_step")};
        ls_tensor_file_close(file);
        if (!ls_buffer_append(pinned, pointers, sizeof pointers)) return ls_fail_memory(err);
    }
    for (size_t i = keep; i < count_of(steps); i++) {
        bool needed = false;
        for (size_t j = 0; j < count_of(pinned); j++)
            needed |= step_at(pinned, j) == step_at(steps, i) && step_at(steps, i) > 0;
        if (!needed)
            LS_TRY(ls_model_dir_remove(directory, name_of(step_at(steps, i), "").text, err));
    }
    return LS_OK;
}

/* A run that was taken over may have finished an upload since, and its checkpoint would be served
 * in place of ours. Publishing checks the owner after this listing, so a later run's are safe. */
static ls_status note_strays(const ls_model_dir *directory, uint64_t newest, ls_error *err)
{
    ls_buffer steps = {0};
    ls_status status = list_bucket(directory->name, "", haste_of(directory), &steps, err);
    for (size_t i = 0; status == LS_OK && i < count_of(&steps); i++)
        if (step_at(&steps, i) > newest)
            status =
                ls_mirror_note_stray(directory->mirror, name_of(step_at(&steps, i), "").text, err);
    ls_buffer_release(&steps);
    return status;
}

ls_status ls_model_dir_prune(const ls_model_dir *directory, size_t keep, ls_error *err)
{
    ls_buffer steps = {0}, pinned = {0};
    ls_status status = list(directory->path, "", &steps, err);
    if (status == LS_OK) status = prune(directory, &steps, keep, &pinned, err);
    /* A job that is stopping needs its time for the upload. */
    const bool stopping = directory->stopping && atomic_load(directory->stopping);
    if (status == LS_OK && directory->mirror && count_of(&steps) > 0 && !stopping)
        status = note_strays(directory, step_at(&steps, 0), err);
    ls_buffer_release(&steps);
    ls_buffer_release(&pinned);
    return status == LS_OK ? ls_model_dir_publish(directory, err) : status;
}

/* Newest first, so that whatever a crash leaves still has the checkpoints that it points to. */
static ls_status remove_all(const ls_model_dir *directory, const char *suffix, ls_error *err)
{
    ls_buffer steps = {0};
    ls_status status = list(directory->path, suffix, &steps, err);
    for (size_t i = 0; status == LS_OK && i < count_of(&steps); i++)
        status = ls_model_dir_remove(directory, name_of(step_at(&steps, i), suffix).text, err);
    ls_buffer_release(&steps);
    return status;
}

ls_status ls_model_dir_remove_checkpoints(const ls_model_dir *directory, ls_error *err)
{
    LS_TRY(remove_all(directory, DAMAGED_SUFFIX, err));
    LS_TRY(remove_all(directory, "", err));
    return ls_model_dir_publish(directory, err);
}

static ls_status find_newest(const char *directory, uint64_t *step, ls_error *err)
{
    ls_buffer steps = {0};
    const ls_status status = list(directory, "", &steps, err);
    const bool any = count_of(&steps) > 0;
    if (any) *step = step_at(&steps, 0);
    ls_buffer_release(&steps);
    if (status != LS_OK || any) return status;
    return ls_fail(err, LS_NOT_FOUND, "{file:%s} has no checkpoint; train a model there first",
                   directory);
}

bool ls_has_checkpoint(const char *directory)
{
    return find_newest(directory, &(uint64_t){0}, NULL) == LS_OK;
}

static ls_status open_newest(const char *directory, bool verify, ls_tensor_file **out,
                             ls_error *err)
{
    uint64_t step = 0;
    *out = NULL;
    LS_TRY(find_newest(directory, &step, err));
    return ls_tensor_file_open(ls_checkpoint_path(directory, step).text, verify, out, err);
}

static bool is_refit(const ls_tensor_file *file, const char *digest)
{
    const char *of = file ? ls_json_text(file->description, "refit_of") : NULL;
    return of && (!digest || strcmp(of, digest) == 0);
}

bool ls_holds_refit(const char *directory, const char *digest)
{
    ls_tensor_file *file = NULL;
    (void)open_newest(directory, false, &file, NULL);
    const bool found = is_refit(file, digest);
    ls_tensor_file_close(file);
    return found;
}

/* Leaves `*out` as it is unless that model has been trained again, to the end. */
static ls_status prefer_refit(const char *directory, ls_tensor_file **out, ls_error *err)
{
    const ls_path path = ls_path_in(directory, LS_REFIT_DIRECTORY);
    const json_t *model =
        json_object_get(json_object_get((*out)->description, "progress"), "model");
    const char *digest = ls_json_text(model, "weights_digest");
    if (!digest) return LS_OK;
    ls_error why = {0};
    /* A bucket that fails to answer may still hold a refit. */
    if (find_newest(path.text, &(uint64_t){0}, &why) != LS_OK)
        return why.status == LS_NOT_FOUND || !ls_is_url(directory) ? LS_OK
                                                                   : ls_error_pass(err, &why);
    ls_tensor_file *refit = NULL;
    const ls_status status = open_newest(path.text, true, &refit, err);
    const bool serves = status != LS_OK || (is_refit(refit, digest) &&
                                            json_object_get(refit->description, "refit_finished"));
    ls_tensor_file_close(serves ? *out : refit);
    if (serves) *out = refit;
    if (status == LS_DAMAGED) ls_error_append(err, "; run train again to make it anew");
    return status;
}

static ls_status open_served(const char *directory, uint64_t newest, ls_tensor_file **out,
                             ls_error *err)
{
    const ls_path latest = ls_checkpoint_path(directory, newest);
    ls_status status = ls_tensor_file_open(latest.text, true, out, err);
    if (status == LS_DAMAGED)
        ls_error_append(err, "; name another checkpoint, or run train again to resume from one");
    /* An imported model points to no other. */
    if (status != LS_OK || !json_object_get((*out)->description, "model_step") ||
        pointer_of(*out, "model_step") == newest)
        return status;

    const ls_path best = ls_checkpoint_path(directory, pointer_of(*out, "model_step"));
    ls_tensor_file_close(*out);
    status = ls_tensor_file_open(best.text, true, out, err);
    if (status == LS_NOT_FOUND) ls_error_set(err, status, "{file:%s} is missing", best.text);
    if (status == LS_NOT_FOUND || status == LS_DAMAGED)
        ls_error_append(err,
                        "; it held the best weights, so restore it, name {file:%s} to use the "
                        "latest ones, or train for more steps to pick a new best",
                        latest.text);
    return status;
}

ls_status ls_open_model_file(const char *path, ls_tensor_file **out, ls_error *err)
{
    *out = NULL;
    bool is_directory = ls_is_directory(path);
    LS_TRY(ls_is_url(path) ? ls_object_is_prefix(path, &is_directory, err)
                           : ls_refuse_foreign_model(path, err));
    if (!is_directory) return ls_tensor_file_open(path, true, out, err);
    /* A run that is still training may remove a checkpoint between our listing and opening it. */
    ls_status status = LS_NOT_FOUND;
    for (int attempt = 0; attempt < 20 && status == LS_NOT_FOUND; attempt++) {
        uint64_t newest = 0;
        LS_TRY(find_newest(path, &newest, err));
        status = open_served(path, newest, out, err);
        if (status == LS_OK) status = prefer_refit(path, out, err);
    }
    return status;
}
