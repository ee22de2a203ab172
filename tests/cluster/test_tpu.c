/* Finding a TPU and its hosts, and giving its devices to replicas. Nothing is contacted. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "cluster/device.h"
#include "cluster/tpu.h"
#include "support/testing.h"

static ls_cluster cluster;
static ls_tpu tpu;

/* A directory like the kernel's, with one of Google's devices. */
static const char *pci_with(const char *model)
{
    char name[64];
    (void)snprintf(name, sizeof name, "%s/0000:00:04.0", model);
    OK(ls_make_directories(scratch_path(name), &err));
    (void)snprintf(name, sizeof name, "%s/0000:00:04.0/vendor", model);
    (void)scratch_text(name, "0x1ae0\n");
    (void)snprintf(name, sizeof name, "%s/0000:00:04.0/device", model);
    (void)scratch_text(name, model);
    return scratch_path(model);
}

#define A_TPU pci_with("0x005e")
#define A_NETWORK_CARD pci_with("0x0042")

static ls_status find_for_job(const char *pci, const char *name, const char *job)
{
    ls_cluster_release(&cluster);
    LS_TRY(ls_cluster_resolve_for_tpu(NULL, job, &cluster, &err));
    LS_TRY(ls_tpu_find(&(ls_tpu_query){pci, name, .timeout = 600}, &cluster.arena, &tpu, &err));
    return ls_cluster_take_tpu(&tpu, &cluster, &err);
}

static ls_status find(const char *pci, const char *name)
{
    return find_for_job(pci, name, NULL);
}

static void set(const char *name, const char *value)
{
    REQUIRE(setenv(name, value, 1) == 0);
}

static void expect_source(const char *source, const char *port)
{
    OK(find(A_NETWORK_CARD, "127.0.0.1:1"));
    assert_string_equal(tpu.source, source);
    assert_string_equal(tpu.hosts->port, port);
    assert_true((tpu.warning != NULL) == (strcmp(port, "1") != 0));
}

