/* Times training steps on generated rows. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/math/float_mode.h"
#include "base/math/functions.h"
#include "base/math/random.h"
#include "base/os/clock.h"
#include "base/text/text.h"
#include "distribute/ps/protocol.h"
#include "lockstep/bench.h"
#include "lockstep/data.h"
#include "train/estimator.h"

enum { LS_WORKLOAD_BATCHES = 32 };

typedef struct workload_spec {
    const char *name;
    size_t numbers, table_count, table_width;
    size_t table_rows[8]; /* repeated, where there are more tables */
    const char *hidden_units;
    size_t classes, batch_size;
    const char *optimizer;
} workload_spec;

enum { LARGE = 100000 };

static const workload_spec workloads[] = {
    {"census", 6, 8, 8, {9, 16, 7, 15, 6, 5, 2, 42}, "[256,128,64]", 2, 256, "adam"},
    {"fashion", 784, 0, 0, {0}, "[512,256]", 10, 256, "adam"},
    {"clicks",
     13,
     26,
     16,
     {LARGE, LARGE, LARGE, LARGE, LARGE, LARGE, LARGE, LARGE},
     "[256,128]",
     2,
     1024,
     "adagrad"},
    {"wide", 1024, 0, 0, {0}, "[1024,1024,1024]", 10, 1024, "adam"}};

static float power(float base, float exponent)
{
    return ls_exp(exponent * ls_log(base));
}

/* A rank by Zipf's law with exponent 1.1: the whole part of a Pareto draw, corrected by rejection.
 * Ranks too large for a float to count are all different anyway. */
static uint64_t zipf_rank(ls_random_key key, size_t row)
{
    const float excess = 0.1F, first = power(2, excess);
    for (uint64_t round = 0;; round++) {
        const ls_random_words words = ls_random(key, row, round);
        const float rank = floorf(power(((float)words.v[0] + 1) * 0x1p-32F, -1 / excess));
        /* rank × (ratio - 1) tends to the excess, and rounding would swamp it. */
        const float ratio = power(1 + 1 / rank, excess);
        const float scaled = rank < 1000 ? rank * (ratio - 1) : excess;
        if ((float)words.v[1] * 0x1p-32F * scaled / (first - 1) <= ratio / first)
            return rank < 0x1p24F ? (uint64_t)rank : words.v[2];
    }
}

static ls_random_key key_for(size_t column)
{
    return ls_random_key_for(0, LS_FOR_GENERATED_DATA, (uint32_t)column);
}

static json_t *generate(const workload_spec *work, float *values, ls_data *data)
{
    const size_t rows = work->batch_size * LS_WORKLOAD_BATCHES;
    for (size_t i = 0; i < rows * work->numbers; i++)
        values[i] = ls_random_normal(key_for(0), i, INFINITY);
    ls_data_add_floats(data, "x", values, rows, work->numbers);
    for (size_t row = 0; row < rows; row++)
        values[row] = (float)(ls_random(key_for(1), row, 0).v[0] % work->classes);
    ls_data_add_floats(data, "y", values, rows, 1);

    json_t *columns = json_pack("[{ss ss sI}]", "type", "numeric", "key", "x", "shape",
                                (json_int_t)work->numbers);
    for (size_t table = 0; table < work->table_count; table++) {
        const size_t size = work->table_rows[table % LS_COUNT(work->table_rows)];
        for (size_t row = 0; row < rows; row++)
            values[row] =
                (float)(zipf_rank(key_for(2 + table), row) * 2654435761U % (1U << 31) % size);
        char name[32];
        (void)snprintf(name, sizeof name, "c%zu", table);
        ls_data_add_floats(data, name, values, rows, 1);
        columns = ls_json_push(columns,
                               json_pack("{ss s{ss ss sI} sI}", "type", "embedding", "of", "type",
                                         "identity", "key", name, "num_buckets", (json_int_t)size,
                                         "dimension", (json_int_t)work->table_width));
    }
    return columns;
}

static ls_status prepare(const workload_spec *work, ls_data *data, json_t **imposed, ls_error *err)
{
    float *values = calloc(work->batch_size * LS_WORKLOAD_BATCHES, work->numbers * sizeof(float));
    json_t *columns = values ? generate(work, values, data) : NULL;
    free(values);
    *imposed = json_pack("{so ss so ss sf sf sb si sI}", "dnn_columns", columns, "label", "y",
                         "hidden_units", json_loads(work->hidden_units, 0, NULL), "optimizer",
                         work->optimizer, "learning_rate", 0.001, "dropout", 0.0, "average_weights",
                         false, "epochs", 1, "batch_size", (json_int_t)work->batch_size);
    return *imposed ? LS_OK : ls_fail_memory(err);
}

