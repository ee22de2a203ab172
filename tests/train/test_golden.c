/* Five steps of TensorFlow's DNNClassifier, and its evaluation. */
#include <stdio.h>
#include <stdlib.h>

#include "backend/cpu/plan.h"
#include "score/score.h"
#include "train/session.h"

#include "support/rig.h"

static const double tolerance = 1e-5;

static ls_data *data_of(const json_t *batches)
{
    static const char *const names[] = {"x", "age", "item", "w", "label2", "label3"};
    ls_data *data = ls_data_create();
    size_t rows = 0;
    for (size_t i = 0; i < LS_COUNT(names); i++) {
        json_t *column = json_array();
        for (size_t batch = 0; batch < json_array_size(batches); batch++)
            REQUIRE(json_array_extend(
                        column, json_object_get(json_array_get(batches, batch), names[i])) == 0);
        size_t count = 0;
        const float *values = flatten(column, &count);
        rows = json_array_size(column);
        ls_data_add_floats(data, names[i], values, rows, count / rows);
        json_decref(column);
    }
    return data;
}

static ls_settings *settings_for(const json_t *golden, const json_t *test)
{
    ls_settings *settings =
        SETTINGS("compat=tensorflow", "batch_size=8", "shuffle=false", "steps=5");
    set_json(settings, "dnn_columns", json_object_get(golden, "columns"));
    set_json(settings, "hidden_units", json_object_get(test, "hidden_units"));
    set_json(settings, "batch_norm", json_object_get(test, "batch_norm"));
    set_json(settings, "label", json_object_get(test, "label"));
    if (!ls_json_text_is(test, "name", "default_optimizer"))
        set_json(settings, "learning_rate", json_object_get(test, "learning_rate"));
    if (ls_json_text(test, "weight_column"))
        ls_settings_set(settings, "weight", ls_json_text(test, "weight_column"));
    return settings;
}

static void expect_values(const float *got, const json_t *wanted, size_t count)
{
    size_t wanted_count = 0;
    const float *values = flatten(wanted, &wanted_count);
    assert_int_equal(count, wanted_count);
    for (size_t i = 0; i < count; i++)
        CLOSE(got[i], values[i], tolerance);
}

static void expect_weights(const ls_weights *weights, const json_t *wanted)
{
    size_t compared = 0;
    for (size_t i = 0; i < weights->count; i++) {
        const ls_variable_spec *variable = weights->variables[i].variable;
        for (size_t part = 0; part < variable->part_count; part++, compared++) {
            char name[200];
            (void)snprintf(name, sizeof name, "%s%s", part ? "training/Adagrad/" : "",
                           variable->parts[part].name);
            expect_values(read_part(&weights->variables[i], part), json_object_get(wanted, name),
                          variable->rows * variable->columns);
        }
    }
    /* All but the step, the learning rate and its decay. */
    assert_int_equal(compared + 3, json_object_size(wanted));
}

static void expect_evaluation(const ls_session *session, const ls_data *data, const json_t *test)
{
    const ls_scorer scorer = {&session->state->spec, session->state->weights, &session->exec};
    ls_encoded dataset;
    OK(ls_load_scored_rows(&session->state->spec, session->cluster_ctx, data, &(ls_kept_rows){0},
                           &dataset, &err));

    ls_predictions *predictions = NULL;
    OK(ls_predict(scorer, data, &predictions, &err));
    expect_values(ls_predictions_logits(predictions, 0), json_object_get(test, "eval_logits"),
                  dataset.examples.rows * session->state->spec.heads.logit_count);

    json_t *metrics = NULL;
    OK(ls_evaluate(scorer, &dataset, &metrics, &err));
    const ls_report *wanted = ls_report_view(json_object_get(test, "eval_metrics"));
    for (size_t i = 0; i < ls_report_count(wanted); i++) {
        /* TensorFlow approximates these. */
        const char *key = ls_report_key_at(wanted, i);
        if (strncmp(key, "auc", 3) == 0 || strcmp(key, "loss") == 0 ||
            strcmp(key, "global_step") == 0)
            continue;
        CLOSE(ls_report_number(ls_report_view(metrics),
                               strcmp(key, "average_loss") == 0 ? "loss" : key),
              ls_report_number(wanted, key), tolerance);
    }
    json_decref(metrics);
    ls_predictions_destroy(predictions);
    ls_examples_release(&dataset.examples);
}

static ls_status keep_loss(void *losses, const ls_batch *batch, ls_error *unused)
{
    (void)unused;
    ((float *)losses)[batch->step] = batch->outputs[LS_LOSS][0];
    return LS_OK;
}

static void check_case(const json_t *golden, const json_t *test)
{
    ls_settings *settings = settings_for(golden, test);
    ls_data *training = data_of(json_object_get(golden, "train_batches"));
    ls_data *evaluation = data_of(json_object_get(golden, "eval_batches"));
    ls_placement placement;
    ls_train_state lasting;
    ls_session session = {.cluster_ctx = &(ls_cluster_context){&placement}};
    OK(ls_placement_resolve(&job_of(settings)->placement, &placement, &err));
    OK(ls_train_state_open(&(ls_state_request){.settings = settings,
                                               .options = job_of(settings),
                                               .cluster_ctx = session.cluster_ctx,
                                               .data = training},
                           &lasting, &err));
    OK(ls_session_bind(&session, &lasting, false, &err));
    for (size_t i = 0; i < lasting.weights->count; i++) {
        const ls_variable_buffer *buffer = &lasting.weights->variables[i];
        const json_t *initial =
            json_object_get(json_object_get(test, "initial"), buffer->variable->name);
        ls_variable_buffer_write(buffer, 0, (ls_range){0, buffer->variable->rows},
                                 flatten(initial, NULL));
    }
    float losses[5];
    OK(ls_session_run(&session, (ls_step_range){0, 2, 5}, keep_loss, losses, &err));
    /* A new session takes the state on from where the last one left it. */
    ls_session_unbind(&session);
    OK(ls_session_bind(&session, &lasting, false, &err));
    OK(ls_session_run(&session, (ls_step_range){2, 5, 5}, keep_loss, losses, &err));
    expect_values(losses, json_object_get(test, "losses"), 5);
    expect_weights(lasting.weights, json_object_get(test, "final"));
    expect_evaluation(&session, evaluation, test);
    ls_session_unbind(&session);
    ls_train_state_release(&lasting);
    ls_placement_release(&placement);
    ls_data_destroy(evaluation);
    ls_data_destroy(training);
    ls_settings_destroy(settings);
}

TEST(the_dnn_matches_tensorflow)
{
    json_t *golden = load_golden("dnn_steps.json");
    const json_t *cases = json_object_get(golden, "cases");
    assert_int_equal(json_array_size(cases), 4);
    for (size_t isa = 0; ls_kernels_usable(isa); isa++) {
        REQUIRE(setenv("LOCKSTEP_ISA", ls_kernels_usable(isa)->isa, 1) == 0);
        for (size_t i = 0; i < json_array_size(cases); i++)
            check_case(golden, json_array_get(cases, i));
    }
    json_decref(golden);
}

RUN_TESTS(CASE(the_dnn_matches_tensorflow))
