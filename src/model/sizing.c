#include "model/sizing.h"

#include "model/warm_shape.h"

/* Patience and the average of the weights both need enough steps in an epoch. */
enum { LEAST_EPOCH_STEPS = 32, LEAST_BATCH = 16 };

/* Weight decay forgets in about this many epochs, which matters most where rows are few. */
enum { DECAY_EPOCHS = 24 };

/* Several small networks beat a large one until rows are plentiful. */
enum { PLENTIFUL_ROWS = 200000, MEMBERS = 4 };

/* Fewer rows than this are soon learnt by heart. */
enum { SCARCE_ROWS = 10000 };
static const double dropout_for_scarce_rows = 0.2;

static bool is_fitted_table(const ls_settings *given, const ls_spec *spec)
{
    for (size_t i = 0; i < spec->features.transform_count; i++)
        if (spec->features.transforms[i].width > 1) return false;
    return !spec->custom.build && !ls_settings_given(given, "compat") &&
           ls_settings_is(given, "numeric_encoding", "auto") &&
           !ls_settings_given(given, "dnn_columns") && !ls_settings_given(given, "linear_columns");
}

ls_status ls_size_job(const ls_settings *given, ls_spec *spec, size_t training_rows, double noise,
                      ls_error *err)
{
    ls_settings *job = spec->settings;
    if (!is_fitted_table(given, spec)) return LS_OK;
    size_t batch = (size_t)ls_settings_int(job, "batch_size");
    while (!ls_settings_given(given, "batch_size") && batch > LEAST_BATCH &&
           training_rows < LEAST_EPOCH_STEPS * batch)
        batch /= 2;
    ls_settings_set_int(job, "batch_size", (int64_t)batch);
    if (spec->features.deep_count == 0) return ls_settings_check(job, err);

    if (ls_settings_is(job, "optimizer", "adamw") && !ls_settings_given(given, "weight_decay") &&
        !ls_settings_given(given, "learning_rate")) {
        const size_t steps =
            DECAY_EPOCHS * ls_max(ls_ceil_div(training_rows, batch), LEAST_EPOCH_STEPS);
        ls_settings_set_float(job, "weight_decay",
                              1 / (ls_settings_float(job, "learning_rate") * (double)steps));
    }
    if (spec->warm) return ls_keep_old_layers(given, spec->warm, job, err);
    if (training_rows < PLENTIFUL_ROWS && !ls_settings_given(given, "hidden_units") &&
        !ls_settings_given(given, "ensemble")) {
        ls_settings_set(job, "hidden_units", "128,128");
        ls_settings_set_int(job, "ensemble", MEMBERS);
        if (training_rows < SCARCE_ROWS && !ls_settings_given(given, "dropout"))
            ls_settings_set_float(job, "dropout", dropout_for_scarce_rows);
    }
    /* Dropout pulls the highest and lowest predictions in, by more than a clean label's noise. */
    if (!ls_settings_given(given, "dropout") && noise < ls_settings_float(job, "dropout"))
        ls_settings_set_float(job, "dropout", floor(20 * noise) / 20);
    return ls_settings_check(job, err);
}
