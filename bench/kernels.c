/* Times the matrix kernels beside oneDNN's on one core, on every layer of the four workloads.
 *
 * Ours are called tile by tile, as a plan calls them. oneDNN gets each product whole, and keeps the
 * better of its sgemm and of its matmul with weights packed beforehand. A machine's busy spells
 * outlast one layer's turns, so all the layers are swept many times, and each keeps its best.
 *
 * That is for our dense kernels. A second table has the gain from skipping zeros. */
#include <dnnl.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/cpu/plan.h"
#include "backend/cpu/planner.h"
#include "base/os/clock.h"

enum { SWEEPS = 30, TURNS = 3, MOST_LAYERS = 4 };
typedef enum product { FORWARD, BACKWARD, GRADIENT, PRODUCT_COUNT } product;

static const struct workload {
    const char *name;
    size_t batch;
    bool has_tables; /* without them, the inputs need no gradient */
    size_t widths[MOST_LAYERS + 2];
} workloads[] = {{"census", 256, true, {70, 256, 128, 64, 1}},
                 {"fashion", 256, false, {784, 512, 256, 10}},
                 {"clicks", 1024, true, {429, 256, 128, 1}},
                 {"wide", 1024, false, {1024, 1024, 1024, 1024, 10}}};

typedef struct matrix {
    size_t rows, columns;
    float *plain;
    ls_view panels;
} matrix;

/* out = a b, a bᵀ or aᵀ b. */
typedef struct trial {
    product kind;
    matrix a, b, out;
    const ls_kernels *kernels;
    ls_skipping skipping;
    float *scratch;
    dnnl_stream_t stream;
    dnnl_primitive_t matmul;
    dnnl_exec_arg_t arguments[3];
} trial;

static void require(bool holds, const char *complaint)
{
    if (holds) return;
    (void)fprintf(stderr, "%s\n", complaint);
    exit(1);
}

#define DNNL(call) require((call) == dnnl_success, #call " failed")

/* Small whole numbers, so that every order of summation gives the same result. */
static matrix make_matrix(size_t rows, size_t columns, ls_arena *arena)
{
    const size_t stride = ls_panel_stride(rows);
    const matrix made = {rows,
                         columns,
                         LS_NEW(arena, float, rows *columns),
                         {LS_NEW(arena, float, ls_panel_count(columns) * stride), stride}};
    require(!arena->failed, "out of memory");
    for (size_t i = 0; i < rows * columns; i++)
        made.plain[i] = (float)((uint32_t)i * 0x9e3779b9U >> 29) - 3;
    ls_view_write(made.panels, rows, columns, made.plain);
    return made;
}

static size_t depth_of(const trial *job)
{
    return job->kind == GRADIENT ? job->a.rows : job->a.columns;
}

static void run_our_gradient(const trial *job)
{
    const matrix *out = &job->out;
    for (size_t column = 0; column < out->columns; column += LS_FIXED_TILE)
        for (size_t row = 0; row < out->rows; row += LS_FIXED_TILE)
            job->kernels->outer_sum(
                &(ls_outer_sum){.out = {ls_view_from(out->panels, row, column),
                                        ls_min(LS_FIXED_TILE, out->rows - row),
                                        ls_min(LS_FIXED_TILE, out->columns - column)},
                                .x = ls_view_from(job->a.panels, 0, row),
                                .y = ls_view_from(job->b.panels, 0, column),
                                .grains = {job->a.rows, ls_grain_rows(job->a.rows)},
                                .skipping = job->skipping,
                                .scratch = job->scratch});
}

static void run_ours(const trial *job)
{
    if (job->kind == GRADIENT) {
        run_our_gradient(job);
        return;
    }
    for (size_t row = 0; row < job->out.rows; row += LS_BATCH_TILE_ROWS)
        job->kernels->matmul(&(ls_matmul){
            .out = {ls_view_from(job->out.panels, row, 0), LS_BATCH_TILE_ROWS, job->out.columns},
            .x = ls_view_from(job->a.panels, row, 0),
            .weights = job->b.panels,
            .depth = depth_of(job),
            .transposed = job->kind == BACKWARD,
            .skipping = job->skipping,
            .scratch = job->scratch});
}

static void run_sgemm(const trial *job)
{
    DNNL(dnnl_sgemm(job->kind == GRADIENT ? 'T' : 'N', job->kind == BACKWARD ? 'T' : 'N',
                    (dnnl_dim_t)job->out.rows, (dnnl_dim_t)job->out.columns,
                    (dnnl_dim_t)depth_of(job), 1, job->a.plain, (dnnl_dim_t)job->a.columns,
                    job->b.plain, (dnnl_dim_t)job->b.columns, 0, job->out.plain,
                    (dnnl_dim_t)job->out.columns));
}

static void execute(dnnl_stream_t stream, dnnl_primitive_t primitive, int count,
                    const dnnl_exec_arg_t *arguments)
{
    DNNL(dnnl_primitive_execute(primitive, stream, count, arguments));
    DNNL(dnnl_stream_wait(stream));
}

