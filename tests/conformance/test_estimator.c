/* On every strategy, an estimator trains, evaluates and predicts to the default strategy's bytes.
 */
#include <stdio.h>

#include "support/stream.h"

enum { ROWS = 421, SCORED_ROWS = 101 }; /* the last batch has 5 */

typedef struct outcome {
    char digest[40], metrics[600];
    float logits[SCORED_ROWS], loss;
    double examples;
} outcome;

static ls_status train(const ls_settings *settings, bool own, const ls_data *data, outcome *out,
                       ls_error *why)
{
    ls_estimator *estimator = NULL;
    ls_report *report = NULL;
    ls_status status = ls_estimator_create(settings, &estimator, why);
    if (own) ls_estimator_set_model_fn(estimator, tower_model_fn, NULL);
    if (status == LS_OK) status = ls_estimator_train(estimator, data, NULL, &report, why);
    if (ls_report_text(report, "weights_digest"))
        (void)snprintf(out->digest, sizeof out->digest, "%s",
                       ls_report_text(report, "weights_digest"));
    out->examples = ls_report_number(report, "examples");
    ls_report_destroy(report);
    ls_estimator_destroy(estimator);
    return status;
}

static ls_status score(const char *directory, const ls_settings *settings, bool own,
                       const ls_data *data, outcome *out, ls_error *why)
{
    ls_model *model = NULL;
    ls_report *metrics = NULL;
    ls_predictions *predictions = NULL;
    ls_status status =
        own ? ls_model_load_own(directory, settings, tower_model_fn, NULL, &model, why)
            : ls_model_load(directory, settings, &model, why);
    if (status == LS_OK) status = ls_model_evaluate(model, data, &metrics, why);
    if (status == LS_OK) status = ls_model_predict(model, data, &predictions, why);
    (void)ls_report_json(metrics, out->metrics, sizeof out->metrics);
    out->loss = (float)ls_report_number(metrics, "loss");
    for (size_t row = 0; row < ls_min(ls_predictions_rows(predictions), SCORED_ROWS); row++)
        out->logits[row] = *ls_predictions_logits(predictions, row);
    ls_predictions_destroy(predictions);
    ls_report_destroy(metrics);
    ls_model_destroy(model);
    return status;
}

/* The reference takes its rows from memory, under the default strategy. */
static ls_status live(ls_test_case *test, bool reference, outcome *out, ls_error *why)
{
    const char *input = ls_test_case_text(test, "input"), *directory = NULL;
    const bool own = strcmp(ls_test_case_text(test, "model"), "own") == 0;
    const bool streamed = !reference && strncmp(input, "memory", 6) != 0;
    uint64_t rows = ROWS, scored_rows = SCORED_ROWS;
    ls_data *training = streamed ? stream_of(stream_input_fn, &rows) : stream_in_memory(ROWS);
    ls_data *scored =
        streamed ? stream_of(stream_input_fn, &scored_rows) : stream_in_memory(SCORED_ROWS);
    ls_settings *settings =
        stream_job(SETTINGS("batch_size=52", "hidden_units=40,19", "batch_norm=true", "threads=2",
                            "strategy=default", "max_staleness=0", "partitioner=fixed:3",
                            "partition_strategy=mod", "weight_unit=1"),
                   &directory);
    if (!streamed) ls_settings_set(settings, "epochs", "1");
    ls_status status = reference ? LS_OK : ls_test_case_apply(test, "on", settings, why);

    if (streamed && strcmp(input, "sliced") == 0)
        ls_settings_set(settings, "eval_input_mode", input);
    else if (streamed)
        ls_settings_set(settings, "input_mode", input);
    else if (!reference && strcmp(input, "memory-broadcast") == 0)
        ls_settings_set(settings, "input_mode", "broadcast");

    if (status == LS_OK) status = train(settings, own, training, out, why);
    if (status == LS_OK && !is_task(test, "ps"))
        status = score(directory, settings, own, scored, out, why);
    ls_settings_destroy(settings);
    ls_data_destroy(training);
    ls_data_destroy(scored);
    return status;
}

static ls_status match_the_default(void *context, ls_test_case *test, ls_error *why)
{
    (void)context;
    outcome wanted = {0}, got = {0};
    if (!is_task(test, "ps")) LS_TRY(live(test, true, &wanted, why));
    const ls_status status = live(test, false, &got, why);
    if (ls_test_case_setting(test, "on", "cores_per_replica") &&
        strcmp(ls_test_case_text(test, "input"), "per-replica") == 0) {
        EXPECT_REFUSAL(status, "--input-mode per-replica needs");
        return LS_OK;
    }
    if (has_servers(test) && strstr(ls_test_case_text(test, "input"), "broadcast")) {
        EXPECT_REFUSAL(status, "--input-mode cannot be broadcast");
        return LS_OK;
    }
    if (status != LS_OK || is_task(test, "ps")) return status;
    EXPECT(got.examples == ROWS && strstr(got.metrics, "\"examples\": 101,"));
    EXPECT(agree(test, got.logits, wanted.logits, SCORED_ROWS) &&
           agree(test, &got.loss, &wanted.loss, 1));
    if (is_accelerated(test)) return LS_OK;
    EXPECT(strcmp(got.digest, wanted.digest) == 0);
    EXPECT(strcmp(got.metrics, wanted.metrics) == 0);
    return LS_OK;
}

static void check(const char *model, const char *const *inputs)
{
    ls_test_cases *cases = ls_test_cases_create();
    ls_test_cases_combine(cases, "model", LS_TEST_LIST(model));
    ls_test_cases_combine(cases, "input", inputs);
    run_on_every_strategy(cases, match_the_default, NULL);
}

TEST(the_dnn_gives_the_same_bytes)
{
    check("dnn", LS_TEST_LIST("memory", "memory-broadcast", "per-host"));
}

TEST(a_custom_model_gives_the_same_bytes_in_every_input_mode)
{
    check("own",
          LS_TEST_LIST("memory", "per-replica", "per-host", "per-host-v2", "broadcast", "sliced"));
}

RUN_TESTS(CASE(the_dnn_gives_the_same_bytes),
          CASE(a_custom_model_gives_the_same_bytes_in_every_input_mode))
