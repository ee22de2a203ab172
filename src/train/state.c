#include "train/state.h"

#include "backend/param_store.h"
#include "base/os/clock.h"
#include "distribute/runtime/exec_context.h"
#include "lockstep/version.h"
#include "model/stored_graph.h"
#include "store/checkpoint.h"
#include "train/warm_start/carry_over.h"
#include "train/warm_start/ftrl_state.h"
#include "train/warm_start/warm_start.h"

static ls_status refuse_other_model(const char *directory, const json_t *stored, ls_error *err)
{
    if (ls_takes_new_rows(stored)) {
        ls_error_prefix(err, "this job cannot continue that model");
        ls_error_append(err, "; to take only its weights, use --warm-start");
    } else if (directory) {
        ls_error_prefix(err, "{file:%s} holds another model", directory);
        ls_error_append(err, "; use a new --model-dir or --overwrite");
    }
    if (err) err->status = LS_CONFLICT;
    return LS_CONFLICT;
}

void ls_explain_other_run(ls_error *err)
{
    ls_error_drop_advice(err);
    ls_error_prefix(err, "this worker cannot join the chief's run");
    ls_error_append(err, "; give every worker the same data and options");
}

static ls_status check_kind(const ls_train_state *state, const ls_job_inputs *inputs, ls_error *err)
{
    const json_t *stored = inputs->stored;
    const bool own = state->spec.custom.build != NULL;
    if (!own && ls_task_named(state->spec.job->head.task) == LS_CUSTOM)
        return ls_refuse(err, "--task custom is for a model_fn, in Python or C");
    if (!stored || ls_json_text_is(stored, "model", "own") == own) return LS_OK;
    ls_error_set(err, LS_CONFLICT, "it was trained %s a model_fn", own ? "without" : "with");
    return refuse_other_model(inputs->directory, stored, err);
}

/* A model_fn that cannot predict should fail now, and not when the training is done. */
static ls_status try_scoring(const ls_train_state *state, ls_error *err)
{
    ls_network network;
    ls_status status = ls_network_build(&state->spec, LS_EVALUATE, NULL, &network, err);
    for (size_t i = 0; status == LS_OK && i < ls_graph_variable_count(network.graph); i++) {
        const ls_variable_buffer *buffer = NULL;
        status =
            ls_weights_match(state->weights, ls_graph_variable_at(network.graph, i), &buffer, err);
        if (status != LS_OK)
            ls_error_prefix(
                err, "the model_fn must make the same variables for scoring as for training");
    }
    ls_graph_destroy(network.graph);
    return status;
}

/* Another release may build the same layers of other ops, so only this one's graphs can differ. */
static ls_status keep_graph(const ls_state_request *request, ls_train_state *state, ls_error *err)
{
    ls_error why;
    const ls_status status = ls_stored_graph_make(&state->spec, &state->spec.graph, &why);
    if (status == LS_OUT_OF_MEMORY) return ls_fail_memory(err);
    if (status != LS_OK) state->why_no_graph = why;
    const json_t *stored = request->checkpoint ? request->checkpoint->description : NULL,
                 *before = json_object_get(stored, "graph");
    if (!before || ls_takes_new_rows(stored) || !ls_json_text_is(stored, "release", ls_version()) ||
        json_equal(before, state->spec.graph))
        return LS_OK;
    ls_error_set(err, LS_CONFLICT, "its model_fn built another graph");
    return refuse_other_model(request->directory, stored, err);
}

static ls_status blame_model(const ls_state_request *request, ls_status status, ls_error *err)
{
    return status == LS_CONFLICT
               ? refuse_other_model(request->directory, request->checkpoint->description, err)
               : status;
}

ls_status ls_train_state_new_weights(ls_train_state *state, const ls_cluster_context *cluster_ctx,
                                     ls_error *err)
{
    ls_weights_destroy(state->weights);
    state->weights = NULL;
    return ls_weights_create(state->network.graph, cluster_ctx->placement->copies,
                             ls_shard_client_store(cluster_ctx->shard_client), &state->weights,
                             err);
}