static void run_matmul(const trial *job)
{
    execute(job->stream, job->matmul, 3, job->arguments);
}

static dnnl_memory_desc_t describe(const matrix *of, bool transposed, bool any_layout)
{
    const dnnl_dims_t sizes = {(dnnl_dim_t)(transposed ? of->columns : of->rows),
                               (dnnl_dim_t)(transposed ? of->rows : of->columns)};
    const dnnl_format_tag_t layout = transposed ? dnnl_ba : dnnl_ab;
    dnnl_memory_desc_t made;
    DNNL(dnnl_memory_desc_init_by_tag(&made, 2, sizes, dnnl_f32,
                                      any_layout ? dnnl_format_tag_any : layout));
    return made;
}

static dnnl_memory_t memory_of(const dnnl_memory_desc_t *shape, dnnl_engine_t engine, void *values)
{
    dnnl_memory_t made = NULL;
    DNNL(dnnl_memory_create(&made, shape, engine, values));
    return made;
}

static dnnl_memory_t packed(const trial *job, dnnl_engine_t engine, const dnnl_memory_desc_t *to,
                            ls_arena *arena)
{
    const dnnl_memory_desc_t from = describe(&job->b, job->kind == BACKWARD, false);
    char *room = LS_NEW(arena, char, dnnl_memory_desc_get_size(to));
    require(room, "out of memory");
    const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, memory_of(&from, engine, job->b.plain)},
                                         {DNNL_ARG_TO, memory_of(to, engine, room)}};
    dnnl_primitive_desc_t plan = NULL;
    dnnl_primitive_t reorder = NULL;
    DNNL(dnnl_reorder_primitive_desc_create(&plan, &from, engine, to, engine, NULL));
    DNNL(dnnl_primitive_create(&reorder, plan));
    execute(job->stream, reorder, 2, arguments);
    DNNL(dnnl_primitive_destroy(reorder));
    DNNL(dnnl_primitive_desc_destroy(plan));
    DNNL(dnnl_memory_destroy(arguments[0].memory));
    return arguments[1].memory;
}

static void prepare_matmul(trial *job, dnnl_engine_t engine, ls_arena *arena)
{
    const dnnl_memory_desc_t a = describe(&job->a, job->kind == GRADIENT, false),
                             b = describe(&job->b, job->kind == BACKWARD, job->kind != GRADIENT),
                             out = describe(&job->out, false, false);
    dnnl_matmul_desc_t operation;
    dnnl_primitive_desc_t plan = NULL;
    DNNL(dnnl_matmul_desc_init(&operation, &a, &b, NULL, &out));
    DNNL(dnnl_primitive_desc_create(&plan, &operation, NULL, engine, NULL));
    DNNL(dnnl_primitive_create(&job->matmul, plan));
    const dnnl_memory_desc_t *chosen = dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0);
    job->arguments[0] = (dnnl_exec_arg_t){DNNL_ARG_SRC, memory_of(&a, engine, job->a.plain)};
    job->arguments[1] = (dnnl_exec_arg_t){DNNL_ARG_WEIGHTS, packed(job, engine, chosen, arena)};
    job->arguments[2] = (dnnl_exec_arg_t){DNNL_ARG_DST, memory_of(&out, engine, job->out.plain)};
    DNNL(dnnl_primitive_desc_destroy(plan));
}

typedef struct timing {
    double operations, ours, theirs;
} timing;

static double time_once(void (*run)(const trial *), const trial *job)
{
    run(job); /* so that each meets a cache that it warmed itself */
    const double start = ls_now();
    run(job);
    return ls_now() - start;
}

static void keep_best(const trial *job, timing *best)
{
    if (best->operations == 0) *best = (timing){0, INFINITY, INFINITY};
    for (size_t turn = 0; turn < TURNS; turn++) {
        best->ours = fmin(best->ours, time_once(run_ours, job));
        best->theirs =
            fmin(best->theirs, fmin(time_once(run_sgemm, job), time_once(run_matmul, job)));
    }
    const matrix *out = &job->out;
    for (size_t i = 0; i < out->rows * out->columns; i++)
        require(out->plain[i] == *ls_view_at(out->panels, i / out->columns, i % out->columns),
                "the two disagree");
    best->operations = 2 * (double)(out->rows * out->columns * depth_of(job));
}

static void time_layer(trial job, dnnl_engine_t engine, size_t batch, const size_t *widths,
                       timing *best)
{
    ls_arena arena = {0};
    job.scratch = LS_NEW(&arena, float, LS_PRODUCT_SCRATCH);
    const matrix x = make_matrix(batch, widths[0], &arena),
                 weights = make_matrix(widths[0], widths[1], &arena),
                 y = make_matrix(batch, widths[1], &arena);
    const matrix roles[PRODUCT_COUNT][3] = {{x, weights, y}, {y, weights, x}, {x, y, weights}};
    job.a = roles[job.kind][0];
    job.b = roles[job.kind][1];
    job.out = roles[job.kind][2];
    prepare_matmul(&job, engine, &arena);
    keep_best(&job, best);
    for (size_t i = 0; i < LS_COUNT(job.arguments); i++)
        DNNL(dnnl_memory_destroy(job.arguments[i].memory));
    DNNL(dnnl_primitive_destroy(job.matmul));
    ls_arena_release(&arena);
}

