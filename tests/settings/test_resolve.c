/* Where a job's values come from. */
#include "settings/settings.h"
#include "support/testing.h"

#define ORIGIN(job, field, origin) assert_int_equal(ls_job_origin(job, LS_SETTING(field)), origin)

static const ls_data_facts small = {
    .rows = 300, .training_rows = 270, .is_table = true, .noise = 1, .task = "binary"};

static void expect_field(ls_error_field field, const char *wanted)
{
    char text[200];
    assert_true(ls_error_get(&err, field, text, sizeof text));
    assert_string_equal(text, wanted);
}

TEST(the_data_chooses_only_what_is_left_open)
{
    ls_settings *settings = SETTINGS("label=y", "dropout=0.3");
    ls_job_inputs inputs = {.settings = settings, .use = LS_FOR_TRAINING};
    const ls_job *before = job_from(inputs);
    inputs.facts = &small;
    const ls_job *job = job_from(inputs);
    assert_int_equal(before->run.batch_size, 256);
    assert_int_equal(job->run.batch_size, 16);
    assert_true(job->model.dropout == 0.3);
    ORIGIN(job, run.batch_size, LS_FROM_DATA);
    ORIGIN(job, head.task, LS_FROM_DATA);
    ORIGIN(job, model.dropout, LS_FROM_USER);
    ORIGIN(job, validation.patience, LS_FROM_RULE);
    ORIGIN(job, run.seed, LS_FROM_DEFAULT);
    assert_int_equal(json_object_size(ls_settings_given(settings)), 2);
    ls_settings_destroy(settings);
}

TEST(many_rows_hold_out_a_smaller_share)
{
    const ls_data_facts many = {.rows = 4000000, .training_rows = 3800000, .noise = 1};
    ls_job_inputs inputs = {.use = LS_FOR_TRAINING};
    assert_true(ls_job_held_share(job_from(inputs), many.rows) == 0.05);
    inputs.facts = &many;
    assert_true(job_from(inputs)->validation.share == 0.05);
}

TEST(a_checkpoint_keeps_its_values_and_refuses_others)
{
    ls_job_inputs inputs = {.use = LS_FOR_TRAINING, .facts = &small};
    json_t *stored = json_pack("{so s{}}", "settings", ls_job_values(job_from(inputs)), "data");
    inputs = (ls_job_inputs){.use = LS_FOR_TRAINING, .stored = stored, .directory = "old"};
    assert_int_equal(job_from(inputs)->model.ensemble, 4);
    ORIGIN(job_from(inputs), model.ensemble, LS_FROM_CHECKPOINT);

    ls_settings *settings = SETTINGS("batch_size=32");
    const ls_job *job = NULL;
    inputs.settings = settings;
    REFUSED(ls_job_resolve(&inputs, &job, &err), LS_CONFLICT, "was 16 and is now 32");
    expect_field(LS_ERROR_FILE, "old");
    expect_field(LS_ERROR_OPTION, "batch_size");
    ls_settings_destroy(settings);
    json_decref(stored);
}

TEST(what_is_imposed_replaces_or_removes_a_setting)
{
    ls_settings *settings = SETTINGS("epochs=3", "seed=1");
    json_t *imposed = json_pack("{sn si}", "epochs", "seed", 2);
    const ls_job *job = job_from((ls_job_inputs){.settings = settings, .imposed = imposed});
    assert_int_equal(job->run.epochs, 0);
    assert_int_equal(job->run.seed, 2);
    ORIGIN(job, run.seed, LS_IMPOSED);
    json_decref(imposed);
    ls_settings_destroy(settings);
}

TEST(an_error_names_a_towers_option_as_it_is_given)
{
    ls_settings *settings = SETTINGS("model=wide-deep", "linear_optimizer_settings={\"rho\": 0.5}");
    REFUSED(ls_job_check(job_of(settings), &err), LS_INVALID_ARGUMENT, "rho in --linear-");
    expect_field(LS_ERROR_OPTION, "linear_optimizer_settings");
    expect_field(LS_ERROR_ADVICE, "leave it out, or give --linear-optimizer rmsprop");
    ls_settings_destroy(settings);
}

RUN_TESTS(CASE(the_data_chooses_only_what_is_left_open), CASE(many_rows_hold_out_a_smaller_share),
          CASE(a_checkpoint_keeps_its_values_and_refuses_others),
          CASE(what_is_imposed_replaces_or_removes_a_setting),
          CASE(an_error_names_a_towers_option_as_it_is_given))
