#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/cluster.h"
#include "cluster/resolvers.h"
#include "support/testing.h"

static ls_cluster cluster;

/* Resolves with only these variables, each written "NAME=VALUE" with ' for ". */
static ls_status resolve(const char *coordinator, const char *const *variables)
{
    REQUIRE(clearenv() == 0);
    for (; *variables; variables++) {
        const size_t size = strlen(*variables) + 1;
        char *text = memcpy(scratch_memory(size, 1), *variables, size);
        for (char *at = text; (at = strchr(at, '\''));)
            *at = '"';
        const char *name = strsep(&text, "=");
        REQUIRE(text && setenv(name, text, 1) == 0);
    }
    ls_cluster_release(&cluster);
    return ls_cluster_resolve(coordinator, &cluster, &err);
}

#define WITH(coordinator, ...) resolve(coordinator, (const char *const[]){__VA_ARGS__, NULL})
#define RESOLVE(...) WITH(NULL, __VA_ARGS__)
#define CONFIG(json) RESOLVE("TF_CONFIG=" json)
#define MISTAKE(call, text) REFUSED(call, LS_INVALID_ARGUMENT, text)

#define OPEN_MPI(here)                                                                         \
    "OMPI_COMM_WORLD_RANK=1", "OMPI_COMM_WORLD_SIZE=4", ("OMPI_COMM_WORLD_LOCAL_SIZE=" #here), \
        "PMIX_NAMESPACE=77"
#define BATCH "SLURM_JOB_ID=100", "SLURM_NTASKS=8", "SLURM_PROCID=0"
#define STEP                                                                                \
    BATCH, "SLURM_STEP_ID=3", "SLURM_STEP_NUM_TASKS=7", "SLURM_PROCID=5", "SLURM_NODEID=2", \
        "SLURM_STEP_NODELIST=n[08-10]", "SLURM_STEP_TASKS_PER_NODE=2(x2),3"
#define PLAIN(size) "RANK=2", ("WORLD_SIZE=" #size)
#define MASTER "MASTER_ADDR=head", "MASTER_PORT=29500"

static void expect_member(const ls_member *member, const char *wanted)
{
    char name[64], text[400];
    REQUIRE(member);
    (void)snprintf(name, sizeof name, "/job:%s/task:%zu", member->job, member->index);
    assert_string_equal(member->name, name);
    (void)snprintf(text, sizeof text, "%s %zu %s %s", member->job, member->index,
                   member->host ? member->host : "-", member->port ? member->port : "-");
    assert_string_equal(text, wanted);
}

static void expect_trainer(const char *source, size_t rank, size_t count, const char *leader)
{
    REQUIRE(cluster.source);
    assert_string_equal(cluster.source, source);
    assert_int_equal(cluster.role, LS_ROLE_TRAINER);
    assert_int_equal(cluster.rank, rank);
    assert_int_equal(cluster.trainer_count, count);
    assert_ptr_equal(cluster.self, cluster.trainers + rank);
    expect_member(cluster.trainers, leader);
}

static void expect_alone(ls_status status)
{
    OK(status);
    REQUIRE(!cluster.source && cluster.trainer_count == 1 && cluster.self == cluster.trainers);
    REQUIRE(cluster.neighbour_count == 1 && cluster.server_count == 0 && !cluster.evaluator);
    expect_member(cluster.self, "localhost 0 - -");
}

TEST(there_may_be_no_cluster)
{
    expect_alone(RESOLVE("A=1"));
    expect_alone(WITH("head:1", MASTER, "RANK=", "WORLD_SIZE=1"));
    expect_alone(CONFIG(""));
    expect_alone(CONFIG(" \n"));
    expect_alone(CONFIG("{}"));
    expect_alone(CONFIG("{'cluster': {}, 'task': {}, 'environment': 'cloud'}"));
    expect_alone(CONFIG("{'cluster': {'ps': []}, 'task': {'type': 'worker', 'index': 0}}"));
    expect_alone(CONFIG("{'cluster': null, 'task': null, 'model_dir': 'here'}"));
    assert_string_equal(cluster.model_dir, "here");
}

#define FULL                                                                           \
    "{'environment': 'cloud', 'rpc_layer': 'grpc', 'cluster': {'ps': ['p:1', 'p:2'], " \
    "'worker': ['a:2', 'b:2'], 'evaluator': ['e:1'], 'chief': ['a:1']}, 'task': {'trial': 1, "

TEST(tf_config_gives_each_role)
{
    OK(CONFIG(FULL "'type': 'worker', 'index': 1}}"));
    expect_trainer("TF_CONFIG", 2, 3, "chief 0 a 1");
    expect_member(cluster.self, "worker 1 b 2");
    expect_member(cluster.evaluator, "evaluator 0 e 1");
    REQUIRE(cluster.server_count == 2 && !cluster.model_dir && cluster.neighbour_count == 1);
    OK(CONFIG(FULL "'type': 'chief'}}"));
    expect_trainer("TF_CONFIG", 0, 3, "chief 0 a 1");
    assert_int_equal(cluster.neighbour_count, 2);
    OK(CONFIG(FULL "'type': 'ps', 'index': '1'}}"));
    REQUIRE(cluster.role == LS_ROLE_SERVER && cluster.rank == 1 && cluster.neighbour_count == 1);
    assert_ptr_equal(cluster.self, cluster.servers + 1);
    expect_member(cluster.self, "ps 1 p 2");
    OK(CONFIG(FULL "'type': 'evaluator', 'index': 0}}"));
    REQUIRE(cluster.role == LS_ROLE_EVALUATOR && cluster.rank == 0);
    assert_ptr_equal(cluster.self, cluster.evaluator);

    OK(CONFIG("{'cluster': {'worker': ['a:1']}, 'task': {'type': 'evaluator', 'index': 0}}"));
    REQUIRE(cluster.role == LS_ROLE_EVALUATOR && cluster.self == cluster.evaluator);
    expect_member(cluster.self, "evaluator 0 - -");
    assert_int_equal(cluster.trainer_count, 1);
}

TEST(tf_config_has_one_leader)
{
    OK(CONFIG("{'cluster': {'worker': ['b:1'], 'master': ['a:1']}, 'task': {'type': 'worker'}}"));
    expect_trainer("TF_CONFIG", 1, 2, "master 0 a 1");
    OK(CONFIG("{'cluster': {'worker': {'10': 'c:1', '2': 'b:1', '0': 'a:1'}}, "
              "'task': {'type': 'worker', 'index': 10}}"));
    expect_trainer("TF_CONFIG", 2, 3, "worker 0 a 1");
    expect_member(cluster.trainers + 1, "worker 2 b 1");
    OK(CONFIG("{'cluster': {'chief': ['a:1']}, 'model_dir': '/m'}"));
    expect_trainer("TF_CONFIG", 0, 1, "chief 0 a 1");
    assert_string_equal(cluster.model_dir, "/m");
}

TEST(addresses_take_every_form)
{
    OK(CONFIG("{'cluster': {'worker': ['grpc://localhost:01', '[::1]:2', '127.0.0.2:3', "
              "'grpc+verbs://[fe80::1%eth0]:65535', 'grpc-0.ns.svc:5', '127.example:6']}, "
              "'task': {'type': 'worker', 'index': 0}}"));
    expect_member(cluster.trainers, "worker 0 localhost 1");
    expect_member(cluster.trainers + 1, "worker 1 ::1 2");
    expect_member(cluster.trainers + 3, "worker 3 fe80::1%eth0 65535");
    expect_member(cluster.trainers + 4, "worker 4 grpc-0.ns.svc 5");
    assert_int_equal(cluster.neighbour_count, 3);

    static const char *const wrong[][2] = {
        {"", "not HOST:PORT"},         {"a", "not HOST:PORT"},
        {":1", "not HOST:PORT"},       {"[::1]", "not HOST:PORT"},
        {"http://a:1", "HOST:PORT"},   {"::1:2", "in brackets"},
        {"a:", "from 1 to 65535"},     {"a:0", "from 1 to 65535"},
        {"a:65536", "1 to 65535"},     {"a:18446744073709551617", "1 to 65535"},
        {"a b:1", "not a host name"},  {"[]:1", "not a host name"},
        {"[::1:1", "not a host name"}, {"a:+1", "1 to 65535"}};
    for (size_t i = 0; i < LS_COUNT(wrong); i++) {
        MISTAKE(WITH(wrong[i][0], "A=1"), wrong[i][1]);
        assert_memory_equal(err.message, "--coordinator: ", 15);
    }
}

#define TWO "{'cluster': {'worker': ['a:1', 'b:1']}"

TEST(a_mistake_in_tf_config_names_its_field)
{
    static const char *const wrong[][2] = {
        {"{'cluster': ", "TF_CONFIG is not valid JSON: at character 12"},
        {"{'task': {}, 'task': {}}", "duplicate object key"},
        {"[]", "TF_CONFIG: it must be a JSON object"},
        {"{'model_dir': 3}", "model_dir must be a string"},
        {"{'clusters': {'worker': ['a:1']}}", "did you mean 'cluster'?"},
        {"{'sparseCluster': {}}", "enableDynamicWorker"},
        {"{'cluster': {'worker': {}, 'ps': []}, 'task': {'type': 'chief', 'index': 0}}",
         "enableDynamicWorker"},
        {"{'cluster': {'worker': {'0': 'a:1'}, 'ps': null}, 'task': {'type': 'worker', 'index': "
         "0}}",
         "enableDynamicWorker"},
        {"{'cluster': {'worker': {'2': 'a:1'}, 'ps': ['b:1']}, 'task': {'type': 'worker', 'index': "
         "2}}",
         "enableDynamicWorker"},
        {"{'cluster': {'worker': {}, 'ps': ['b:1']}, 'task': {'type': 'ps', 'index': 1}}",
         "enableDynamicWorker"},
        {"{'cluster': []}", "cluster must be an object"},
        {"{'cluster': {'workers': []}}", "cluster: unknown job 'workers'; did you mean 'worker'?"},
        {"{'cluster': {'worker': 'a:1'}}", "cluster.worker must be a list"},
        {"{'cluster': {'worker': ['a:1', 2]}}", "cluster.worker[1]: an address must be a string"},
        {"{'cluster': {'worker': {'7': 'a'}}}", "cluster.worker[7]: 'a' is not HOST:PORT"},
        {"{'cluster': {'worker': {'x': 'a:1'}}}", "cluster.worker has the key 'x'"},
        {"{'cluster': {'worker': {'0': 'a:1', '00': 'b:1'}}}", "has the index 0 twice"},
        {"{'cluster': {'worker': {'1': 'a:1'}}}", "cluster.worker has no task 0"},
        {"{'cluster': {'chief': ['a:1', 'b:1']}}", "cluster.chief has 2 tasks"},
        {"{'cluster': {'evaluator': ['a:1', 'b:1']}}", "cluster.evaluator has 2 tasks"},
        {"{'cluster': {'chief': ['a:1'], 'master': ['b:1']}}", "both a chief and a master"},
        {"{'cluster': {'master': ['a:1']}, 'task': {'type': 'evaluator'}}", "rename it to chief"},
        {"{'cluster': {'ps': ['a:1']}}", "no chief, master or worker"},
        {"{'cluster': {'chief': ['a:1'], 'ps': ['grpc://a:1']}}", "both have port 1 of a"},
        {"{'task': {'type': 'worker', 'index': 1}}", "task is worker 1, but cluster is missing"},
        {"{'task': {'type': 'ps', 'index': 0}}", "task is ps 0, but cluster is missing"},
        {TWO "}", "task is missing"},
        {TWO ", 'task': 0}", "task must be an object"},
        {TWO ", 'task': {'index': 0}}", "task.type must be"},
        {TWO ", 'task': {'type': 'wroker'}}", "task.type: unknown job 'wroker'"},
        {TWO ", 'task': {'type': 'ps', 'index': 0}}", "task.type is 'ps', but cluster has no"},
        {TWO ", 'task': {'type': 'worker'}}", "task.index is missing"},
        {TWO ", 'task': {'type': 'worker', 'index': 2}}", "task.index is 2, but cluster.worker"},
        {TWO ", 'task': {'type': 'evaluator', 'index': 1}}", "task.index is 1"},
        {TWO ", 'task': {'type': 'worker', 'index': -1}}", "task.index must be a whole number"},
        {TWO ", 'task': {'type': 'worker', 'index': 0.5}}", "task.index must be a whole number"},
        {TWO ", 'task': {'type': 'worker', 'index': '1x'}}", "task.index must be a whole number"}};
    for (size_t i = 0; i < LS_COUNT(wrong); i++) {
        char variable[200];
        (void)snprintf(variable, sizeof variable, "TF_CONFIG=%s", wrong[i][0]);
        MISTAKE(RESOLVE(variable), wrong[i][1]);
        assert_memory_equal(err.message, "TF_CONFIG", 9);
    }
}

TEST(rank_and_world_size_need_an_address)
{
    OK(RESOLVE(PLAIN(3), MASTER, "LOCAL_WORLD_SIZE=3"));
    expect_trainer("RANK", 2, 3, "worker 0 head 29500");
    expect_member(cluster.self, "worker 2 - -");
    assert_int_equal(cluster.neighbour_count, 3);
    OK(WITH("[::1]:9", PLAIN(3), MASTER));
    expect_trainer("RANK", 2, 3, "worker 0 ::1 9");
    OK(RESOLVE(PLAIN(3), "MASTER_ADDR=fd00::2", "MASTER_PORT=7"));
    expect_trainer("RANK", 2, 3, "worker 0 fd00::2 7");
    OK(RESOLVE(PLAIN(3), MASTER, "TORCHELASTIC_USE_AGENT_STORE=True"));
    expect_trainer("RANK", 2, 3, "worker 0 head 29501");
    OK(RESOLVE(PLAIN(3), MASTER, "TORCHELASTIC_USE_AGENT_STORE=False"));
    expect_trainer("RANK", 2, 3, "worker 0 head 29500");
    OK(RESOLVE("RANK=0", "WORLD_SIZE=1"));
    expect_trainer("RANK", 0, 1, "worker 0 - -");

    MISTAKE(RESOLVE(PLAIN(3)), "give every task --coordinator HOST:PORT");
    MISTAKE(RESOLVE(PLAIN(3), "MASTER_ADDR=head"), "the port of rank 0 is unknown");
    MISTAKE(RESOLVE(PLAIN(3), MASTER, "MASTER_PORT=0"), "MASTER_PORT must be from 1 to 65535");
    MISTAKE(RESOLVE(PLAIN(3), MASTER, "MASTER_ADDR=a:1"), "MASTER_ADDR: 'a:1' is not a host");
    MISTAKE(RESOLVE(PLAIN(2)), "RANK must be from 0 to 1, as WORLD_SIZE is 2, not '2'");
    MISTAKE(RESOLVE(PLAIN(0)), "WORLD_SIZE must be from 1");
    MISTAKE(RESOLVE(PLAIN(99999999999)), "WORLD_SIZE must be from 1");
    MISTAKE(RESOLVE("RANK=1"), "RANK is set but WORLD_SIZE is not");
    MISTAKE(RESOLVE("WORLD_SIZE=2"), "WORLD_SIZE is set but RANK is not");
}

static long loopback_port(ls_status status)
{
    OK(status);
    assert_string_equal(cluster.source, "mpirun");
    assert_string_equal(cluster.trainers->host, "127.0.0.1");
    const long port = strtol(cluster.trainers->port, NULL, 10);
    assert_in_range(port, 20000, 29999);
    return port;
}

TEST(mpirun_on_one_host_meets_on_loopback)
{
    const long port = loopback_port(RESOLVE(OPEN_MPI(4)));
    REQUIRE(cluster.rank == 1 && cluster.trainer_count == 4);
    assert_int_equal(loopback_port(RESOLVE(OPEN_MPI(4), "OMPI_COMM_WORLD_RANK=3")), port);
    assert_int_not_equal(loopback_port(RESOLVE(OPEN_MPI(4), "PMIX_NAMESPACE=78")), port);
    MISTAKE(RESOLVE(OPEN_MPI(2)), "--coordinator HOST:PORT");
    OK(RESOLVE(OPEN_MPI(2), MASTER));
    expect_trainer("mpirun", 1, 4, "worker 0 head 29500");

    int ends[2];
    char inherited[32];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    (void)snprintf(inherited, sizeof inherited, "PMI_FD=%d", ends[0]);
    const ls_status status = RESOLVE("PMI_RANK=1", "PMI_SIZE=2", "MPI_LOCALNRANKS=2", inherited);
    REQUIRE(close(ends[0]) == 0 && close(ends[1]) == 0);
    assert_int_equal(loopback_port(status), 20000 + getpid() % 10000);
    MISTAKE(RESOLVE("PMI_RANK=1", "PMI_SIZE=2", "MPI_LOCALNRANKS=2", inherited), "the port of");
}

TEST(only_a_job_step_is_a_slurm_cluster)
{
    expect_alone(RESOLVE(BATCH));
    expect_alone(RESOLVE(STEP, "SLURM_STEP_ID=4294967290"));
    expect_alone(RESOLVE(STEP, "SLURM_STEP_ID=-6"));
    OK(RESOLVE(STEP));
    expect_trainer("srun", 5, 7, "worker 0 n08 26103");
    assert_int_equal(cluster.neighbour_count, 3);
    OK(RESOLVE(STEP, "SLURM_CPUS_ON_NODE=30000"));
    assert_int_equal(cluster.neighbour_count, 1);
    OK(RESOLVE(STEP, "SLURM_STEP_ID=4"));
    expect_trainer("srun", 5, 7, "worker 0 n08 26104");
    OK(RESOLVE(STEP, "MASTER_PORT=9"));
    expect_trainer("srun", 5, 7, "worker 0 n08 9");
    OK(RESOLVE(STEP, "MASTER_ADDR=n08-ib"));
    expect_trainer("srun", 5, 7, "worker 0 n08-ib 26103");
    MISTAKE(RESOLVE(STEP, "SLURM_STEP_NODELIST=n["), "--coordinator HOST:PORT");
    MISTAKE(RESOLVE(STEP, "SLURM_PROCID=0"), "--coordinator HOST:PORT");
}

TEST(slurm_lists_are_expanded)
{
    ls_arena *arena = &cluster.arena;
    assert_string_equal(ls_slurm_first_node(arena, "a,b[1-2]"), "a");
    assert_string_equal(ls_slurm_first_node(arena, "r[1-2]-n[007,09-12].ib,x"), "r1-n007.ib");
    REQUIRE(!ls_slurm_first_node(arena, "n[]") && !ls_slurm_first_node(arena, "n[1-"));
    static const size_t tasks[] = {4, 4, 3, 12, 12, 0};
    for (size_t node = 0; node < LS_COUNT(tasks); node++)
        assert_int_equal(ls_slurm_tasks_on("4(x2),3,12(x2)", node), tasks[node]);
    REQUIRE(ls_slurm_tasks_on("4(x2", 0) == 0 && ls_slurm_tasks_on("", 0) == 0);
}

TEST(the_innermost_launcher_wins)
{
    OK(WITH("c:1", STEP, OPEN_MPI(4), PLAIN(9), "TF_CONFIG={'cluster': {'chief': ['a:1']}}"));
    expect_trainer("TF_CONFIG", 0, 1, "chief 0 a 1");
    OK(RESOLVE(STEP, OPEN_MPI(2), PLAIN(9), MASTER, "TF_CONFIG={'model_dir': 'm'}"));
    expect_trainer("mpirun", 1, 4, "worker 0 head 29500");
    assert_string_equal(cluster.model_dir, "m");
    OK(RESOLVE(STEP, OPEN_MPI(2), PLAIN(4), MASTER, "TORCHELASTIC_RUN_ID=none"));
    expect_trainer("RANK", 2, 4, "worker 0 head 29500");
    OK(RESOLVE(STEP, "PMI_RANK=5", "PMI_SIZE=7"));
    expect_trainer("srun", 5, 7, "worker 0 n08 26103");
    OK(RESOLVE(STEP, "PMI_RANK=9", "PMI_SIZE=14", "MPI_LOCALNRANKS=2", MASTER));
    expect_trainer("mpirun", 9, 14, "worker 0 head 29500");
    OK(RESOLVE(STEP, PLAIN(7), MASTER));
    expect_trainer("srun", 5, 7, "worker 0 head 29500");
    OK(RESOLVE(STEP, "WORLD_SIZE=14", MASTER));
    expect_trainer("srun", 5, 7, "worker 0 head 29500");
    OK(RESOLVE(STEP, PLAIN(14), MASTER));
    expect_trainer("RANK", 2, 14, "worker 0 head 29500");
}

TEST(a_rank_that_the_program_gives_wins)
{
    static const char *const own[] = {"RANKS=9", "RANK=1", "WORLD_SIZE=2", "TF_CONFIG=", NULL};
    ls_environment_override(own);
    const ls_status status =
        WITH("c:1", STEP, OPEN_MPI(4), "TF_CONFIG={'cluster': {'chief': ['a:1']}}");
    ls_environment_override(NULL);
    OK(status);
    expect_trainer("RANK", 1, 2, "worker 0 c 1");
    REQUIRE(!getenv("RANK") && !ls_environment("RANK"));
}

TEST(a_task_with_its_own_cores_has_no_neighbours)
{
    cpu_set_t all, one;
    REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
    const size_t cpus = (size_t)CPU_COUNT(&all);
    assert_int_equal(ls_neighbour_count(4, cpus), 4);
    assert_int_equal(ls_neighbour_count(4, 2 * cpus), 2); /* bound to one of two sockets */
    assert_int_equal(ls_neighbour_count(4, 4 * cpus), 1);
    assert_int_equal(ls_neighbour_count(4, 0), 4);

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    const ls_status status = RESOLVE(PLAIN(4), MASTER, "LOCAL_WORLD_SIZE=2");
    REQUIRE(sched_setaffinity(0, sizeof all, &all) == 0);
    OK(status);
    assert_int_equal(cluster.neighbour_count, cpus > 1 ? 1 : 2);
}

RUN_TESTS(CASE(there_may_be_no_cluster), CASE(tf_config_gives_each_role),
          CASE(tf_config_has_one_leader), CASE(addresses_take_every_form),
          CASE(a_mistake_in_tf_config_names_its_field), CASE(rank_and_world_size_need_an_address),
          CASE(mpirun_on_one_host_meets_on_loopback), CASE(only_a_job_step_is_a_slurm_cluster),
          CASE(slurm_lists_are_expanded), CASE(the_innermost_launcher_wins),
          CASE(a_rank_that_the_program_gives_wins),
          CASE(a_task_with_its_own_cores_has_no_neighbours))
