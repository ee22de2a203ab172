#include "base/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* Reads the numbers that start a file. Absent ones, and words such as "max", give 0. */
static void read_pair(const char *directory, const char *name, long long pair[2])
{
    char path[PATH_MAX + 32], line[64] = "";
    (void)snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file)) line[0] = '\0';
    if (file) (void)fclose(file);
    char *rest = line;
    pair[0] = strtoll(rest, &rest, 10);
    pair[1] = strtoll(rest, &rest, 10);
}

static size_t quota_of(const char *directory, bool unified)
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

/* A quota on any ancestor binds too, and inside a container only the root may be visible. */
static size_t least_quota(const char *root, const char *group, bool unified)
{
    char directory[PATH_MAX];
    const char *controller = unified ? "" : "/cpu";
    (void)snprintf(directory, sizeof directory, "%s%s%s", root, controller, group);
    const size_t top = ls_min(strlen(root) + strlen(controller), strlen(directory));
    size_t cores = quota_of(directory, unified);
    for (char *slash = NULL; (slash = strrchr(directory + top, '/'));) {
        *slash = '\0';
        cores = ls_min(cores, quota_of(directory, unified));
    }
    return cores;
}

size_t ls_cgroup_cores(const char *membership, const char *root)
{
    size_t cores = SIZE_MAX;
    FILE *file = fopen(membership, "re");
    if (!file) return cores;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        (void)strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group) continue;
        if (!*controllers) cores = ls_min(cores, least_quota(root, group, true));
        while (controllers)
            if (strcmp(strsep(&controllers, ","), "cpu") == 0)
                cores = ls_min(cores, least_quota(root, group, false));
    }
    (void)fclose(file);
    return cores;
}

size_t ls_usable_cores(void)
{
    cpu_set_t allowed[8]; /* one set holds only 1,024 cores */
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0) return 1;
    const size_t cores = (size_t)CPU_COUNT_S(sizeof allowed, allowed);
    return ls_max(1, ls_min(cores, ls_cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup")));
}
