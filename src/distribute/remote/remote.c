/* The client of other tasks' devices. */
#include <assert.h>
#include <stdlib.h>

#include "base/os/thread.h"
#include "distribute/remote/protocol.h"
#include "graph/describe.h"

typedef struct ls_remote {
    ls_rpc_client rpc;
    const ls_placement *placement;
    bool taken[LS_MOST_PROGRAMS]; /* the programs' numbers */
    json_t *accelerator;          /* that of the first task that has one, or NULL */
    pthread_mutex_t fetching;

    /* If the client's own task is among them, a thread of its own serves it. */
    ls_device_host own_host;
    ls_connection *own_conn;
    pthread_t own_thread;
} ls_remote;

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
        return ls_fail(err, LS_IO_ERROR, "{peer:%s} cannot reach its own address",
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
    assert(placement->remote_count > 0);
    json_t *names = json_array(), *requests = json_array();
    for (size_t task = 0; task < placement->remote_count; task++) {
        names = ls_json_push(names, json_string(placement->remotes[task].name));
        requests =
            ls_json_push(requests, describe_device_request(&placement->remote_requests[task]));
    }
    const ls_reduce_options *reduce = &placement->reduce;
    return json_pack("[ooIsIII]", names, requests,
                     (json_int_t)ls_ceil_div(placement->copies, placement->remote_count),
                     reduce->algorithms, (json_int_t)reduce->packs, (json_int_t)reduce->small_bytes,
                     (json_int_t)reduce->small_group);
}

/* Tasks are engaged in turn, so that a refusal leaves the later ones undisturbed. */
static ls_status engage(ls_remote *remote, ls_endpoint *endpoint, size_t index, uint64_t *session,
                        ls_error *err)
{
    const ls_member *task = &remote->placement->remotes[index];
    const bool own = strcmp(task->name, remote->placement->cluster.self->name) == 0;
    const ls_status status =
        ls_endpoint_dial(endpoint, task, own ? LS_OWN_DEVICE_SERVICE : LS_DEVICE_SERVICE,
                         &remote->rpc.channels[index].conn, err);
    if (status == LS_IO_ERROR && !own)
        ls_error_prefix(err, "the device of {peer:%s} needs {text:'lockstep worker'} to run there",
                        task->name);
    if (status != LS_OK) return status;
    if (own) LS_TRY(start_own_task(remote, endpoint, err));
    (void)ls_rpc_begin(&remote->rpc, index, LS_COMMAND_OPEN);
    const uint64_t word = ls_read_word(ls_rpc_call(&remote->rpc, index), UINT64_MAX);
    if (index == 0) *session = word;
    return ls_rpc_finish(&remote->rpc, index, err);
}

static ls_status begin(ls_remote *remote, uint64_t session, ls_error *err)
{
    json_t *beginning = describe_beginning(remote->placement);
    ls_writer *request = ls_rpc_begin(&remote->rpc, 0, LS_COMMAND_BEGIN);
    ls_write_word(request, session);
    ls_write_json(request, beginning);
    json_decref(beginning);
    ls_rpc_send_all(&remote->rpc);
    for (size_t task = 0; task < remote->rpc.count; task++) {
        json_t *devices = ls_read_json(ls_rpc_receive(&remote->rpc, task));
        if (!remote->accelerator && ls_json_text(devices, "device_kind"))
            remote->accelerator = json_incref(devices);
        json_decref(devices);
        LS_TRY(ls_rpc_finish(&remote->rpc, task, err));
    }
    return LS_OK;
}

static json_t *describe_devices(const void *state)
{
    return json_incref(((const ls_remote *)state)->accelerator);
}

static size_t count_threads(const void *state, size_t threads)
{
    return threads * ((const ls_remote *)state)->placement->remote_count;
}

static void disconnect(void *state, const ls_error *why)
{
    ls_remote *remote = state;
    ls_error goodbye;
    ls_error_set(&goodbye, why ? why->status : LS_INTERRUPTED,
                 why ? "the client failed: " : "the client has left");
    if (why) ls_error_append_cause(&goodbye, why);
    ls_rpc_client_release(&remote->rpc, &goodbye);
    if (remote->own_conn) (void)pthread_join(remote->own_thread, NULL);
    json_decref(remote->accelerator);
}

