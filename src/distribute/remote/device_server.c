/* One client's session on a task that serves its devices. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/cpu/plan.h"
#include "base/math/float_mode.h"
#include "comm/connection/handshake.h"
#include "distribute/remote/protocol.h"
#include "graph/describe.h"

typedef struct served {
    ls_program program;
    ls_graph *graph; /* NULL if the weights need it, and the session keeps it */
    ls_executable *plan;
    const ls_tensor **inputs;
    ls_feed *feeds;
    uint32_t *rows;
    float **outputs;
    ls_arena arena;
} served;

typedef struct session {
    ls_rpc_server rpc;
    const ls_device_host *host;
    uint64_t nonce, leaders_session;
    const ls_kernels *kernels;
    ls_pool *pool;
    ls_comm *comm;
    ls_device_set devices;
    ls_reduce_options reduce;
    ls_weights *weights;
    ls_buffer graphs; /* of pointers */
    served *programs[LS_MOST_PROGRAMS];
    ls_arena arena;
} session;

static ls_status malformed(const session *self, ls_error *err)
{
    return ls_fail_malformed(err, self->rpc.client);
}

typedef struct service {
    char text[LS_SERVICE_SIZE];
} service;

static service service_of(uint64_t nonce)
{
    service named;
    (void)snprintf(named.text, sizeof named.text, LS_SESSION_PREFIX "%016" PRIx64, nonce);
    return named;
}

/* Addresses come from this task's own cluster, so a client cannot make it call anyone else. */
static ls_status join_comm(session *self, const json_t *names, ls_error *err)
{
    const ls_cluster *cluster = self->host->cluster;
    const size_t count = json_array_size(names);
    ls_member *members = LS_NEW(&self->arena, ls_member, count);
    if (!members) return ls_fail_memory(err);
    size_t rank = count;
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        for (size_t j = 0; name && j < cluster->trainer_count; j++)
            if (strcmp(cluster->trainers[j].name, name) == 0) members[i] = cluster->trainers[j];
        if (!members[i].name)
            return ls_fail(err, LS_CONFLICT, "its TF_CONFIG does not list {peer:%.60s}",
                           name ? name : "every task");
        if (strcmp(members[i].name, cluster->self->name) == 0) rank = i;
    }
    if (rank == count) return malformed(self, err);
    return count == 1
               ? LS_OK
               : ls_comm_join_for(self->host->endpoint, service_of(self->leaders_session).text,
                                  ls_connection_canceller(self->rpc.conn), members, count, rank,
                                  &self->comm, err);
}

static ls_status open_devices(session *self, json_t *description, ls_error *err)
{
    int type = 0, cores = 0, spmd = 0;
    json_t *list = NULL;
    if (json_unpack(description, "[iibo]", &type, &cores, &spmd, &list) != 0 ||
        type < LS_DEVICE_CPU || type > LS_DEVICE_TPU || cores < 1)
        return malformed(self, err);
    const size_t count = json_array_size(list);
    if ((count == 0 && type != LS_DEVICE_CPU) || count % (size_t)cores != 0)
        return malformed(self, err);
    size_t *indices = LS_NEW(&self->arena, size_t, count);
    if (!indices) return ls_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        indices[i] = (size_t)json_integer_value(json_array_get(list, i));
    const ls_device_request device_request = {.type = (ls_device_type)type,
                                              .replicas = count / (size_t)cores,
                                              .cores = (size_t)cores,
                                              .indices = indices,
                                              .spmd = spmd};
    const ls_device_opening how = {
        .request = &device_request, .plugin = self->host->plugin, .arena = &self->arena};
    return ls_device_set_open(&how, &self->devices, err);
}

