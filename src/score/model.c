#include "score/model.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/math/float_mode.h"
#include "data/io/budget.h"
#include "job/resolve/resolve.h"
#include "model/towers.h"
#include "remote/fetch.h"
#include "store/checkpoint.h"
#include "store/file_tables.h"
#include "store/foreign_model.h"
#include "store/model_dir.h"

static bool lacks_model_fn(const ls_model *model)
{
    return !model->spec.custom.build && !model->spec.graph &&
           ls_json_text_is(model->description, "model", "own");
}

ls_status ls_model_require_model_fn(const ls_model *model, ls_error *err)
{
    if (!lacks_model_fn(model)) return LS_OK;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this model was made by a model_fn, and its file holds no graph, as none before "
                   "format 3 does; give the function to ls_model_load_own, and export the model "
                   "from there");
}

/* With neither its model_fn nor its graph, a custom model can still be inspected. */
static ls_status list_variables(ls_model *model, ls_error *err)
{
    const json_t *list = json_object_get(model->description, "variables");
    model->graph = ls_graph_create(false);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *shape = json_object_get(json_array_get(list, i), "shape");
        const bool vector = json_array_size(shape) == 1;
        (void)ls_graph_variable(model->graph, ls_json_text(json_array_get(list, i), "name"),
                                vector ? LS_VARIABLE_VECTOR : LS_VARIABLE_TABLE,
                                vector ? 1 : (size_t)json_integer_value(json_array_get(shape, 0)),
                                (size_t)json_integer_value(json_array_get(shape, !vector)),
                                LS_INITIAL_FILLED, 0);
    }
    return ls_graph_check(model->graph, err);
}

static ls_status make_graph(ls_model *model, const ls_tensor_file *file, ls_error *err)
{
    if (lacks_model_fn(model)) {
        LS_TRY(list_variables(model, err));
    } else {
        ls_network network;
        const ls_status status = ls_network_build(&model->spec, LS_PREDICT, NULL, &network, err);
        model->graph = network.graph;
        if (status != LS_OK) return status;
    }
    return ls_checkpoint_check(file, model->graph, false, err);
}

static ls_status call_damaged(const char *path, ls_status status, ls_error *err)
{
    if (status != LS_INVALID_ARGUMENT && status != LS_DAMAGED && status != LS_CONFLICT)
        return status;
    ls_error_prefix(err, "{file:%s} is damaged", path);
    if (err) err->status = LS_DAMAGED;
    return LS_DAMAGED;
}

static ls_status take_tower(ls_model *model, ls_side side, ls_error *err)
{
    json_t *tower = NULL;
    LS_TRY(ls_describe_tower(model->spec.job, model->description, side, &tower, err));
    json_decref(model->description);
    model->description = tower;
    return LS_OK;
}

static ls_status read_spec(ls_model *model, const ls_settings *settings, const char *path,
                           ls_error *err)
{
    ls_spec *spec = &model->spec;
    const ls_job_inputs inputs = {.settings = settings, .stored = model->description};
    LS_TRY(ls_job_resolve(&inputs, &spec->job, err));
    const ls_job *job = spec->job;
    if (job->run.tower) LS_TRY(take_tower(model, (ls_side)(job->run.tower - 1), err));
    if (!spec->custom.build && ls_json_text_is(model->description, "model", "own"))
        spec->graph = json_incref(json_object_get(model->description, "graph"));
    LS_TRY(call_damaged(path, ls_spec_parse(spec, model->description, err), err));
    LS_TRY(ls_check_towers(spec, err));
    LS_TRY(
        ls_replace_thresholds(&spec->heads, ls_job_stated(job, LS_SETTING(head.thresholds)), err));
    LS_TRY(ls_choose_positive_class(&spec->heads,
                                    ls_job_stated(job, LS_SETTING(head.positive_class)), err));
    return ls_has_given_columns(&job->data) ? LS_OK
                                            : ls_features_match_by_value(&spec->features, err);
}

static ls_status make_weights(ls_model *model, const ls_tensor_file *file, size_t table_room,
                              ls_error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < ls_graph_variable_count(model->graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(model->graph, i);
        if (variable->kind == LS_VARIABLE_TABLE)
            bytes += variable->rows * variable->columns * sizeof(float);
    }
    if (!model->scoring && bytes > table_room)
        LS_TRY(ls_file_tables_open(file, &model->file_tables, err));
    ls_param_store *store = model->scoring
                                ? ls_shard_client_store(model->scoring->cluster_ctx.shard_client)
                                : model->file_tables;
    LS_TRY(ls_weights_create(model->graph, 1, store, &model->weights, err));
    return ls_checkpoint_restore(file, true, model->weights, err);
}

