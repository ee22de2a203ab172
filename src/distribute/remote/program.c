/* The back end whose programs run on other tasks. */
#include <stdlib.h>

#include "distribute/remote/client.h"
#include "graph/describe.h"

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
    return ls_coord_rows(
        (ls_replica_coord){
            .worker = task, .worker_count = self->remote->count, .replica = 0, .replica_count = 1},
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
    ls_writer *request = ls_remote_begin(self->remote, LS_COMMAND_RUN);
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
    ls_remote_send(self->remote, task);
}

static void receive_outputs(const remote_program *self, size_t task, ls_step_mode mode,
                            const ls_batch *batches, size_t count)
{
    ls_reader reply = ls_remote_receive(self->remote, task);
    for (const ls_batch *batch = batches; mode != LS_WRITES && batch < batches + count; batch++) {
        for (size_t i = 0; i < self->program.output_count; i++) {
            const ls_tensor *output = self->program.outputs[i];
            const ls_range rows =
                output->rows == LS_BATCH ? rows_of(self, task, batch) : (ls_range){0, output->rows};
            const size_t size = rows.count * output->columns * sizeof(float);
            const void *values = ls_read_bytes(&reply, size, 1);
            if (values) memcpy(batch->outputs[i] + rows.first * output->columns, values, size);
        }
    }
    ls_remote_finish(self->remote, task, &reply);
}

static ls_status run(ls_executable *executable, ls_step_mode mode, const ls_batch *batches,
                     size_t count, size_t *done, ls_error *err)
{
    const remote_program *self = (remote_program *)executable;
    ls_remote *remote = self->remote;
    for (size_t i = 0; i < ls_graph_variable_count(self->program.graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(self->program.graph, i);
        const ls_variable_buffer *buffer = ls_weights_find(self->program.weights, variable->name);
        ls_remote_push(remote, buffer);
        if (variable->writer && mode != LS_BEFORE_WRITES) *buffer->freshness = LS_NEWER_ON_DEVICE;
    }
    for (*done = 0; *done < count;) {
        const size_t some = ls_min(self->batches_at_once, count - *done);
        for (size_t task = 0; task < remote->count; task++)
            send_batches(self, task, mode, batches + *done, some);
        for (size_t task = 0; task < remote->count; task++)
            receive_outputs(self, task, mode, batches + *done, some);
        LS_TRY(ls_remote_status(remote, err));
        *done += some;
    }
    return LS_OK;
}

static ls_writer *begin_access(const remote_program *self, ls_command command,
                               const ls_tensor *tensor)
{
    ls_writer *request = ls_remote_begin(self->remote, command);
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
    ls_remote_send(remote, 0);
    ls_reader reply = ls_remote_receive(remote, 0);
    const void *bytes = ls_read_bytes(&reply, size, 1);
    if (bytes) memcpy(values, bytes, size);
    ls_remote_finish(remote, 0, &reply);
    const ls_status status = ls_remote_status(remote, err);
    (void)pthread_mutex_unlock(&remote->fetching);
    return status;
}

static ls_status write_stored(ls_executable *executable, const ls_tensor *tensor,
                              const float *values, ls_error *err)
{
    const remote_program *self = (remote_program *)executable;
    ls_write_bytes(begin_access(self, LS_COMMAND_WRITE, tensor), values,
                   tensor->rows * tensor->columns * sizeof(float));
    ls_remote_ask_all(self->remote);
    return ls_remote_status(self->remote, err);
}

static void destroy(ls_executable *executable)
{
    remote_program *self = (remote_program *)executable;
    if (self->number < LS_MOST_PROGRAMS) {
        ls_write_word(ls_remote_begin(self->remote, LS_COMMAND_DROP), self->number);
        ls_remote_ask_all(self->remote);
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

    ls_writer *request = ls_remote_begin(remote, LS_COMMAND_PLAN);
    json_t *description = describe(program);
    ls_write_word(request, self->number);
    ls_write_json(request, description);
    json_decref(description);
    ls_remote_ask_all(remote);
    return ls_remote_status(remote, err);
}

ls_status ls_remote_plan(ls_remote *remote, const ls_program *program, ls_executable **out,
                         ls_error *err)
{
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
    const ls_status status = send_program(self, err);
    if (status == LS_OK)
        *out = &self->executable;
    else
        destroy(&self->executable);
    return status;
}
