/* `--config JOB`. The library takes the settings; this takes the options that are the command's. */
#include <stdlib.h>
#include <string.h>

#include "catalogue.h"
#include "options.h"

static bool is_list(const ls_report *value)
{
    return ls_report_count(value) > 0;
}

static void take_value(arguments *args, own_option which, const ls_report *value,
                       const char ***room)
{
    word_list *list = &args->own[which];
    *list = (word_list){*room, 0};
    char *spelled = args->job.spelled[which];
    (void)ls_report_json(value, spelled, sizeof args->job.spelled[which]);
    for (size_t i = 0; i < ls_report_count(value); i++)
        list->words[list->count++] = ls_report_text(ls_report_at(value, i), NULL);
    if (ls_report_text(value, NULL))
        list->words[list->count++] = ls_report_text(value, NULL);
    else if (*spelled != '[' && strcmp(spelled, "false") != 0)
        list->words[list->count++] = spelled;
    *room += list->count;
}

ls_status read_config(const command *chosen, arguments *args, ls_error *err)
{
    const word_list paths = args->own[OPTION_CONFIG];
    if (paths.count > 1) return fail(err, LS_INVALID_ARGUMENT, "give --config only once");
    if (paths.count == 0 || has(args, OPTION_HELP) || has(args, OPTION_HELP_ALL)) return LS_OK;
    const ls_status status =
        ls_settings_load(args->settings, paths.words[0], chosen->name, &args->job.keys, err);
    if (status != LS_OK) return status;
    const ls_report *keys = args->job.keys;
    if (!args->model_dir) args->model_dir = ls_report_text(keys, "model_dir");
    char overwrite[8] = "";
    (void)ls_report_json(ls_report_get(keys, "overwrite"), overwrite, sizeof overwrite);
    args->overwrites |= strcmp(overwrite, "true") == 0;

    size_t count = OWN_OPTION_COUNT;
    for (size_t i = 0; i < ls_report_count(keys); i++)
        count += ls_report_count(ls_report_at(keys, i));
    const char **room = args->job.words = calloc(count, sizeof *room);
    if (!room) return fail(err, LS_OUT_OF_MEMORY, "out of memory");

    /* Either kind of --validation replaces either kind in the file. */
    const ls_report *validation = ls_report_get(keys, "validation");
    const bool data_given = has(args, OPTION_VALIDATION);
    if (validation && !is_list(validation) && data_given && !args->holds_out)
        ls_settings_set_float(args->settings, "validation", 0);
    for (size_t i = 0; i < ls_report_count(keys); i++) {
        const own_option which = own_option_for(chosen, ls_report_key_at(keys, i));
        const ls_report *value = ls_report_at(keys, i);
        if (which == OWN_OPTION_COUNT || has(args, which)) continue;
        if (which == OPTION_VALIDATION && (args->holds_out || !is_list(value))) continue;
        if (which == OPTION_VALIDATION_LABELS && args->holds_out) continue;
        take_value(args, which, value, &room);
    }
    return ls_settings_check(args->settings, err);
}
