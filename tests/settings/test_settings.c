#include "settings/settings.h"
#include "support/testing.h"

static void expect_mistake(ls_settings *settings, const char *text)
{
    REFUSED(ls_settings_check(settings, &err), LS_INVALID_ARGUMENT, text);
    ls_settings_destroy(settings);
}

TEST(mistakes_say_what_is_wanted)
{
    expect_mistake(SETTINGS("batchsize=2", "dropout=9"), "did you mean 'batch_size'?");
    expect_mistake(SETTINGS("dropout=1"), "--dropout takes a number from 0 to below 1, not 1");
    expect_mistake(SETTINGS("epochs=1.5"), "--epochs takes a whole number");
    expect_mistake(SETTINGS("hidden_units=8,,4"), "--hidden-units takes a whole number");
    expect_mistake(SETTINGS("optimizer=adagard"), "did you mean 'adagrad'?");
    expect_mistake(SETTINGS("batch_norm=maybe"), "true or false");
    expect_mistake(SETTINGS("dnn_columns=[{"), "is not JSON: line 1");
    expect_mistake(SETTINGS("label=\xff"), "not UTF-8");

    ls_settings *settings = ls_settings_create();
    ls_settings_set_float(settings, "learning_rate", (double)NAN);
    expect_mistake(settings, "--learning-rate takes a number");
    settings = ls_settings_create();
    ls_settings_set_int(settings, NULL, 1);
    expect_mistake(settings, "unknown setting");
}

TEST(zero_is_a_value_and_compat_changes_defaults)
{
    ls_settings *settings = ls_settings_create();
    assert_true(job_of(settings)->model.dropout == 0.1);
    ls_settings_set_int(settings, "dropout", 0);
    assert_true(job_of(settings)->model.dropout == 0);
    assert_int_equal(job_of(settings)->data.numeric_encoding, LS_AUTO_NUMBERS);
    ls_settings_set(settings, "compat", "tensorflow");
    assert_int_equal(job_of(settings)->data.numeric_encoding, LS_RAW_NUMBERS);
    ls_settings_set_flag(settings, "average_weights", true);
    assert_true(job_of(settings)->average_weights);
    ls_settings_destroy(settings);
}

TEST(an_item_of_a_list_may_hold_a_comma)
{
    ls_settings *settings = SETTINGS("keep=name\\, first, a\\b,");
    assert_int_equal(json_array_size(job_of(settings)->data.keep), 2);
    assert_true(ls_is_listed(job_of(settings)->data.keep, "name, first"));
    assert_true(ls_is_listed(job_of(settings)->data.keep, "a\\b"));
    ls_settings_destroy(settings);
}

TEST(every_default_is_a_valid_value)
{
    ls_report *table = NULL;
    OK(ls_settings_describe(&table, &err));
    assert_null(ls_all_settings[ls_report_count(table)].name);
    ls_settings *settings = ls_settings_create();
    for (size_t i = 0; ls_all_settings[i].name; i++) {
        const ls_setting *setting = &ls_all_settings[i];
        assert_ptr_equal(ls_setting_at(setting->offset), setting);
        assert_string_equal(ls_report_text(ls_report_at(table, i), "name"), setting->name);
        if (setting->fallback) ls_settings_set(settings, setting->name, setting->fallback);
        if (setting->compat) ls_settings_set(settings, setting->name, setting->compat);
    }
    for (const ls_canned_model *model = ls_canned_models; model->name; model++)
        for (size_t i = 0; i < LS_COUNT(model->defaults) && model->defaults[i].setting; i++)
            ls_settings_set(settings, model->defaults[i].setting, model->defaults[i].text);
    OK(ls_settings_check(settings, &err));
    ls_settings_destroy(settings);
    ls_report_destroy(table);
}

