#include "distribute/loop.h"

#include <stdlib.h>

#include "backend/cpu/plan.h"
#include "base/clock.h"

static const double stretch_seconds = 0.03;
enum { MOST_STRETCH_ROWS = 1 << 17 };

struct ls_loop {
    ls_program program;
    ls_row_order order;
    ls_pool *pool;
    ls_plan *plan;
    ls_batch *batches;
    uint32_t *rows;
    float **outputs;
    size_t longest, length; /* of a stretch: what there is room for, and what suits the clock */
    ls_arena arena;
};

static ls_status make_batches(ls_loop *loop, const ls_feed *feeds, ls_error *err)
{
    const ls_program *program = &loop->program;
    loop->longest = ls_min(LS_LONGEST_STRETCH, ls_ceil_div(MOST_STRETCH_ROWS, program->most_rows));
    loop->batches = LS_NEW(&loop->arena, ls_batch, loop->longest);
    loop->rows = LS_NEW(&loop->arena, uint32_t, loop->longest * program->most_rows);
    loop->outputs = LS_NEW(&loop->arena, float *, loop->longest * program->output_count);
    LS_TRY(ls_arena_check(&loop->arena, err));
    for (size_t i = 0; i < loop->longest; i++)
        loop->batches[i] = (ls_batch){.feeds = feeds,
                                      .rows = loop->rows + i * program->most_rows,
                                      .outputs = loop->outputs + i * program->output_count};
    return LS_OK;
}

ls_status ls_loop_create(const ls_strategy *strategy, ls_program program, const ls_feed *feeds,
                         const ls_row_order *order, ls_loop **out, ls_error *err)
{
    *out = NULL;
    ls_loop *loop = calloc(1, sizeof *loop);
    if (!loop) return ls_fail_memory(err);
    program.batch_size = order->batch_size;
    program.most_rows = ls_min(order->batch_size, order->rows.count);
    *loop = (ls_loop){.program = program, .order = *order, .pool = strategy->pool, .length = 1};
    ls_status status =
        ls_plan_create(&program, strategy->kernels, strategy->pool, &loop->plan, err);
    if (status == LS_OK) status = make_batches(loop, feeds, err);
    if (status == LS_OK)
        *out = loop;
    else
        ls_loop_destroy(loop);
    return status;
}

void ls_loop_destroy(ls_loop *loop)
{
    if (!loop) return;
    ls_plan_destroy(loop->plan);
    ls_arena_release(&loop->arena);
    free(loop);
}

size_t ls_loop_output_size(const ls_loop *loop, size_t output)
{
    const ls_tensor *tensor = loop->program.outputs[output];
    return (tensor->rows == LS_BATCH ? loop->program.most_rows : tensor->rows) * tensor->columns;
}

static void choose_rows(void *context, ls_range steps)
{
    const ls_loop *loop = context;
    for (size_t i = steps.first; i < steps.first + steps.count; i++)
        loop->batches[i].row_count = ls_rows_of_step(&loop->order, loop->batches[i].step,
                                                     loop->rows + i * loop->program.most_rows);
}

size_t ls_loop_run(ls_loop *loop, uint64_t first, uint64_t most, float *const *outputs)
{
    const double start = ls_now();
    const size_t count = ls_min(loop->length, most), output_count = loop->program.output_count;
    for (size_t i = 0; i < count; i++) {
        loop->batches[i].step = first + i;
        for (size_t output = 0; output < output_count; output++)
            loop->outputs[i * output_count + output] =
                outputs[output] + i * ls_loop_output_size(loop, output);
    }
    ls_pool_share(loop->pool, count, choose_rows, loop);
    ls_plan_run(loop->plan, loop->batches, count);

    const double fitting = stretch_seconds * (double)count / (ls_now() - start + 1e-9);
    loop->length = fitting < (double)loop->longest ? ls_max((size_t)fitting, 1) : loop->longest;
    return count;
}
