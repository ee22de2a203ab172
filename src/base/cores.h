#ifndef LS_BASE_CORES_H
#define LS_BASE_CORES_H

#include <stddef.h>

/* The cores that this process may use: its affinity mask, cut down to its cgroup's CPU quota. */
size_t ls_usable_cores(void);

/* The cores that the quotas allow, rounded up, or SIZE_MAX. `membership` is a file in the format
 * of /proc/self/cgroup, and `root` is where cgroups of either version are mounted. */
size_t ls_cgroup_cores(const char *membership, const char *root);

#endif
