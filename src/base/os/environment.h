/* Environment variables. */
#ifndef LS_BASE_OS_ENVIRONMENT_H
#define LS_BASE_OS_ENVIRONMENT_H

#include <stdbool.h>
#include <stdlib.h>

/* NULL if it is unset or empty. An empty one is how manifests and scripts turn a variable off. */
const char *ls_environment(const char *name);

/* Has ls_environment prefer these entries, each "NAME=VALUE", to the process's own. Unlike setenv
 * it is safe among threads, and child processes see nothing. The list ends with NULL, replaces any
 * earlier one, and is borrowed for good. */
void ls_environment_override(const char *const *entries);

bool ls_environment_is_overridden(const char *name);

/* The first of the two that has a value. */
static inline const char *ls_environment_either(const char *name, const char *other)
{
    const char *value = ls_environment(name);
    return value ? value : ls_environment(other);
}

static inline const char *ls_temporary_directory(void)
{
    const char *given = ls_environment("TMPDIR");
    return given ? given : "/tmp";
}

#endif
