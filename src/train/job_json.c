#include "train/job_json.h"

#include <stdlib.h>

/* The very file that was read, as a directory may later serve another. */
static json_t *add_model(json_t *job, const char *key, const ls_tensor_file *file)
{
    char absolute[PATH_MAX];
    const char *name = realpath(file->path, absolute) ? absolute : file->path;
    json_t *exact = json_string(name);
    return ls_json_put(job, key, exact ? exact : ls_json_printable(name));
}

json_t *ls_job_json_add_start(json_t *values, const char *directory, const ls_job *stated)
{
    const ls_setting *const settings[] = {
        LS_SETTING(start.continue_from), LS_SETTING(start.warm_start),
        LS_SETTING(start.warm_start_variables), LS_SETTING(start.warm_start_renames)};
    json_t *last =
        directory ? json_load_file(ls_path_in(directory, LS_JOB_FILE).text, 0, NULL) : NULL;
    for (size_t i = 0; i < LS_COUNT(settings); i++) {
        json_t *value = stated ? ls_job_stated(stated, settings[i]) : NULL;
        if (!value) value = json_object_get(last, settings[i]->name);
        if (value) values = ls_json_put(values, settings[i]->name, json_incref(value));
    }
    json_decref(last);
    return values;
}

/* Those that have an effect. A run that resumes need not be told again where it began. */
static json_t *list_settings(const ls_spec *spec, const ls_init_source *init, const char *directory)
{
    const ls_job *job = spec->job;
    /* A refit fits the columns again and retraining grows them, which given ones would not allow.
     */
    const json_t *columns =
        ls_will_refit(job) || spec->retraining ? NULL : spec->features.description;
    json_t *values = json_object();
    for (const ls_setting *each = ls_all_settings; each->name; each++) {
        json_t *value = json_object_get(columns, each->name);
        if (!value) value = ls_job_value(job, each);
        if (value && (each->defines_job || each->gives_length) &&
            ls_job_needs(job, each, columns || ls_has_given_columns(&job->data)))
            values = ls_json_put(values, each->name, json_incref(value));
    }
    if (init->warm_model)
        return add_model(ls_job_json_add_start(values, NULL, job), "warm_start", init->warm_model);
    if (init->checkpoint && ls_takes_new_rows(init->checkpoint->description))
        return add_model(values, "continue_from", init->checkpoint);
    return ls_job_json_add_start(values, init->checkpoint ? directory : NULL, NULL);
}

static bool add_text(ls_buffer *text, const char *more)
{
    return more && ls_buffer_append(text, more, strlen(more));
}

static bool add_value(ls_buffer *text, const json_t *value)
{
    char *spelled = ls_job_spell_value(value);
    const bool added = add_text(text, spelled);
    free(spelled);
    return added;
}

/* A line for each column or head. */
static bool add_setting(ls_buffer *text, const char *name, const json_t *value)
{
    if (!add_text(text, "\n  \"") || !add_text(text, name) || !add_text(text, "\": ")) return false;
    if (!json_is_object(json_array_get(value, 0))) return add_value(text, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!add_text(text, i == 0 ? "[\n    " : ",\n    ") ||
            !add_value(text, json_array_get(value, i)))
            return false;
    return add_text(text, "\n  ]");
}

static bool spell_job(json_t *job, ls_buffer *text)
{
    for (void *each = json_object_iter(job); each; each = json_object_iter_next(job, each))
        if (!add_text(text, text->size == 0 ? "{" : ",") ||
            !add_setting(text, json_object_iter_key(each), json_object_iter_value(each)))
            return false;
    return job && add_text(text, "\n}\n");
}

/* People leave out the settings that they do not change. */
static bool is_resolved(const char *path)
{
    static const char *const always[] = {"model", "batch_size", "seed", "shuffle", "best_metric"};
    json_t *job = json_load_file(path, 0, NULL);
    bool whole = true;
    for (size_t i = 0; i < LS_COUNT(always); i++)
        whole &= json_object_get(job, always[i]) != NULL;
    json_decref(job);
    return whole;
}

ls_status ls_job_json_remove(const ls_model_dir *directory, ls_error *err)
{
    const ls_path path = ls_path_in(directory->path, LS_JOB_FILE);
    if (!ls_is_plain_file(path.text)) return LS_OK;
    if (ls_is_vacant(path.text) || ls_has_checkpoint(directory->path) || is_resolved(path.text))
        return ls_model_dir_remove(directory, LS_JOB_FILE, err);
    return ls_fail(
        err, LS_CONFLICT,
        "training would overwrite {file:%s}, which lockstep did not write; rename it, or use "
        "another --model-dir",
        ls_path_in(directory->name, LS_JOB_FILE).text);
}

ls_status ls_job_json_save(const ls_model_dir *directory, const ls_spec *spec,
                           const ls_init_source *init, ls_error *err)
{
    json_t *job = list_settings(spec, init, directory->path);
    ls_buffer text = {0};
    const ls_status status = spell_job(job, &text) ? ls_model_dir_write(directory, LS_JOB_FILE,
                                                                        text.data, text.size, err)
                                                   : ls_fail_memory(err);
    json_decref(job);
    ls_buffer_release(&text);
    return status;
}
