#include "distribute/placement/open_devices.h"

#include "base/checksum.h"
#include "comm/collective/small_collectives.h"
#include <stdlib.h>
#include <unistd.h>

#define refuse(err, ...) ls_fail(err, LS_INVALID_ARGUMENT, __VA_ARGS__)

static ls_status check_named(const ls_client *client, const ls_device_request *device_request,
                             ls_error *err)
{
    for (size_t i = 0; i < device_request->replicas * device_request->cores; i++)
        if (device_request->indices[i] >= client->count)
            return refuse(err,
                          "there is no device /%s:%zu, as the plugin has only %zu on this host",
                          device_request->type == LS_DEVICE_GPU ? "gpu" : "tpu",
                          device_request->indices[i], client->count);
    return LS_OK;
}

static ls_status choose_by_mesh(const ls_device_request *device_request, ls_arena *arena,
                                ls_accelerator *out, ls_error *err)
{
    const ls_client *client = out->client;
    const size_t most = client->count / device_request->cores,
                 wanted = ls_max(device_request->replicas, 1);
    if (wanted > most)
        return refuse(
            err, "the replicas need %zu devices, and the plugin has %zu on this host; lower %s",
            wanted * device_request->cores, client->count,
            most > 0 ? "--replicas" : "--cores-per-replica");
    if (device_request->shards != 0 && device_request->shards != most)
        return refuse(err,
                      "--num-shards makes %zu replicas on each host, and its %zu devices make %zu "
                      "of %zu core%s; leave it out, or use fewer devices with --replicas",
                      device_request->shards, client->count, most, device_request->cores,
                      device_request->cores == 1 ? "" : "s");
    size_t *order = LS_NEW(arena, size_t, client->count);
    if (!order) return ls_fail_memory(err);
    ls_mesh_shape block = device_request->block;
    if (block.of[0] == 0)
        LS_TRY(ls_mesh_block(ls_mesh_shape_of(client->chips, client->count), device_request->cores,
                             &block, err));
    out->devices = order;
    if (device_request->replicas == 0) out->layout.replicas = out->layout.all_replicas = most;
    return ls_mesh_assign(client->chips, client->count, block, order, err);
}

/* A word for each GPU that this task names, which is the same for any other task that has it. */
static ls_writer name_gpus(const ls_device_request *device_request)
{
    char host[256] = "";
    (void)gethostname(host, sizeof host - 1);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    const uint64_t place =
        ls_hash(ls_text_of(host)) + 3 * ls_hash(ls_text_of(visible ? visible : ""));
    ls_writer names = {0};
    for (size_t i = 0; i < device_request->replicas * device_request->cores; i++)
        ls_write_word(&names, place + device_request->indices[i]);
    return names;
}

static bool have_one_in_common(const ls_buffer *a, const ls_buffer *b)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= a->size; at += sizeof(uint64_t))
        if (b->size > 0 && memmem(b->data, b->size, (const char *)a->data + at, sizeof(uint64_t)))
            return true;
    return false;
}

/* NCCL refuses two tasks on one GPU, so the plugin must not hear of the others then. */
static ls_status find_shared_gpu(const ls_device_request *device_request, ls_comm *comm,
                                 bool *shared, ls_error *err)
{
    ls_writer own = name_gpus(device_request);
    ls_rank_messages received;
    const ls_status status =
        ls_comm_all_gather_bytes(comm, &own, LS_LONGEST_CONTROL_MESSAGE, &received, err);
    for (size_t rank = 0; status == LS_OK && rank < received.count; rank++)
        for (size_t other = 0; other < rank; other++)
            *shared |= have_one_in_common(&received.by_rank[rank], &received.by_rank[other]);
    ls_rank_messages_release(&received);
    return status;
}

/* The plugin numbers its hosts in its own way, so each task says which devices are its. */
static ls_status span_hosts(ls_comm *comm, ls_arena *arena, ls_accelerator *out, ls_error *err)
{
    const size_t count = ls_device_count(out);
    int *ids = LS_NEW(arena, int, count *ls_comm_size(comm));
    ls_writer own = {.failed = !ids};
    for (size_t i = 0; i < count; i++)
        ls_write_word(&own, (uint64_t)out->client->chips[out->devices[i]].id);
    ls_rank_messages received;
    ls_status status =
        ls_comm_all_gather_bytes(comm, &own, count * sizeof(uint64_t), &received, err);
    for (size_t rank = 0; ids && status == LS_OK && rank < received.count; rank++) {
        ls_reader theirs = ls_reader_of(&received.by_rank[rank]);
        for (size_t i = 0; i < count; i++)
            ids[rank * count + i] = (int)ls_read_word(&theirs, INT32_MAX);
        status = ls_reader_finish(&theirs, ls_comm_name(comm, rank), err);
    }
    ls_rank_messages_release(&received);
    out->all_ids = ids;
    out->first_replica = ls_comm_rank(comm) * out->layout.replicas;
    out->layout.all_replicas = ls_comm_size(comm) * out->layout.replicas;
    return status;
}

ls_status ls_accelerator_open(const ls_plugin_choice *plugin,
                              const ls_device_request *device_request, ls_comm *comm, ls_keys *keys,
                              ls_arena *arena, ls_accelerator *out, ls_error *err)
{
    *out = (ls_accelerator){.layout = {.replicas = device_request->replicas,
                                       .all_replicas = device_request->replicas,
                                       .cores = device_request->cores,
                                       .spmd = device_request->spmd && device_request->cores > 1},
                            .devices = device_request->indices,
                            .keys = keys,
                            .dump = plugin->dump,
                            .follows_host = device_request->with_cpu};
    bool alone = !keys;
    if (keys && device_request->type == LS_DEVICE_GPU)
        LS_TRY(find_shared_gpu(device_request, comm, &alone, err));
    const ls_client_request request = {.type = device_request->type,
                                       .path = plugin->path,
                                       .options = plugin->options,
                                       .rank = alone ? 0 : ls_comm_rank(comm),
                                       .host_count = alone ? 1 : ls_comm_size(comm)};
    LS_TRY(ls_client_connect(&request, &out->client, err));
    LS_TRY(device_request->indices ? check_named(out->client, device_request, err)
                                   : choose_by_mesh(device_request, arena, out, err));
    if (!keys) return LS_OK;
    const bool spans = !alone && out->client->count_on_all_hosts > out->client->count;
    LS_TRY(ls_comm_agree(comm,
                         json_pack("{sI sb}", "the count of replicas",
                                   (json_int_t)out->layout.replicas,
                                   "whether the plugin spans hosts", spans),
                         err));
    return spans ? span_hosts(comm, arena, out, err) : LS_OK;
}

json_t *ls_accelerator_describe(const ls_accelerator *accelerator)
{
    const ls_client *client = accelerator->client;
    return json_pack(
        "{so* ss so ss sI sb}", "plugin", json_string(client->path), "platform", client->platform,
        "version", json_sprintf("%d.%d", client->major_version, client->minor_version),
        "device_kind", client->device_kind, "devices", (json_int_t)ls_device_count(accelerator),
        "spans_hosts", accelerator->all_ids != NULL);
}
