/* Who the job's tasks are, and which of them this process is. */
#ifndef LS_CLUSTER_CLUSTER_H
#define LS_CLUSTER_CLUSTER_H

#include <stddef.h>

#include "base/arena.h"
#include "base/text/text.h"

typedef struct ls_member {
    const char *job; /* as TF_CONFIG spells it; "worker" under any other launcher */
    size_t index;
    const char *name;        /* "/job:worker/task:1", for messages */
    const char *host, *port; /* NULL where only the coordinator's address is known */
} ls_member;

typedef enum ls_role { LS_ROLE_TRAINER, LS_ROLE_SERVER, LS_ROLE_EVALUATOR } ls_role;

/* Starts as {0}. Without a cluster there is one trainer, /job:localhost/task:0, with no address. */
typedef struct ls_cluster {
    const char *source;        /* "TF_CONFIG", "mpirun" and so on; NULL without a cluster */
    const ls_member *trainers; /* the leader first: the chief, the master or else worker 0 */
    size_t trainer_count;
    const ls_member *servers;
    size_t server_count;
    const ls_member *evaluator; /* if it is listed, or is this process; else NULL */
    const ls_member *self;
    ls_role role;
    size_t rank; /* among those of its role */
    size_t
        neighbour_count; /* trainers known to share this host's cores, with this one; at least 1 */
    const char *model_dir; /* TF_CONFIG's, or NULL */
    const char *tpu_job;   /* NULL unless it was resolved for a TPU */
    ls_arena arena;
} ls_cluster;

/* Reads the environment, and contacts nobody. `coordinator` is HOST:PORT or NULL. Release the
 * cluster after a failure too. */
ls_status ls_cluster_resolve(const char *coordinator, ls_cluster *cluster, ls_error *err);

/* The same, where the workers are a TPU's hosts. `job` is their job's name, or NULL to find it. */
ls_status ls_cluster_resolve_for_tpu(const char *coordinator, const char *job, ls_cluster *cluster,
                                     ls_error *err);

void ls_cluster_release(ls_cluster *cluster);

/* Addresses and counts, as the environment spells them. Nothing is looked up. */

enum { LS_LAST_PORT = 65535 };

/* These two give the cause of a failure, and leave it to the caller to name the field. */

/* Reads a name or an IP address, and drops the brackets around an IPv6 one. */
ls_status ls_host_parse(ls_arena *arena, ls_text text, const char **out, ls_error *err);

/* Reads [grpc://]HOST:PORT into the member. */
ls_status ls_address_parse(ls_arena *arena, const char *text, ls_member *member, ls_error *err);

/* Both go by the spelling alone, so that nothing waits for a name server. */
bool ls_is_loopback(const char *host);
bool ls_same_host(const char *a, const char *b);

/* How many of a host's tasks compete for this one's cores. Launchers bind a task to a core, to a
 * socket or not at all, and do not say which in any common way, so this compares affinity masks. */

/* The CPUs that the parent process may use, or 0 if that cannot be read. */
size_t ls_parent_cpus(void);

/* The same for whatever started this process group. mpirun gives each rank a group, so this looks
 * past a wrapper script. */
size_t ls_group_parent_cpus(void);

/* From 1 to `tasks`, if that many were spread over `cpus`. With 0 CPUs, they all compete. */
size_t ls_neighbour_count(size_t tasks, size_t cpus);

#endif
