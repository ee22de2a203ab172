/* How many of a host's tasks compete for this one's cores. Launchers bind a task to a core, to a
 * socket or not at all, and do not say which in any common way, so this compares affinity masks. */
#ifndef LS_CLUSTER_BINDING_H
#define LS_CLUSTER_BINDING_H

#include <stddef.h>

/* The CPUs that the parent process may use, or 0 if that cannot be read. */
size_t ls_parent_cpus(void);

/* The same for whatever started this process group. mpirun gives each rank a group, so this looks
 * past a wrapper script. */
size_t ls_group_parent_cpus(void);

/* From 1 to `tasks`, if that many were spread over `cpus`. With 0 CPUs, they all compete. */
size_t ls_neighbour_count(size_t tasks, size_t cpus);

#endif
