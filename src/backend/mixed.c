#include "backend/mixed.h"

#include <stdlib.h>

enum { CPU, DEVICES, HALVES };

typedef struct mixed {
    ls_executable executable;
    ls_program program;
    ls_comm *comms[HALVES];
    ls_executable *sides[HALVES];
    ls_pool *pair;
    float **outputs; /* the devices': without the fixed ones, which the CPU gives too */

    ls_step_mode mode;
    ls_batch batches[HALVES];
    ls_error failures[HALVES];
    ls_error failure; /* the first, which is final */
} mixed;

static void run_side(void *context, size_t side)
{
    mixed *self = context;
    ls_error *why = &self->failures[side];
    size_t done = 0;
    why->status = self->sides[side]->backend->run(self->sides[side], self->mode,
                                                  &self->batches[side], 1, &done, why);
    if (why->status == LS_OK) return;
    ls_comm_leave(self->comms[side], why); /* or the other would wait */
    self->comms[side] = NULL;
}

static ls_status run(ls_executable *executable, ls_step_mode mode, const ls_batch *batches,
                     size_t count, size_t *done, ls_error *err)
{
    mixed *self = (mixed *)executable;
    *done = 0;
    LS_TRY(ls_error_pass(err, &self->failure));
    /* The devices take the variables before the CPU can change them. */
    LS_TRY(self->sides[DEVICES]->backend->run(self->sides[DEVICES], mode, batches, 0, done, err));
    self->mode = mode;
    while (*done < count) {
        self->batches[CPU] = self->batches[DEVICES] = batches[*done];
        self->batches[DEVICES].outputs = self->outputs;
        for (size_t i = 0; i < self->program.output_count; i++)
            self->outputs[i] =
                self->program.outputs[i]->rows == LS_BATCH ? batches[*done].outputs[i] : NULL;
        ls_pool_run(self->pair, run_side, self);
        /* The CPU's weights are the ones that count, even if the devices failed after the sums. */
        *done += self->failures[CPU].status == LS_OK;
        self->failure = self->failures[self->failures[DEVICES].status != LS_OK ? DEVICES : CPU];
        LS_TRY(ls_error_pass(err, &self->failure));
    }
    return LS_OK;
}

static ls_status read_stored(ls_executable *self, const ls_tensor *tensor, float *values,
                             ls_error *err)
{
    ls_executable *cpu = ((mixed *)self)->sides[CPU];
    return cpu->backend->read_stored(cpu, tensor, values, err);
}

static ls_status write_stored(ls_executable *self, const ls_tensor *tensor, const float *values,
                              ls_error *err)
{
    ls_executable *const *sides = ((mixed *)self)->sides;
    for (size_t side = 0; side < HALVES; side++)
        LS_TRY(sides[side]->backend->write_stored(sides[side], tensor, values, err));
    return LS_OK;
}

static void destroy(ls_executable *executable)
{
    mixed *self = (mixed *)executable;
    ls_pool_destroy(self->pair);
    for (size_t side = 0; side < HALVES; side++)
        ls_executable_destroy(self->sides[side]);
    for (size_t side = 0; side < HALVES; side++)
        ls_comm_leave(self->comms[side], NULL);
    free((void *)self->outputs);
    free(self);
}

static ls_status build(mixed *self, const ls_accelerator *accelerator, const ls_kernels *kernels,
                       ls_pool *pool, double timeout, ls_error *err)
{
    ls_program program = self->program;
    self->outputs = calloc(program.output_count + 1, sizeof *self->outputs);
    if (!self->outputs) return ls_fail_memory(err);
    LS_TRY(ls_pool_create(HALVES, &self->pair, err));
    ls_pool_disable_spinning(self->pair);
    LS_TRY(ls_comm_create_local(HALVES, timeout, self->comms, err));
    program.comm = self->comms[CPU];
    LS_TRY(ls_plan_create(&program, kernels, pool, &self->sides[CPU], err));
    program.comm = self->comms[DEVICES];
    return ls_accelerator_plan(accelerator, &program, pool, &self->sides[DEVICES], err);
}

ls_status ls_mixed_plan(const ls_accelerator *accelerator, const ls_program *program,
                        const ls_kernels *kernels, ls_pool *pool, double timeout,
                        ls_executable **out, ls_error *err)
{
    static const ls_backend backend = {
        .run = run, .read_stored = read_stored, .write_stored = write_stored, .destroy = destroy};
    *out = NULL;
    mixed *self = calloc(1, sizeof *self);
    if (!self) return ls_fail_memory(err);
    *self = (mixed){.executable = {&backend}, .program = *program};
    return ls_executable_finish(&self->executable,
                                build(self, accelerator, kernels, pool, timeout, err), out);
}
