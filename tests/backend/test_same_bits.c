/* Random models give the reference's bytes, on every instruction set, in any placement, and
 * wherever they are stopped and resumed. */
#include "backend/cpu/planner.h"
#include "base/os/thread.h"
#include "graph/describe.h"
#include "store/checkpoint.h"
#include "support/random_model.h"

enum { MODELS = 120, STEPS = 3 };

typedef struct trial {
    rig rig;
    ls_tensor *outputs[RANDOM_MODEL_OUTPUTS];
    size_t batch_size;
    bool bf16;
    ls_batch batches[STEPS];
} trial;

typedef struct result {
    ls_weights *weights;
    float *outputs[STEPS][RANDOM_MODEL_OUTPUTS];
} result;

static size_t output_size(const trial *test, size_t index)
{
    const ls_tensor *output = test->outputs[index];
    return (output->rows == LS_BATCH ? test->rig.rows : output->rows) * output->columns;
}

static void prepare(trial *test, uint64_t seed)
{
    static const size_t sizes[] = {1, 2, 5, 8, 13, 24, 37, 64, 100, 131, 300, 700};
    const size_t rows = sizes[seed % LS_COUNT(sizes)];
    test->rig = rig_create(seed, rows);
    build_random_model(&test->rig, test->outputs);
    /* Now and then the batch size is larger than the data. */
    test->batch_size = seed % 5 == 0 ? 3 * rows : rows;
    test->bf16 = false;
    for (size_t step = 0; step < STEPS; step++) {
        uint32_t *order = scratch_memory(rows, sizeof *order);
        for (size_t i = 0; i < rows; i++)
            order[i] = (uint32_t)roll(&test->rig.dice, rows);
        const size_t count = step == 1 ? 1 + roll(&test->rig.dice, rows) : rows;
        test->batches[step] = (ls_batch){test->rig.feeds, order, count, step, NULL};
    }
}

typedef struct layout {
    const ls_kernels *kernels; /* NULL means the reference */
    size_t threads, copies, cores;
    bool deferred;
} layout;

static layout plainly(const ls_kernels *kernels)
{
    return (layout){kernels, 1, 1, 1, false};
}

static layout draw_layout(dice *from, const ls_kernels *kernels)
{
    static const size_t thread_counts[] = {1, 2, 2, 3, 3, 7, 7, 64};
    layout where = plainly(kernels);
    where.threads = thread_counts[roll(from, LS_COUNT(thread_counts))];
    where.deferred = roll(from, 4) == 0;
    if (roll(from, 2)) where.copies += roll(from, 8);
    if (roll(from, 2)) where.cores <<= roll(from, 4);
    return where;
}

static void take_steps(trial *test, layout where, ls_range steps, result *out)
{
    const ls_program program = {test->rig.graph,
                                test->outputs,
                                RANDOM_MODEL_OUTPUTS,
                                out->weights,
                                .batch_size = test->batch_size,
                                .most_rows = test->rig.rows,
                                .seed = 7,
                                .cores_per_replica = where.cores,
                                .deferred_writes = where.deferred,
                                .bf16 = test->bf16};
    for (size_t step = steps.first; step < steps.first + steps.count; step++) {
        for (size_t i = 0; i < RANDOM_MODEL_OUTPUTS; i++)
            out->outputs[step][i] = scratch_memory(output_size(test, i), sizeof(float));
        test->batches[step].outputs = out->outputs[step];
        if (!where.kernels) OK(ls_reference_run(&program, &test->batches[step], &err));
    }
    if (!where.kernels || steps.count == 0) return;
    const ls_batch *batches = test->batches + steps.first;
    ls_pool *pool = NULL;
    ls_executable *plan = NULL;
    OK(ls_pool_create(where.threads, &pool, &err));
    OK(ls_plan_create(&program, where.kernels, pool, &plan, &err));
    if (where.deferred) {
        run_plan(plan, LS_BEFORE_WRITES, batches, 1);
        run_plan(plan, LS_WRITES, batches, 1);
    }
    run_plan(plan, LS_WHOLE_STEP, batches + where.deferred, steps.count - where.deferred);
    ls_executable_destroy(plan);
    ls_pool_destroy(pool);
}

