#include "remote/services/aws_profile.h"

#include <errno.h>
#include <stdio.h>

#include "base/os/environment.h"
#include "base/os/file.h"
#include "base/text/text.h"

typedef struct search {
    const char *name;
    json_t *profile;
    bool found, inside;
    size_t indent; /* of the section's last setting; deeper lines belong to that one */
} search;

static bool names_profile(ls_text section, const char *name)
{
    section = ls_text_trim(section);
    if (ls_take_prefix(&section, "profile ")) section = ls_text_trim(section);
    return ls_text_equal(section, ls_text_of(name));
}

/* False when out of memory. */
static bool read_line(search *own, char *line)
{
    line[strcspn(line, "\r\n")] = '\0';
    const size_t indent = strspn(line, " \t");
    line += indent;
    if (*line == '[') {
        own->inside = names_profile((ls_text){line + 1, strcspn(line + 1, "]")}, own->name);
        own->found |= own->inside;
        own->indent = SIZE_MAX;
        return true;
    }
    const char *equals = strchr(line, '=');
    if (!own->inside || !equals || *line == '#' || *line == ';' || indent > own->indent)
        return true;
    own->indent = indent;
    const ls_text key = ls_text_trim((ls_text){line, (size_t)(equals - line)}),
                  value = ls_text_trim(ls_text_of(equals + 1));
    for (size_t i = 0; i < key.length; i++)
        line[i] = (char)ls_ascii_lower(line[i]);
    line[key.length] = '\0';
    return value.length == 0 ||
           json_object_set_new_nocheck(own->profile, line,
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

ls_status ls_aws_profile_read(json_t **out, ls_error *err)
{
    const char *chosen = ls_environment_either("AWS_PROFILE", "AWS_DEFAULT_PROFILE");
    search own = {.name = chosen ? chosen : "default", .profile = json_object()};
    *out = own.profile;
    if (!own.profile) return ls_fail_memory(err);
    LS_TRY(read_file(&own, "AWS_CONFIG_FILE", "config", err));
    LS_TRY(read_file(&own, "AWS_SHARED_CREDENTIALS_FILE", "credentials", err));
    if (own.found || !chosen) return LS_OK;
    return ls_refuse(err, "AWS's files have no profile '%s'; add it, or change AWS_PROFILE",
                     chosen);
}

const char *ls_aws_setting(const json_t *profile, const char *variable, const char *key)
{
    const char *value = ls_environment(variable);
    return value ? value : ls_json_text(profile, key);
}