static ls_status make_plan_cache(ls_model *model, ls_error *err)
{
    if (model->scoring || model->file_tables) return LS_OK;
    model->plans = ls_plan_cache_create();
    return model->plans ? LS_OK : ls_fail_memory(err);
}

static ls_status read_model(ls_model *model, const ls_settings *settings,
                            const ls_tensor_file *file, size_t table_room, ls_error *err)
{
    const bool own = model->spec.custom.build != NULL;
    model->description = json_incref(file->description);
    if (ls_json_text_is(file->description, "model", "variables"))
        return ls_refuse(
            err,
            "{file:%s} holds the variables of a custom loop, which only ls_strategy_restore reads",
            file->path);
    if (own && !ls_json_text_is(file->description, "model", "own"))
        return ls_fail(err, LS_CONFLICT,
                       "{file:%s} holds a canned model; load it with ls_model_load", file->path);
    LS_TRY(read_spec(model, settings, file->path, err));
    const ls_status status = make_graph(model, file, err);
    if (status == LS_CONFLICT && own)
        ls_error_prefix(err, "the model_fn is not the one that was trained");
    if (status == LS_UNSUPPORTED && !own) ls_error_prefix(err, "{file:%s}", file->path);
    if (status != LS_OK) return own ? status : call_damaged(file->path, status, err);
    LS_TRY(make_weights(model, file, table_room, err));
    return make_plan_cache(model, err);
}

static ls_status open_scoring_context(ls_model *model, const ls_job *options, ls_error *err)
{
    const ls_placement *placement = &model->placement;
    if (placement->worker_count == 1 && placement->remote_count == 0 &&
        placement->device_request.type == LS_DEVICE_CPU)
        return LS_OK;
    model->scoring = calloc(1, sizeof *model->scoring);
    if (!model->scoring) return ls_fail_memory(err);
    *model->scoring = (ls_scoring_context){.turn = PTHREAD_MUTEX_INITIALIZER, .process = getpid()};
    return ls_cluster_context_open(&model->placement, ls_job_shared_values(options),
                                   "evaluate or predict", false, &model->scoring->cluster_ctx, err);
}

static ls_status note_source(ls_model *model, const char *path, ls_error *err)
{
    char real[PATH_MAX];
    if (ls_is_url(path)) return LS_OK;
    /* Training has pruned it already, and nothing says who could read it. */
    if (!realpath(path, real)) {
        model->access = LS_OWNER_ONLY;
        return LS_OK;
    }
    ls_access_restrict_by_file(&model->access, real);
    model->source = strdup(real);
    return model->source ? LS_OK : ls_fail_memory(err);
}

ls_access ls_model_access(const ls_model *model, const char *destination)
{
    ls_access access = model->access;
    if (model->source) ls_access_restrict_by_parents(&access, model->source, destination);
    return access;
}

/* Where a model comes from: one of the first three. */
typedef struct origin {
    const char *path;
    const ls_atomic_file *memory;
    const ls_tensor_file *file; /* for a task that works alone, */
    size_t table_room;          /* as ls_model_read has it */
} origin;

static ls_status open_and_read(ls_model *model, const ls_settings *settings, const ls_job *options,
                               origin from, ls_error *err)
{
    ls_placement_only_score(&model->placement);
    LS_TRY(open_scoring_context(model, options, err));
    ls_comm *comm = model->scoring ? model->scoring->cluster_ctx.comm : NULL;
    ls_tensor_file *file = NULL;
    ls_status status = !ls_comm_is_leader(comm) ? LS_OK
                       : from.path              ? ls_open_model_file(from.path, &file, err)
                                   : ls_tensor_file_open_memory(from.memory, &file, err);
    if (file && from.path) status = note_source(model, file->path, err);
    if (status == LS_OK) status = ls_tensor_file_share(comm, &file, err);
    if (status == LS_OK)
        status =
            file ? read_model(model, settings, file, ls_memory_budget(&options->data.budget), err)
                 : ls_fail_malformed(err, "the chief");
    ls_tensor_file_close(file);
    return status;
}

