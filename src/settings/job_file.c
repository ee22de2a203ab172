/* Gives each key of a job file the type of its setting. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/math/float_mode.h"
#include "base/numbers.h"
#include "base/text/text.h"
#include "settings/job_file_lines.h"
#include "settings/setting_value.h"
#include "settings/settings.h"

/* Options that the command acts on itself. A C program finds them in the report. */
static const ls_setting command_keys[] = {
    {"labels", .type = LS_SETTING_TEXT_LIST},
    {"eval", .type = LS_SETTING_TEXT_LIST},
    {"eval_labels", .type = LS_SETTING_TEXT_LIST},
    {"validation", .type = LS_SETTING_TEXT_LIST}, /* unless it is a number */
    {"validation_labels", .type = LS_SETTING_TEXT_LIST},
    {"output", .type = LS_SETTING_PATH},
    {"format", .value = "safetensors|onnx", .type = LS_SETTING_CHOICE},
    {"logits", .type = LS_SETTING_FLAG},
    {"raw", .type = LS_SETTING_FLAG},
    {"workers", .type = LS_SETTING_INTEGER, .least = 1, .most = 1e6},
    {"ps", .type = LS_SETTING_INTEGER, .most = 1e6},
    {"evaluator", .type = LS_SETTING_FLAG},
    {"max_restarts", .type = LS_SETTING_INTEGER, .most = 1e6},
    {"grace", .type = LS_SETTING_REAL, .most = 86400},
    {"json", .type = LS_SETTING_FLAG},
    {"quiet", .type = LS_SETTING_FLAG}};

/* Inside a column or a head, these hold text even if it looks like a number. */
static const char text_keys[] =
    "name key keys separator weight_feature_key label weight positive_class label_vocabulary";

typedef struct job_file {
    const char *path, *command;
    char directory[PATH_MAX]; /* empty if relative paths stay as they are */
    json_t *values, *places;  /* by key; only settings have a place */
} job_file;

static bool is_plain(const ls_yaml *node, const char *word)
{
    return node->plain && strcmp(node->text, word) == 0;
}

static bool is_null(const ls_yaml *node)
{
    return is_plain(node, "null") || is_plain(node, "~");
}

static json_t *path_from(const job_file *job, const char *text)
{
    if (!*job->directory || !*text || *text == '/' || strcmp(text, "-") == 0 || strstr(text, "://"))
        return json_string(text);
    char *joined = NULL;
    if (asprintf(&joined, "%s/%s", job->directory, text) < 0) return NULL;
    json_t *path = json_string_nocheck(joined);
    free(joined);
    return path;
}

/* Only if nothing of its spelling is lost, as it would be for 007. */
static bool spells_integer(const ls_yaml *node, json_int_t *out)
{
    if (!node->plain) return false;
    char again[LS_NUMBER_TEXT_SIZE];
    *out = strtoll(node->text, NULL, 10);
    (void)snprintf(again, sizeof again, "%lld", *out);
    return strcmp(again, node->text) == 0;
}

static bool holds_text(const ls_yaml *member)
{
    if (ls_place_of_word(text_keys, member->key) >= 0) return true;
    json_int_t unused = 0;
    for (size_t i = 0; strcmp(member->key, "vocabulary") == 0 && i < member->count; i++)
        if (!spells_integer(&member->children[i], &unused)) return true;
    return false;
}

static json_t *inner_scalar(const job_file *job, const ls_yaml *node, bool text)
{
    const char *suffix = node->key ? strrchr(node->key, '_') : NULL;
    if (suffix && strcmp(suffix, "_file") == 0) return path_from(job, node->text);
    if (text || !node->plain) return json_string(node->text);
    json_int_t whole = 0;
    double number = 0;
    const ls_text word = ls_text_of(node->text);
    if (spells_integer(node, &whole)) return json_integer(whole);
    if (ls_parse_number(word, &number) && isfinite(number)) return json_real(number);
    if (ls_text_is_word(word, "true")) return json_true();
    return ls_text_is_word(word, "false") ? json_false() : json_string(node->text);
}

// NOLINTNEXTLINE(misc-no-recursion): LS_YAML_MOST_DEPTH bounds it
static json_t *inner_value(const job_file *job, const ls_yaml *node, bool text)
{
    if (node->kind == LS_YAML_SCALAR) return inner_scalar(job, node, text);
    json_t *tree = node->kind == LS_YAML_MAP ? json_object() : json_array();
    for (size_t i = 0; tree && i < node->count; i++) {
        const ls_yaml *child = &node->children[i];
        if (!child->key)
            tree = ls_json_push(tree, inner_value(job, child, text));
        else if (!is_null(child))
            tree = ls_json_put(tree, child->key, inner_value(job, child, holds_text(child)));
    }
    return tree;
}

/* A command's lists are of paths, so one alone is not split at commas. */
static json_t *typed_list(const job_file *job, const ls_setting *setting, const ls_yaml *node)
{
    json_t *list = json_array();
    for (size_t i = 0; i < (node->text ? 1 : node->count); i++) {
        const ls_yaml *item = node->text ? node : &node->children[i];
        list =
            ls_json_push(list, !item->text      ? inner_value(job, item, true)
                               : setting->group ? ls_setting_item(setting, ls_text_of(item->text))
                                                : path_from(job, item->text));
    }
    return list;
}