static void run(trial *test, layout where, result *out)
{
    out->weights = rig_mirrored_weights(&test->rig, where.copies);
    take_steps(test, where, (ls_range){0, STEPS}, out);
}

/* Stops after any count of steps, and resumes from a checkpoint in another layout. */
static void run_broken(trial *test, const ls_kernels *kernels, result *out)
{
    const layout before = draw_layout(&test->rig.dice, kernels),
                 after = draw_layout(&test->rig.dice, kernels);
    const size_t stop = roll(&test->rig.dice, STEPS + 1);
    out->weights = rig_mirrored_weights(&test->rig, before.copies);
    take_steps(test, before, (ls_range){0, stop}, out);

    const char *path = scratch_path("stopped.safetensors");
    json_t *description = json_object();
    OK(ls_checkpoint_write(path, description, out->weights, &err));
    json_decref(description);
    ls_weights_destroy(out->weights);
    ls_tensor_file *file = NULL;
    OK(ls_tensor_file_open(path, true, &file, &err));
    OK(ls_weights_create(test->rig.graph, after.copies, NULL, &out->weights, &err));
    OK(ls_checkpoint_restore(file, false, out->weights, &err));
    ls_tensor_file_close(file);
    take_steps(test, after, (ls_range){stop, STEPS - stop}, out);
}

static bool same_floats(const void *a, const void *b, size_t count)
{
    return memcmp(a, b, count * sizeof(float)) == 0;
}

/* What differs first, or NULL. */
static const char *difference(const trial *test, const result *a, const result *b)
{
    for (size_t step = 0; step < STEPS; step++)
        for (size_t i = 0; i < RANDOM_MODEL_OUTPUTS; i++)
            if (!same_floats(a->outputs[step][i], b->outputs[step][i], output_size(test, i)))
                return "an output";
    for (size_t i = 0; i < a->weights->count; i++) {
        const ls_variable_spec *variable = a->weights->variables[i].variable;
        for (size_t part = 0; part < variable->part_count; part++)
            if (!same_floats(read_part(&a->weights->variables[i], part),
                             read_part(&b->weights->variables[i], part),
                             variable->rows * variable->columns))
                return variable->parts[part].name;
        for (size_t copy = 1; copy < b->weights->copies; copy++)
            if (!same_floats(read_part(&a->weights->variables[i], 0),
                             read_part(ls_variable_buffer_copy(&b->weights->variables[i], copy), 0),
                             variable->rows * variable->columns))
                return "a mirror";
    }
    return NULL;
}

static void check_model(uint64_t seed, bool bf16)
{
    trial test;
    result reference;
    prepare(&test, seed);
    test.bf16 = bf16;
    run(&test, plainly(NULL), &reference);
    REQUIRE(isfinite(reference.outputs[STEPS - 1][0][0]));
    for (size_t isa = 0; ls_kernels_usable(isa); isa++) {
        const ls_kernels *kernels = ls_kernels_usable(isa);
        /* A CPU's own bf16 instruction need agree only with itself. */
        const bool native = bf16 && !ls_products_of(kernels, true).imitated;
        result wanted = reference, got;
        if (native) run(&test, plainly(kernels), &wanted);
        run_broken(&test, kernels, &got);
        const char *differs = difference(&test, &wanted, &got);
        if (differs) FAIL("model %d on %s: %s differs", (int)seed, kernels->isa, differs);
        ls_weights_destroy(got.weights);
        if (native) ls_weights_destroy(wanted.weights);
    }
    ls_weights_destroy(reference.weights);
    ls_graph_destroy(test.rig.graph);
    (void)remove_scratch(NULL);
}

