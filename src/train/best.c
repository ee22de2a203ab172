#include "train/best.h"

#include <fcntl.h>
#include <stdlib.h>

#include "export/export.h"
#include "score/model.h"

#define MODEL_NAME "export/best.safetensors"
#define RECORD_NAME "export/best.json"

typedef struct criterion {
    const char *name;
    int sign; /* 1 if less is better, -1 if more is, and 0 for a figure that ranks nothing */
    bool by_query;
} criterion;

static criterion criterion_of(const char *metric)
{
    static const criterion known[] = {{"loss", 1},
                                      {"rmse", 1},
                                      {"mae", 1},
                                      {"pinball_loss", 1},
                                      {"accuracy", -1},
                                      {"auc", -1},
                                      {"auc_precision_recall", -1},
                                      {"precision", -1},
                                      {"recall", -1},
                                      {"recall_at_100", -1},
                                      {"group_auc", -1, true},
                                      {"ndcg_at_10", -1, true},
                                      {"recall_at_10", -1, true}};
    /* A threshold or a head may follow a slash. */
    const size_t length = strcspn(metric, "/");
    for (size_t i = 0; i < LS_COUNT(known); i++)
        if (strlen(known[i].name) == length && strncmp(metric, known[i].name, length) == 0)
            return known[i];
    return (criterion){0};
}

double ls_best_score(const ls_job *job, const json_t *metrics)
{
    const char *metric = job->validation.best_metric;
    const int sign = criterion_of(metric).sign;
    return sign == 0 ? (double)NAN : sign * ls_report_number(ls_report_view(metrics), metric);
}

static ls_status check_queries(const ls_job *job, const json_t *metrics, const char *rows,
                               ls_error *err)
{
    const char *metric = job->validation.best_metric;
    if (!job->data.query) return ls_refuse(err, "--best-metric %s needs --query COLUMN", metric);
    json_t *key = json_sprintf("ranked_queries%s", metric + strcspn(metric, "/"));
    if (!key) return ls_fail_memory(err);
    const double ranked = ls_report_number(ls_report_view(metrics), json_string_value(key));
    json_decref(key);
    if (ranked != 0) return LS_OK;
    return ls_fail(
        err, LS_BAD_DATA,
        "no value of '{column:%s}' has %s rows with different labels, so %s cannot choose "
        "the best weights; check --query, or give --best-metric loss",
        job->data.query, rows, metric);
}

ls_status ls_best_check(const ls_job *job, json_t *metrics, const char *rows, ls_error *err)
{
    const char *metric = job->validation.best_metric, *joint = "";
    const bool retrieves = ls_task_named(job->head.task) == LS_RETRIEVAL;
    if (criterion_of(metric).by_query && !retrieves) LS_TRY(check_queries(job, metrics, rows, err));
    if (!isnan(ls_best_score(job, metrics))) return LS_OK;
    if (criterion_of(metric).sign != 0 && json_object_get(metrics, metric))
        return ls_fail(err, LS_BAD_DATA,
                       "--best-metric %s is undefined on the %s rows; do they hold only one class?",
                       metric, rows);
    ls_error_set(err, LS_INVALID_ARGUMENT, "--best-metric cannot be '%s'; this model has ", metric);
    for (void *each = json_object_iter(metrics); each;
         each = json_object_iter_next(metrics, each)) {
        if (criterion_of(json_object_iter_key(each)).sign == 0) continue;
        ls_error_append(err, "%s%s", joint, json_object_iter_key(each));
        joint = ", ";
    }
    return LS_INVALID_ARGUMENT;
}

static ls_path path_of(const ls_best_export *best, const char *name)
{
    return ls_path_in(best->directory->path, name);
}

static bool is_record(const char *path)
{
    json_t *record = json_load_file(path, 0, NULL);
    const bool ours = json_object_get(record, "step") && json_object_get(record, "metrics");
    json_decref(record);
    return ours;
}

ls_status ls_best_export_remove(const ls_model_dir *directory, ls_error *err)
{
    if (ls_is_tensor_file(ls_path_in(directory->path, MODEL_NAME).text))
        LS_TRY(ls_model_dir_remove(directory, MODEL_NAME, err));
    if (!is_record(ls_path_in(directory->path, RECORD_NAME).text)) return LS_OK;
    return ls_model_dir_remove(directory, RECORD_NAME, err);
}

/* Where no run has saved yet, files of these names may be anyone's. */
static ls_status check_names(const ls_best_export *best, ls_error *err)
{
    LS_TRY(ls_export_check_replaceable(path_of(best, MODEL_NAME).text, false, err));
    const ls_path record = path_of(best, RECORD_NAME);
    if (ls_is_vacant(record.text) || is_record(record.text)) return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "--export-best would overwrite {file:%s}; move it, or use another --model-dir",
                   record.text);
}

