#include "lockstep/import.h"

#include <dirent.h>
#include <stdio.h>

#include "base/math/float_mode.h"
#include "base/os/file.h"
#include "base/text/url.h"
#include "data/columns/declared.h"
#include "import/graph.h"
#include "import/tensorflow/model.h"
#include "job/resolve/resolve.h"
#include "model/network.h"
#include "model/source_files.h"
#include "store/checkpoint.h"
#include "train/job_json.h"

typedef struct import {
    const ls_settings *settings;
    const ls_job *options; /* those alone */
    ls_tf_model source;
    ls_spec spec;
    ls_network network;
    ls_weights *weights;
    json_t *description;
    ls_access access;
    ls_model_dir directory;
} import;

static void offer(import *in, const char *name, json_t *value)
{
    if (ls_tf_setting(&in->source, in->options, name))
        json_decref(value);
    else
        ls_tf_impose(&in->source, name, value);
}

static void infer_layers(import *in)
{
    const ls_tf_model *source = &in->source;
    if (ls_tf_value(source, "dnn/hiddenlayer_0/batchnorm_0/gamma"))
        offer(in, "batch_norm", json_true());
    json_t *units = json_array();
    while (units) {
        char name[64];
        (void)snprintf(name, sizeof name, "dnn/hiddenlayer_%zu/bias", json_array_size(units));
        const ls_bundle_tensor *bias = ls_tf_value(source, name);
        if (!bias) break;
        units = ls_json_push(units, ls_json_count(bias->columns));
    }
    offer(in, "hidden_units", units);
}

/* A checkpoint has the count of logits, and nothing else of the head. */
static ls_status infer_head(import *in, ls_error *err)
{
    ls_tf_model *source = &in->source;
    const ls_job *job = in->options;
    if (job->heads) return LS_OK;
    if (!job->head.label)
        ls_tf_note(source, "the job names no label, so evaluating and training on will look for a "
                           "column named 'label'");
    offer(in, "label", json_string("label"));
    if (job->head.n_classes || ls_tf_setting(source, job, "label_vocabulary") ||
        job->head.label_dimension)
        return LS_OK;
    const ls_bundle_tensor *bias = ls_tf_value(source, "dnn/logits/bias");
    if (!bias) bias = ls_tf_value(source, "linear/linear_model/bias_weights");
    const int64_t logits = (int64_t)bias->columns;
    const ls_task_kind task = ls_task_named(json_string_value(ls_tf_setting(source, job, "task")));
    if (task == LS_TASK_COUNT && logits == 2)
        return ls_refuse(err,
                         "{file:%s} has two logits, as no classifier has; say what they are with "
                         "--task or --heads",
                         source->bundle.prefix);
    if (task == LS_TASK_COUNT)
        ls_tf_note(source,
                   "the model is taken for a classifier of the classes 0 to %lld; if it is "
                   "not, import with --task or --label-vocabulary",
                   logits == 1 ? 1 : (long long)logits - 1);
    if (task == LS_TASK_COUNT || task == LS_MULTICLASS || task == LS_MULTILABEL)
        offer(in, "n_classes", json_integer(logits == 1 ? 2 : logits));
    if ((task == LS_REGRESSION || task == LS_POISSON) && logits > 1)
        offer(in, "label_dimension", json_integer(logits));
    return LS_OK;
}

/* The job that follows from the settings and from what the model has shown so far. Its towers say
 * which optimizers to look for, and its weights show the rates that were not stored. */
static ls_status resolve(import *in, ls_error *err)
{
    const ls_tf_model *source = &in->source;
    if (!source->imposed) return ls_fail_memory(err);
    const ls_job_inputs inputs = {
        .settings = in->settings,
        .imposed = source->imposed,
        .imported_optimizers = {source->optimizers[0].settings, source->optimizers[1].settings},
        .use = LS_FOR_TRAINING};
    ls_job_destroy(in->spec.job);
    return ls_job_resolve(&inputs, &in->spec.job, err);
}