/* A value of the wrong shape comes back as it is, for the check to refuse. */
static ls_status typed_value(const job_file *job, const ls_setting *setting, const ls_yaml *node,
                             json_t **out, ls_error *err)
{
    const bool list = setting->type >= LS_SETTING_INTEGER_LIST && setting->type < LS_SETTING_JSON;
    if (is_plain(node, "")) return ls_refuse(err, "--%s has no value", node->key);
    if (list && (node->kind == LS_YAML_LIST || (node->text && !setting->group)))
        *out = typed_list(job, setting, node);
    else if (!node->text)
        *out = inner_value(job, node, false);
    else if (setting->type == LS_SETTING_PATH)
        *out = path_from(job, node->text);
    else
        return ls_setting_parse(setting, node->text, out, err);
    return *out ? LS_OK : ls_fail_memory(err);
}

static const ls_setting *setting_for(const ls_yaml *node)
{
    double unused = 0;
    const ls_setting *setting = ls_setting_named(node->key);
    if (setting && node->text && ls_parse_number(ls_text_of(node->text), &unused)) return setting;
    for (size_t i = 0; i < LS_COUNT(command_keys); i++)
        if (strcmp(command_keys[i].name, node->key) == 0) return &command_keys[i];
    return setting;
}

static ls_status refuse_key(const job_file *job, const ls_yaml *node, ls_error *err)
{
    const char *names[LS_MOST_SETTINGS + LS_COUNT(command_keys)];
    size_t count = 0;
    for (; ls_all_settings[count].name; count++)
        names[count] = ls_all_settings[count].name;
    for (size_t i = 0; i < LS_COUNT(command_keys); i++)
        names[count++] = command_keys[i].name;
    ls_error_set(err, LS_INVALID_ARGUMENT, "{file:%s}, line {line:%zu}: unknown key '%.60s'",
                 job->path, node->line, node->key);
    ls_suggest_nearest(err, node->key + strspn(node->key, "-"), names, count);
    return LS_INVALID_ARGUMENT;
}

/* A key for another command is checked too, so that a mistake shows the first time. */
static ls_status read_key(const job_file *job, const ls_yaml *node, ls_error *err)
{
    const ls_setting *setting = setting_for(node);
    if (!setting) return refuse_key(job, node, err);
    if (is_null(node)) return LS_OK;
    if (json_object_set_new(job->places, node->key, ls_place_of(job->path, node)) != 0)
        return ls_fail_memory(err);
    json_t *value = NULL;
    ls_status status = typed_value(job, setting, node, &value, err);
    if (status == LS_OK) status = ls_setting_check(setting, value, err);
    if (status != LS_OK && err) ls_places_locate(job->places, err);
    const bool wanted =
        !job->command || !setting->group || ls_setting_serves(setting, job->command);
    if (status == LS_OK && wanted && json_object_set(job->values, node->key, value) != 0)
        status = ls_fail_memory(err);
    if (!wanted || !setting->group) (void)json_object_del(job->places, node->key);
    json_decref(value);
    return status;
}

/* Absolute, so that a job means the same from any working directory. A pipe has none. */
static ls_status find_directory(job_file *job, ls_error *err)
{
    struct stat facts;
    if (stat(job->path, &facts) != 0 || !S_ISREG(facts.st_mode) ||
        strcmp(job->path, "/dev/stdin") == 0 || strncmp(job->path, "/dev/fd/", 8) == 0)
        return LS_OK;
    const char *slash = strrchr(job->path, '/');
    char spelled[PATH_MAX + 2];
    (void)snprintf(spelled, sizeof spelled, "%.*s.", slash ? (int)(slash - job->path) + 1 : 0,
                   job->path);
    if (realpath(spelled, job->directory)) return LS_OK;
    return ls_fail(err, LS_IO_ERROR, "cannot find the directory of {file:%s}: %s", job->path,
                   strerror(errno));
}

static ls_status read_job(job_file *job, ls_arena *arena, ls_error *err)
{
    ls_yaml root;
    LS_TRY(ls_yaml_read(job->path, arena, &root, err));
    LS_TRY(find_directory(job, err));
    if (root.kind != LS_YAML_MAP && !is_plain(&root, ""))
        return ls_refuse(err,
                         "{file:%s}, line {line:%zu}: a job file holds keys with values, such as "
                         "'label: income'",
                         job->path, root.line);
    for (size_t i = 0; i < root.count; i++)
        LS_TRY(read_key(job, &root.children[i], err));
    return LS_OK;
}

ls_status ls_settings_load(ls_settings *settings, const char *path, const char *command,
                           ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!settings || !path) return ls_fail_null(err, "an argument");
    job_file job = {
        .path = path, .command = command, .values = json_object(), .places = json_object()};
    ls_arena arena = {0};
    const ls_float_mode callers = ls_float_mode_enter();
    ls_status status = job.values && job.places ? read_job(&job, &arena, err) : ls_fail_memory(err);
    ls_float_mode_leave(&callers);
    for (void *each = json_object_iter(job.places); status == LS_OK && each;
         each = json_object_iter_next(job.places, each)) {
        const char *name = json_object_iter_key(each);
        ls_settings_offer(settings, name, json_object_get(job.values, name),
                          json_object_iter_value(each));
    }
    if (status == LS_OK) status = ls_settings_check(settings, err);
    if (status == LS_OK) status = ls_report_give(json_incref(job.values), out, err);
    json_decref(job.values);
    json_decref(job.places);
    ls_arena_release(&arena);
    return status;
}
