#include "train/init_source.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "comm/collective/small_collectives.h"
#include "lockstep/model.h"
#include "remote/files.h"
#include "store/checkpoint.h"

static const char *const warm_start_details[] = {"warm_start_variables", "warm_start_renames"};

static ls_status open_model(const ls_job *given, const char *setting, ls_tensor_file **out,
                            ls_error *err)
{
    const ls_status status = ls_open_model_file(ls_json_text(given->stated, setting), out, err);
    if (status != LS_OK) ls_error_prefix(err, "--%s", setting);
    return status;
}

static ls_status open_continued(const ls_job *given, ls_tensor_file **out, ls_error *err)
{
    LS_TRY(open_model(given, "continue_from", out, err));
    json_t *description = (*out)->description;
    if (ls_is_export(description) || ls_json_text_is(description, "model", "variables"))
        return ls_fail(
            err, LS_CONFLICT,
            "--continue-from: {file:%s} holds weights, and no run to continue; name a model "
            "directory or a checkpoint, or use --warm-start",
            (*out)->path);
    (void)json_object_del(description, "data");
    return LS_OK;
}

/* "continue_from", "warm_start", or NULL if neither was given. */
static const char *setting_of(const ls_job *given)
{
    if (given->start.continue_from) return "continue_from";
    return given->start.warm_start ? "warm_start" : NULL;
}

/* Whether `path` is the file, or its directory. */
static bool lies_in(const char *real_file, const char *path)
{
    char real[PATH_MAX];
    if (!real_file || !ls_resolve_place(path, real)) return false;
    size_t length = strlen(real);
    length -= real[length - 1] == '/';
    return strncmp(real_file, real, length) == 0 &&
           (real_file[length] == '\0' || real_file + length == strrchr(real_file, '/'));
}

/* By its content. A model that has gone is known only by the path in the resolved job. */
static ls_status is_same_model(const char *path, const char *checksum, const char *old_path,
                               bool *same, ls_error *err)
{
    ls_tensor_file *file = NULL;
    if (checksum && ls_open_model_file(path, &file, NULL) == LS_OUT_OF_MEMORY)
        return ls_fail_memory(err);
    *same = file ? strncmp(checksum, file->stamp.checksum, LS_CHECKSUM_DIGITS) == 0
                 : lies_in(old_path, path);
    ls_tensor_file_close(file);
    return LS_OK;
}

/* A run that resumes need not be told where it began, but must not be told otherwise. */
static ls_status check_same_start(const ls_job *given, const ls_model_dir *directory,
                                  const json_t *record, ls_error *err)
{
    const char *setting = setting_of(given);
    if (!setting) return LS_OK;
    json_t *job = json_load_file(ls_path_in(directory->path, LS_JOB_FILE).text, 0, NULL);
    const json_t *began = record ? record : job;
    const bool had_one = json_object_get(began, setting) != NULL;
    bool same = false;
    const ls_status status =
        is_same_model(ls_json_text(given->stated, setting), ls_json_text(record, setting),
                      ls_json_text(job, setting), &same, err);
    for (size_t i = 0; same && i < LS_COUNT(warm_start_details); i++) {
        const json_t *before = json_object_get(began, warm_start_details[i]),
                     *now = json_object_get(given->stated, warm_start_details[i]);
        same = before == now || json_equal(before, now);
        if (!same) setting = warm_start_details[i];
    }
    json_decref(job);
    if (status != LS_OK || same) return status;
    return ls_fail(
        err, LS_CONFLICT,
        "{file:%s} holds a model that %s --%s; leave that out to resume it, or use a new "
        "--model-dir or --overwrite",
        directory->name, had_one ? "started with another" : "did not start with", setting);
}

static ls_status note_start(const ls_job *given, const char *setting, const ls_tensor_file *file,
                            ls_init_source *init, ls_error *err)
{
    init->record = json_pack("{ss#}", setting, file->stamp.checksum, LS_CHECKSUM_DIGITS);
    for (size_t i = 0; i < LS_COUNT(warm_start_details); i++) {
        json_t *value = json_object_get(given->stated, warm_start_details[i]);
        if (value)
            init->record = ls_json_put(init->record, warm_start_details[i], json_incref(value));
    }
    return init->record ? LS_OK : ls_fail_memory(err);
}

static ls_status start_elsewhere(const ls_job *given, const char *directory, ls_init_source *init,
                                 ls_error *err)
{
    const char *setting = setting_of(given);
    if (!setting) return LS_OK;
    const bool continues = given->start.continue_from;
    LS_TRY(continues ? open_continued(given, &init->checkpoint, err)
                     : open_model(given, setting, &init->warm_model, err));
    const ls_tensor_file *file = continues ? init->checkpoint : init->warm_model;
    char real[PATH_MAX];
    if (directory && ls_resolve_place(file->path, real) && ls_belongs_to_model(real) &&
        (lies_in(real, directory) || lies_in(real, ls_path_in(directory, "export").text)))
        return ls_fail(
            err, LS_CONFLICT,
            "--overwrite would remove {file:%s}, which --%s names; use a new --model-dir",
            file->path, setting);
    return note_start(given, setting, file, init, err);
}

static ls_status find(const ls_job *given, const ls_model_dir *directory, ls_warner *warn,
                      void *context, ls_init_source *init, ls_error *err)
{
    if (directory->path && !given->start.overwrite)
        LS_TRY(ls_model_dir_resume(directory, warn, context, &init->checkpoint, err));
    init->elsewhere = !init->checkpoint;
    if (init->elsewhere) return start_elsewhere(given, directory->name, init, err);
    init->record = json_incref(json_object_get(init->checkpoint->description, "origin"));
    return check_same_start(given, directory, init->record, err);
}

ls_status ls_init_source_open(const ls_job *given, const ls_model_dir *directory, ls_comm *comm,
                              ls_warner *warn, void *context, ls_init_source *init, ls_error *err)
{
    if (ls_comm_is_leader(comm)) LS_TRY(find(given, directory, warn, context, init, err));
    LS_TRY(ls_tensor_file_share(comm, &init->checkpoint, err));
    return ls_tensor_file_share(comm, &init->warm_model, err);
}

void ls_init_source_release(ls_init_source *init)
{
    ls_tensor_file_close(init->checkpoint);
    ls_tensor_file_close(init->warm_model);
    json_decref(init->record);
    *init = (ls_init_source){0};
}
