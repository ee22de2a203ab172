#include "estimator/session.h"

#include <stdlib.h>

#include "estimator/job.h"
#include "store/checkpoint.h"

static ls_status split_rows(ls_session *session, size_t rows, ls_error *err)
{
    const ls_settings *job = session->spec.settings;
    const double fraction = ls_settings_float(job, "validation");
    session->order = (ls_row_order){{NULL, rows},
                                    (size_t)ls_settings_int(job, "batch_size"),
                                    (uint64_t)ls_settings_int(job, "seed"),
                                    ls_settings_flag(job, "shuffle")};
    if (fraction == 0 || rows < 2) return LS_OK;
    const size_t held_out = ls_min(ls_max((size_t)(fraction * (double)rows + 0.5), 1), rows - 1);
    session->split = malloc(rows * sizeof *session->split);
    if (!session->split) return ls_fail_memory(err);
    ls_split_rows(rows, held_out, session->order.seed, session->split);
    session->order.rows = (ls_rows){session->split, rows - held_out};
    session->validation = &session->training;
    session->validation_rows = (ls_rows){session->split + (rows - held_out), held_out};
    return LS_OK;
}

static ls_status fit(ls_session *session, ls_schema *schema, const ls_data *data, ls_error *err)
{
    ls_spec *spec = &session->spec;
    LS_TRY(ls_schema_infer(data, spec->settings, schema, err));
    LS_TRY(split_rows(session, schema->table.rows, err));
    LS_TRY(ls_spec_fit(spec, schema, session->order.rows, err));
    session->schema = ls_schema_describe(schema);
    if (!session->schema) return ls_fail_memory(err);
    /* A later run that spells out what was inferred is the same job. */
    if (!ls_settings_given(spec->settings, "task"))
        ls_settings_set(spec->settings, "task", ls_json_text(spec->head.description, "task"));
    ls_settings_set(spec->settings, "label", spec->head.label);
    LS_TRY(ls_settings_check(spec->settings, err));
    return ls_dataset_encode(spec, &schema->table, &session->training, err);
}

static ls_status refuse_other_data(const ls_session *session, ls_error *err)
{
    ls_error_prefix(err, "%s holds a run on other data",
                    ls_settings_text(session->spec.settings, "model_dir"));
    ls_error_append(err, "; to train on this data, use a new --model-dir");
    if (err) err->status = LS_CONFLICT;
    return LS_CONFLICT;
}

static ls_status load_training_rows(ls_session *session, const ls_data *data,
                                    const ls_tensor_file *checkpoint, ls_error *err)
{
    if (!checkpoint) {
        ls_schema schema = {0};
        const ls_status status = fit(session, &schema, data, err);
        ls_schema_release(&schema);
        return status;
    }
    LS_TRY(ls_spec_parse(&session->spec, checkpoint->description, err));
    const ls_status status = ls_dataset_load(&session->spec, data, &session->training, err);
    if (status != LS_OK) return status == LS_BAD_DATA ? refuse_other_data(session, err) : status;
    return split_rows(session, session->training.examples.rows, err);
}

/* Leaves the difference in `err`. */
static bool differ(const char *which, const json_t *before, const json_t *now, ls_error *err)
{
    if ((!before && !now) || json_equal(before, now)) return false;
    const json_int_t rows[] = {json_integer_value(json_object_get(before, "rows")),
                               json_integer_value(json_object_get(now, "rows"))};
    const json_t *columns = json_object_get(before, "columns");
    size_t i = 0;
    while (
        i + 1 < json_array_size(columns) &&
        json_equal(json_array_get(columns, i), json_array_get(json_object_get(now, "columns"), i)))
        i++;
    const char *name = ls_json_text(json_array_get(columns, i), "name");
    if (rows[0] != rows[1] || !name)
        ls_error_set(err, LS_CONFLICT, "its %s data had %lld rows, and this has %lld", which,
                     rows[0], rows[1]);
    else
        ls_error_set(err, LS_CONFLICT,
                     "column '%s' of its %s data had other values, or another order", name, which);
    return true;
}

static ls_status take_fingerprints(ls_session *session, const ls_tensor_file *checkpoint,
                                   ls_error *err)
{
    static const char *const sets[] = {"training", "validation"};
    json_t *now =
        json_pack("{so}", sets[0], ls_dataset_fingerprint(&session->spec, &session->training));
    if (session->validation == &session->separate_validation)
        now =
            ls_json_put(now, sets[1], ls_dataset_fingerprint(&session->spec, session->validation));
    session->fingerprints = now;
    if (!now) return ls_fail_memory(err);
    for (size_t i = 0; checkpoint && i < LS_COUNT(sets); i++) {
        const json_t *before = json_object_get(checkpoint->description, "data");
        if (differ(sets[i], json_object_get(before, sets[i]), json_object_get(now, sets[i]), err))
            return refuse_other_data(session, err);
    }
    return LS_OK;
}

static ls_status check_validation_weight(const ls_session *session, ls_error *err)
{
    if (!session->validation || !session->validation->weights) return LS_OK;
    for (size_t i = 0; i < session->validation_rows.count; i++)
        if (session->validation->weights[ls_rows_at(session->validation_rows, i)] > 0) return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "every validation row has weight 0; raise --validation, or give --epochs");
}

static ls_status start_model(ls_session *session, const ls_tensor_file *checkpoint, ls_error *err)
{
    ls_network *network = &session->network;
    LS_TRY(ls_dnn_build(&session->spec, LS_TRAIN, &session->training.examples, network, err));
    if (checkpoint) LS_TRY(ls_checkpoint_check(checkpoint, network->graph, err));
    LS_TRY(ls_weights_create(network->graph, &session->weights, err));
    if (checkpoint)
        LS_TRY(ls_checkpoint_restore(checkpoint, false, session->weights, err));
    else
        ls_weights_initialize(session->weights, session->order.seed, session->strategy.pool);
    const ls_program program = {network->graph, network->outputs, network->output_count,
                                session->weights, .seed = session->order.seed};
    return ls_loop_create(&session->strategy, program, session->training.examples.feeds,
                          &session->order, &session->loop, err);
}

ls_status ls_session_open(const ls_settings *given, const ls_data *data, const ls_data *validation,
                          const ls_tensor_file *checkpoint, ls_session *session, ls_error *err)
{
    *session = (ls_session){0};
    LS_TRY(ls_job_resolve(given, validation != NULL, checkpoint ? checkpoint->description : NULL,
                          &session->spec.settings, err));
    LS_TRY(ls_strategy_start(given, SIZE_MAX, &session->strategy, err));
    LS_TRY(load_training_rows(session, data, checkpoint, err));
    if (validation) {
        LS_TRY(ls_dataset_load(&session->spec, validation, &session->separate_validation, err));
        session->validation = &session->separate_validation;
        session->validation_rows = (ls_rows){NULL, session->validation->examples.rows};
    }
    LS_TRY(check_validation_weight(session, err));
    LS_TRY(take_fingerprints(session, checkpoint, err));
    return start_model(session, checkpoint, err);
}

void ls_session_release(ls_session *session)
{
    ls_loop_destroy(session->loop);
    ls_weights_destroy(session->weights);
    ls_graph_destroy(session->network.graph);
    ls_strategy_release(&session->strategy);
    free(session->split);
    json_decref(session->fingerprints);
    ls_examples_release(&session->separate_validation.examples);
    ls_examples_release(&session->training.examples);
    json_decref(session->schema);
    ls_spec_release(&session->spec);
    *session = (ls_session){0};
}