static ls_status load(origin from, const ls_settings *settings, ls_custom_model custom,
                      ls_model **out, ls_error *err)
{
    ls_model *model = calloc(1, sizeof *model);
    if (!model) return ls_fail_memory(err);
    model->spec.custom = custom;
    const ls_float_mode callers = ls_float_mode_enter();
    ls_error why = {0};
    const ls_job *options = NULL;
    why.status = ls_job_resolve(&(ls_job_inputs){.settings = settings}, &options, &why);
    if (why.status == LS_OK)
        why.status = ls_placement_resolve(&options->placement, &model->placement, &why);
    /* Only an evaluator scores a model that it has from a file. It works alone, on any device. */
    if (why.status == LS_OK && from.file && ls_is_evaluator(&model->placement)) {
        ls_placement_only_score(&model->placement);
        if (model->placement.device_request.type != LS_DEVICE_CPU)
            why.status = open_scoring_context(model, options, &why);
    }
    if (why.status == LS_OK)
        why.status = from.file ? read_model(model, settings, from.file, from.table_room, &why)
                               : open_and_read(model, settings, options, from, &why);
    ls_job_destroy(options);
    ls_float_mode_leave(&callers);
    if (why.status == LS_OK) {
        *out = model;
        return LS_OK;
    }
    if (model->scoring) ls_cluster_context_close(&model->scoring->cluster_ctx, &why);
    ls_model_destroy(model);
    return ls_error_pass(err, &why);
}

ls_status ls_model_read(const ls_tensor_file *file, size_t table_room, const ls_settings *settings,
                        ls_custom_model custom, ls_model **out, ls_error *err)
{
    *out = NULL;
    return load((origin){.file = file, .table_room = table_room}, settings, custom, out, err);
}

ls_status ls_model_load(const char *path, const ls_settings *settings, ls_model **out,
                        ls_error *err)
{
    if (out) *out = NULL;
    if (!path || !out) return ls_fail_null(err, "an argument");
    return load((origin){.path = path}, settings, (ls_custom_model){0}, out, err);
}

ls_status ls_model_load_own(const char *path, const ls_settings *settings, ls_model_fn *model_fn,
                            void *context, ls_model **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!path || !model_fn || !out) return ls_fail_null(err, "an argument");
    return load((origin){.path = path}, settings, (ls_custom_model){model_fn, context}, out, err);
}

ls_status ls_model_load_memory(const ls_atomic_file *memory, ls_access access,
                               const ls_settings *settings, ls_custom_model custom, ls_model **out,
                               ls_error *err)
{
    LS_TRY(load((origin){.memory = memory}, settings, custom, out, err));
    (*out)->access = access;
    return LS_OK;
}

ls_status ls_model_from_bytes(const void *bytes, size_t size, const ls_settings *settings,
                              ls_model_fn *model_fn, void *context, ls_model **out, ls_error *err)
{
    if (out) *out = NULL;
    if ((!bytes && size > 0) || !out) return ls_fail_null(err, "an argument");
    ls_atomic_file *memory = NULL;
    ls_status status = ls_atomic_file_open_in_memory(LS_IN_MEMORY, &memory, err);
    if (status == LS_OK) status = ls_atomic_file_write_at(memory, 0, bytes, size, err);
    if (status == LS_OK)
        status = ls_model_load_memory(memory, (ls_access){0}, settings,
                                      (ls_custom_model){model_fn, context}, out, err);
    ls_atomic_file_destroy(memory);
    return status;
}

/* So that a tower's export and digest hold nothing of the other. */
static ls_status borrow_own_weights(ls_model *view, ls_error *err)
{
    ls_network network;
    ls_status status = ls_network_build(&view->spec, LS_PREDICT, NULL, &network, err);
    const size_t count = status == LS_OK ? ls_graph_variable_count(network.graph) : 0;
    ls_weights *own = &view->tower_weights;
    *own = (ls_weights){.copies = view->weights->copies, .store = view->weights->store};
    own->variables = LS_NEW(&own->arena, ls_variable_buffer, count);
    if (status == LS_OK && !own->variables) status = ls_fail_memory(err);
    while (status == LS_OK && own->count < count) {
        const ls_variable_buffer *buffer = NULL;
        status = ls_weights_match(view->weights, ls_graph_variable_at(network.graph, own->count),
                                  &buffer, err);
        if (status != LS_OK) break;
        own->variables[own->count++] = *buffer;
        if (ls_dictionary_add(&own->names, ls_text_of(buffer->variable->name)) < 0)
            status = ls_fail_memory(err);
    }
    ls_graph_destroy(network.graph);
    view->weights = own;
    return status;
}

ls_status ls_model_configure(const ls_model *model, const ls_settings *settings, ls_model **out,
                             ls_error *err)
{
    if (out) *out = NULL;
    if (!model || !out) return ls_fail_null(err, "an argument");
    ls_model *view = malloc(sizeof *view);
    if (!view) return ls_fail_memory(err);
    *view = *model;
    view->spec = (ls_spec){.custom = model->spec.custom};
    view->plans = NULL;
    view->tower_weights = (ls_weights){0};
    view->is_view = true;
    json_incref(view->description);
    const ls_float_mode callers = ls_float_mode_enter();
    ls_status status = read_spec(view, settings, "the model", err);
    if (status == LS_OK && view->spec.job->run.tower) status = borrow_own_weights(view, err);
    ls_float_mode_leave(&callers);
    if (status == LS_OK && view->spec.job->placement.threads > 0)
        view->placement.threads = view->spec.job->placement.threads;
    if (status == LS_OK) status = make_plan_cache(view, err);
    if (status == LS_OK)
        *out = view;
    else
        ls_model_destroy(view);
    return status;
}

