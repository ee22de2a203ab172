#include "print.h"

static const word_list no_labels;

/* The output may replace none of the three inputs, nor be more readable than they are. */
static ls_status open_output(const arguments *args, const char *path, const ls_model *model,
                             ls_output **out, ls_error *err)
{
    const word_list inputs[] = {{args->operands.words + 1, args->operands.count - 1},
                                args->own[OPTION_ITEMS],
                                args->own[OPTION_EXCLUDE]};
    ls_data *all = ls_data_create();
    if (!all) return fail(err, LS_OUT_OF_MEMORY, "out of memory");
    for (size_t i = 0; i < COUNT(inputs); i++)
        for (size_t n = 0; n < inputs[i].count; n++)
            ls_data_add_files(all, inputs[i].words[n]);
    const ls_status status = ls_output_create(path, model, all, out, err);
    ls_data_destroy(all);
    return status;
}

static void note_repeats(const ls_report *report, const char *key, const char *side)
{
    const double count = ls_report_number(report, key);
    if (count > 0)
        (void)fprintf(stderr, "lockstep: note: %s row%s an earlier %s, and %s left out\n",
                      grouped(count).text, count == 1 ? " repeats" : "s repeat", side,
                      count == 1 ? "is" : "are");
}

ls_status run_recommend(const arguments *args, ls_error *err)
{
    const char *path = NULL;
    if (find_csv_path(args, &path, err) != LS_OK) return err->status;
    if (!has(args, OPTION_ITEMS))
        return fail(err, LS_INVALID_ARGUMENT, "name the items to choose from with --items DATA");
    /* Alone, whatever cluster the environment describes. */
    ls_settings_set(args->settings, "strategy", "default");
    ls_model *model = NULL;
    ls_data *users = NULL, *items = NULL, *excluded = NULL;
    ls_output *output = NULL;
    ls_report *report = NULL;
    ls_status status = open_model_and_data(args, &model, &users, err);
    if (status == LS_OK) status = open_data(args, args->own[OPTION_ITEMS], no_labels, &items, err);
    if (status == LS_OK && has(args, OPTION_EXCLUDE))
        status = open_data(args, args->own[OPTION_EXCLUDE], no_labels, &excluded, err);
    if (status == LS_OK && path) status = open_output(args, path, model, &output, err);
    if (status == LS_OK)
        status = ls_model_write_recommendations(model, users, items, excluded,
                                                has(args, OPTION_RAW) ? LS_RAW_TEXT : 0,
                                                path ? ls_output_stream(output) : stdout,
                                                path ? path : "standard output", &report, err);
    if (status == LS_OK && output) status = ls_output_commit(output, err);
    if (status == LS_OK && !has(args, OPTION_QUIET)) {
        note_repeats(report, "repeated_users", "user");
        note_repeats(report, "repeated_items", "item");
    }
    if (status == LS_OK) status = print_csv_notes(args, report, err);
    ls_report_destroy(report);
    ls_output_destroy(output);
    ls_data_destroy(excluded);
    ls_data_destroy(items);
    ls_data_destroy(users);
    ls_model_destroy(model);
    return status;
}