static ls_status make_weights(const ls_state_request *request, const ls_exec_context *exec,
                              ls_train_state *state, ls_error *err)
{
    const ls_tensor_file *checkpoint = request->checkpoint;
    const ls_graph *graph = state->network.graph;
    const ls_features *earlier = &state->rows.earlier;
    const bool is_async = ls_is_async_worker(exec->placement),
               grew = ls_ids_have_changed(&state->spec.features, earlier);
    if (checkpoint && !grew && !is_async)
        LS_TRY(blame_model(request, ls_checkpoint_check(checkpoint, graph, true, err), err));
    LS_TRY(ls_train_state_new_weights(state, request->cluster_ctx, err));
    if (is_async) return LS_OK;
    if (state->spec.custom.build) LS_TRY(try_scoring(state, err));
    if (state->spec.custom.build) LS_TRY(keep_graph(request, state, err));
    if (checkpoint && !grew) return ls_checkpoint_restore(checkpoint, false, state->weights, err);
    LS_TRY(ls_weights_initialize(state->weights, 0, state->rows.order.seed, exec->kernels,
                                 exec->pool, err));
    if (!checkpoint) return LS_OK;
    return blame_model(
        request, ls_carry_over(&state->network, earlier, checkpoint, state->weights, err), err);
}

static const ls_variable_buffer *table_of(const ls_train_state *state, const ls_label_means *means)
{
    return ls_weights_find(state->weights,
                           state->network.tables[means->feature->table]->variable->name);
}

ls_status ls_put_label_means(const ls_train_state *state, bool held, ls_error *err)
{
    for (size_t i = 0; i < state->rows.means.count; i++) {
        const ls_label_means *each = &state->rows.means.list[i];
        const ls_variable_buffer *buffer = table_of(state, each);
        const ls_range rows = ls_variable_buffer_owned_rows(buffer);
        LS_TRY(ls_variable_buffer_put(
            buffer, 0, rows,
            (held ? each->held_table : each->table) + rows.first * each->feature->dimension, err));
    }
    return LS_OK;
}

static ls_status get_label_means(const ls_train_state *state, bool renews, ls_error *err)
{
    const ls_training_rows *rows = &state->rows;
    for (size_t i = 0; i < rows->means.count; i++) {
        const ls_label_means *each = &rows->means.list[i];
        const ls_variable_buffer *buffer = table_of(state, each);
        LS_TRY(ls_variable_buffer_get(buffer, 0, (ls_range){0, buffer->variable->rows}, each->table,
                                      err));
        if (!renews) continue;
        LS_TRY(ls_label_means_forget(&state->spec, &rows->training.examples, each, err));
        if (rows->validation && rows->folds.count == 0)
            LS_TRY(ls_label_means_forget(&state->spec, &rows->validation->examples, each, err));
    }
    return LS_OK;
}

/* Those that go on from an old model's are in the weights, with this run's rows if it resumes. */
static ls_status feed_label_means(const ls_train_state *state, bool resumes, ls_error *err)
{
    const ls_spec *spec = &state->spec;
    const bool goes_on = ls_updates_label_means(spec);
    if (goes_on)
        LS_TRY(get_label_means(
            state, !resumes && ls_json_text_is(spec->retraining, "label_means", "renewed"), err));
    return ls_mean_rows_feed(spec, &state->rows.means, goes_on && resumes,
                             &state->rows.training.examples, state->rows.folds.held, err);
}

ls_status ls_train_state_take_weights(ls_train_state *state, ls_error *err)
{
    if (state->awaits_weights) LS_TRY(feed_label_means(state, true, err));
    state->awaits_weights = false;
    return LS_OK;
}