ls_status ls_model_check_process(const ls_model *model, ls_error *err)
{
    if (!model->scoring || model->scoring->process == getpid()) return LS_OK;
    return ls_fail(err, LS_UNSUPPORTED,
                   "a model on an accelerator or a cluster cannot be used after a fork; start the "
                   "process afresh, and load the model there");
}

static void release_shared(ls_model *model)
{
    if (model->scoring) ls_cluster_context_close(&model->scoring->cluster_ctx, NULL);
    free(model->scoring);
    free(model->source);
    ls_weights_destroy(model->weights);
    ls_file_tables_close(model->file_tables);
    ls_graph_destroy(model->graph);
    ls_placement_release(&model->placement);
}

void ls_model_destroy(ls_model *model)
{
    if (!model) return;
    ls_plan_cache_destroy(model->plans);
    if (!model->is_view && ls_model_check_process(model, NULL) == LS_OK) release_shared(model);
    ls_dictionary_release(&model->tower_weights.names);
    ls_arena_release(&model->tower_weights.arena);
    json_decref(model->description);
    ls_spec_release(&model->spec);
    free(model);
}

bool ls_is_model(const char *path)
{
    if (!path) return false;
    bool is_directory = ls_is_directory(path);
    if (!ls_is_url(path) && ls_refuse_foreign_model(path, NULL) != LS_OK) return true;
    const bool is_named_so = ls_ends_with(ls_public_name_of(path).text, ".safetensors");
    if (is_named_so && !is_directory) return true;
    if (ls_is_url(path) && ls_object_is_prefix(path, &is_directory, NULL) != LS_OK) return false;
    return is_directory ? ls_has_checkpoint(path) : ls_is_tensor_file(path);
}

ls_status ls_model_inspect(const ls_model *model, ls_report **out, ls_error *err)
{
    static const char *const copied[] = {"step", "release", "model", "heads", "settings"};
    if (out) *out = NULL;
    if (!model) return ls_fail_null(err, "the model");
    LS_TRY(ls_model_check_process(model, err));
    ls_digest digest;
    LS_TRY(ls_weights_digest(model->weights, &digest, err));
    /* A custom model may have variables that only training uses. */
    const char *stored = ls_json_text(model->description, "weights_digest");
    json_t *report = json_pack("{ss}", "weights_digest", stored ? stored : digest.hex);
    for (size_t i = 0; i < LS_COUNT(copied); i++) {
        json_t *value = json_object_get(model->description, copied[i]);
        report = ls_json_put(report, copied[i], value ? json_incref(value) : json_null());
    }
    json_t *towers = model->spec.features.description, *columns = json_array();
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++) {
        json_t *list = json_object_get(towers, ls_tower_settings[tower]);
        if (list) report = ls_json_put(report, ls_tower_settings[tower], json_incref(list));
        for (size_t i = 0; i < json_array_size(list); i++)
            columns = ls_json_push(columns, json_incref(json_array_get(list, i)));
    }
    report = ls_json_put(report, "columns", columns);
    return ls_report_give(ls_json_put(report, "variables", ls_weights_describe(model->weights)),
                          out, err);
}

ls_status ls_model_read_variable(const ls_model *model, const char *name, float *values,
                                 size_t count, ls_error *err)
{
    if (!model || !name || !values) return ls_fail_null(err, "an argument");
    const ls_variable_buffer *buffer = ls_weights_find(model->weights, name);
    /* An inferred column's variables have its name in lower case, whatever the header's. */
    for (size_t i = 0; !buffer && i < model->weights->count; i++)
        if (ls_text_alike(ls_text_of(model->weights->variables[i].variable->name),
                          ls_text_of(name)))
            buffer = &model->weights->variables[i];
    if (!buffer) return ls_fail(err, LS_NOT_FOUND, "the model has no variable '%s'", name);
    const ls_variable_spec *variable = buffer->variable;
    if (count != variable->rows * variable->columns)
        return ls_refuse(err, "variable '%s' has %zu values, not %zu", name,
                         variable->rows * variable->columns, count);
    LS_TRY(ls_model_check_process(model, err));
    return ls_variable_buffer_get(buffer, 0, (ls_range){0, variable->rows}, values, err);
}
