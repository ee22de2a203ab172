#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "catalogue.h"

static const option *find(const catalogue *all, const char *name)
{
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->list[i].name, name) == 0) return &all->list[i];
    return NULL;
}

static ls_status refuse_unknown(const command *chosen, const catalogue *all, const char *name,
                                ls_error *err)
{
    const char *names[MOST_OPTIONS];
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        if (all->list[i].applies) names[count++] = all->list[i].name + 2;
    const char *nearest = ls_nearest_name(name + strspn(name, "-"), names, count);
    if (nearest)
        return fail(err, LS_INVALID_ARGUMENT, "unknown option %s; did you mean --%s?", name,
                    nearest);
    return fail(err, LS_INVALID_ARGUMENT, "unknown option %s; see 'lockstep %s --help%s'", name,
                chosen->name, chosen->common ? "-all" : "");
}

static bool is_number(const char *text)
{
    char *end = NULL;
    (void)strtod(text, &end);
    return end != text && *end == '\0';
}

static const char *take_word(word_list *list)
{
    list->count--;
    return *list->words++;
}

static void add_word(word_list *list, const char *word)
{
    list->words[list->count++] = word;
}

static void store(const option *chosen, const char *value, arguments *args)
{
    if (strcmp(chosen->name, "--model-dir") == 0) args->model_dir = value;
    if (strcmp(chosen->name, "--overwrite") == 0) args->overwrites = strcmp(value, "true") == 0;
    const bool validation = strcmp(chosen->name, "--validation") == 0;
    args->holds_out |= validation && is_number(value);
    if (validation && !is_number(value))
        add_word(&args->own[OPTION_VALIDATION], value);
    else if (chosen->setting)
        ls_settings_add(args->settings, chosen->setting, value);
    else
        add_word(&args->own[chosen->own], value);
}

/* Takes one option, and its value, off the front of `rest`. */
static ls_status parse_option(const command *chosen, const catalogue *all, word_list *rest,
                              arguments *args, ls_error *err)
{
    const char *word = take_word(rest), *equals = strchr(word, '=');
    char name[2 * NAME_SIZE], positive[2 * NAME_SIZE] = "";
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    if (strcmp(word, "-h") == 0) (void)snprintf(name, sizeof name, "--help");
    if (strncmp(name, "--no-", 5) == 0) (void)snprintf(positive, sizeof positive, "--%s", name + 5);
    const option *negated = find(all, positive);
    if (negated && (negated->value || !negated->setting)) negated = NULL;
    const option *found = negated ? negated : find(all, name);
    if (!found) return refuse_unknown(chosen, all, name, err);
    if (!found->applies)
        return fail(err, LS_INVALID_ARGUMENT,
                    "%s is not an option of %s; see 'lockstep %s --help%s'", name, chosen->name,
                    chosen->name, chosen->common ? "-all" : "");

    const char *value = negated ? "false" : "true";
    if (equals && !found->value) return fail(err, LS_INVALID_ARGUMENT, "%s takes no value", name);
    if (equals) value = equals + 1;
    if (!equals && found->value) {
        if (rest->count == 0 || strncmp(rest->words[0], "--", 2) == 0)
            return fail(err, LS_INVALID_ARGUMENT, "%s needs a value: %s %s", name, name,
                        found->value);
        value = take_word(rest);
    }
    store(found, value, args);
    return ls_settings_check(args->settings, err);
}

ls_status parse_arguments(const command *chosen, word_list words, arguments *args, ls_error *err)
{
    const size_t room = words.count + 1;
    *args = (arguments){.settings = ls_settings_create(),
                        .operands = {calloc((OWN_OPTION_COUNT + 1) * room, sizeof(char *))}};
    if (!args->settings || !args->operands.words)
        return fail(err, LS_OUT_OF_MEMORY, "out of memory");
    for (size_t i = 0; i < OWN_OPTION_COUNT; i++)
        args->own[i].words = args->operands.words + (i + 1) * room;

    catalogue all;
    ls_status status = list_options(chosen, &all, err);
    for (bool options_ended = false; status == LS_OK && words.count > 0;) {
        const char *word = words.words[0];
        if (options_ended || word[0] != '-' || word[1] == '\0')
            add_word(&args->operands, take_word(&words));
        else if (strcmp(word, "--") == 0)
            options_ended = take_word(&words) != NULL;
        else
            status = parse_option(chosen, &all, &words, args, err);
    }
    ls_report_destroy(all.settings);
    return status == LS_OK ? read_config(chosen, args, err) : status;
}

void release_arguments(arguments *args)
{
    ls_report_destroy(args->job.keys);
    free((void *)args->job.words);
    ls_report_destroy(args->task);
    ls_settings_destroy(args->settings);
    free((void *)args->operands.words);
}