static ls_status infer_job(import *in, ls_error *err)
{
    ls_tf_model *source = &in->source;
    const ls_job *job = in->options;
    source->imposed = json_object();
    if (ls_task_named(job->head.task) == LS_CUSTOM)
        return ls_refuse(err, "--task custom is not a canned estimator's");
    LS_TRY(ls_import_from_graph(source, job, err));
    if (!source->imposed) return ls_fail_memory(err);
    const bool deep = ls_tf_setting(source, job, "dnn_columns"),
               wide = ls_tf_setting(source, job, "linear_columns");
    if (!deep && !wide)
        return ls_refuse(err,
                         "a checkpoint does not hold its feature columns, and no graph beside it "
                         "shows them; give dnn_columns, linear_columns or both, in a job file");
    offer(in, "compat", json_string("tensorflow"));
    if (!source->v2) offer(in, "loss_reduction", json_string("sum"));
    if (deep) infer_layers(in);
    LS_TRY(infer_head(in, err));
    LS_TRY(resolve(in, err));
    LS_TRY(ls_tf_choose_optimizers(source, in->spec.job, err));
    LS_TRY(resolve(in, err));
    return ls_job_check(in->spec.job, err);
}

/* A wrong guess would fit every shape, and silently look up the wrong weights. */
static ls_status check_crosses(const ls_spec *spec, ls_error *err)
{
    for (size_t i = 0; i < spec->features.transform_count; i++) {
        const ls_transform *cross = &spec->features.transforms[i];
        for (size_t key = 0; key < cross->child_count; key++) {
            const ls_transform *part = &cross->children[key];
            if (part->type == LS_RAW_COLUMN && !part->integers &&
                ls_declared_for(&spec->job->data, part->key).type == LS_UNDECLARED)
                return ls_refuse(err,
                                 "'%s' is a key of the cross '%s', and text and integers hash "
                                 "differently; say under inputs whether it is string or int64",
                                 part->key, cross->name);
        }
    }
    return LS_OK;
}

static bool combines_several(const ls_features *features)
{
    for (size_t i = features->deep_count; i < features->count; i++) {
        const ls_feature *feature = &features->list[i];
        const ls_transform *transform = feature->transform;
        if (feature->type == LS_NUMERIC_COLUMN || feature->type > LS_WEIGHTED_COLUMN) continue;
        bool several = feature->weights || transform->list.separator || transform->width > 1;
        for (size_t key = 0; key < transform->child_count; key++)
            several |= transform->children[key].list.separator != NULL;
        if (several) return true;
    }
    return false;
}

/* Any choice of these would fit every shape. A graph has given them by now. */
static ls_status require_unseen(const import *in, ls_error *err)
{
    const ls_job *job = in->spec.job;
    const bool activation = in->spec.features.deep_count > 0 &&
                            !ls_job_stated(job, LS_SETTING(model.activation)) &&
                            ls_report_count(job->model.hidden_units) > 0,
               combiner = !ls_job_stated(job, LS_SETTING(model.sparse_combiner)) &&
                          combines_several(&in->spec.features);
    if (!activation && !combiner) return LS_OK;
    ls_error_set(err, LS_INVALID_ARGUMENT,
                 "{file:%s} does not show how the model computes, and no graph.pbtxt or .meta file "
                 "beside it does; give ",
                 in->source.bundle.prefix);
    if (activation)
        ls_error_append(err, "--activation (relu, unless the estimator had an activation_fn)%s",
                        combiner ? " and " : "");
    if (combiner)
        ls_error_append(err, "--sparse-combiner (sum, unless the estimator had a sparse_combiner)");
    return LS_INVALID_ARGUMENT;
}

static ls_status read_model(import *in, const char *path, ls_error *err)
{
    LS_TRY(ls_tf_model_open(path, &in->source, err));
    LS_TRY(infer_job(in, err));
    LS_TRY(ls_spec_fit(&in->spec, NULL, NULL, NULL, err));
    if (!in->source.described) LS_TRY(check_crosses(&in->spec, err));
    LS_TRY(ls_network_build(&in->spec, LS_TRAIN, NULL, &in->network, err));
    LS_TRY(ls_tf_read_weights(&in->source, in->network.graph, &in->weights, err));
    LS_TRY(require_unseen(in, err));
    LS_TRY(ls_tf_recover_rates(&in->source, in->weights, in->spec.job, err));
    LS_TRY(resolve(in, err));
    LS_TRY(ls_tf_convert_state(&in->source, in->weights, in->spec.job, err));
    in->description = ls_json_put(ls_spec_describe(&in->spec), "imported", json_true());
    in->description = ls_json_put(in->description, "step", ls_json_count(in->source.step));
    return in->description ? LS_OK : ls_fail_memory(err);
}