static ls_status open_with(const ls_state_request *request, const ls_data *data, ls_chunks *chunks,
                           ls_exec_context *exec, ls_train_state *state, ls_error *err)
{
    const ls_job_inputs inputs = {
        .settings = request->settings,
        .imposed = request->imposed,
        .stored = request->checkpoint ? request->checkpoint->description : NULL,
        .directory = request->directory,
        .first_step = request->first_step,
        .warm = request->warm_model ? request->warm_model->description : NULL,
        .use = LS_FOR_TRAINING,
        .streamed = data->input_fn != NULL,
        .validated = request->validation != NULL};
    LS_TRY(ls_job_resolve(&inputs, &state->spec.job, err));
    LS_TRY(check_kind(state, &inputs, err));
    LS_TRY(ls_exec_context_start(exec, SIZE_MAX, err));

    ls_training_rows *rows = &state->rows;
    const double start = ls_now();
    const ls_rows_request wanted = {.cluster_ctx = request->cluster_ctx,
                                    .inputs = &inputs,
                                    .data = data,
                                    .validation = request->validation,
                                    .chunks = chunks};
    LS_TRY(ls_training_rows_open(&state->spec, &wanted, rows, err));
    state->read_seconds = ls_now() - start;

    const ls_job *job = state->spec.job;
    if (ls_takes_new_rows(inputs.stored))
        LS_TRY(ls_replace_thresholds(&state->spec.heads,
                                     ls_job_stated(job, LS_SETTING(head.thresholds)), err));
    ls_network *network = &state->network;
    LS_TRY(ls_network_build(&state->spec, request->has_host_call ? LS_TRAIN_FOR_HOST : LS_TRAIN,
                            &rows->training.examples, network, err));
    LS_TRY(ls_exec_context_agree_on_graph(exec, network->graph, err));
    const bool reads_means = ls_updates_label_means(&state->spec);
    state->awaits_weights = request->without_weights && reads_means;
    if (request->without_weights) return reads_means ? LS_OK : feed_label_means(state, true, err);
    LS_TRY(make_weights(request, exec, state, err));
    ls_features_release(&rows->earlier);
    if (request->warm_model)
        LS_TRY(
            ls_warm_start(network, request->warm_model, state->weights, &state->warm_start, err));
    if (ls_takes_new_rows(inputs.stored) || (inputs.warm && !job->data.compat))
        LS_TRY(ls_ftrl_take_over(job, inputs.stored, state->weights, err));
    /* Workers that share a table must all have read it before any adds to it. */
    if (reads_means) LS_TRY(ls_weights_settle(state->weights, err));
    LS_TRY(feed_label_means(state, inputs.stored && !ls_takes_new_rows(inputs.stored), err));
    if (reads_means) LS_TRY(ls_weights_settle(state->weights, err));
    if (!ls_is_async_worker(exec->placement)) LS_TRY(ls_put_label_means(state, false, err));
    return ls_weights_settle(state->weights, err);
}

ls_status ls_train_state_open(const ls_state_request *request, ls_train_state *state, ls_error *err)
{
    *state = (ls_train_state){.spec.custom = request->custom,
                              .has_host_call = request->has_host_call,
                              .first_step = request->first_step};
    ls_kept_rows unwanted = {0}, *kept = request->kept ? request->kept : &unwanted;
    ls_local_data *local = &state->data;
    *local = kept->data;
    kept->data = (ls_local_data){0};
    if (!local->data)
        LS_TRY(ls_local_data_for_training(request->cluster_ctx, &request->options->data,
                                          request->data, local, err));
    ls_exec_context exec = ls_exec_context_of(request->cluster_ctx);
    const ls_status status = open_with(request, local->data, &kept->chunks, &exec, state, err);
    ls_exec_context_release(&exec);
    if (!local->data->input_fn) {
        kept->data = *local;
        *local = (ls_local_data){0};
    }
    if (kept == &unwanted || kept->chunks.rows == 0) ls_kept_rows_release(kept);
    return status;
}

void ls_train_state_release(ls_train_state *state)
{
    json_decref(state->warm_start);
    ls_weights_destroy(state->weights);
    ls_graph_destroy(state->network.graph);
    ls_training_rows_release(&state->rows);
    ls_local_data_release(&state->data);
    ls_spec_release(&state->spec);
    *state = (ls_train_state){0};
}
