/* Launchers that give each process only a rank and the size of the world. The leader's address must
 * then be one that every rank works out alike, without a word to the others. */
#include <stdint.h>
#include <sys/socket.h>

#include "base/checksum.h"
#include "base/numbers.h"
#include "cluster/resolvers.h"

/* Below the ports that Linux and Kubernetes hand out, and above those of `lockstep launch`. */
enum { FIRST_DERIVED_PORT = 20000, DERIVED_PORTS = 10000 };

typedef struct world {
    size_t rank, size;
    size_t here, cpus; /* the ranks on this host, and the CPUs that they were given; 0 if unknown */
    const char *host;  /* where the launcher suggests that the leader listen, or NULL and 0 */
    size_t port;
    ls_arena *arena;
} world;

typedef struct launcher {
    const char *source, *rank, *size;
    void (*describe)(world *ranks);
} launcher;

/* For hints, which a job can do without. */
static size_t count_or(const char *variable, size_t fallback)
{
    const char *text = ls_environment(variable);
    size_t count = 0;
    return text && ls_parse_count(ls_text_of(text), UINT32_MAX, &count) ? count : fallback;
}

/* `job` tells this job from the host's others, or is 0 if nothing does. */
static void describe_mpi(const char *local_size, uint64_t job, world *ranks)
{
    ranks->here = count_or(local_size, 0);
    ranks->cpus = ls_group_parent_cpus();
    if (ranks->here != ranks->size) return;
    ranks->host = "127.0.0.1";
    if (job != 0) ranks->port = FIRST_DERIVED_PORT + job % DERIVED_PORTS;
}

static void describe_open_mpi(world *ranks)
{
    const char *job = ls_environment("PMIX_NAMESPACE");
    describe_mpi("OMPI_COMM_WORLD_LOCAL_SIZE", job ? ls_hash(ls_text_of(job)) : 0, ranks);
}

/* MPICH puts no name for the job in the environment. But one proxy starts all of a host's ranks,
 * and the kernel knows that it made the socket that each inherits. */
static void describe_mpich(world *ranks)
{
    const size_t descriptor = count_or("PMI_FD", SIZE_MAX);
    struct ucred proxy = {0};
    socklen_t size = sizeof proxy;
    if (descriptor <= INT32_MAX)
        (void)getsockopt((int)descriptor, SOL_SOCKET, SO_PEERCRED, &proxy, &size);
    describe_mpi("MPI_LOCALNRANKS", (uint64_t)proxy.pid, ranks);
}

static ls_text take_digits(const char **at)
{
    const ls_text digits = {*at, strspn(*at, "0123456789")};
    *at += digits.length;
    return digits;
}

const char *ls_slurm_first_node(ls_arena *arena, const char *list)
{
    char *name = LS_NEW(arena, char, strlen(list) + 1);
    size_t length = 0;
    for (const char *at = list; name && *at && *at != ','; at++) {
        if (*at != '[') {
            name[length++] = *at;
            continue;
        }
        at++;
        /* Copied as text, since leading zeros are part of the name. */
        const ls_text first = take_digits(&at);
        at += strspn(at, "0123456789,-");
        if (first.length == 0 || *at != ']') return NULL;
        memcpy(name + length, first.bytes, first.length);
        length += first.length;
    }
    return length > 0 ? name : NULL;
}

size_t ls_slurm_tasks_on(const char *list, size_t node)
{
    for (const char *at = list;; at++) {
        size_t tasks = 0, nodes = 1;
        if (!ls_parse_count(take_digits(&at), SIZE_MAX, &tasks)) return 0;
        if (strncmp(at, "(x", 2) == 0) {
            at += 2;
            if (!ls_parse_count(take_digits(&at), SIZE_MAX, &nodes) || *at++ != ')') return 0;
        }
        if (node < nodes) return tasks;
        if (*at != ',') return 0;
        node -= nodes;
    }
}

static void describe_slurm(world *ranks)
{
    /* A prime, so that neither a job's steps nor consecutive jobs meet on a port. */
    enum { PORTS_PER_JOB = 61 };
    const char *nodes = ls_environment("SLURM_STEP_NODELIST");
    const char *tasks = ls_environment("SLURM_STEP_TASKS_PER_NODE");
    const size_t node = count_or("SLURM_NODEID", 0), job = count_or("SLURM_JOB_ID", 0);
    ranks->here = tasks ? ls_slurm_tasks_on(tasks, node) : 0;
    ranks->cpus = count_or("SLURM_CPUS_ON_NODE", 0);
    /* An arbitrary distribution can put rank 0 elsewhere, and only it can tell. */
    if (nodes && (ranks->rank > 0 || node == 0))
        ranks->host = ls_slurm_first_node(ranks->arena, nodes);
    if (job != 0)
        ranks->port = FIRST_DERIVED_PORT +
                      (job * PORTS_PER_JOB + count_or("SLURM_STEP_ID", 0)) % DERIVED_PORTS;
}

static void describe_plain(world *ranks)
{
    ranks->here = count_or("LOCAL_WORLD_SIZE", 0);
    ranks->cpus = ls_parent_cpus();
}

/* A batch script and salloc's shell have SLURM_NTASKS too, but no step, or one of the last few
 * ids, which Slurm keeps for itself. */
static bool in_slurm_step(void)
{
    return count_or("SLURM_STEP_ID", UINT32_MAX) < UINT32_MAX - 15 &&
           ls_environment("SLURM_STEP_NUM_TASKS");
}

