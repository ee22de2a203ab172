/* What a model_fn may and may not do. */
#include "support/stream.h"

typedef enum twist {
    NONE,
    NO_LOGITS,
    WIDE_LOGITS,
    UNKNOWN_FEATURE,
    USES_LABEL,
    MIXES_ROWS,
    FAILS,
    WIDER,
    NEGATED,
    OWN_LOSS,
    FICKLE,
    NO_VARIABLES,
    OWN_INPUT,
    CLASH,
    NEGATIVE,
    MEMBER_TOO,
    LINEAR,
    SHOWS_LABEL
} twist;

static ls_status model_fn(void *context, ls_network *network, ls_error *why)
{
    const twist with = *(twist *)context;
    if (with == FAILS) return ls_fail(why, LS_IO_ERROR, "no vocabulary file");
    ls_graph *graph = ls_network_graph(network);
    ls_tensor *x = ls_network_feature(network, with == UNKNOWN_FEATURE ? "xx" : "x");
    if (with == OWN_INPUT) x = ls_graph_input(graph, 1);
    if (with == CLASH)
        (void)ls_graph_variable(graph, "kernel/m", LS_VARIABLE_VECTOR, 1, 1, LS_INITIAL_FILLED, 0);
    if (with == WIDER) x = ls_network_features(network);
    if (with == NEGATED) x = ls_graph_negate(graph, x);
    if (with == USES_LABEL) x = ls_graph_add(graph, x, ls_network_label(network));
    if (with == MIXES_ROWS) x = ls_graph_subtract(graph, x, ls_graph_batch_mean(graph, x));
    if (with == FICKLE && !ls_network_is_training(network)) ls_graph_enter(graph, "other");
    if (with != NO_VARIABLES)
        x = ls_graph_dense(graph, x, with == WIDE_LOGITS || with == OWN_LOSS ? 3 : 1);
    if (with != NO_LOGITS) ls_network_set_logits(network, x);
    if (with == MEMBER_TOO) ls_network_add_member(network, x);
    if (with == LINEAR) (void)ls_network_linear(network, 1, LS_COMBINE_SUM);
    if (with == SHOWS_LABEL) ls_network_add_summary(network, ls_network_label(network), "y%d", 1);
    if (with != OWN_LOSS && with != NEGATIVE) return LS_OK;
    /* Each of three outputs learns 2x. */
    ls_tensor *miss = ls_graph_subtract(graph, x, ls_network_feature(network, "x"));
    miss = ls_graph_subtract(graph, miss, ls_network_feature(network, "x"));
    ls_tensor *losses = ls_graph_sum_columns(graph, ls_graph_multiply(graph, miss, miss));
    ls_network_set_losses(
        network, ls_graph_add(graph, losses, ls_graph_constant(graph, with == NEGATIVE ? -10 : 0)));
    ls_network_add_output(network, "miss", miss);
    return LS_OK;
}

static ls_status train(const ls_settings *settings, twist *with)
{
    ls_data *data = stream_in_memory(200);
    ls_estimator *estimator = NULL;
    OK(ls_estimator_create(settings, &estimator, &err));
    if (with) ls_estimator_set_model_fn(estimator, model_fn, with);
    const ls_status status = ls_estimator_train(estimator, data, NULL, NULL, &err);
    ls_estimator_destroy(estimator);
    ls_data_destroy(data);
    return status;
}

TEST(a_mistake_is_reported_before_any_training)
{
    ls_settings *settings = stream_job(SETTINGS("steps=1000000000"), NULL);
    const ls_status bad = LS_INVALID_ARGUMENT;
    REFUSED(train(settings, &(twist){NO_LOGITS}), bad,
            "the model_fn: it must call ls_network_set_logits");
    REFUSED(train(settings, &(twist){WIDE_LOGITS}), bad, "the logits must have 1 column, not 3");
    REFUSED(train(settings, &(twist){UNKNOWN_FEATURE}), bad, "no feature column is named 'xx'");
    REFUSED(train(settings, &(twist){USES_LABEL}), bad, "the logits depend on the label");
    REFUSED(train(settings, &(twist){MIXES_ROWS}), bad, "may not depend on the other rows");
    REFUSED(train(settings, &(twist){NO_VARIABLES}), bad, "nothing to train");
    REFUSED(train(settings, &(twist){OWN_INPUT}), bad, "takes its inputs from ls_network_feature");
    REFUSED(train(settings, &(twist){CLASH}), bad, "'kernel/m' is also needed");
    REFUSED(train(settings, &(twist){MEMBER_TOO}), bad, "logits are those of its members");
    REFUSED(train(settings, &(twist){LINEAR}), bad, "the job has no linear columns");
    REFUSED(train(settings, &(twist){SHOWS_LABEL}), bad, "the summary 'y1' depends on the label");
    REFUSED(train(settings, &(twist){FICKLE}), LS_NOT_FOUND, "must make the same variables");
    REFUSED(train(settings, &(twist){FAILS}), LS_IO_ERROR, "the model_fn: no vocabulary file");
    ls_settings_destroy(settings);
}

