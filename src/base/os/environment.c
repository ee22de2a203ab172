#include "base/os/environment.h"

#include <stdatomic.h>
#include <string.h>

static _Atomic(const char *const *) overrides;

void ls_environment_override(const char *const *entries)
{
    atomic_store(&overrides, entries);
}

static const char *find_override(const char *name)
{
    const size_t length = strlen(name);
    for (const char *const *entry = atomic_load(&overrides); entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

bool ls_environment_is_overridden(const char *name)
{
    return find_override(name);
}

const char *ls_environment(const char *name)
{
    const char *value = find_override(name);
    if (!value) value = getenv(name);
    return value && *value ? value : NULL;
}
