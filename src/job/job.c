#include "job/job.h"

#include "base/error.h"
#include "base/json.h"
#include "base/numbers.h"
#include "job/optimizer_settings.h"
#include "job/stored_job.h"

ls_status ls_warm_start_pattern(const ls_settings *settings, regex_t *pattern, ls_error *err)
{
    const char *text = ls_settings_text(settings, "warm_start_variables");
    const int code = regcomp(pattern, text ? text : ".*", REG_EXTENDED);
    if (code == 0) return LS_OK;
    if (code == REG_ESPACE) return ls_fail_memory(err);
    char cause[100];
    (void)regerror(code, pattern, cause, sizeof cause);
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "--warm-start-variables '%s' is not an extended regular expression: %s", text,
                   cause);
}

static ls_status check_warm_start(const ls_settings *given, ls_error *err)
{
    static const char *const details[] = {"warm_start_variables", "warm_start_renames"};
    for (size_t i = 0; i < LS_COUNT(details); i++)
        if (ls_settings_given(given, details[i]) && !ls_settings_given(given, "warm_start"))
            return ls_fail(err, LS_INVALID_ARGUMENT, "--%s needs --warm-start MODEL", details[i]);
    json_t *renames = ls_settings_value(given, "warm_start_renames");
    for (void *each = json_object_iter(renames); each; each = json_object_iter_next(renames, each))
        if (!json_is_string(json_object_iter_value(each)))
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "--warm-start-renames must give '%s' its old name, as text",
                           json_object_iter_key(each));
    if (!ls_settings_given(given, "warm_start_variables")) return LS_OK;
    regex_t pattern;
    LS_TRY(ls_warm_start_pattern(given, &pattern, err));
    regfree(&pattern);
    return LS_OK;
}

static const double default_validation = 0.1;
enum { DEFAULT_PATIENCE = 10 };

static ls_status refuse_unused(const ls_settings *given, const char *const *names, size_t count,
                               const char *where, ls_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (ls_settings_given(given, names[i]))
            return ls_fail(err, LS_INVALID_ARGUMENT, "--%s has no effect on %s", names[i], where);
    return LS_OK;
}

static ls_status check_model(const ls_settings *given, ls_error *err)
{
    static const char *const inferred[] = {"embedding_dim", "numeric_encoding", "hash_buckets",
                                           "text"};
    static const char *const deep[] = {"dnn_columns", "hidden_units",  "activation", "dropout",
                                       "batch_norm",  "embedding_dim", "ensemble"};
    static const char *const wide[] = {"linear_columns", "sparse_combiner"};
    const char *model = ls_settings_model(given);
    const int lists =
        ls_settings_given(given, "dnn_columns") + ls_settings_given(given, "linear_columns");
    if (lists > 0)
        LS_TRY(refuse_unused(given, inferred, LS_COUNT(inferred),
                             "feature columns, which are used as given", err));
    if (strcmp(model, "linear") == 0)
        return refuse_unused(given, deep, LS_COUNT(deep), "--model linear", err);
    if (strcmp(model, "dnn") == 0)
        return refuse_unused(given, wide, LS_COUNT(wide), "--model dnn", err);
    if (lists != 1) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "--model wide-deep takes both --dnn-columns and --linear-columns, or neither");
}

ls_status ls_job_check_effects(const ls_settings *given, ls_error *err)
{
    LS_TRY(check_model(given, err));
    return ls_optimizer_check(given, err);
}

static ls_status refuse_both(const ls_settings *given, const char *one, const char *other,
                             ls_error *err)
{
    if (!ls_settings_given(given, one) || !ls_settings_given(given, other)) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT, "give --%s or --%s, not both", one, other);
}

ls_status ls_job_check(const ls_settings *given, ls_error *err)
{
    LS_TRY(refuse_both(given, "epochs", "steps", err));
    LS_TRY(refuse_both(given, "continue_from", "warm_start", err));
    LS_TRY(check_warm_start(given, err));
    /* What has an effect then depends on the old model. */
    return ls_settings_given(given, "continue_from") ? LS_OK : ls_job_check_effects(given, err);
}

static bool has_length(const ls_settings *settings)
{
    return ls_settings_given(settings, "epochs") || ls_settings_given(settings, "steps");
}

static void fill(ls_settings *job, const char *name, double value)
{
    if (!ls_settings_given(job, name)) ls_settings_set_float(job, name, value);
}

static void fill_defaults(ls_settings *job, ls_job_rows rows)
{
    ls_settings_set(job, "model", ls_settings_model(job));
    ls_optimizer_fill_defaults(job);
    const bool stops_itself = ls_settings_given(job, "patience") ||
                              (!has_length(job) && !ls_settings_given(job, "compat"));
    fill(job, "validation",
         stops_itself && !rows.validated && !rows.streamed ? default_validation : 0);
}

