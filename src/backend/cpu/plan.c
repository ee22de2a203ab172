#include "backend/cpu/plan.h"

#include <stdlib.h>

#include "backend/cpu/planner.h"
#include "base/text/text.h"

const ls_kernels *ls_kernels_usable(size_t index)
{
    const ls_kernels *usable[3];
    size_t count = 0;
#if defined(__x86_64__)
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                      __builtin_cpu_supports("bmi");
#ifdef LS_SIMD_EMULATED
    const bool avx512 = true;
#else
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512vl");
#endif
    if (avx512) usable[count++] = &ls_kernels_avx512;
    if (avx2) usable[count++] = &ls_kernels_avx2;
#elif defined(__aarch64__)
    usable[count++] = &ls_kernels_neon;
#endif
    usable[count++] = &ls_kernels_scalar;
    return index < count ? usable[index] : NULL;
}

ls_status ls_kernels_choose(const ls_kernels **out, ls_error *err)
{
    const char *wanted = getenv("LOCKSTEP_ISA");
    for (size_t i = 0; (*out = ls_kernels_usable(i)); i++)
        if (!wanted || !*wanted || strcmp(wanted, (*out)->isa) == 0) return LS_OK;
    ls_error_set(err, LS_UNSUPPORTED, "LOCKSTEP_ISA is '%.40s', but this CPU runs only", wanted);
    for (size_t i = 0; ls_kernels_usable(i); i++)
        ls_error_append(err, "%s %s", i > 0 ? "," : "", ls_kernels_usable(i)->isa);
    return LS_UNSUPPORTED;
}

ls_products ls_products_of(const ls_kernels *kernels, bool bf16)
{
    if (!bf16) return (ls_products){.matmul = kernels->matmul, .outer_sum = kernels->outer_sum};
#if defined(__x86_64__) && !defined(LS_SIMD_EMULATED)
    if (kernels == &ls_kernels_avx512 && __builtin_cpu_supports("avx512bf16"))
        return (ls_products){.matmul = ls_matmul_bf16_native,
                             .outer_sum = ls_outer_sum_bf16_native};
#endif
    return (ls_products){
        .matmul = kernels->matmul_bf16, .outer_sum = kernels->outer_sum_bf16, .imitated = true};
}