static ls_status move_rows(ls_rpc_client *rpc, ls_command command, const ls_variable_buffer *buffer,
                           size_t part, ls_range rows)
{
    const size_t count = rows.count * buffer->variable->columns;
    ls_writer *request = ls_rpc_begin(rpc, 0, command);
    ls_write_word(request, part);
    ls_write_word(request, rows.first);
    ls_write_word(request, rows.count);
    if (command == LS_COMMAND_PUSH) {
        ls_write_word(request, count);
        float *room = ls_write_space(request, count * sizeof(float));
        if (room) ls_variable_buffer_read(buffer, part, rows, room);
    }
    ls_write_text(request, ls_text_of(buffer->variable->name));
    if (command == LS_COMMAND_PUSH) return ls_rpc_call_all(rpc, NULL);
    const float *values = ls_read_bytes(ls_rpc_call(rpc, 0), count, sizeof(float));
    LS_TRY(ls_rpc_finish(rpc, 0, NULL));
    ls_variable_buffer_write(buffer, part, rows, values);
    return LS_OK;
}

static void move_variable(ls_remote *remote, ls_command command, const ls_variable_buffer *buffer)
{
    const ls_variable_spec *variable = buffer->variable;
    const size_t most = ls_ceil_div(LS_USUAL_COMMAND / sizeof(float), variable->columns);
    ls_status status = remote->rpc.failure.status;
    for (size_t part = 0; part < variable->part_count; part++)
        for (size_t first = 0; first < variable->rows && status == LS_OK; first += most)
            status = move_rows(&remote->rpc, command, buffer, part,
                               (ls_range){first, ls_min(most, variable->rows - first)});
    *buffer->freshness = status == LS_OK ? LS_SAME_ON_DEVICE : LS_NEWER_ON_DEVICE;
}

static ls_status fetch(void *state, const ls_variable_buffer *buffer, ls_error *err)
{
    ls_remote *remote = state;
    (void)pthread_mutex_lock(&remote->fetching);
    if (*buffer->freshness == LS_NEWER_ON_DEVICE) move_variable(remote, LS_COMMAND_PULL, buffer);
    const ls_status status =
        *buffer->freshness == LS_NEWER_ON_DEVICE ? ls_error_pass(err, &remote->rpc.failure) : LS_OK;
    (void)pthread_mutex_unlock(&remote->fetching);
    return status;
}

/* The back end whose programs run on those tasks. */
typedef struct remote_program {
    ls_executable executable;
    ls_remote *remote;
    size_t number;
    ls_program program;
    const ls_tensor **inputs;
    size_t batches_at_once;
    ls_arena arena;
} remote_program;

static ls_range rows_of(const remote_program *self, size_t task, const ls_batch *batch)
{
    return ls_coord_rows((ls_replica_coord){.worker = task,
                                            .worker_count = self->remote->rpc.count,
                                            .replica = 0,
                                            .replica_count = 1},
                         self->program.batch_size, batch->row_count);
}

static void write_input(ls_writer *request, const ls_batch *batch, const ls_tensor *input,
                        ls_range rows)
{
    void *to = ls_write_space(request, rows.count * input->columns * sizeof(float));
    if (to) ls_batch_copy_rows(batch, input, rows, to);
}

static void send_batches(const remote_program *self, size_t task, ls_step_mode mode,
                         const ls_batch *batches, size_t count)
{
    ls_writer *request = ls_rpc_begin(&self->remote->rpc, task, LS_COMMAND_RUN);
    ls_write_word(request, self->number);
    ls_write_word(request, mode);
    ls_write_word(request, count);
    for (const ls_batch *batch = batches; batch < batches + count; batch++) {
        ls_write_word(request, batch->step);
        ls_write_word(request, batch->row_count);
        ls_write_word(request, batch->learning_rate != NULL);
        if (batch->learning_rate) ls_write_bytes(request, batch->learning_rate, sizeof(double));
        for (size_t i = 0; i < self->program.graph->feed_count; i++)
            if (self->inputs[i])
                write_input(request, batch, self->inputs[i], rows_of(self, task, batch));
    }
    ls_rpc_send(&self->remote->rpc, task);
}

