/* What control groups allow a process. `membership` is a file in the format of /proc/self/cgroup,
 * and `root` is where cgroups of either version are mounted. SIZE_MAX is no limit. */
#ifndef LS_BASE_OS_CGROUP_H
#define LS_BASE_OS_CGROUP_H

#include <stddef.h>

size_t ls_cgroup_cores(const char *membership, const char *root); /* rounded up */

/* The machine's memory, or as much of it as this process may use. */
size_t ls_usable_memory(void);

#endif