static void adopt(ls_settings *job, const json_t *stored, const char *name)
{
    ls_settings_set_json(job, name, json_object_get(json_object_get(stored, "settings"), name));
}

ls_status ls_job_adopt(ls_settings *job, const json_t *stored, ls_error *err)
{
    json_t *values = json_object_get(stored, "settings");
    ls_settings *trial = ls_settings_create();
    for (void *each = json_object_iter(values); each; each = json_object_iter_next(values, each))
        ls_settings_set_json(trial, json_object_iter_key(each), json_object_iter_value(each));
    const ls_status status = trial ? ls_settings_check(trial, err) : ls_fail_memory(err);
    ls_settings_destroy(trial);
    if (status == LS_INVALID_ARGUMENT) {
        const char *release = ls_json_text(stored, "release");
        ls_error_prefix(err, "this model needs the release that wrote it, %.20s, or a later one",
                        release ? release : "unknown");
        if (err) err->status = LS_UNSUPPORTED;
        return LS_UNSUPPORTED;
    }
    for (size_t i = 0; status == LS_OK && ls_setting_at(i); i++) {
        const char *name = ls_setting_at(i)->name;
        /* The caller's names and order of dates describe the files in hand. */
        if ((strcmp(name, "names") == 0 || strcmp(name, "date_order") == 0) &&
            ls_settings_given(job, name))
            continue;
        if (ls_setting_at(i)->defines_job) adopt(job, stored, name);
    }
    return status == LS_OK ? ls_settings_check(job, err) : status;
}

static ls_status check_streamed_length(const ls_settings *job, ls_job_rows rows, ls_error *err)
{
    if (!ls_settings_given(job, "epochs") && !ls_settings_given(job, "patience") &&
        !rows.validated && ls_settings_float(job, "validation") == 0)
        return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "an input_fn has no epochs, so it takes neither epochs, validation nor "
                   "patience; give steps, or let it end");
}

static ls_status resolve_length(const ls_settings *given, bool has_validation_data,
                                const json_t *stored, ls_settings *job, ls_error *err)
{
    const bool holds_out = ls_settings_float(job, "validation") > 0;
    if (holds_out && has_validation_data)
        return ls_fail(err, stored ? LS_CONFLICT : LS_INVALID_ARGUMENT,
                       "this job holds out validation rows, so it takes no validation data");
    if (holds_out || has_validation_data) {
        if (stored && !ls_settings_given(job, "patience")) adopt(job, stored, "patience");
        const bool asked = has_validation_data || ls_settings_given(given, "validation");
        if (!ls_settings_given(job, "patience") && (asked || !has_length(job)))
            ls_settings_set_int(job, "patience", DEFAULT_PATIENCE);
        return LS_OK;
    }
    if (ls_settings_given(job, "patience"))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--patience needs validation rows, and this job trains on every row");
    if (!has_length(job) && stored) {
        adopt(job, stored, "epochs");
        adopt(job, stored, "steps");
    }
    if (!has_length(job) && ls_settings_given(job, "compat")) ls_settings_set_int(job, "epochs", 1);
    if (has_length(job)) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "without --validation nothing says when to stop; give --epochs or --steps");
}

ls_status ls_job_resolve(const ls_settings *given, ls_job_rows rows, const json_t *stored,
                         ls_settings **job, ls_error *err)
{
    LS_TRY(ls_settings_copy(given, job, err));
    if (ls_takes_new_rows(stored) || ls_was_continued(stored))
        LS_TRY(ls_job_inherit(given, stored, *job, err));
    if (ls_takes_new_rows(stored)) stored = NULL;
    fill_defaults(*job, rows);
    LS_TRY(ls_settings_check(*job, err));
    if (stored) {
        LS_TRY(ls_job_check_agreement(given, *job, stored, err));
        LS_TRY(ls_job_adopt(*job, stored, err));
    }
    LS_TRY(rows.streamed ? check_streamed_length(*job, rows, err)
                         : resolve_length(given, rows.validated, stored, *job, err));
    return ls_settings_check(*job, err);
}

json_t *ls_job_values(const ls_settings *job)
{
    json_t *values = json_object();
    for (size_t i = 0; ls_setting_at(i); i++) {
        const char *name = ls_setting_at(i)->name;
        const bool length = strcmp(name, "epochs") == 0 || strcmp(name, "steps") == 0 ||
                            strcmp(name, "patience") == 0;
        json_t *value = ls_settings_value(job, name);
        if (value && (ls_setting_at(i)->defines_job || length))
            values = ls_json_put(values, name, json_incref(value));
    }
    return values;
}

json_t *ls_job_given_names(const ls_settings *given)
{
    json_t *names = json_array();
    for (size_t i = 0; ls_setting_at(i); i++)
        if (ls_setting_at(i)->defines_job && ls_settings_given(given, ls_setting_at(i)->name))
            names = ls_json_push(names, json_string(ls_setting_at(i)->name));
    return names;
}