static ls_status require_empty(const char *directory, ls_error *err)
{
    if (ls_is_in_bucket(directory) && ls_has_checkpoint(directory))
        return ls_fail(err, LS_CONFLICT, "{file:%s} holds a model; import into a new directory",
                       directory);
    if (!ls_is_directory(directory)) return LS_OK;
    DIR *listing = opendir(directory);
    if (!listing) return ls_system_error(err, "list", directory);
    bool empty = true;
    for (const struct dirent *entry = NULL; empty && (entry = readdir(listing));)
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
                strcmp(entry->d_name, "lost+found") == 0;
    (void)closedir(listing);
    if (empty) return LS_OK;
    return ls_fail(err, LS_CONFLICT, "{file:%s} is not empty; import into a new directory",
                   directory);
}

/* By the checkpoint's index and data, and by any graph, which holds vocabularies. */
static ls_status restrict_by_source(ls_access *access, const char *prefix, const char *destination,
                                    ls_error *err)
{
    const char *slash = strrchr(prefix, '/'), *name = slash ? slash + 1 : prefix;
    ls_path parent;
    (void)snprintf(parent.text, sizeof parent.text, "%.*s.", (int)(name - prefix), prefix);
    DIR *listing = opendir(parent.text);
    if (!listing) return ls_system_error(err, "list", parent.text);
    for (const struct dirent *entry = NULL; (entry = readdir(listing));)
        if (strncmp(entry->d_name, name, strlen(name)) == 0)
            ls_access_restrict(access, ls_path_in(parent.text, entry->d_name).text, destination);
    (void)closedir(listing);
    return LS_OK;
}

static ls_status write_model(import *in, ls_error *err)
{
    const char *directory = in->spec.job->saving.model_dir;
    const json_t *read = in->source.other_files;
    for (size_t i = 0; i < json_array_size(read); i++)
        ls_access_restrict(&in->access, json_string_value(json_array_get(read, i)), directory);
    if (in->source.graph.path) ls_access_restrict(&in->access, in->source.graph.path, directory);
    LS_TRY(restrict_by_source(&in->access, in->source.bundle.prefix, directory, err));
    LS_TRY(ls_model_dir_open(directory, in->access, &in->directory, err));
    LS_TRY(require_empty(in->directory.path, err));
    const ls_status status =
        ls_model_dir_save(&in->directory, in->source.step, in->description, in->weights, err);
    if (status == LS_DIVERGED) ls_error_prefix(err, "{file:%s}", in->source.bundle.prefix);
    LS_TRY(status);
    LS_TRY(ls_job_json_save(&in->directory, &in->spec, &(ls_init_source){0}, err));
    return ls_model_dir_publish(&in->directory, err);
}

static ls_status describe(const import *in, json_t **out, ls_error *err)
{
    static const char *const copied[] = {"step", "model", "heads", "settings"};
    ls_digest digest;
    LS_TRY(ls_weights_digest(in->weights, &digest, err));
    *out = json_pack("{so ss ss sO}", "checkpoint", ls_json_printable(in->source.bundle.prefix),
                     "api", in->source.v2 ? "v2" : "v1", "weights_digest", digest.hex, "notes",
                     in->source.notes);
    *out =
        ls_json_put(*out, "graph",
                    in->source.described ? ls_json_printable(in->source.graph.path) : json_null());
    for (size_t i = 0; i < LS_COUNT(copied); i++)
        *out =
            ls_json_put(*out, copied[i], json_incref(json_object_get(in->description, copied[i])));
    *out = ls_json_put(*out, "variables", ls_weights_describe(in->weights));
    return *out ? LS_OK : ls_fail_memory(err);
}

static ls_status run(import *in, const char *path, json_t **report, ls_error *err)
{
    LS_TRY(ls_job_resolve(&(ls_job_inputs){.settings = in->settings}, &in->options, err));
    const char *directory = in->options->saving.model_dir;
    if (!directory) return ls_refuse(err, "say where the model goes with --model-dir DIR");
    LS_TRY(require_empty(directory, err));
    ls_access_restrict_by_job(&in->access, in->settings, directory);
    LS_TRY(read_model(in, path, err));
    LS_TRY(describe(in, report, err));
    return write_model(in, err);
}

ls_status ls_import(const char *path, const ls_settings *settings, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!path) return ls_fail_null(err, "the path");
    struct import in = {.settings = settings};
    json_t *report = NULL;
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status = run(&in, path, &report, err);
    ls_float_mode_leave(&callers);
    ls_model_dir_close(&in.directory);
    json_decref(in.description);
    ls_weights_destroy(in.weights);
    ls_graph_destroy(in.network.graph);
    ls_spec_release(&in.spec);
    ls_job_destroy(in.options);
    ls_tf_model_release(&in.source);
    if (status == LS_OK) return ls_report_give(report, out, err);
    json_decref(report);
    return status;
}
