#include "store/model_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/numbers.h"
#include "store/foreign_model.h"

#define PREFIX "checkpoint-"
#define NAME_FORMAT PREFIX "%09" PRIu64 ".safetensors"

ls_path ls_path_in(const char *directory, const char *name)
{
    ls_path path;
    const size_t length = strlen(directory);
    const char *slash = length > 0 && directory[length - 1] == '/' ? "" : "/";
    (void)snprintf(path.text, sizeof path.text, "%s%s%s", directory, slash, name);
    return path;
}

ls_path ls_checkpoint_path(const char *directory, uint64_t step)
{
    char name[64];
    (void)snprintf(name, sizeof name, NAME_FORMAT, step);
    return ls_path_in(directory, name);
}

/* Only names that we would have written, so that nothing of the user's is ever removed. */
static bool parse_name(const char *name, const char *suffix, uint64_t *step)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0) return false;
    char expected[80];
    *step = strtoull(name + strlen(PREFIX), NULL, 10);
    (void)snprintf(expected, sizeof expected, NAME_FORMAT "%s", *step, suffix);
    return strcmp(name, expected) == 0;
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

static ls_status list(const char *directory, const char *suffix, ls_buffer *steps, ls_error *err)
{
    DIR *listing = opendir(directory);
    if (!listing) return ls_system_error(err, "read", directory);
    bool whole = true;
    uint64_t step = 0;
    for (const struct dirent *entry = NULL; whole && (entry = readdir(listing));)
        if (parse_name(entry->d_name, suffix, &step))
            whole = ls_buffer_append(steps, &step, sizeof step);
    (void)closedir(listing);
    if (steps->size > 0) qsort(steps->data, count_of(steps), sizeof step, newest_first);
    return whole ? LS_OK : ls_fail_memory(err);
}

ls_status ls_list_checkpoints(const char *directory, ls_buffer *steps, ls_error *err)
{
    return list(directory, "", steps, err);
}

bool ls_has_checkpoint(const char *directory)
{
    ls_buffer steps = {0};
    const bool any = ls_list_checkpoints(directory, &steps, NULL) == LS_OK && steps.size > 0;
    ls_buffer_release(&steps);
    return any;
}

static ls_path with_suffix(ls_path path, const char *suffix)
{
    const size_t length = strlen(path.text);
    (void)snprintf(path.text + length, sizeof path.text - length, "%s", suffix);
    return path;
}

ls_status ls_model_dir_lock(const char *directory, int *descriptor, ls_error *err)
{
    LS_TRY(ls_require_local(directory, err));
    LS_TRY(ls_make_directories(directory, err));
    /* Better now than at the first save, after the work is done. */
    if (access(directory, W_OK) != 0) return ls_system_error(err, "write to", directory);
    *descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*descriptor < 0) return ls_system_error(err, "open", directory);
    /* Some network file systems have no locks, which is no reason to refuse them. */
    if (flock(*descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return ls_fail(err, LS_CONFLICT,
                       "another run is training in %s; wait for it, or use another --model-dir",
                       directory);
    ls_buffer drafts = {0};
    const ls_status status = list(directory, LS_DRAFT_SUFFIX, &drafts, err);
    for (size_t i = 0; i < count_of(&drafts); i++)
        (void)unlink(
            with_suffix(ls_checkpoint_path(directory, step_at(&drafts, i)), LS_DRAFT_SUFFIX).text);
    ls_buffer_release(&drafts);
    return status;
}

static ls_status set_aside(const ls_path *path, ls_warner *warn, void *context, ls_error *err)
{
    const ls_path aside = with_suffix(*path, ".damaged");
    if (rename(path->text, aside.text) != 0) return ls_system_error(err, "rename", path->text);
    ls_error warning;
    ls_error_set(&warning, LS_DAMAGED,
                 "%s is damaged; it is now %s, and training resumes from an earlier checkpoint",
                 path->text, strrchr(aside.text, '/') + 1);
    warn(context, warning.message);
    return LS_OK;
}

static uint64_t pointer_of(const ls_tensor_file *file, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(file->description, key));
}

/* Leaves the progress as it is before the first validation, so that the next one is the best. Even
 * a run that was out of patience then goes on. See estimator/progress.c. */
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
        "%s is %s, so the best weights so far are gone; training resumes from step %" PRIu64
        " and picks a new best from any steps that remain",
        path.text, status == LS_DAMAGED ? "damaged" : "missing", step);
    warn(context, warning.message);
    return LS_OK;
}