static ls_status begin_with(session *self, json_t *beginning, ls_error *err)
{
    json_t *names = NULL, *requests = NULL;
    json_int_t copies = 0, packs = 0, small_bytes = 0, small_group = 0;
    const char *algorithms = NULL;
    if (json_unpack(beginning, "[ooIsIII]", &names, &requests, &copies, &algorithms, &packs,
                    &small_bytes, &small_group) != 0 ||
        copies < 1 || copies > 1024 || packs < 0 || packs > 1024 || small_bytes < 0 ||
        small_group < 0)
        return malformed(self, err);
    self->reduce =
        (ls_reduce_options){.algorithms = ls_arena_format(&self->arena, "%s", algorithms),
                            .packs = (size_t)packs,
                            .small_bytes = (size_t)small_bytes,
                            .small_group = (size_t)small_group};
    LS_TRY(ls_arena_check(&self->arena, err));
    LS_TRY(ls_kernels_choose(&self->kernels, err));
    LS_TRY(ls_pool_create(self->host->threads, &self->pool, err));
    LS_TRY(ls_weights_create(NULL, (size_t)copies, NULL, &self->weights, err));
    LS_TRY(join_comm(self, names, err));
    return open_devices(self, json_array_get(requests, self->comm ? ls_comm_rank(self->comm) : 0),
                        err);
}

static ls_status open_session(ls_rpc_server *rpc, ls_error *err)
{
    ls_write_word(rpc->reply, ((session *)rpc)->nonce);
    rpc->first_kind = rpc->last_kind = LS_COMMAND_BEGIN;
    return ls_rpc_check(rpc, err);
}

static ls_status begin(ls_rpc_server *rpc, ls_error *err)
{
    session *self = (session *)rpc;
    rpc->first_kind = LS_COMMAND_PLAN;
    rpc->last_kind = LS_COMMAND_WRITE;
    self->leaders_session = ls_read_word(&self->rpc.request, UINT64_MAX);
    json_t *beginning = ls_read_json(&self->rpc.request);
    const ls_status status = begin_with(self, beginning, err);
    json_decref(beginning);
    json_t *devices = status == LS_OK && self->devices.driver->describe
                          ? self->devices.driver->describe(self->devices.state)
                          : json_null();
    ls_write_json(self->rpc.reply, devices);
    json_decref(devices);
    return status;
}

static ls_status adopt_variables(session *self, served *made, ls_error *err)
{
    const size_t before = self->weights->count;
    if (!ls_buffer_reserve(&self->graphs, sizeof(ls_graph *))) return ls_fail_memory(err);
    const ls_status status = ls_weights_extend(self->weights, made->graph, err);
    if (self->weights->count == before) return status;
    (void)ls_buffer_append(&self->graphs, &made->graph, sizeof(ls_graph *));
    made->graph = NULL;
    return status;
}

static ls_status make_room(served *made, ls_error *err)
{
    const ls_program *program = &made->program;
    made->inputs = ls_program_inputs(program, &made->arena);
    made->feeds = LS_NEW(&made->arena, ls_feed, program->graph->feed_count);
    made->rows = LS_NEW(&made->arena, uint32_t, program->most_rows);
    made->outputs = LS_NEW(&made->arena, float *, program->output_count);
    LS_TRY(ls_arena_check(&made->arena, err));
    for (size_t i = 0; i < program->output_count; i++)
        made->outputs[i] = LS_NEW(&made->arena, float, ls_program_output_size(program, i));
    const ls_range own =
        ls_coord_rows(ls_program_coord(program), program->batch_size, program->most_rows);
    for (size_t i = 0; i < own.count; i++)
        made->rows[own.first + i] = (uint32_t)i;
    return ls_arena_check(&made->arena, err);
}

static ls_status plan_program(session *self, json_t *description, served *made, ls_error *err)
{
    json_t *graph = NULL, *numbers = NULL;
    int serving = 0, deferred = 0, bf16 = 0;
    json_int_t batch_size = 0, most_rows = 0, seed = 0, cores = 0;
    if (json_unpack(description, "[oobbbIIII]", &graph, &numbers, &serving, &deferred, &bf16,
                    &batch_size, &most_rows, &seed, &cores) != 0 ||
        most_rows < 1 || most_rows > batch_size || batch_size > 1 << 24 || cores < 1 || cores > 8)
        return malformed(self, err);
    LS_TRY(ls_graph_parse(graph, &made->graph, err));
    const size_t count = json_array_size(numbers);
    ls_tensor **outputs = LS_NEW(&made->arena, ls_tensor *, count);
    if (!outputs) return ls_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const size_t number = (size_t)json_integer_value(json_array_get(numbers, i));
        if (number < ls_graph_size(made->graph)) outputs[i] = ls_graph_tensor(made->graph, number);
    }
    made->program = (ls_program){.graph = made->graph,
                                 .outputs = outputs,
                                 .output_count = count,
                                 .weights = self->weights,
                                 .serving = serving,
                                 .batch_size = (size_t)batch_size,
                                 .most_rows = (size_t)most_rows,
                                 .seed = (uint64_t)seed,
                                 .cores_per_replica = (size_t)cores,
                                 .deferred_writes = deferred,
                                 .comm = self->comm,
                                 .reduce = self->reduce,
                                 .bf16 = bf16};
    LS_TRY(adopt_variables(self, made, err));
    LS_TRY(self->devices.driver->compile(self->devices.state, &made->program, self->kernels,
                                         self->pool, &made->plan, err));
    return make_room(made, err);
}