TEST(setters_win_over_job_files_and_later_files_over_earlier)
{
    const char *first = scratch_text("a.yaml", "seed: 1\ndropout: 0.5\nsteps: 9\neval: /rows\n"),
               *second = scratch_text("b.yaml", "dropout: 0.25\nepochs: 2\nkeep: id\n");
    ls_settings *settings = SETTINGS("seed=7");
    ls_report *keys = NULL;
    OK(ls_settings_load(settings, first, NULL, &keys, &err));
    assert_string_equal(ls_report_text(ls_report_at(ls_report_get(keys, "eval"), 0), NULL),
                        "/rows");
    OK(ls_settings_load(settings, second, "train", NULL, &err));
    assert_int_equal(job_of(settings)->run.seed, 7);
    assert_int_equal(ls_job_origin(job_of(settings), LS_SETTING(run.seed)), LS_FROM_USER);
    assert_int_equal(ls_job_origin(job_of(settings), LS_SETTING(model.dropout)), LS_FROM_JOB_FILE);
    assert_true(job_of(settings)->model.dropout == 0.25);
    assert_false(job_of(settings)->run.steps || job_of(settings)->data.keep);
    ls_settings_set_int(settings, "steps", 3);
    assert_false(job_of(settings)->run.epochs);

    const char *wrong = scratch_text("c.yaml", "dropout: 0\nbatch_size: none\n");
    REFUSED(ls_settings_load(settings, wrong, NULL, NULL, &err), LS_INVALID_ARGUMENT,
            "c.yaml, line 2: batch_size takes");
    assert_int_equal(ls_settings_load(settings, wrong, NULL, NULL, NULL), LS_INVALID_ARGUMENT);
    assert_true(job_of(settings)->model.dropout == 0.25);
    ls_report_destroy(keys);
    ls_settings_destroy(settings);
}

TEST(a_later_mistake_is_located_unless_a_setter_made_it)
{
    ls_settings *settings = ls_settings_create();
    ls_estimator *estimator = NULL;
    const char *job = scratch_text("d.yaml", "model_dir: m\n\nhidden_units: [3]\n");
    OK(ls_settings_load(settings, job, NULL, NULL, &err));
    ls_settings_set(settings, "model", "linear");
    for (int round = 0; round < 2; round++) {
        const ls_status status = ls_estimator_create(settings, &estimator, &err);
        ls_settings_locate(settings, &err);
        REFUSED(status, LS_INVALID_ARGUMENT,
                round == 0 ? "d.yaml, line 3: hidden_units has no" : "--hidden-units has no");
        ls_settings_set(settings, "hidden_units", "4");
    }
    ls_settings_destroy(settings);
}

TEST(reports_chain_and_truncate)
{
    ls_report *report = NULL;
    OK(ls_report_give(json_pack("{s{sf sn} s[sb]}", "a", "x", 0.5, "y", "b", "t", 1), &report,
                      &err));
    assert_true(ls_report_number(ls_report_get(report, "a"), "x") == 0.5);
    assert_true(isnan(ls_report_number(ls_report_get(report, "a"), "y")));
    assert_true(isnan(ls_report_number(ls_report_get(report, "absent"), "x")));
    assert_string_equal(ls_report_key_at(report, 1), "b");
    assert_string_equal(ls_report_text(ls_report_at(ls_report_at(report, 1), 0), NULL), "t");
    assert_null(ls_report_at(report, 2));
    char text[8];
    assert_int_equal(ls_report_json(ls_report_get(report, "b"), text, sizeof text), 11);
    assert_string_equal(text, "[\"t\", t");
    ls_report_destroy(report);
}

RUN_TESTS(CASE(mistakes_say_what_is_wanted), CASE(zero_is_a_value_and_compat_changes_defaults),
          CASE(an_item_of_a_list_may_hold_a_comma), CASE(every_default_is_a_valid_value),
          CASE(setters_win_over_job_files_and_later_files_over_earlier),
          CASE(a_later_mistake_is_located_unless_a_setter_made_it),
          CASE(reports_chain_and_truncate))