typedef struct timings {
    timing layers[PRODUCT_COUNT][MOST_LAYERS];
} timings;

static void sweep(const struct workload *work, trial job, dnnl_engine_t engine, timings *best)
{
    for (job.kind = FORWARD; job.kind < PRODUCT_COUNT; job.kind++)
        for (size_t i = job.kind == BACKWARD && !work->has_tables; work->widths[i + 1] > 0; i++)
            time_layer(job, engine, work->batch, work->widths + i, &best->layers[job.kind][i]);
}

static void add(timing *total, timing part)
{
    total->operations += part.operations;
    total->ours += part.ours;
    total->theirs += part.theirs;
}

static void print_row(const char *name, const timings *best)
{
    (void)printf("| %s |", name);
    timing all = {0};
    for (size_t kind = 0; kind < PRODUCT_COUNT; kind++) {
        timing cell = {0};
        for (size_t i = 0; i < MOST_LAYERS; i++)
            add(&cell, best->layers[kind][i]);
        (void)printf(" %.0f / %.0f |", cell.operations / cell.ours / 1e9,
                     cell.operations / cell.theirs / 1e9);
        add(&all, cell);
    }
    (void)printf(" %.0f%% |\n", 100 * all.theirs / all.ours);
}

static matrix make_sparse_matrix(size_t rows, size_t columns, unsigned percent, ls_arena *arena)
{
    const matrix made = make_matrix(rows, columns, arena);
    for (size_t i = 0; i < rows * columns; i++)
        made.plain[i] = ls_random((ls_random_key){0}, i, 0).v[0] % 100 < percent ? 1 : 0;
    ls_view_write(made.panels, rows, columns, made.plain);
    return made;
}

static double gain_from_skipping(trial job, unsigned percent)
{
    enum { BATCH = 256, WIDTH = 512 };
    ls_arena arena = {0};
    const bool gradient = job.kind == GRADIENT;
    job.scratch = LS_NEW(&arena, float, LS_PRODUCT_SCRATCH);
    job.a = make_sparse_matrix(BATCH, WIDTH, percent, &arena);
    job.b = make_sparse_matrix(gradient ? BATCH : WIDTH, WIDTH, 100, &arena);
    job.out = make_matrix(gradient ? WIDTH : BATCH, WIDTH, &arena);
    double dense = INFINITY, chosen = INFINITY;
    for (size_t turn = 0; turn < (size_t)SWEEPS * TURNS; turn++) {
        job.skipping = LS_SKIP_NONE;
        dense = fmin(dense, time_once(run_ours, &job));
        job.skipping = LS_SKIP_BEST;
        chosen = fmin(chosen, time_once(run_ours, &job));
    }
    ls_arena_release(&arena);
    return dense / chosen;
}

static void print_gains(trial job)
{
    static const unsigned percents[] = {100, 50, 35, 20, 10};
    (void)printf(
        "\nOur speed over that of our dense kernels, for 256 rows and 512 × 512 weights.\n\n"
        "| nonzeros | forward | backward | weight gradient |\n|---|---:|---:|---:|\n");
    for (size_t i = 0; i < LS_COUNT(percents); i++) {
        (void)printf("| %u%% |", percents[i]);
        for (job.kind = FORWARD; job.kind < PRODUCT_COUNT; job.kind++)
            (void)printf(" %.2f× |", gain_from_skipping(job, percents[i]));
        (void)printf("\n");
    }
}

int main(void)
{
    const char *threads = getenv("OMP_NUM_THREADS");
    require(threads && strcmp(threads, "1") == 0, "set OMP_NUM_THREADS=1, so that each has a core");
    trial job = {.skipping = LS_SKIP_NONE};
    ls_error err;
    require(ls_kernels_choose(&job.kernels, &err) == LS_OK, err.message);
    dnnl_engine_t engine = NULL;
    DNNL(dnnl_engine_create(&engine, dnnl_cpu, 0));
    DNNL(dnnl_stream_create(&job.stream, engine, dnnl_stream_default_flags));
    (void)printf("GFLOP/s of lockstep (%s) / oneDNN %d.%d, in the best of %d turns.\n\n"
                 "| | forward | backward | weight gradient | our speed |\n"
                 "|---|---:|---:|---:|---:|\n",
                 job.kernels->isa, dnnl_version()->major, dnnl_version()->minor, SWEEPS * TURNS);
    timings best[LS_COUNT(workloads)] = {0};
    for (size_t round = 0; round < SWEEPS; round++)
        for (size_t i = 0; i < LS_COUNT(workloads); i++)
            sweep(&workloads[i], job, engine, &best[i]);
    for (size_t i = 0; i < LS_COUNT(workloads); i++)
        print_row(workloads[i].name, &best[i]);
    print_gains(job);
    DNNL(dnnl_stream_destroy(job.stream));
    DNNL(dnnl_engine_destroy(engine));
    return 0;
}
