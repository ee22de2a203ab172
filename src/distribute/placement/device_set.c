#include "distribute/placement/device_set.h"

#include "backend/mixed.h"
#include "comm/collective/small_collectives.h"

static ls_status check_named(const ls_client *client, const ls_device_request *device_request,
                             ls_error *err)
{
    for (size_t i = 0; i < device_request->replicas * device_request->cores; i++)
        if (device_request->indices[i] >= client->count)
            return ls_refuse(err,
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
        return ls_refuse(
            err, "the replicas need %zu devices, and the plugin has %zu on this host; lower --%s",
            wanted * device_request->cores, client->count,
            most > 0 ? "replicas" : "cores_per_replica");
    if (device_request->shards != 0 && device_request->shards != most)
        return ls_refuse(
            err,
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

static bool have_one_in_common(const ls_buffer *a, const ls_buffer *b)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= a->size; at += sizeof(uint64_t))
        if (b->size > 0 && memmem(b->data, b->size, (const char *)a->data + at, sizeof(uint64_t)))
            return true;
    return false;
}

/* NCCL refuses two tasks on one GPU, so the plugin must not hear of the others then. */
static ls_status find_shared_gpu(const ls_device_request *device_request, const char *options,
                                 ls_comm *comm, bool *shared, ls_error *err)
{
    ls_writer own = {0};
    for (size_t i = 0; i < device_request->replicas * device_request->cores; i++)
        ls_write_word(&own, ls_gpu_identity(options, device_request->indices[i]));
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

/* With `keys`, the plugin may span the communicator's hosts, and every rank must call this. */
static ls_status connect_plugin(const ls_device_opening *how, ls_keys *keys, ls_accelerator *out,
                                ls_error *err)
{
    const ls_device_request *device_request = how->request;
    const ls_plugin_choice *plugin = how->plugin;
    ls_comm *comm = how->comm;
    *out = (ls_accelerator){.layout = {.replicas = device_request->replicas,
                                       .all_replicas = device_request->replicas,
                                       .cores = device_request->cores,
                                       .spmd = device_request->spmd && device_request->cores > 1},
                            .devices = device_request->indices,
                            .keys = keys,
                            .dump = plugin->dump,
                            .copies_weights = how->copies_weights,
                            .follows_host = device_request->with_cpu};
    bool alone = !keys;
    if (keys && device_request->type == LS_DEVICE_GPU)
        LS_TRY(find_shared_gpu(device_request, plugin->options, comm, &alone, err));
    const ls_client_request request = {.type = device_request->type,
                                       .path = plugin->path,
                                       .options = plugin->options,
                                       .rank = alone ? 0 : ls_comm_rank(comm),
                                       .host_count = alone ? 1 : ls_comm_size(comm)};
    LS_TRY(ls_client_connect(&request, &out->client, err));
    LS_TRY(device_request->indices ? check_named(out->client, device_request, err)
                                   : choose_by_mesh(device_request, how->arena, out, err));
    if (!keys) return LS_OK;
    const bool spans = !alone && out->client->count_on_all_hosts > out->client->count;
    LS_TRY(ls_comm_agree(comm,
                         json_pack("{sI sb}", "the count of replicas",
                                   (json_int_t)out->layout.replicas,
                                   "whether the plugin spans hosts", spans),
                         err));
    return spans ? span_hosts(comm, how->arena, out, err) : LS_OK;
}

typedef struct plugin_devices {
    ls_accelerator accelerator;
    ls_keys *keys;
    double timeout;
} plugin_devices;

static json_t *describe_plugin(const void *state)
{
    const ls_accelerator *accelerator = state;
    const ls_client *client = accelerator->client;
    return json_pack(
        "{so* ss so ss sI sb}", "plugin", json_string(client->path), "platform", client->platform,
        "version", json_sprintf("%d.%d", client->major_version, client->minor_version),
        "device_kind", client->device_kind, "devices", (json_int_t)ls_device_count(accelerator),
        "spans_hosts", accelerator->all_ids != NULL);
}

static ls_status compile_for_plugin(void *state, const ls_program *program,
                                    const ls_kernels *kernels, ls_pool *pool, ls_executable **out,
                                    ls_error *err)
{
    const plugin_devices *self = state;
    return self->accelerator.follows_host
               ? ls_mixed_plan(&self->accelerator, program, kernels, pool, self->timeout, out, err)
               : ls_accelerator_plan(&self->accelerator, program, pool, out, err);
}

static ls_status fetch_copy(void *state, const ls_variable_buffer *buffer, ls_error *err)
{
    (void)state;
    return ls_variable_buffer_fetch(buffer, err);
}

static size_t count_replicas(const void *state, size_t threads)
{
    (void)threads;
    return ((const ls_accelerator *)state)->layout.replicas;
}

static void close_keys(void *state, const ls_error *why)
{
    const plugin_devices *self = state;
    if (!self->keys) return;
    ls_clients_take_keys_back(self->keys);
    ls_keys_close(self->keys, why);
}

static ls_status open_plugin(const ls_device_opening *how, ls_device_set *out, ls_error *err)
{
    static const ls_device_driver driver = {.compile = compile_for_plugin,
                                            .fetch = fetch_copy,
                                            .parallelism = count_replicas,
                                            .describe = describe_plugin,
                                            .close = close_keys,
                                            .has_own_threads = true};
    plugin_devices *self = LS_NEW(how->arena, plugin_devices, 1);
    if (!self) return ls_fail_memory(err);
    *out = (ls_device_set){.driver = &driver, .state = self};
    ls_placement *placement = how->placement;
    if (placement && ls_devices_share_keys(placement)) {
        LS_TRY(ls_keys_open(how->endpoint, placement->cluster.trainers, placement->worker,
                            placement->worker_count, placement->timeout, &self->keys, err));
        ls_clients_use_keys(self->keys);
    }
    LS_TRY(connect_plugin(how, self->keys, &self->accelerator, err));
    if (!placement) return LS_OK;
    self->timeout = placement->timeout;
    const ls_client *client = self->accelerator.client;
    if (placement->tpu.source && client->count_on_all_hosts > client->count &&
        placement->cluster.trainer_count == 1)
        return ls_refuse(
            err,
            "this TPU has %zu devices, and only %zu are on this host; give --tpu its name, or "
            "the list of its hosts",
            client->count_on_all_hosts, client->count);
    if (how->request->indices) return LS_OK;
    return ls_placement_take_devices(placement, self->accelerator.devices,
                                     self->accelerator.layout.replicas, err);
}

static ls_status compile_for_cpus(void *state, const ls_program *program, const ls_kernels *kernels,
                                  ls_pool *pool, ls_executable **out, ls_error *err)
{
    (void)state;
    return ls_plan_create(program, kernels, pool, out, err);
}

static size_t count_threads(const void *state, size_t threads)
{
    (void)state;
    return threads;
}

const ls_device_driver ls_cpu_driver = {
    .compile = compile_for_cpus, .fetch = fetch_copy, .parallelism = count_threads};

ls_status ls_device_set_open(const ls_device_opening *how, ls_device_set *out, ls_error *err)
{
    *out = (ls_device_set){.driver = &ls_cpu_driver};
    switch (how->request->type) {
    case LS_DEVICE_CPU: break;
    case LS_DEVICE_GPU:
    case LS_DEVICE_TPU: return open_plugin(how, out, err);
    }
    return LS_OK;
}