TEST(random_models_match_the_reference)
{
    for (uint64_t seed = 0; seed < MODELS; seed += sweep_stride())
        check_model(seed, false);
}

TEST(they_have_every_op)
{
    bool found[LS_OP_COUNT] = {0};
    for (uint64_t seed = 0; seed < MODELS; seed++) {
        trial test;
        prepare(&test, seed);
        for (size_t n = 0; n < ls_graph_size(test.rig.graph); n++)
            found[ls_graph_tensor(test.rig.graph, n)->op] = true;
        ls_graph_destroy(test.rig.graph);
    }
    for (size_t op = 0; op < LS_OP_COUNT; op++)
        if (!found[op]) FAIL("no model has the op '%s'", ls_op_name((ls_op)op));
}

TEST(so_they_do_in_bf16)
{
    for (uint64_t seed = 0; seed < MODELS / 5; seed += sweep_stride())
        check_model(seed, true);
}

typedef struct worker {
    ls_program program;
    ls_batch batches[STEPS];
    result got;
    size_t threads;
    pthread_t thread;
    ls_error why;
} worker;

static void *work(void *context)
{
    worker *self = context;
    ls_pool *pool = NULL;
    ls_executable *plan = NULL;
    size_t done = 0;
    ls_status status = ls_pool_create(self->threads, &pool, &self->why);
    if (status == LS_OK)
        status = ls_plan_create(&self->program, ls_kernels_usable(0), pool, &plan, &self->why);
    if (status == LS_OK)
        status = plan->backend->run(plan, LS_WHOLE_STEP, self->batches, STEPS, &done, &self->why);
    ls_executable_destroy(plan);
    ls_pool_destroy(pool);
    ls_comm_leave(self->program.comm, status == LS_OK ? NULL : &self->why);
    return NULL;
}

static void start_worker(trial *test, const result *wanted, ls_comm *comm, worker *self)
{
    dice *from = &test->rig.dice;
    *self = (worker){.threads = 1 + roll(from, 3),
                     .got.weights = rig_mirrored_weights(&test->rig, 1 + roll(from, 2))};
    self->program = (ls_program){test->rig.graph,
                                 test->outputs,
                                 RANDOM_MODEL_OUTPUTS,
                                 self->got.weights,
                                 .batch_size = test->batch_size,
                                 .most_rows = test->rig.rows,
                                 .seed = 7,
                                 .cores_per_replica = 1,
                                 .comm = comm,
                                 .reduce = {"tree"}};
    for (size_t step = 0; step < STEPS; step++) {
        self->batches[step] = test->batches[step];
        self->batches[step].outputs = self->got.outputs[step];
        for (size_t i = 0; i < RANDOM_MODEL_OUTPUTS; i++)
            self->got.outputs[step][i] = scratch_memory(output_size(test, i), sizeof(float));
        /* The other workers' rows of the logits are taken as right. */
        const size_t columns = test->outputs[1]->columns;
        const ls_range own = ls_coord_rows(ls_program_coord(&self->program), test->batch_size,
                                           test->batches[step].row_count);
        memcpy(self->got.outputs[step][1], wanted->outputs[step][1],
               output_size(test, 1) * sizeof(float));
        memset(self->got.outputs[step][1] + own.first * columns, 0,
               own.count * columns * sizeof(float));
    }
    OK(ls_thread_start(&self->thread, work, self, &err));
}

