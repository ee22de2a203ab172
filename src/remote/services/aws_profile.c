#include "remote/services/aws_profile.h"

#include <errno.h>
#include <stdio.h>

#include "base/os/environment.h"
#include "base/os/file.h"
#include "base/text/text.h"

typedef struct search {
    const char *kind, *name; /* of the section, as in [profile work] */
    json_t *profile;
    bool found, inside, under_s3;
    size_t indent; /* of the section's last setting; deeper lines belong to that one */
} search;

static bool is_wanted(const search *own, ls_text section)
{
    section = ls_text_trim(section);
    /* Only a profile may go by its name alone. */
    return (ls_take_prefix(&section, own->kind) || strcmp(own->kind, "profile ") == 0) &&
           ls_text_equal(ls_text_trim(section), ls_text_of(own->name));
}

/* False when out of memory. */
static bool read_line(search *own, char *line)
{
    line[strcspn(line, "\r\n")] = '\0';
    const size_t indent = strspn(line, " \t");
    line += indent;
    if (*line == '[') {
        own->inside = is_wanted(own, (ls_text){line + 1, strcspn(line + 1, "]")});
        own->found |= own->inside;
        own->indent = SIZE_MAX;
        return true;
    }
    const char *equals = strchr(line, '=');
    if (!own->inside || !equals || *line == '#' || *line == ';') return true;
    const ls_text key = ls_text_trim((ls_text){line, (size_t)(equals - line)}),
                  value = ls_text_trim(ls_text_of(equals + 1));
    for (size_t i = 0; i < key.length; i++)
        line[i] = (char)ls_ascii_lower(line[i]);
    line[key.length] = '\0';
    const bool nested = indent > own->indent;
    if (nested && !(own->under_s3 && strcmp(line, "endpoint_url") == 0)) return true;
    if (!nested) {
        own->indent = indent;
        own->under_s3 = strcmp(line, "s3") == 0;
    }
    return value.length == 0 ||
           json_object_set_new_nocheck(own->profile, nested ? LS_AWS_S3_ENDPOINT : line,
                                       json_stringn_nocheck(value.bytes, value.length)) == 0;
}

static ls_status read_file(search *own, const char *variable, const char *usual, ls_error *err)
{
    const char *path = ls_environment(variable), *home = ls_environment("HOME");
    char in_home[PATH_MAX];
    if (!path && !home) return LS_OK;
    if (!path) {
        (void)snprintf(in_home, sizeof in_home, "%s/.aws/%s", home, usual);
        path = in_home;
    }
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT || errno == ENOTDIR ? LS_OK : ls_system_error(err, "read", path);
    char *line = NULL;
    size_t room = 0;
    bool whole = true;
    own->inside = false;
    while (whole && getline(&line, &room, file) > 0)
        whole = read_line(own, line);
    free(line);
    (void)fclose(file);
    return whole ? LS_OK : ls_fail_memory(err);
}

/* Without the section, rows that are meant for the user's own store would go to Amazon. */
static ls_status read_services(json_t *profile, ls_error *err)
{
    json_t *name = json_incref(json_object_get(profile, "services"));
    if (!name) return LS_OK;
    search own = {.kind = "services ", .name = json_string_value(name), .profile = profile};
    ls_status status = read_file(&own, "AWS_CONFIG_FILE", "config", err);
    if (status == LS_OK && !own.found)
        status = ls_refuse(err, "AWS's config file has no [services %s]; add it", own.name);
    json_decref(name);
    return status;
}

ls_status ls_aws_profile_read(json_t **out, ls_error *err)
{
    const char *chosen = ls_environment_either("AWS_PROFILE", "AWS_DEFAULT_PROFILE");
    search own = {
        .kind = "profile ", .name = chosen ? chosen : "default", .profile = json_object()};
    *out = own.profile;
    if (!own.profile) return ls_fail_memory(err);
    LS_TRY(read_file(&own, "AWS_CONFIG_FILE", "config", err));
    LS_TRY(read_file(&own, "AWS_SHARED_CREDENTIALS_FILE", "credentials", err));
    if (!own.found && chosen)
        return ls_refuse(err, "AWS's files have no profile '%s'; add it, or change AWS_PROFILE",
                         chosen);
    return read_services(own.profile, err);
}

const char *ls_aws_setting(const json_t *profile, const char *variable, const char *key)
{
    const char *value = ls_environment(variable);
    return value ? value : ls_json_text(profile, key);
}
