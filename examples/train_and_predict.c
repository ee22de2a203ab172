/* Trains a classifier on columns in memory, then loads it and scores new rows.
 * usage: train_and_predict MODEL_DIR */
#include <lockstep/lockstep.h>
#include <stdio.h>

enum { ROWS = 2000 };

/* Plants are watered when the soil is dry, and a cactus only when it is very dry. */
static ls_data *make_rows(void)
{
    static float moisture[ROWS];
    static const char *plant[ROWS], *action[ROWS];
    for (int row = 0; row < ROWS; row++) {
        const bool cactus = row % 3 == 0;
        moisture[row] = (float)(row * 37 % 100);
        plant[row] = cactus ? "cactus" : "fern";
        action[row] = moisture[row] < (cactus ? 15.0F : 60.0F) ? "water" : "wait";
    }
    ls_data *data = ls_data_create();
    ls_data_add_floats(data, "moisture", moisture, ROWS, 1);
    ls_data_add_text(data, "plant", plant, ROWS, 1);
    ls_data_add_text(data, "action", action, ROWS, 1);
    return data;
}

static ls_status train(const char *model_dir, ls_error *err)
{
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "model_dir", model_dir);
    ls_settings_set(settings, "label", "action");
    ls_settings_set(settings, "hidden_units", "32,16");
    ls_settings_set_int(settings, "epochs", 40);

    ls_data *data = make_rows();
    ls_estimator *estimator = NULL;
    ls_report *report = NULL;
    /* A mistake in the settings or the data is reported by the call that takes them. */
    ls_status status = ls_estimator_create(settings, &estimator, err);
    if (status == LS_OK) status = ls_estimator_train(estimator, data, NULL, &report, err);
    if (status == LS_OK)
        (void)printf("%.0f steps, digest %s\n", ls_report_number(report, "step"),
                     ls_report_text(report, "weights_digest"));
    ls_report_destroy(report);
    ls_estimator_destroy(estimator);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
    return status;
}

static ls_status predict(const char *model_dir, ls_error *err)
{
    const float moisture[] = {40, 40};
    const char *const plant[] = {"cactus", "fern"};
    ls_data *data = ls_data_create();
    ls_data_add_floats(data, "moisture", moisture, 2, 1);
    ls_data_add_text(data, "plant", plant, 2, 1);

    ls_model *model = NULL;
    ls_predictions *predictions = NULL;
    ls_status status = ls_model_load(model_dir, NULL, &model, err);
    if (status == LS_OK) status = ls_model_predict(model, data, &predictions, err);
    for (size_t row = 0; status == LS_OK && row < 2; row++)
        (void)printf("%s at 40%%: %s\n", plant[row], ls_predictions_class(predictions, row));
    ls_predictions_destroy(predictions);
    ls_model_destroy(model);
    ls_data_destroy(data);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        (void)fprintf(stderr, "usage: %s MODEL_DIR\n", argv[0]);
        return 2;
    }
    ls_error err;
    if (train(argv[1], &err) == LS_OK && predict(argv[1], &err) == LS_OK) return 0;
    (void)fprintf(stderr, "%s\n", err.message);
    return 1;
}
