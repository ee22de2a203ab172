/* How many cores there are to use. */
#ifndef LS_BASE_OS_CORES_H
#define LS_BASE_OS_CORES_H

#include <stddef.h>

/* The cores that this process may use: its affinity mask, cut down to its cgroup's CPU quota. */
size_t ls_usable_cores(void);

#endif