ls_status ls_best_export_open(ls_best_export *best, const ls_model_dir *directory,
                              const ls_job *job, bool resumes, json_t *rows, ls_error *err)
{
    *best = (ls_best_export){
        .job = job, .directory = directory, .rows = json_incref(rows), .inherited = !resumes};
    if (!resumes) return check_names(best, err);
    ls_tensor_file *file = NULL;
    const ls_status status = ls_tensor_file_open(path_of(best, MODEL_NAME).text, true, &file, err);
    if (status != LS_OK) return status == LS_NOT_FOUND || status == LS_DAMAGED ? LS_OK : status;
    json_t *newest = json_load_file(path_of(best, RECORD_NAME).text, 0, NULL);
    json_t *const records[] = {newest, json_object_get(newest, "previous")};
    const json_t *old_rows = json_object_get(newest, "eval_data");
    const bool compare = !rows || !old_rows || json_equal(rows, old_rows);
    for (size_t i = 0; compare && i < LS_COUNT(records) && !best->record; i++)
        if (json_equal(json_object_get(records[i], "step"),
                       json_object_get(file->description, "step")))
            best->record = json_incref(records[i]);
    (void)json_object_del(best->record, "previous");
    (void)json_object_del(best->record, "eval_data");
    json_decref(newest);
    ls_tensor_file_close(file);
    return LS_OK;
}

void ls_best_export_release(ls_best_export *best)
{
    json_decref(best->record);
    json_decref(best->rows);
    *best = (ls_best_export){0};
}

static bool improves(const ls_best_export *best, const json_t *metrics)
{
    if (!best->job) return false;
    const double score = ls_best_score(best->job, metrics);
    return !isnan(score) &&
           !(ls_best_score(best->job, json_object_get(best->record, "metrics")) <= score);
}

/* The record goes first and keeps the previous one, so whichever model a crash leaves is in it. */
static ls_status begin_export(ls_best_export *best, uint64_t step, json_t *metrics,
                              ls_atomic_file **out, ls_error *err)
{
    /* Those of another job must not pass their permissions on. */
    if (best->inherited) LS_TRY(ls_best_export_remove(best->directory, err));
    best->inherited = false;
    json_t *record = json_pack("{sI sO sO* sO*}", "step", (json_int_t)step, "metrics", metrics,
                               "previous", best->record, "eval_data", best->rows);
    char *text = record ? json_dumps(record, JSON_INDENT(2)) : NULL;
    const ls_status status =
        text ? ls_model_dir_write(best->directory, RECORD_NAME, text, strlen(text), err)
             : ls_fail_memory(err);
    free(text);
    json_decref(record);
    return status == LS_OK ? ls_model_dir_new_file(best->directory, MODEL_NAME, out, err) : status;
}

static ls_status conclude(ls_best_export *best, ls_status status, uint64_t step, json_t *metrics,
                          ls_error *err)
{
    if (status != LS_OK) {
        ls_error_prefix(err, "--export-best");
        return status;
    }
    json_t *record = json_pack("{sI sO}", "step", (json_int_t)step, "metrics", metrics);
    if (!record) return ls_fail_memory(err);
    json_decref(best->record);
    best->record = record;
    return LS_OK;
}

ls_status ls_best_export_weights(ls_best_export *best, ls_scorer model, uint64_t step,
                                 json_t *metrics, ls_error *err)
{
    if (!improves(best, metrics)) return LS_OK;
    ls_status status = ls_exec_context_fetch_all(model.exec, model.weights, err);
    ls_atomic_file *atomic_file = NULL;
    if (status == LS_OK) status = begin_export(best, step, metrics, &atomic_file, err);
    if (status == LS_OK)
        status = ls_export_safetensors(model.spec, model.weights, step, atomic_file, err);
    ls_atomic_file_destroy(atomic_file);
    return conclude(best, status, step, metrics, err);
}

ls_status ls_best_export_file(ls_best_export *best, const ls_settings *settings, int descriptor,
                              uint64_t step, json_t *metrics, ls_error *err)
{
    if (!improves(best, metrics)) return LS_OK;
    ls_tensor_file *file = NULL;
    ls_model *model = NULL;
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    ls_status status = copy < 0 ? ls_system_error(err, "read", "a checkpoint")
                                : ls_tensor_file_adopt(copy, "a checkpoint", true, &file, err);
    if (status == LS_OK)
        status = ls_model_read(file, 0, settings, (ls_custom_model){0}, &model, err);
    ls_atomic_file *atomic_file = NULL;
    if (status == LS_OK) status = begin_export(best, step, metrics, &atomic_file, err);
    if (status == LS_OK) status = ls_export_loaded(model, atomic_file, err);
    ls_atomic_file_destroy(atomic_file);
    ls_model_destroy(model);
    ls_tensor_file_close(file);
    return conclude(best, status, step, metrics, err);
}
