#include "support/rig.h"

#include <stdio.h>

#include "backend/weights.h"

rig rig_create(uint64_t seed, size_t rows)
{
    rig made = {ls_graph_create(true), {seed, 0}, rows, scratch_memory(rows, sizeof(uint32_t))};
    REQUIRE(made.graph);
    for (size_t row = 0; row < rows; row++)
        made.order[row] = (uint32_t)row;
    return made;
}

static ls_tensor *feed(rig *on, ls_tensor *input, const void *data, size_t value_size)
{
    REQUIRE(input && input->index < MOST_FEEDS);
    on->feeds[input->index] = (ls_feed){data, input->columns * value_size, 0};
    return input;
}

ls_tensor *rig_given_input(rig *on, size_t columns, const float *values)
{
    return feed(on, ls_graph_input(on->graph, columns), values, sizeof *values);
}

ls_tensor *rig_given_ids(rig *on, size_t length, const int32_t *ids)
{
    return feed(on, ls_graph_ids(on->graph, length), ids, sizeof *ids);
}

ls_tensor *rig_input(rig *on, size_t columns)
{
    float *values = scratch_memory(on->rows * columns, sizeof *values);
    for (size_t i = 0; i < on->rows * columns; i++)
        values[i] = roll_float(&on->dice);
    return rig_given_input(on, columns, values);
}

ls_tensor *rig_bytes(rig *on, size_t columns)
{
    uint8_t *values = scratch_memory(on->rows, columns);
    for (size_t i = 0; i < on->rows * columns; i++)
        values[i] = (uint8_t)roll(&on->dice, 256);
    ls_tensor *input = feed(on, ls_graph_input(on->graph, columns), values, 1);
    on->feeds[input->index].byte_scale = 1.0F / 255;
    return input;
}

ls_tensor *rig_ids(rig *on, size_t length, size_t size, bool always_present)
{
    int32_t *ids = scratch_memory(on->rows * length, sizeof *ids);
    for (size_t i = 0; i < on->rows * length; i++)
        ids[i] = always_present || roll(&on->dice, 8) > 0 ? (int32_t)roll(&on->dice, size) : -1;
    return rig_given_ids(on, length, ids);
}

ls_tensor *rig_variable(rig *on, ls_variable_kind kind, size_t rows, size_t columns)
{
    char name[32];
    (void)snprintf(name, sizeof name, "v%zu", ls_graph_variable_count(on->graph));
    return ls_graph_variable(on->graph, name, kind, rows, columns, LS_INITIAL_UNIFORM, 1);
}

ls_weights *rig_weights(const rig *on)
{
    return rig_mirrored_weights(on, 1);
}

ls_weights *rig_mirrored_weights(const rig *on, size_t copies)
{
    ls_weights *weights = NULL;
    ls_pool *pool = NULL;
    OK(ls_weights_create(on->graph, copies, NULL, &weights, &err));
    OK(ls_pool_create(1, &pool, &err));
    OK(ls_weights_initialize(weights, 0, on->dice.seed, ls_kernels_usable(0), pool, &err));
    ls_pool_destroy(pool);
    return weights;
}

void run_plan(ls_executable *plan, ls_step_mode mode, const ls_batch *batches, size_t count)
{
    size_t done = 0;
    OK(plan->backend->run(plan, mode, batches, count, &done, &err));
    assert_int_equal(done, count);
}

void rig_step(const rig *on, ls_program program, const ls_kernels *kernels, uint64_t step,
              float *const *outputs)
{
    program.graph = on->graph;
    program.most_rows = on->rows;
    if (program.batch_size == 0) program.batch_size = on->rows;
    const ls_batch batch = {on->feeds, on->order, on->rows, step, outputs};
    if (!kernels) {
        OK(ls_reference_run(&program, &batch, &err));
        return;
    }
    ls_pool *pool = NULL;
    ls_executable *plan = NULL;
    OK(ls_pool_create(2, &pool, &err));
    OK(ls_plan_create(&program, kernels, pool, &plan, &err));
    run_plan(plan, LS_WHOLE_STEP, &batch, 1);
    ls_executable_destroy(plan);
    ls_pool_destroy(pool);
}

float *read_part(const ls_variable_buffer *buffer, size_t part)
{
    const ls_variable_spec *variable = buffer->variable;
    float *values = scratch_memory(variable->rows * variable->columns, sizeof *values);
    ls_variable_buffer_read(buffer, part, (ls_range){0, variable->rows}, values);
    return values;
}
