#include "catalogue.h"

#include <string.h>

// clang-format off
static const option own_options[OWN_OPTION_COUNT] = {
    [OPTION_LABELS] = {.name = "--labels", .group = "data", .value = "FILE",
        .commands = "train evaluate predict report inspect",
        .help = "the labels of an IDX file; NAME-images-idx3 finds NAME-labels-idx1 by itself"},
    [OPTION_EVAL] = {.name = "--eval", .group = "data", .value = "DATA", .commands = "train",
        .help = "rows to report on at the end; they never steer training"},
    [OPTION_EVAL_LABELS] = {.name = "--eval-labels", .group = "data", .value = "FILE",
        .commands = "train", .help = "the labels of an IDX file given to --eval"},
    [OPTION_VALIDATION] = {.name = "--validation", .group = "run", .value = "DATA",
        .commands = "train", .help = "validate on these rows, in place of held-out ones"},
    [OPTION_VALIDATION_LABELS] = {.name = "--validation-labels", .group = "run", .value = "FILE",
        .commands = "train", .help = "the labels of an IDX file given to --validation"},
    [OPTION_ITEMS] = {.name = "--items", .group = "data", .value = "DATA", .commands = "recommend",
        .help = "the items to choose from"},
    [OPTION_EXCLUDE] = {.name = "--exclude", .group = "data", .value = "DATA", .commands = "recommend",
        .help = "pairs of a user and an item to leave out, such as the training rows"},
    [OPTION_OUTPUT] = {.name = "--output", .group = "output", .value = "FILE",
        .commands = "predict recommend report export", .help = "write here, whole or not at all"},
    [OPTION_FORMAT] = {.name = "--format", .group = "output", .value = "safetensors|onnx",
        .commands = "export", .help = "the kind of file; chosen from its name if not given"},
    [OPTION_LOGITS] = {.name = "--logits", .group = "output", .commands = "predict",
        .help = "add the last layer's outputs"},
    [OPTION_RAW] = {.name = "--raw", .group = "output", .commands = "predict recommend",
        .help = "put no apostrophe before text that a spreadsheet would run as a formula"},
    [OPTION_WORKERS] = {.name = "--workers", .group = "placement", .value = "N",
        .commands = "launch", .help = "how many trainers to start, of which the first is the chief"},
    [OPTION_PS] = {.name = "--ps", .group = "placement", .value = "M", .fallback = "0",
        .commands = "launch", .help = "how many parameter servers to start"},
    [OPTION_EVALUATOR] = {.name = "--evaluator", .group = "placement", .commands = "launch",
        .help = "start an evaluator too"},
    [OPTION_MAX_RESTARTS] = {.name = "--max-restarts", .group = "run", .value = "K",
        .fallback = "0", .commands = "launch", .help = "how often to start a failed job again"},
    [OPTION_GRACE] = {.name = "--grace", .group = "run", .value = "SECONDS", .fallback = "5",
        .commands = "launch", .help = "how long the other tasks have to end after one fails"},
    [OPTION_CONFIG] = {.name = "--config", .group = "run", .value = "JOB",
        .help = "a YAML or JSON file of options, over which the command line wins"},
    [OPTION_JSON] = {.name = "--json", .group = "output", .help = "print one JSON object"},
    [OPTION_QUIET] = {.name = "--quiet", .group = "output", .help = "show only results and warnings"},
    [OPTION_HELP] = {.name = "--help", .group = "output", .help = "show this"},
    [OPTION_HELP_ALL] = {.name = "--help-all", .group = "output", .help = "show every option"},
    [OPTION_VERSION] = {.name = "--version", .group = "output", .help = "show the release"}};
// clang-format on

static void spell_option(const char *key, char name[NAME_SIZE])
{
    (void)snprintf(name, NAME_SIZE, "--%s", key);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
}

static bool own_applies(const option *own, const command *chosen)
{
    return !own->commands || strstr(own->commands, chosen->name);
}

own_option own_option_for(const command *chosen, const char *key)
{
    char name[NAME_SIZE];
    spell_option(key, name);
    for (size_t i = 0; i < OWN_OPTION_COUNT; i++)
        if (strcmp(own_options[i].name, name) == 0 && own_applies(&own_options[i], chosen))
            return (own_option)i;
    return OWN_OPTION_COUNT;
}

static option option_for(const ls_report *setting, const char *command_name)
{
    option made = {.setting = ls_report_text(setting, "name"),
                   .group = ls_report_text(setting, "group"),
                   .value = ls_report_text(setting, "value"),
                   .help = ls_report_text(setting, "help"),
                   .fallback = ls_report_text(setting, "default"),
                   .rule = ls_report_text(setting, "default_rule")};
    spell_option(made.setting, made.name);
    const ls_report *commands = ls_report_get(setting, "commands");
    for (size_t i = 0; i < ls_report_count(commands); i++)
        made.applies |= strcmp(ls_report_text(ls_report_at(commands, i), NULL), command_name) == 0;
    return made;
}

ls_status list_options(const command *chosen, catalogue *all, ls_error *err)
{
    all->count = 0;
    const ls_status status = ls_settings_describe(&all->settings, err);
    for (size_t i = 0; i < ls_report_count(all->settings); i++)
        all->list[all->count++] = option_for(ls_report_at(all->settings, i), chosen->name);
    for (size_t i = 0; i < OWN_OPTION_COUNT; i++) {
        option *own = &all->list[all->count++];
        *own = own_options[i];
        own->own = (own_option)i;
        own->applies = own_applies(own, chosen);
    }
    return status;
}
