/* The sources of a cluster. Each leaves `source` NULL if the environment does not name it. */
#ifndef LS_CLUSTER_RESOLVERS_H
#define LS_CLUSTER_RESOLVERS_H

#include "base/os/environment.h"
#include "cluster/cluster.h"

/* The most tasks in a cluster. It bounds what a wrong variable can make us allocate. */
enum { LS_MOST_TASKS = 1 << 20 };

#define LS_USUAL_TPU_JOB "tpu_worker"

/* It may give a model directory and no cluster. */
ls_status ls_resolve_tf_config(ls_cluster *cluster, ls_error *err);

/* mpirun, srun, or RANK and WORLD_SIZE. `coordinator` has a NULL host if none was given. */
ls_status ls_resolve_launcher(const ls_member *coordinator, ls_cluster *cluster, ls_error *err);

/* "rack1-n07" for Slurm's "rack[1-2]-n[07-09,12],login". NULL if malformed or out of memory. */
const char *ls_slurm_first_node(ls_arena *arena, const char *list);

/* A node's entry in a list such as "4(x2),3", or 0 if it has none. */
size_t ls_slurm_tasks_on(const char *list, size_t node);

/* A member with no address. Check the arena afterwards. */
static inline ls_member ls_member_named(ls_arena *arena, const char *job, size_t index)
{
    return (ls_member){
        .job = job, .index = index, .name = ls_arena_format(arena, "/job:%s/task:%zu", job, index)};
}

#endif