ls_status ls_model_dir_resume(const char *directory, ls_warner *warn, void *context,
                              ls_tensor_file **out, ls_error *err)
{
    *out = NULL;
    ls_tensor_file *file = NULL;
    ls_buffer steps = {0};
    ls_status status = ls_list_checkpoints(directory, &steps, err);
    size_t tried = 0;
    while ((status == LS_OK || status == LS_DAMAGED) && !file && tried < count_of(&steps))
        status = ls_tensor_file_open(ls_checkpoint_path(directory, step_at(&steps, tried++)).text,
                                     true, &file, err);
    if (status == LS_DAMAGED)
        ls_error_append(err,
                        "; no checkpoint there is whole, so restore one or use a new --model-dir");
    for (size_t i = 0; status == LS_OK && i + 1 < tried; i++) {
        const ls_path path = ls_checkpoint_path(directory, step_at(&steps, i));
        status = set_aside(&path, warn, context, err);
    }
    if (status == LS_OK && file)
        status = check_best(directory, step_at(&steps, tried - 1), file, warn, context, err);
    ls_buffer_release(&steps);
    if (status == LS_OK)
        *out = file;
    else
        ls_tensor_file_close(file);
    return status;
}

static ls_status prune(const char *directory, const ls_buffer *steps, size_t keep,
                       ls_buffer *pinned, ls_error *err)
{
    for (size_t i = 0; i < keep && keep < count_of(steps); i++) {
        ls_tensor_file *file = NULL;
        /* When in doubt about what is needed, remove nothing. */
        if (ls_tensor_file_open(ls_checkpoint_path(directory, step_at(steps, i)).text, false, &file,
                                NULL) != LS_OK)
            return LS_OK;
        const uint64_t pointers[] = {pointer_of(file, "best_step"), pointer_of(file, "model_step")};
        ls_tensor_file_close(file);
        if (!ls_buffer_append(pinned, pointers, sizeof pointers)) return ls_fail_memory(err);
    }
    for (size_t i = keep; i < count_of(steps); i++) {
        bool needed = false;
        for (size_t j = 0; j < count_of(pinned); j++)
            needed |= step_at(pinned, j) == step_at(steps, i) && step_at(steps, i) > 0;
        const ls_path path = ls_checkpoint_path(directory, step_at(steps, i));
        if (!needed && unlink(path.text) != 0 && errno != ENOENT)
            return ls_system_error(err, "remove", path.text);
    }
    return LS_OK;
}

ls_status ls_model_dir_prune(const char *directory, size_t keep, ls_error *err)
{
    ls_buffer steps = {0}, pinned = {0};
    ls_status status = ls_list_checkpoints(directory, &steps, err);
    if (status == LS_OK) status = prune(directory, &steps, keep, &pinned, err);
    ls_buffer_release(&steps);
    ls_buffer_release(&pinned);
    return status;
}

static ls_status find_newest(const char *directory, uint64_t *step, ls_error *err)
{
    ls_buffer steps = {0};
    const ls_status status = ls_list_checkpoints(directory, &steps, err);
    const bool any = count_of(&steps) > 0;
    if (any) *step = step_at(&steps, 0);
    ls_buffer_release(&steps);
    if (status != LS_OK || any) return status;
    return ls_fail(err, LS_NOT_FOUND, "%s has no checkpoint; train a model there first", directory);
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
    if (status == LS_NOT_FOUND) ls_error_set(err, status, "%s is missing", best.text);
    if (status == LS_NOT_FOUND || status == LS_DAMAGED)
        ls_error_append(err,
                        "; it held the best weights, so restore it, name %s to use the latest "
                        "ones, or train for more steps to pick a new best",
                        latest.text);
    return status;
}

ls_status ls_open_model_file(const char *path, ls_tensor_file **out, ls_error *err)
{
    *out = NULL;
    LS_TRY(ls_require_local(path, err));
    LS_TRY(ls_refuse_foreign_model(path, err));
    if (!ls_is_directory(path)) return ls_tensor_file_open(path, true, out, err);
    /* A run that is still training may remove a checkpoint between our listing and opening it. */
    ls_status status = LS_NOT_FOUND;
    for (int attempt = 0; attempt < 20 && status == LS_NOT_FOUND; attempt++) {
        uint64_t newest = 0;
        status = find_newest(path, &newest, err);
        if (status == LS_OK) status = open_served(path, newest, out, err);
    }
    return status;
}

ls_status ls_replace_file(const char *path, const void *bytes, size_t size, ls_error *err)
{
    ls_draft *draft = NULL;
    ls_status status = ls_draft_create(path, &draft, err);
    if (status == LS_OK) status = ls_draft_write_at(draft, 0, bytes, size, err);
    if (status == LS_OK) status = ls_draft_commit(draft, err);
    ls_draft_destroy(draft);
    return status;
}

ls_status ls_model_dir_log_evaluation(const char *directory, const json_t *entry, ls_error *err)
{
    const ls_path path = ls_path_in(directory, "evaluations.jsonl");
    if (!entry) return ls_fail_memory(err);
    FILE *log = fopen(path.text, "ae");
    if (!log) return ls_system_error(err, "write", path.text);
    const bool written = json_dumpf(entry, log, 0) == 0 && fputc('\n', log) != EOF;
    return fclose(log) == 0 && written ? LS_OK : ls_system_error(err, "write", path.text);
}
