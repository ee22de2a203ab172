#include <stdlib.h>

#include "base/os/thread.h"
#include "distribute/remote/client.h"

static bool is_sound(const ls_remote *remote)
{
    return remote->failure.status == LS_OK;
}

ls_writer *ls_remote_begin(ls_remote *remote, ls_command command)
{
    remote->request.bytes.size = 0;
    ls_write_word(&remote->request, command);
    return &remote->request;
}

void ls_remote_send(ls_remote *remote, size_t task)
{
    const ls_buffer *bytes = &remote->request.bytes;
    ls_error *failure = &remote->failure;
    remote->asked = task + 1;
    if (!is_sound(remote)) return;
    if (remote->request.failed)
        (void)ls_fail_memory(failure);
    else if (bytes->size > LS_LONGEST_COMMAND)
        ls_error_set(failure, LS_UNSUPPORTED,
                     "a remote device's share of a batch may not exceed 1 GiB; lower --batch-size");
    else
        failure->status =
            ls_connection_send(remote->conns[task], bytes->data, bytes->size, failure);
}

ls_reader ls_remote_receive(ls_remote *remote, size_t task)
{
    ls_error *failure = &remote->failure;
    /* This task may be waiting for another, which has failed. */
    if (is_sound(remote))
        failure->status = ls_connections_await(remote->conns, remote->asked, task, failure);
    if (is_sound(remote))
        failure->status =
            ls_connection_receive(remote->conns[task], LS_LONGEST_COMMAND, &remote->reply, failure);
    return is_sound(remote) ? ls_reader_of(&remote->reply) : (ls_reader){.failed = true};
}

void ls_remote_finish(ls_remote *remote, size_t task, const ls_reader *reply)
{
    if (is_sound(remote))
        (void)ls_reader_finish(reply, ls_connection_peer(remote->conns[task]), &remote->failure);
}

void ls_remote_ask_all(ls_remote *remote)
{
    for (size_t task = 0; task < remote->count; task++)
        ls_remote_send(remote, task);
    for (size_t task = 0; task < remote->count; task++) {
        const ls_reader reply = ls_remote_receive(remote, task);
        ls_remote_finish(remote, task, &reply);
    }
}

static void *serve_own_task(void *context)
{
    const ls_remote *remote = context;
    ls_error why; /* the client has it too */
    ls_serve_client(&remote->own_host, remote->own_conn, &why);
    return NULL;
}

static ls_status start_own_task(ls_remote *remote, ls_endpoint *endpoint, ls_error *err)
{
    const ls_placement *placement = remote->placement;
    remote->own_host = (ls_device_host){.cluster = &placement->cluster,
                                        .endpoint = endpoint,
                                        .threads = placement->threads,
                                        .plugin = &placement->plugin};
    LS_TRY(ls_endpoint_accept(endpoint, LS_OWN_DEVICE_SERVICE, placement->timeout,
                              &remote->own_conn, err));
    if (!remote->own_conn)
        return ls_fail(err, LS_IO_ERROR, "%s cannot reach its own address",
                       placement->cluster.self->name);
    const ls_status status = ls_thread_start(&remote->own_thread, serve_own_task, remote, err);
    if (status == LS_OK) return LS_OK;
    ls_connection_close(remote->own_conn, NULL);
    remote->own_conn = NULL;
    return status;
}

static json_t *describe_device_request(const ls_device_request *device_request)
{
    json_t *indices = json_array();
    for (size_t i = 0; i < device_request->replicas * device_request->cores; i++)
        indices = ls_json_push(indices, ls_json_count(device_request->indices[i]));
    return json_pack("[iibo]", (int)device_request->type, (int)device_request->cores,
                     device_request->spmd, indices);
}

static json_t *describe_beginning(const ls_placement *placement)
{
    json_t *names = json_array(), *wishes = json_array();
    for (size_t task = 0; task < placement->remote_count; task++) {
        names = ls_json_push(names, json_string(placement->remotes[task].name));
        wishes = ls_json_push(wishes, describe_device_request(&placement->remote_wishes[task]));
    }
    const ls_reduce_options *reduce = &placement->reduce;
    return json_pack("[ooIsIII]", names, wishes,
                     (json_int_t)ls_ceil_div(placement->copies, placement->remote_count),
                     reduce->algorithms, (json_int_t)reduce->packs, (json_int_t)reduce->small_bytes,
                     (json_int_t)reduce->small_group);
}

/* Tasks are engaged in turn, so that a refusal leaves the later ones undisturbed. */
static ls_status engage_next(ls_remote *remote, ls_endpoint *endpoint, uint64_t *session,
                             ls_error *err)
{
    const size_t index = remote->count;
    const ls_member *task = &remote->placement->remotes[index];
    const bool own = strcmp(task->name, remote->placement->cluster.self->name) == 0;
    const ls_status status =
        ls_endpoint_dial(endpoint, task, own ? LS_OWN_DEVICE_SERVICE : LS_DEVICE_SERVICE,
                         &remote->conns[index], err);
    if (status == LS_IO_ERROR && !own)
        ls_error_prefix(err, "the device of %s needs 'lockstep worker' to run there", task->name);
    if (status != LS_OK) return status;
    remote->asked = ++remote->count;
    if (own) LS_TRY(start_own_task(remote, endpoint, err));
    ls_reader admission = ls_remote_receive(remote, index);
    const uint64_t word = ls_read_word(&admission, UINT64_MAX);
    if (index == 0) *session = word;
    ls_remote_finish(remote, index, &admission);
    return ls_remote_status(remote, err);
}