static void receive_outputs(const remote_program *self, size_t task, ls_step_mode mode,
                            const ls_batch *batches, size_t count)
{
    ls_reader *reply = ls_rpc_receive(&self->remote->rpc, task);
    for (const ls_batch *batch = batches; mode != LS_WRITES && batch < batches + count; batch++) {
        for (size_t i = 0; i < self->program.output_count; i++) {
            const ls_tensor *output = self->program.outputs[i];
            const ls_range rows =
                output->rows == LS_BATCH ? rows_of(self, task, batch) : (ls_range){0, output->rows};
            const size_t size = rows.count * output->columns * sizeof(float);
            const void *values = ls_read_bytes(reply, size, 1);
            if (values) memcpy(batch->outputs[i] + rows.first * output->columns, values, size);
        }
    }
    (void)ls_rpc_finish(&self->remote->rpc, task, NULL);
}

static ls_status run(ls_executable *executable, ls_step_mode mode, const ls_batch *batches,
                     size_t count, size_t *done, ls_error *err)
{
    const remote_program *self = (remote_program *)executable;
    ls_remote *remote = self->remote;
    for (size_t i = 0; i < ls_graph_variable_count(self->program.graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(self->program.graph, i);
        const ls_variable_buffer *buffer = ls_weights_find(self->program.weights, variable->name);
        if (*buffer->freshness == LS_NEWER_HERE) move_variable(remote, LS_COMMAND_PUSH, buffer);
        if (variable->writer && mode != LS_BEFORE_WRITES) *buffer->freshness = LS_NEWER_ON_DEVICE;
    }
    for (*done = 0; *done < count;) {
        const size_t some = ls_min(self->batches_at_once, count - *done);
        for (size_t task = 0; task < remote->rpc.count; task++)
            send_batches(self, task, mode, batches + *done, some);
        for (size_t task = 0; task < remote->rpc.count; task++)
            receive_outputs(self, task, mode, batches + *done, some);
        LS_TRY(ls_error_pass(err, &remote->rpc.failure));
        *done += some;
    }
    return LS_OK;
}

static ls_writer *begin_access(const remote_program *self, ls_command command,
                               const ls_tensor *tensor)
{
    ls_writer *request = ls_rpc_begin(&self->remote->rpc, 0, command);
    ls_write_word(request, self->number);
    ls_write_word(request, tensor->number);
    return request;
}

static ls_status read_stored(ls_executable *executable, const ls_tensor *tensor, float *values,
                             ls_error *err)
{
    const remote_program *self = (remote_program *)executable;
    ls_remote *remote = self->remote;
    const size_t size = tensor->rows * tensor->columns * sizeof(float);
    /* Replicas may read a gradient at once. */
    (void)pthread_mutex_lock(&remote->fetching);
    (void)begin_access(self, LS_COMMAND_READ, tensor);
    const void *bytes = ls_read_bytes(ls_rpc_call(&remote->rpc, 0), size, 1);
    if (bytes) memcpy(values, bytes, size);
    const ls_status status = ls_rpc_finish(&remote->rpc, 0, err);
    (void)pthread_mutex_unlock(&remote->fetching);
    return status;
}

static ls_status write_stored(ls_executable *executable, const ls_tensor *tensor,
                              const float *values, ls_error *err)
{
    const remote_program *self = (remote_program *)executable;
    ls_write_bytes(begin_access(self, LS_COMMAND_WRITE, tensor), values,
                   tensor->rows * tensor->columns * sizeof(float));
    return ls_rpc_call_all(&self->remote->rpc, err);
}

static void destroy(ls_executable *executable)
{
    remote_program *self = (remote_program *)executable;
    if (self->number < LS_MOST_PROGRAMS) {
        ls_write_word(ls_rpc_begin(&self->remote->rpc, 0, LS_COMMAND_DROP), self->number);
        (void)ls_rpc_call_all(&self->remote->rpc, NULL);
        self->remote->taken[self->number] = false;
    }
    ls_arena_release(&self->arena);
    free(self);
}

static json_t *describe(const ls_program *program)
{
    json_t *outputs = json_array();
    for (size_t i = 0; i < program->output_count; i++)
        outputs = ls_json_push(outputs, ls_json_count(program->outputs[i]->number));
    return json_pack("[oobbbIIII]", ls_graph_describe(program->graph), outputs, program->serving,
                     program->deferred_writes, program->bf16, (json_int_t)program->batch_size,
                     (json_int_t)program->most_rows, (json_int_t)program->seed,
                     (json_int_t)program->cores_per_replica);
}

static size_t bytes_of_a_batch(const remote_program *self)
{
    const ls_program *program = &self->program;
    size_t values = 1;
    for (size_t i = 0; i < program->graph->feed_count; i++)
        values += self->inputs[i] ? program->most_rows * self->inputs[i]->columns : 0;
    for (size_t i = 0; i < program->output_count; i++)
        values += ls_program_output_size(program, i);
    return values * sizeof(float);
}

static ls_status send_program(remote_program *self, ls_error *err)
{
    const ls_program *program = &self->program;
    ls_remote *remote = self->remote;
    for (size_t i = 0; i < ls_graph_variable_count(program->graph); i++) {
        const ls_variable_buffer *buffer = NULL;
        LS_TRY(ls_weights_match(program->weights, ls_graph_variable_at(program->graph, i), &buffer,
                                err));
    }
    self->inputs = ls_program_inputs(program, &self->arena);
    if (!self->inputs) return ls_fail_memory(err);
    self->batches_at_once = ls_max(LS_USUAL_COMMAND / bytes_of_a_batch(self), 1);
    self->number = 0;
    while (self->number < LS_MOST_PROGRAMS && remote->taken[self->number])
        self->number++;
    if (self->number == LS_MOST_PROGRAMS)
        return ls_fail(err, LS_UNSUPPORTED, "a remote device holds at most %d functions",
                       LS_MOST_PROGRAMS);
    remote->taken[self->number] = true;

    ls_writer *request = ls_rpc_begin(&remote->rpc, 0, LS_COMMAND_PLAN);
    json_t *description = describe(program);
    ls_write_word(request, self->number);
    ls_write_json(request, description);
    json_decref(description);
    return ls_rpc_call_all(&remote->rpc, err);
}

static ls_status compile(void *remote, const ls_program *program, const ls_kernels *kernels,
                         ls_pool *pool, ls_executable **out, ls_error *err)
{
    (void)kernels, (void)pool;
    static const ls_backend backend = {
        .run = run, .read_stored = read_stored, .write_stored = write_stored, .destroy = destroy};
    *out = NULL;
    LS_TRY(ls_graph_check(program->graph, err));
    LS_TRY(ls_program_check_outputs(program, err));
    remote_program *self = calloc(1, sizeof *self);
    if (!self) return ls_fail_memory(err);
    *self = (remote_program){.executable = {&backend},
                             .remote = remote,
                             .number = LS_MOST_PROGRAMS,
                             .program = *program};
    return ls_executable_finish(&self->executable, send_program(self, err), out);
}

ls_status ls_remote_open(const ls_placement *placement, ls_endpoint *endpoint, ls_arena *arena,
                         ls_device_set *out, ls_error *err)
{
    static const ls_device_driver driver = {.compile = compile,
                                            .fetch = fetch,
                                            .parallelism = count_threads,
                                            .describe = describe_devices,
                                            .close = disconnect};
    ls_remote *remote = LS_NEW(arena, ls_remote, 1);
    if (!remote) return ls_fail_memory(err);
    *remote = (ls_remote){.placement = placement, .fetching = PTHREAD_MUTEX_INITIALIZER};
    *out = (ls_device_set){.driver = &driver, .state = remote};
    ls_error_set(&remote->rpc.too_long, LS_UNSUPPORTED,
                 "a remote device's share of a batch may not exceed 1 GiB; lower --batch-size");
    LS_TRY(ls_rpc_client_init(&remote->rpc, placement->remote_count, LS_LONGEST_COMMAND, err));
    uint64_t session = 0;
    for (size_t task = 0; task < placement->remote_count; task++)
        LS_TRY(engage(remote, endpoint, task, &session, err));
    return begin(remote, session, err);
}