/* Adds the workload's rows to `data`, and gives the settings that it imposes. */
static ls_status workload_prepare(const char *name, ls_data *data, json_t **imposed, ls_error *err)
{
    const char *names[LS_COUNT(workloads)];
    for (size_t i = 0; i < LS_COUNT(workloads); i++) {
        names[i] = workloads[i].name;
        if (strcmp(name, names[i]) == 0) return prepare(&workloads[i], data, imposed, err);
    }
    ls_error_set(err, LS_INVALID_ARGUMENT, "unknown workload '%s'", name);
    ls_error_suggest(err, name, names, LS_COUNT(names));
    return LS_INVALID_ARGUMENT;
}

/* Two operations for each weight of each matrix product in the step. */
static double operations_per_example(const ls_graph *graph)
{
    double operations = 0;
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        const ls_tensor *weights = tensor->op == LS_OP_OUTER_SUM ? tensor : NULL;
        if (tensor->op == LS_OP_MATMUL || tensor->op == LS_OP_MATMUL_BACK)
            weights = tensor->operands[1];
        if (weights) operations += 2 * (double)weights->rows * (double)weights->columns;
    }
    return operations;
}

typedef struct probe {
    const ls_kernels *kernels;
    atomic_ullong operations;
} probe;

static void burn(void *context, size_t thread)
{
    enum { ROUNDS = 400000 };
    probe *all = context;
    float sink = (float)thread + 1;
    atomic_fetch_add(&all->operations, (unsigned long long)all->kernels->burn(ROUNDS, &sink));
}

static double probe_peak(const ls_exec_context *exec)
{
    probe all = {exec->kernels, 0};
    const double start = ls_now();
    ls_pool_run(exec->pool, burn, &all);
    return (double)atomic_load(&all.operations) / (ls_now() - start);
}

static ls_status time_pass(const ls_session *session, uint64_t pass, double *rate, ls_error *err)
{
    const uint64_t end = (pass + 1) * LS_WORKLOAD_BATCHES;
    /* As in training, input may be got ready for the next pass, but no worker may begin it. */
    ls_pace pace = session->exec.placement->pace;
    if (pace.seconds > 0) pace.steps = LS_WORKLOAD_BATCHES;
    const double start = ls_now();
    for (uint64_t step = pass * LS_WORKLOAD_BATCHES; step < end; step += pace.steps)
        LS_TRY(ls_session_run(session,
                              (ls_step_range){.first = step,
                                              .end = ls_min(step + pace.steps, end),
                                              .horizon = end + LS_WORKLOAD_BATCHES,
                                              .stop = end},
                              NULL, NULL, err));
    *rate = (double)session->state->rows.order.rows.count / (ls_now() - start);
    return LS_OK;
}

static int fastest_first(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left < right) - (left > right);
}

/* Adds up the workers' peaks, and lets the chief's clock say whether to go on. */
static ls_status compare_notes(ls_comm *comm, double *peak, bool *goes_on, ls_error *err)
{
    ls_writer own = {0};
    ls_write_word(&own, (uint64_t)*peak);
    ls_write_word(&own, *goes_on);
    ls_rank_messages received;
    const ls_status status = ls_comm_all_gather_bytes(comm, &own, own.bytes.size, &received, err);
    *peak = 0;
    for (size_t rank = 0; status == LS_OK && rank < received.count; rank++) {
        ls_reader reader = ls_reader_of(&received.by_rank[rank]);
        *peak += (double)ls_read_word(&reader, UINT64_MAX);
        if (rank == 0) *goes_on = ls_read_word(&reader, 1);
    }
    ls_rank_messages_release(&received);
    return status;
}

static ls_status time_passes(const ls_session *session, ls_buffer *rates, double *peak,
                             ls_error *err)
{
    double rate = 0;
    LS_TRY(time_pass(session, 0, &rate, err)); /* brings every page in */
    const double end = ls_now() + session->state->spec.job->run.seconds;
    for (;;) {
        bool goes_on = ls_now() < end;
        double probed = probe_peak(&session->exec);
        LS_TRY(compare_notes(session->exec.comm, &probed, &goes_on, err));
        *peak = fmax(*peak, probed);
        if (!goes_on && rates->data) return LS_OK;
        LS_TRY(time_pass(session, 1 + rates->size / sizeof rate, &rate, err));
        if (!ls_buffer_append(rates, &rate, sizeof rate)) return ls_fail_memory(err);
    }
}