static served **read_program(session *self)
{
    return &self->programs[ls_read_word(&self->rpc.request, LS_MOST_PROGRAMS - 1)];
}

static ls_status plan(ls_rpc_server *rpc, ls_error *err)
{
    session *self = (session *)rpc;
    served **place = read_program(self);
    if (*place) return malformed(self, err);
    *place = calloc(1, sizeof **place);
    json_t *description = ls_read_json(&self->rpc.request);
    const ls_status status =
        *place ? plan_program(self, description, *place, err) : ls_fail_memory(err);
    json_decref(description);
    return status;
}

static void forget(served **place)
{
    if (!*place) return;
    ls_executable_destroy((*place)->plan);
    ls_graph_destroy((*place)->graph);
    ls_arena_release(&(*place)->arena);
    free(*place);
    *place = NULL;
}

static ls_status drop(ls_rpc_server *rpc, ls_error *err)
{
    forget(read_program((session *)rpc));
    return ls_rpc_check(rpc, err);
}

static ls_status move_rows(session *self, bool pushed, ls_error *err)
{
    ls_reader *request = &self->rpc.request;
    const size_t part = ls_read_word(request, LS_MOST_PARTS),
                 first = ls_read_word(request, INT32_MAX), count = ls_read_word(request, INT32_MAX);
    const size_t value_count = pushed ? ls_read_word(request, SIZE_MAX) : 0;
    const float *values = ls_read_bytes(request, value_count, sizeof(float));
    const int32_t index = ls_dictionary_find(&self->weights->names, ls_read_text(request));
    if (request->failed || index < 0) return malformed(self, err);
    const ls_variable_buffer *buffer = &self->weights->variables[index];
    const ls_variable_spec *variable = buffer->variable;
    if (part >= variable->part_count || first + count > variable->rows ||
        (pushed && value_count != count * variable->columns))
        return malformed(self, err);
    if (!pushed) LS_TRY(ls_variable_buffer_fetch(buffer, err));
    float *room =
        pushed ? NULL : ls_write_space(self->rpc.reply, count * variable->columns * sizeof(float));
    if (room) ls_variable_buffer_read(buffer, part, (ls_range){first, count}, room);
    if (pushed) ls_variable_buffer_write(buffer, part, (ls_range){first, count}, values);
    return LS_OK;
}

static ls_status push(ls_rpc_server *rpc, ls_error *err)
{
    return move_rows((session *)rpc, true, err);
}

static ls_status pull(ls_rpc_server *rpc, ls_error *err)
{
    return move_rows((session *)rpc, false, err);
}

/* The feeds are read where they lie in the message. */
static ls_status run_batch(session *self, const served *target, ls_step_mode mode, ls_error *err)
{
    const ls_program *program = &target->program;
    ls_batch batch = {.feeds = target->feeds,
                      .rows = target->rows,
                      .step = ls_read_word(&self->rpc.request, UINT64_MAX),
                      .outputs = target->outputs};
    batch.row_count = ls_read_word(&self->rpc.request, program->most_rows);
    double rate = 0;
    const void *given = ls_read_word(&self->rpc.request, 1)
                            ? ls_read_bytes(&self->rpc.request, 1, sizeof rate)
                            : NULL;
    if (given) batch.learning_rate = memcpy(&rate, given, sizeof rate);
    const ls_range own =
        ls_coord_rows(ls_program_coord(program), program->batch_size, batch.row_count);
    for (size_t i = 0; i < program->graph->feed_count; i++) {
        const size_t stride = target->inputs[i] ? target->inputs[i]->columns * sizeof(float) : 0;
        target->feeds[i] = (ls_feed){.data = ls_read_bytes(&self->rpc.request, own.count, stride),
                                     .stride = stride};
    }
    if (self->rpc.request.failed || batch.row_count == 0) return malformed(self, err);
    size_t done = 0;
    LS_TRY(target->plan->backend->run(target->plan, mode, &batch, 1, &done, err));
    for (size_t i = 0; mode != LS_WRITES && i < program->output_count; i++) {
        const ls_tensor *output = program->outputs[i];
        const ls_range rows = output->rows == LS_BATCH ? own : (ls_range){0, output->rows};
        ls_write_bytes(self->rpc.reply, target->outputs[i] + rows.first * output->columns,
                       rows.count * output->columns * sizeof(float));
    }
    return LS_OK;
}

