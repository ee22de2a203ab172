/* Slurm's compressed lists. */
#ifndef LS_CLUSTER_SLURM_H
#define LS_CLUSTER_SLURM_H

#include "base/arena.h"

/* "rack1-n07" for "rack[1-2]-n[07-09,12],login". NULL if the list is malformed or memory ran out.
 */
const char *ls_slurm_first_node(ls_arena *arena, const char *list);

/* A node's entry in a list such as "4(x2),3", or 0 if it has none. */
size_t ls_slurm_tasks_on(const char *list, size_t node);

#endif