TEST(every_one_of_several_workers_matches_the_reference)
{
    static const size_t sizes[] = {2, 3, 4, 5, 9};
    for (uint64_t seed = 0; seed < MODELS / 2; seed += sweep_stride()) {
        trial test;
        result wanted;
        prepare(&test, seed);
        run(&test, plainly(NULL), &wanted);
        const size_t size = sizes[(seed + seed / 12) % LS_COUNT(sizes)];
        ls_comm *comms[9];
        worker workers[9];
        OK(ls_comm_create_local(size, 600, comms, &err));
        for (size_t i = 0; i < size; i++)
            start_worker(&test, &wanted, comms[i], &workers[i]);
        for (size_t i = 0; i < size; i++)
            REQUIRE(pthread_join(workers[i].thread, NULL) == 0);
        for (size_t i = 0; i < size; i++) {
            const char *differs = workers[i].why.status != LS_OK
                                      ? workers[i].why.message
                                      : difference(&test, &wanted, &workers[i].got);
            if (differs) FAIL("model %d, worker %zu of %zu: %s", (int)seed, i, size, differs);
            ls_weights_destroy(workers[i].got.weights);
        }
        ls_weights_destroy(wanted.weights);
        ls_graph_destroy(test.rig.graph);
        (void)remove_scratch(NULL);
    }
}

TEST(a_graph_that_was_sent_gives_the_same_bytes)
{
    for (uint64_t seed = 0; seed < MODELS / 3; seed += sweep_stride()) {
        trial test;
        result wanted, got;
        prepare(&test, seed);
        run(&test, plainly(NULL), &wanted);
        ls_graph *original = test.rig.graph;
        json_t *description = ls_graph_describe(original);
        OK(ls_graph_parse(description, &test.rig.graph, &err));
        json_decref(description);
        for (size_t i = 0; i < RANDOM_MODEL_OUTPUTS; i++)
            test.outputs[i] = ls_graph_tensor(test.rig.graph, test.outputs[i]->number);
        run(&test, plainly(ls_kernels_usable(0)), &got);
        assert_null(difference(&test, &wanted, &got));
        ls_weights_destroy(got.weights);
        ls_weights_destroy(wanted.weights);
        ls_graph_destroy(test.rig.graph);
        ls_graph_destroy(original);
        (void)remove_scratch(NULL);
    }
}

/* Elastic training takes a step again with the weights that its failure left. */
TEST(no_weight_is_written_before_the_last_sum_among_workers)
{
    ls_comm *comm = NULL;
    OK(ls_comm_create_local(1, 1, &comm, &err));
    for (uint64_t seed = 0; seed < MODELS; seed++) {
        trial test;
        prepare(&test, seed);
        ls_plan plan = {
            .program = {test.rig.graph, test.outputs, RANDOM_MODEL_OUTPUTS, .comm = comm}};
        plan.places = LS_NEW(&plan.arena, ls_place, ls_graph_size(test.rig.graph));
        ls_plan_fuse(&plan);
        ls_plan_schedule(&plan);
        size_t last_sum = 0, first_write = SIZE_MAX;
        for (size_t i = 0; i < plan.instruction_count; i++) {
            const ls_instruction *each = &plan.instructions[i];
            if (each->partial) last_sum = ls_max(last_sum, each->phase);
            if (each->tensor && ls_op_writes(each->tensor->op))
                first_write = ls_min(first_write, each->phase);
        }
        assert_in_range(first_write, last_sum + 1, plan.phase_count - 1);
        ls_arena_release(&plan.arena);
        ls_graph_destroy(test.rig.graph);
    }
    ls_comm_leave(comm, NULL);
}

TEST(the_comparison_sees_another_grain_size)
{
    trial test;
    result fine, coarse;
    prepare(&test, 8);
    run(&test, plainly(NULL), &fine);
    test.batch_size *= 2;
    run(&test, plainly(NULL), &coarse);
    assert_non_null(difference(&test, &fine, &coarse));
    ls_weights_destroy(fine.weights);
    ls_weights_destroy(coarse.weights);
    ls_graph_destroy(test.rig.graph);
}

RUN_TESTS(CASE(random_models_match_the_reference), CASE(they_have_every_op),
          CASE(so_they_do_in_bf16), CASE(every_one_of_several_workers_matches_the_reference),
          CASE(a_graph_that_was_sent_gives_the_same_bytes),
          CASE(no_weight_is_written_before_the_last_sum_among_workers),
          CASE(the_comparison_sees_another_grain_size))