TEST(a_checkpoint_belongs_to_its_model_fn)
{
    const char *directory = NULL;
    ls_settings *settings = stream_job(SETTINGS("steps=2"), &directory);
    OK(train(settings, &(twist){NONE}));
    REFUSED(train(settings, &(twist){WIDER}), LS_CONFLICT, "holds another model");
    REFUSED(train(settings, &(twist){NEGATED}), LS_CONFLICT, "its model_fn built another graph");
    OK(train(settings, &(twist){NONE}));
    REFUSED(train(settings, NULL), LS_CONFLICT, "trained with a model_fn");
    ls_settings_destroy(settings);

    ls_model *model = NULL;
    ls_report *report = NULL;
    ls_data *data = stream_in_memory(3);
    REFUSED(ls_model_load_own(directory, NULL, model_fn, &(twist){WIDER}, &model, &err),
            LS_CONFLICT, "not the one that was trained");
    OK(ls_model_load(directory, NULL, &model, &err));
    OK(ls_model_inspect(model, &report, &err));
    assert_int_equal(ls_report_count(ls_report_get(report, "variables")), 2);
    OK(ls_model_evaluate(model, data, NULL, &err));
    ls_report_destroy(report);
    ls_model_destroy(model);
    ls_data_destroy(data);
}

TEST(a_custom_task_needs_no_label)
{
    twist with = OWN_LOSS;
    const char *directory = fresh_path();
    ls_settings *settings = SETTINGS("task=custom", "numeric_encoding=raw", "ignore=c",
                                     "batch_size=20", "learning_rate=0.1", "replicas=3");
    ls_settings_set(settings, "model_dir", directory);
    REFUSED(train(settings, NULL), LS_INVALID_ARGUMENT, "is for a model_fn");
    REFUSED(train(settings, &(twist){NONE}), LS_INVALID_ARGUMENT, "needs ls_network_set_losses");
    OK(train(settings, &with));

    ls_model *model = NULL;
    ls_report *metrics = NULL;
    ls_predictions *predictions = NULL;
    ls_data *data = stream_in_memory(13);
    OK(ls_model_load_own(directory, settings, model_fn, &with, &model, &err));
    OK(ls_model_evaluate(model, data, &metrics, &err));
    OK(ls_model_predict(model, data, &predictions, &err));
    double loss = 0;
    size_t count = 0;
    for (size_t row = 0; row < 13; row++) {
        const float *miss = ls_predictions_output(predictions, "miss", row, &count);
        for (size_t i = 0; i < count; i++)
            loss += (double)miss[i] * (double)miss[i] / 13;
    }
    assert_true(count == 3 && loss > 0 && loss < 1e-3 && ls_report_count(metrics) == 3 &&
                ls_report_get(metrics, "drift"));
    CLOSE(ls_report_number(metrics, "loss") / loss, 1, 1e-5);
    assert_null(ls_predictions_output(predictions, "loss", 0, NULL));
    ls_predictions_destroy(predictions);
    ls_report_destroy(metrics);
    ls_model_destroy(model);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
}

TEST(a_negative_loss_stops_early_too)
{
    const char *directory = fresh_path();
    ls_settings *settings =
        SETTINGS("task=custom", "numeric_encoding=raw", "ignore=c", "learning_rate=0.001",
                 "optimizer=sgd", "epochs=3000", "patience=1");
    ls_settings_set(settings, "model_dir", directory);
    OK(train(settings, &(twist){NEGATIVE}));
    ls_settings_destroy(settings);
    ls_model *model = NULL;
    ls_report *report = NULL;
    OK(ls_model_load(directory, NULL, &model, &err));
    OK(ls_model_inspect(model, &report, &err));
    assert_true(ls_report_number(report, "step") < 2500);
    ls_report_destroy(report);
    ls_model_destroy(model);
}

RUN_TESTS(CASE(a_negative_loss_stops_early_too), CASE(a_mistake_is_reported_before_any_training),
          CASE(a_checkpoint_belongs_to_its_model_fn), CASE(a_custom_task_needs_no_label))