static void hear_of_devices(ls_remote *remote)
{
    for (size_t task = 0; task < remote->count; task++)
        ls_remote_send(remote, task);
    for (size_t task = 0; task < remote->count; task++) {
        ls_reader reply = ls_remote_receive(remote, task);
        json_t *devices = ls_read_json(&reply);
        if (!remote->accelerator && ls_json_text(devices, "device_kind"))
            remote->accelerator = json_incref(devices);
        json_decref(devices);
        ls_remote_finish(remote, task, &reply);
    }
}

json_t *ls_remote_describe_accelerator(const ls_remote *remote)
{
    return json_incref(remote->accelerator);
}

ls_status ls_remote_open(const ls_placement *placement, ls_endpoint *endpoint, ls_remote **out,
                         ls_error *err)
{
    ls_remote *remote = *out = calloc(1, sizeof *remote);
    if (!remote) return ls_fail_memory(err);
    *remote = (ls_remote){.placement = placement,
                          .conns = calloc(placement->remote_count, sizeof(ls_connection *)),
                          .fetching = PTHREAD_MUTEX_INITIALIZER};
    if (!remote->conns) return ls_fail_memory(err);
    json_t *beginning = describe_beginning(placement);
    uint64_t session = 0;
    ls_status status = LS_OK;
    while (status == LS_OK && remote->count < placement->remote_count)
        status = engage_next(remote, endpoint, &session, err);
    ls_writer *request = ls_remote_begin(remote, LS_COMMAND_BEGIN);
    ls_write_word(request, session);
    ls_write_json(request, beginning);
    json_decref(beginning);
    if (status != LS_OK) return status;
    hear_of_devices(remote);
    return ls_remote_status(remote, err);
}

void ls_remote_close(ls_remote *remote, const ls_error *why)
{
    if (!remote) return;
    ls_error goodbye;
    if (why)
        ls_error_set(&goodbye, why->status, "the client failed: %s", why->message);
    else
        ls_error_set(&goodbye, LS_INTERRUPTED, "the client has left");
    for (size_t task = 0; task < remote->count; task++)
        ls_connection_close(remote->conns[task], &goodbye);
    if (remote->own_conn) (void)pthread_join(remote->own_thread, NULL);
    ls_buffer_release(&remote->request.bytes);
    ls_buffer_release(&remote->reply);
    json_decref(remote->accelerator);
    free((void *)remote->conns);
    free(remote);
}

static void push_rows(ls_remote *remote, const ls_variable_buffer *buffer, size_t part,
                      ls_range rows)
{
    const size_t count = rows.count * buffer->variable->columns;
    ls_write_word(&remote->request, count);
    float *values = ls_write_space(&remote->request, count * sizeof(float));
    if (values) ls_variable_buffer_read(buffer, part, rows, values);
    ls_write_text(&remote->request, ls_text_of(buffer->variable->name));
    ls_remote_ask_all(remote);
}

static void pull_rows(ls_remote *remote, const ls_variable_buffer *buffer, size_t part,
                      ls_range rows)
{
    ls_write_text(&remote->request, ls_text_of(buffer->variable->name));
    ls_remote_send(remote, 0);
    ls_reader reply = ls_remote_receive(remote, 0);
    const float *values =
        ls_read_bytes(&reply, rows.count * buffer->variable->columns, sizeof(float));
    ls_remote_finish(remote, 0, &reply);
    if (is_sound(remote)) ls_variable_buffer_write(buffer, part, rows, values);
}

static void move_variable(ls_remote *remote, ls_command command, const ls_variable_buffer *buffer)
{
    const ls_variable_spec *variable = buffer->variable;
    const size_t most = ls_ceil_div(LS_USUAL_COMMAND / sizeof(float), variable->columns);
    for (size_t part = 0; part < variable->part_count; part++) {
        for (size_t first = 0; first < variable->rows && is_sound(remote); first += most) {
            const ls_range rows = {first, ls_min(most, variable->rows - first)};
            ls_writer *request = ls_remote_begin(remote, command);
            ls_write_word(request, part);
            ls_write_word(request, rows.first);
            ls_write_word(request, rows.count);
            (command == LS_COMMAND_PUSH ? push_rows : pull_rows)(remote, buffer, part, rows);
        }
    }
    *buffer->freshness = is_sound(remote) ? LS_SAME_ON_DEVICE : LS_NEWER_ON_DEVICE;
}

void ls_remote_push(ls_remote *remote, const ls_variable_buffer *buffer)
{
    if (*buffer->freshness == LS_NEWER_HERE) move_variable(remote, LS_COMMAND_PUSH, buffer);
}

ls_status ls_remote_fetch(ls_remote *remote, const ls_variable_buffer *buffer, ls_error *err)
{
    (void)pthread_mutex_lock(&remote->fetching);
    if (*buffer->freshness == LS_NEWER_ON_DEVICE) move_variable(remote, LS_COMMAND_PULL, buffer);
    const ls_status status =
        *buffer->freshness == LS_NEWER_ON_DEVICE ? ls_remote_status(remote, err) : LS_OK;
    (void)pthread_mutex_unlock(&remote->fetching);
    return status;
}
