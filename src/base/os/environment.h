/* Environment variables. */
#ifndef LS_BASE_OS_ENVIRONMENT_H
#define LS_BASE_OS_ENVIRONMENT_H

#include <stdlib.h>

/* NULL if it is unset or empty. */
static inline const char *ls_environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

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