TEST(its_own_chips_come_first_then_the_environment_then_the_name)
{
    REQUIRE(clearenv() == 0);
    REFUSED(find(A_NETWORK_CARD, NULL), LS_NOT_FOUND, "this machine has no TPU");
    expect_source("--tpu", "1");
    set("TPU_CONFIG", "{\"tpu_node_name\": \"127.0.0.1:2\"}");
    expect_source("TPU_CONFIG", "2");
    set("TPU_NAME", "grpc://127.0.0.1");
    expect_source("TPU_NAME", "8470");
    set("KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "grpc://127.0.0.1:4");
    expect_source("KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "4");

    set("KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "192.0.2.1");
    REFUSED(find(A_NETWORK_CARD, NULL), LS_INVALID_ARGUMENT, "none of the TPU's hosts");
    OK(find(A_TPU, "192.0.2.2"));
    assert_string_equal(tpu.source, "this machine");
    assert_true(tpu.host_count == 0 && strstr(tpu.warning, "not '192.0.2.1'"));
}

TEST(each_host_finds_its_place)
{
    REQUIRE(clearenv() == 0);
    OK(find(A_TPU, "192.0.2.1, 127.0.0.1"));
    assert_true(!tpu.warning && cluster.trainer_count == 2 && cluster.rank == 1);
    assert_string_equal(cluster.self->name, "/job:tpu_worker/task:1");
    REFUSED(find(A_NETWORK_CARD, "127.0.0.1:1,127.0.0.1:2"), LS_INVALID_ARGUMENT,
            "set TPU_WORKER_ID");
    REFUSED(find(A_NETWORK_CARD, "127.0.0.1,"), LS_INVALID_ARGUMENT, "(from --tpu)");
    set("TPU_WORKER_HOSTNAMES", "127.0.0.1,127.0.0.2,127.0.0.3");
    set("TPU_WORKER_ID", "2");
    OK(find_for_job(A_TPU, NULL, "pod"));
    assert_string_equal(cluster.self->name, "/job:pod/task:2");
    set("TPU_WORKER_ID", "3");
    REFUSED(find(A_TPU, NULL), LS_INVALID_ARGUMENT, "from 0 to 2");
}

TEST(every_chip_that_jax_knows_is_a_tpu)
{
    static const char *const models[] = {"0x0027", "0x0056", "0x005e", "0x0062", "0x0063",
                                         "0x006f", "0x0076", "0x007c", "0x0083"};
    REQUIRE(clearenv() == 0);
    for (size_t i = 0; i < LS_COUNT(models); i++)
        OK(find(pci_with(models[i]), NULL));
}

TEST(the_hosts_of_every_slice_make_one_cluster)
{
    REQUIRE(clearenv() == 0);
    set("TPU_WORKER_HOSTNAMES", "127.0.0.1,127.0.0.2");
    set("TPU_WORKER_ID", "1");
    set("MEGASCALE_NUM_SLICES", "3");
    set("MEGASCALE_SLICE_ID", "2");
    REFUSED(find(A_TPU, NULL), LS_INVALID_ARGUMENT, "set MEGASCALE_COORDINATOR_ADDRESS");
    set("MEGASCALE_COORDINATOR_ADDRESS", "first.example:8081");
    OK(find(A_TPU, NULL));
    assert_true(cluster.trainer_count == 6 && cluster.rank == 5 && !cluster.trainers[1].host);
    assert_string_equal(cluster.self->name, "/job:tpu_worker/task:5");
    assert_string_equal(cluster.trainers->host, "first.example");
    assert_string_equal(cluster.trainers->port, "8470");

    set("TPU_WORKER_HOSTNAMES", "127.0.0.1");
    set("TPU_WORKER_ID", "0");
    OK(find(A_TPU, NULL));
    assert_true(cluster.trainer_count == 3 && cluster.rank == 2);
    set("MEGASCALE_SLICE_ID", "3");
    REFUSED(find(A_TPU, NULL), LS_INVALID_ARGUMENT, "MEGASCALE_SLICE_ID must be from 0 to 2");
    set("MEGASCALE_NUM_SLICES", "0");
    REFUSED(find(A_TPU, NULL), LS_INVALID_ARGUMENT, "MEGASCALE_NUM_SLICES must be from 1");
}

TEST(a_launcher_starts_a_task_on_every_slices_hosts)
{
    REQUIRE(clearenv() == 0);
    set("TPU_WORKER_HOSTNAMES", "127.0.0.1,127.0.0.2");
    set("MEGASCALE_NUM_SLICES", "2");
    REFUSED(find(A_TPU, NULL), LS_INVALID_ARGUMENT, "MEGASCALE_SLICE_ID must be");
    set("MEGASCALE_SLICE_ID", "0");
    set("MASTER_ADDR", "127.0.0.1");
    set("MASTER_PORT", "1");
    set("RANK", "1");
    set("WORLD_SIZE", "2");
    REFUSED(find(A_TPU, NULL), LS_INVALID_ARGUMENT, "in each of 2 slices");
    set("WORLD_SIZE", "4");
    OK(find(A_TPU, NULL));
}

#define CONFIG(jobs, type, more) \
    set("TF_CONFIG",             \
        "{\"cluster\": {" jobs "}, \"task\": {\"type\": \"" type "\", \"index\": 1}" more "}")
#define TWO_HOSTS(job) "\"" job "\": [\"a:1\", \"b:1\"]"

TEST(the_job_may_have_any_name_in_tf_config)
{
    REQUIRE(clearenv() == 0);
    CONFIG("\"coordinator\": [\"c:1\"], " TWO_HOSTS("slice"), "slice", "");
    OK(find(A_TPU, NULL));
    assert_string_equal(cluster.self->name, "/job:slice/task:1");
    assert_int_equal(cluster.trainer_count, 2);
    REFUSED(find_for_job(A_TPU, NULL, "pod"), LS_INVALID_ARGUMENT, "no job 'pod'");
    REFUSED(find(A_NETWORK_CARD, "a.x,b.x,c.x"), LS_INVALID_ARGUMENT, "has 3 hosts");
    CONFIG(TWO_HOSTS("slice"), "slice", ", \"service\": {\"tpu_worker_job_name\": \"other\"}");
    REFUSED(find(A_TPU, NULL), LS_INVALID_ARGUMENT, "no job 'other'");
    OK(find_for_job(A_TPU, NULL, "slice"));
    CONFIG(TWO_HOSTS("slice"), "coordinator", "");
    REFUSED(find(A_TPU, NULL), LS_INVALID_ARGUMENT, "has no part");
}

static ls_status ask_gcloud(const char *name, const char *script)
{
    REQUIRE(chmod(scratch_text("gcloud", script), 0755) == 0);
    return find(A_NETWORK_CARD, name);
}

TEST(gcloud_resolves_a_name_once)
{
    REQUIRE(clearenv() == 0);
    set("PATH", scratch_path(""));
    REFUSED(find(A_NETWORK_CARD, "pod"), LS_NOT_FOUND, "cannot run gcloud");
    REFUSED(ask_gcloud("pod", "#!/bin/sh\necho no such TPU >&2; exit 1"), LS_IO_ERROR,
            "no such TPU");
    REFUSED(ask_gcloud("pod", "#!/bin/sh\necho '{\"state\": \"STOPPED\"}'"), LS_IO_ERROR,
            "STOPPED");
    REFUSED(ask_gcloud("pod", "#!/bin/sh\necho hello"), LS_IO_ERROR, "does not list");
    REFUSED(find(A_NETWORK_CARD, "--help"), LS_INVALID_ARGUMENT, "cannot start with");
    OK(ask_gcloud("pod", "#!/bin/sh\necho '{\"networkEndpoints\": [{\"ipAddress\": \"127.0.0.1\"}, "
                         "{\"ipAddress\": \"192.0.2.1\"}]}'"));
    OK(ask_gcloud("pod", "#!/bin/sh\nexit 1"));
    assert_true(cluster.trainer_count == 2 && cluster.rank == 0);
    ls_cluster_release(&cluster);
}

static void expect_order(const ls_chip *chips, size_t count, size_t cores, ls_mesh_shape block,
                         const char *wanted)
{
    size_t order[8];
    char got[9] = "";
    ls_mesh_shape chosen;
    OK(ls_mesh_block(ls_mesh_shape_of(chips, count), cores, &chosen, &err));
    assert_memory_equal(&chosen, &block, sizeof block);
    OK(ls_mesh_assign(chips, count, chosen, order, &err));
    for (size_t i = 0; i < count; i++)
        got[i] = (char)('0' + order[i]);
    assert_string_equal(got, wanted);
}

TEST(replicas_take_blocks_of_the_mesh_in_a_ring)
{
    ls_chip v3[8], v4[4]; /* both are a later host's four chips; v3's have two cores */
    for (size_t i = 0; i < 8; i++) {
        v3[i] = (ls_chip){(int)i, {2 + i / 2 % 2, 4 + i / 4, 0, i % 2}};
        v4[i / 2] = (ls_chip){(int)i / 2, {2 + i / 2 % 2, i / 4, 3, 0}};
    }
    expect_order(v3, 8, 1, (ls_mesh_shape){{1, 1, 1, 1}}, "01456723");
    expect_order(v3, 8, 2, (ls_mesh_shape){{1, 1, 1, 2}}, "01456723");
    expect_order(v3, 8, 4, (ls_mesh_shape){{1, 2, 1, 2}}, "01452367");
    expect_order(v3, 8, 8, (ls_mesh_shape){{2, 2, 1, 2}}, "01452367");
    expect_order(v4, 4, 1, (ls_mesh_shape){{1, 1, 1, 1}}, "0231");
    expect_order(v4, 4, 2, (ls_mesh_shape){{1, 2, 1, 1}}, "0213");
    ls_mesh_shape block;
    size_t order[4];
    REFUSED(ls_mesh_block(ls_mesh_shape_of(v4, 4), 8, &block, &err), LS_INVALID_ARGUMENT,
            "[2, 2, 1, 1]");
    REFUSED(ls_mesh_assign(v4, 3, (ls_mesh_shape){{1, 1, 1, 1}}, order, &err), LS_UNSUPPORTED,
            "do not fill");
}

RUN_TESTS(CASE(its_own_chips_come_first_then_the_environment_then_the_name),
          CASE(each_host_finds_its_place), CASE(every_chip_that_jax_knows_is_a_tpu),
          CASE(the_hosts_of_every_slice_make_one_cluster),
          CASE(a_launcher_starts_a_task_on_every_slices_hosts),
          CASE(the_job_may_have_any_name_in_tf_config), CASE(gcloud_resolves_a_name_once),
          CASE(replicas_take_blocks_of_the_mesh_in_a_ring))