/* Launchers nest, and each passes on the variables of those around it. The innermost wins. */
static const launcher *choose_launcher(void)
{
    static const launcher open_mpi = {.source = "mpirun",
                                      .rank = "OMPI_COMM_WORLD_RANK",
                                      .size = "OMPI_COMM_WORLD_SIZE",
                                      .describe = describe_open_mpi},
                          mpich = {"mpirun", "PMI_RANK", "PMI_SIZE", describe_mpich},
                          slurm = {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", describe_slurm},
                          plain = {"RANK", "RANK", "WORLD_SIZE", describe_plain};
    const bool ranked = ls_environment(plain.rank), step = in_slurm_step();
    /* The program itself gave the rank, as one of Ray's workers does. */
    if (ls_environment_is_overridden(plain.rank)) return &plain;
    if (ranked && ls_environment("TORCHELASTIC_RUN_ID")) return &plain;
    if (ls_environment(open_mpi.size)) return &open_mpi;
    /* srun --mpi=pmi2 sets PMI_SIZE as well, but not MPICH's own variable. */
    if (ls_environment(mpich.size) && (!step || ls_environment("MPI_LOCALNRANKS"))) return &mpich;
    /* Batch scripts often export RANK and WORLD_SIZE, which every task then inherits. They come
     * from inside the step only if they count more processes than it has. */
    if (step && !(ranked && count_or(plain.size, 0) > count_or(slurm.size, 0))) return &slurm;
    return ranked || count_or(plain.size, 1) > 1 ? &plain : NULL;
}

static ls_status read_ranks(const launcher *from, world *ranks, ls_error *err)
{
    const char *rank = ls_environment(from->rank), *size = ls_environment(from->size);
    if (!rank || !size)
        return ls_refuse(err, "%s is set but %s is not; set both to join a cluster, or neither",
                         rank ? from->rank : from->size, rank ? from->size : from->rank);
    if (!ls_parse_count(ls_text_of(size), LS_MOST_TASKS, &ranks->size) || ranks->size == 0)
        return ls_refuse(err, "%s must be from 1 to %d, not '%.60s'", from->size, LS_MOST_TASKS,
                         size);
    if (!ls_parse_count(ls_text_of(rank), ranks->size - 1, &ranks->rank))
        return ls_refuse(err, "%s must be from 0 to %zu, as %s is %zu, not '%.60s'", from->rank,
                         ranks->size - 1, from->size, ranks->size, rank);
    return LS_OK;
}

/* Each replaces its half of what the launcher suggests. */
static ls_status read_master(world *ranks, ls_error *err)
{
    const char *host = ls_environment("MASTER_ADDR"), *port = ls_environment("MASTER_PORT");
    const ls_status status =
        host ? ls_host_parse(ranks->arena, ls_text_of(host), &ranks->host, err) : LS_OK;
    if (status != LS_OK) ls_error_prefix(err, "MASTER_ADDR");
    if (status != LS_OK || !port) return status;
    if (!ls_parse_count(ls_text_of(port), LS_LAST_PORT, &ranks->port) || ranks->port == 0)
        return ls_refuse(err, "MASTER_PORT must be from 1 to %d, not '%.60s'", LS_LAST_PORT, port);
    /* torchrun's agent then listens on that port itself. */
    const char *agent = ls_environment("TORCHELASTIC_USE_AGENT_STORE");
    if (agent && ls_text_is_word(ls_text_of(agent), "true"))
        ranks->port = ranks->port < LS_LAST_PORT ? ranks->port + 1 : ranks->port - 1;
    return LS_OK;
}

static ls_status place_leader(const launcher *from, world ranks, const ls_member *coordinator,
                              ls_member *leader, ls_error *err)
{
    leader->host = coordinator->host;
    leader->port = coordinator->port;
    if (leader->host) return LS_OK;
    LS_TRY(read_master(&ranks, err));
    if (!ranks.host || ranks.port == 0)
        return ls_refuse(err,
                         "%s makes this one of %zu tasks, but the %s of rank 0 is unknown; give "
                         "every task --coordinator HOST:PORT, or set MASTER_ADDR and MASTER_PORT",
                         from->size, ranks.size, ranks.host ? "port" : "address");
    leader->host = ranks.host;
    leader->port = ls_arena_format(ranks.arena, "%zu", ranks.port);
    return LS_OK;
}

ls_status ls_resolve_launcher(const ls_member *coordinator, ls_cluster *cluster, ls_error *err)
{
    const launcher *from = choose_launcher();
    if (!from) return LS_OK;
    ls_arena *arena = &cluster->arena;
    world ranks = {.arena = arena};
    LS_TRY(read_ranks(from, &ranks, err));
    from->describe(&ranks);
    ls_member *members = LS_NEW(arena, ls_member, ranks.size);
    if (!members) return ls_fail_memory(err);
    for (size_t i = 0; i < ranks.size; i++)
        members[i] = ls_member_named(arena, "worker", i);
    LS_TRY(ls_arena_check(arena, err));
    if (ranks.size > 1) LS_TRY(place_leader(from, ranks, coordinator, members, err));
    LS_TRY(ls_arena_check(arena, err));

    cluster->source = from->source;
    cluster->trainers = members;
    cluster->trainer_count = ranks.size;
    cluster->self = members + ranks.rank;
    cluster->rank = ranks.rank;
    cluster->neighbour_count = ls_neighbour_count(ls_min(ranks.here, ranks.size), ranks.cpus);
    return LS_OK;
}
