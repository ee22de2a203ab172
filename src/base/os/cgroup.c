#include "base/os/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/file.h"

typedef struct resource {
    const char *controller;
    size_t (*limit_of)(const char *directory, bool unified);
} resource;

/* Reads the numbers that start a file. Absent ones, and words such as "max", give 0. */
static void read_pair(const char *directory, const char *name, long long pair[2])
{
    ls_first_line line = ls_read_first_line(directory, name);
    char *rest = line.text;
    pair[0] = strtoll(rest, &rest, 10);
    pair[1] = strtoll(rest, &rest, 10);
}

static size_t cores_of(const char *directory, bool unified)
{
    long long quota[2], period[2];
    read_pair(directory, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (!unified) {
        read_pair(directory, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    if (quota[0] <= 0 || quota[1] <= 0) return SIZE_MAX;
    return ls_ceil_div((size_t)quota[0], (size_t)quota[1]);
}

static size_t memory_of(const char *directory, bool unified)
{
    long long limit[2];
    read_pair(directory, unified ? "memory.max" : "memory.limit_in_bytes", limit);
    return limit[0] > 0 ? (size_t)limit[0] : SIZE_MAX;
}

/* A limit on any ancestor binds too, and inside a container only the root may be visible. */
static size_t least_above(resource wanted, const char *root, const char *group, bool unified)
{
    char directory[PATH_MAX];
    (void)snprintf(directory, sizeof directory, "%s%s%s", root, unified ? "" : "/",
                   unified ? "" : wanted.controller);
    const size_t top = strlen(directory);
    (void)snprintf(directory + top, sizeof directory - top, "%s", group);
    size_t least = wanted.limit_of(directory, unified);
    for (char *slash = NULL; (slash = strrchr(directory + top, '/'));) {
        *slash = '\0';
        least = ls_min(least, wanted.limit_of(directory, unified));
    }
    return least;
}

static size_t least_limit(const char *membership, resource wanted, const char *root)
{
    size_t least = SIZE_MAX;
    FILE *file = fopen(membership, "re");
    if (!file) return least;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        (void)strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group) continue;
        if (!*controllers) least = ls_min(least, least_above(wanted, root, group, true));
        while (controllers)
            if (strcmp(strsep(&controllers, ","), wanted.controller) == 0)
                least = ls_min(least, least_above(wanted, root, group, false));
    }
    (void)fclose(file);
    return least;
}

size_t ls_cgroup_cores(const char *membership, const char *root)
{
    return least_limit(membership, (resource){"cpu", cores_of}, root);
}

static size_t cgroup_memory(const char *membership, const char *root)
{
    return least_limit(membership, (resource){"memory", memory_of}, root);
}

size_t ls_usable_memory(void)
{
    const size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return ls_min(installed, cgroup_memory("/proc/self/cgroup", "/sys/fs/cgroup"));
}