static ls_status measure(const ls_session *session, const char *workload, ls_report **out,
                         ls_error *err)
{
    ls_buffer passes = {0};
    double peak = 0;
    const uint64_t sent_before = ls_session_bytes_sent(session);
    ls_status status = time_passes(session, &passes, &peak, err);
    if (status == LS_OK) {
        const double *rates = passes.data;
        const size_t count = passes.size / sizeof *rates;
        qsort(passes.data, count, sizeof *rates, fastest_first);
        json_t *report = json_pack(
            "{ss sf sf sI sf sf ss}", "workload", workload, "examples_per_second", rates[0],
            "median_examples_per_second", rates[count / 2], "passes", (json_int_t)count, "gflops",
            rates[0] * operations_per_example(session->state->network.graph) / 1e9, "peak_gflops",
            peak / 1e9, "precision", session->state->spec.job->run.bf16 ? "bf16" : "f32");
        report = ls_loop_add_profile(session->loop, report);
        const uint64_t sent = ls_session_bytes_sent(session) - sent_before;
        /* With servers, the chief takes only some of the steps, unless it is alone. */
        if (sent > 0 &&
            ls_placement_workers(session->exec.placement) == session->exec.placement->worker_count)
            report = ls_json_put(report, "bytes_per_step",
                                 ls_json_count(sent / ((count + 1) * LS_WORKLOAD_BATCHES)));
        if (json_object_update_new(report, ls_exec_context_describe(&session->exec)) == 0)
            status = ls_report_give(json_incref(report), out, err);
        else
            status = ls_fail_memory(err);
        json_decref(report);
    }
    ls_buffer_release(&passes);
    return status;
}

static ls_status run(const char *workload, ls_state_request request, ls_placement *placement,
                     ls_train_state *state, ls_session *session, ls_report **out, ls_error *err)
{
    if (ls_is_server(placement)) {
        LS_TRY(ls_server_run(placement, NULL, NULL, NULL, err));
        return ls_report_give(json_object(), out, err);
    }
    ls_cluster_context *cluster_ctx = request.cluster_ctx;
    ls_data *data = ls_data_create();
    request.data = data;
    ls_status status =
        data ? workload_prepare(workload, data, &request.imposed, err) : ls_fail_memory(err);
    if (status == LS_OK)
        status = ls_cluster_context_open(placement,
                                         ls_json_put(ls_job_shared_values(request.options),
                                                     "the workload", json_string(workload)),
                                         "bench", false, cluster_ctx, err);
    const bool is_async = ls_is_async_worker(cluster_ctx->placement);
    json_t *report = NULL;
    if (status == LS_OK)
        status = is_async ? ls_train_as_async_worker(request, NULL, &report, err)
                          : ls_train_state_open(&request, state, err);
    ls_data_destroy(data);
    json_decref(request.imposed);
    LS_TRY(status);
    if (is_async) return ls_report_give(report, out, err);
    LS_TRY(ls_session_bind(session, state, false, err));
    LS_TRY(ls_session_admit_workers(session, json_null(), err));
    return measure(session, workload, out, err);
}

ls_status ls_bench_run(const char *workload, const ls_settings *settings, ls_report **out,
                       ls_error *err)
{
    if (out) *out = NULL;
    if (!workload) return ls_fail_null(err, "the workload");
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_job *options = NULL;
    ls_placement placement = {0};
    ls_cluster_context cluster_ctx = {.placement = &placement};
    ls_train_state state = {0};
    ls_session session = {.cluster_ctx = &cluster_ctx};
    ls_error why = {0};
    why.status = ls_job_resolve(&(ls_job_inputs){.settings = settings}, &options, &why);
    if (why.status == LS_OK)
        why.status = ls_placement_resolve(&options->placement, &placement, &why);
    const ls_state_request request = {
        .settings = settings, .options = options, .cluster_ctx = &cluster_ctx};
    if (why.status == LS_OK && ls_is_evaluator(&placement)) ls_placement_leave_servers(&placement);
    if (why.status == LS_OK)
        why.status = run(workload, request, &placement, &state, &session, out, &why);
    ls_cluster_context_dismiss_workers(&cluster_ctx, out ? (json_t *)*out : NULL, &why);
    ls_session_unbind(&session);
    ls_train_state_release(&state);
    ls_cluster_context_close(&cluster_ctx, &why);
    ls_placement_release(&placement);
    ls_job_destroy(options);
    ls_float_mode_leave(&callers);
    return ls_error_pass(err, &why);
}