static ls_status run(ls_rpc_server *rpc, ls_error *err)
{
    session *self = (session *)rpc;
    const served *target = *read_program(self);
    if (!target) return malformed(self, err);
    const ls_step_mode mode = (ls_step_mode)ls_read_word(
        &self->rpc.request, target->program.deferred_writes ? LS_WRITES : LS_WHOLE_STEP);
    for (size_t count = ls_read_word(&self->rpc.request, SIZE_MAX); count > 0; count--)
        LS_TRY(run_batch(self, target, mode, err));
    return LS_OK;
}

static ls_status access_stored(session *self, bool written, ls_error *err)
{
    const served *target = *read_program(self);
    const size_t number = ls_read_word(&self->rpc.request, SIZE_MAX);
    if (!target || number >= ls_graph_size(target->program.graph)) return malformed(self, err);
    const ls_tensor *tensor = ls_graph_tensor(target->program.graph, number);
    const size_t count = tensor->rows * tensor->columns;
    if (!tensor->stored) return malformed(self, err);
    if (written) {
        const float *values = ls_read_bytes(&self->rpc.request, count, sizeof(float));
        return values ? target->plan->backend->write_stored(target->plan, tensor, values, err)
                      : malformed(self, err);
    }
    float *room = ls_write_space(self->rpc.reply, count * sizeof(float));
    return room ? target->plan->backend->read_stored(target->plan, tensor, room, err) : LS_OK;
}

static ls_status read_stored(ls_rpc_server *rpc, ls_error *err)
{
    return access_stored((session *)rpc, false, err);
}

static ls_status write_stored(ls_rpc_server *rpc, ls_error *err)
{
    return access_stored((session *)rpc, true, err);
}

static void release(session *self, const ls_error *why)
{
    for (size_t i = 0; i < LS_MOST_PROGRAMS; i++)
        forget(&self->programs[i]);
    ls_comm_leave(self->comm, why);
    ls_weights_destroy(self->weights);
    for (size_t i = 0; i < self->graphs.size / sizeof(ls_graph *); i++)
        ls_graph_destroy(((ls_graph **)self->graphs.data)[i]);
    ls_buffer_release(&self->graphs);
    ls_pool_destroy(self->pool);
    ls_arena_release(&self->arena);
}

void ls_serve_client(const ls_device_host *host, ls_connection *conn, ls_error *why)
{
    static ls_rpc_handler *const handlers[] = {
        [LS_COMMAND_OPEN] = open_session, [LS_COMMAND_BEGIN] = begin,
        [LS_COMMAND_PLAN] = plan,         [LS_COMMAND_DROP] = drop,
        [LS_COMMAND_PUSH] = push,         [LS_COMMAND_PULL] = pull,
        [LS_COMMAND_RUN] = run,           [LS_COMMAND_READ] = read_stored,
        [LS_COMMAND_WRITE] = write_stored};
    (void)ls_float_mode_enter();
    session self = {
        .rpc = {.handlers = handlers, .longest = LS_LONGEST_COMMAND, .failure_is_final = true},
        .host = host};
    self.nonce = ls_service_nonce();
    ls_endpoint_offer(host->endpoint, service_of(self.nonce).text);
    (void)ls_rpc_serve(&self.rpc, conn, why);
    /* The client hears before the other ranks do, so that it blames the right task. */
    ls_error named = *why;
    ls_error_prefix(&named, "{peer:%s}", host->cluster->self->name);
    ls_connection_close(conn, &named);
    ls_endpoint_withdraw(host->endpoint, service_of(self.nonce).text);
    release(&self, why);
}