static ls_status bind_variables(ls_plan *plan, ls_error *err)
{
    const ls_program *program = &plan->program;
    for (size_t i = 0; i < ls_graph_variable_count(program->graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(program->graph, i);
        ls_place *place = &plan->places[variable->tensor->number];
        LS_TRY(ls_weights_bind(program->weights, variable, &place->buffer, err));
        place->part = program->serving ? place->buffer->variable->serving_part : 0;
        if (variable->kind != LS_VARIABLE_TABLE)
            place->view = ls_variable_buffer_view(place->buffer, place->part);
    }
    return LS_OK;
}

static ls_status build(ls_plan *plan, ls_error *err)
{
    static void (*const passes[])(ls_plan *) = {ls_plan_fuse, ls_plan_schedule, ls_plan_cut_tiles,
                                                ls_plan_lay_out};
    plan->places = LS_NEW(&plan->arena, ls_place, ls_graph_size(plan->program.graph));
    LS_TRY(ls_arena_check(&plan->arena, err));
    LS_TRY(bind_variables(plan, err));
    for (size_t i = 0; i < LS_COUNT(passes); i++) {
        passes[i](plan);
        LS_TRY(ls_arena_check(&plan->arena, err));
    }
    return ls_plan_connect(plan, err);
}

static void run_tile(ls_tile_context *ctx, const ls_tile *tile)
{
    ctx->rows = tile->rows;
    ctx->columns = tile->columns;
    ctx->replica = tile->replica;
    if (tile->group->rows == LS_BATCH) {
        if (tile->rows.first >= ctx->batch->row_count) return;
        ctx->rows.count = ls_min(tile->rows.count, ctx->batch->row_count - tile->rows.first);
    }
    ls_group_run(tile->group, ctx);
}

/* A thread runs its own tiles, then helps its next few neighbours with theirs. */
static void run_tiles(ls_plan *plan, ls_tile_context *ctx, const ls_phase *phase, size_t thread,
                      size_t turn)
{
    enum { MOST_SHARES = 4 };
    const size_t threads = ls_pool_threads(plan->pool);
    atomic_store_explicit(&ctx->workspace->taken[1 - turn], 0, memory_order_relaxed);
    for (size_t i = 0; i < ls_min(threads, MOST_SHARES); i++) {
        const size_t owner = (thread + i) % threads;
        const size_t first = phase->starts[owner], count = phase->starts[owner + 1] - first;
        atomic_size_t *taken = &plan->workspaces[owner].taken[turn];
        while (atomic_load_explicit(taken, memory_order_relaxed) < count) {
            const size_t next = atomic_fetch_add_explicit(taken, 1, memory_order_relaxed);
            if (next < count) run_tile(ctx, &phase->tiles[first + next]);
            if (thread == 0 && phase->reduce) ls_exchange_advance(plan, phase);
        }
    }
}

/* False, on every thread alike, if an exchange failed. */
static bool run_phase(ls_plan *plan, ls_tile_context *ctx, const ls_phase *phase, size_t thread,
                      size_t turn)
{
    const bool exchanges = ls_phase_exchanges(phase);
    if (exchanges && thread == 0) ls_exchange_begin(plan, phase, ctx->batch);
    run_tiles(plan, ctx, phase, thread, turn);
    ls_pool_barrier(plan->pool, thread);
    if (!exchanges) return true;
    if (thread == 0) ls_exchange_finish(plan, phase);
    ls_pool_barrier(plan->pool, thread);
    return !plan->failed;
}

typedef struct steps {
    ls_plan *plan;
    const ls_batch *batches;
    size_t count;
    ls_range phases;
    size_t *done;
} steps;

static void run_steps(void *context, size_t thread)
{
    const steps *all = context;
    ls_plan *plan = all->plan;
    size_t turn = 0;
    for (size_t step = 0; step < all->count; step++) {
        ls_tile_context ctx = {.plan = plan,
                               .batch = &all->batches[step],
                               .workspace = &plan->workspaces[thread],
                               .rows = {0, 1},
                               .columns = {0, 1}};
        ls_group_run(&plan->uniform, &ctx);
        for (size_t i = 0; i < all->phases.count; i++, turn = 1 - turn)
            if (!run_phase(plan, &ctx, &plan->phases[all->phases.first + i], thread, turn)) return;
        if (thread == 0) ++*all->done;
    }
    atomic_store_explicit(&plan->workspaces[thread].taken[1 - turn], 0, memory_order_relaxed);
}

static void collect_profile(const ls_plan *plan)
{
    for (size_t thread = 0; thread < ls_pool_threads(plan->pool); thread++) {
        ls_step_times *own = &plan->workspaces[thread].profile;
        for (size_t i = 0; i < LS_ACTIVITY_COUNT; i++)
            plan->program.profile->seconds[i] += own->seconds[i];
        *own = (ls_step_times){0};
    }
}

static ls_status run(ls_executable *self, ls_step_mode mode, const ls_batch *batches, size_t count,
                     size_t *done, ls_error *err)
{
    ls_plan *plan = (ls_plan *)self;
    const size_t first = mode == LS_WRITES ? plan->first_deferred_phase : 0,
                 end = mode == LS_BEFORE_WRITES ? plan->first_deferred_phase : plan->phase_count;
    const ls_range phases = {first, end - first};
    *done = 0;
    if (!plan->failed)
        ls_pool_run(
            plan->pool, run_steps,
            &(steps){
                .plan = plan, .batches = batches, .count = count, .phases = phases, .done = done});
    if (plan->program.profile) collect_profile(plan);
    return ls_error_pass(err, &plan->failure);
}

static ls_status read_stored(ls_executable *self, const ls_tensor *tensor, float *values,
                             ls_error *err)
{
    (void)err;
    ls_view_read(((ls_plan *)self)->places[tensor->number].view, tensor->rows, tensor->columns,
                 values, tensor->columns);
    return LS_OK;
}

static ls_status write_stored(ls_executable *self, const ls_tensor *tensor, const float *values,
                              ls_error *err)
{
    (void)err;
    ls_view_write(((ls_plan *)self)->places[tensor->number].view, tensor->rows, tensor->columns,
                  values);
    return LS_OK;
}

static void destroy(ls_executable *self)
{
    ls_plan *plan = (ls_plan *)self;
    ls_plan_disconnect(plan);
    ls_arena_release(&plan->arena);
    free(plan);
}

ls_status ls_plan_create(const ls_program *program, const ls_kernels *kernels, ls_pool *pool,
                         ls_executable **out, ls_error *err)
{
    static const ls_backend backend = {
        .run = run, .read_stored = read_stored, .write_stored = write_stored, .destroy = destroy};
    *out = NULL;
    LS_TRY(ls_graph_check(program->graph, err));
    LS_TRY(ls_program_check_outputs(program, err));
    ls_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return ls_fail_memory(err);
    *plan = (ls_plan){.executable = {&backend},
                      .program = *program,
                      .kernels = kernels,
                      .products = ls_products_of(kernels, program->bf16),
                      .pool = pool};
    return ls_executable_finish(&plan->executable, build(plan, err), out);
}
