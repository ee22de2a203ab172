#include "lockstep/bench.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "estimator/session.h"
#include "estimator/workloads.h"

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

static double probe_peak(const ls_strategy *strategy)
{
    probe all = {strategy->kernels, 0};
    const double start = ls_now();
    ls_pool_run(strategy->pool, burn, &all);
    return (double)atomic_load(&all.operations) / (ls_now() - start);
}

static double time_pass(const ls_session *session, uint64_t pass)
{
    float losses[LS_WORKLOAD_BATCHES];
    const double start = ls_now();
    for (size_t done = 0; done < LS_WORKLOAD_BATCHES;)
        done += ls_loop_run(session->loop, pass * LS_WORKLOAD_BATCHES + done,
                            LS_WORKLOAD_BATCHES - done, (float *[]){losses});
    return (double)session->order.rows.count / (ls_now() - start);
}

static int fastest_first(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left < right) - (left > right);
}

static json_t *measure(const ls_session *session, const char *workload, double seconds)
{
    ls_buffer passes = {0};
    double peak = 0;
    (void)time_pass(session, 0); /* brings every page in */
    const double end = ls_now() + seconds;
    bool whole = true;
    do {
        const double probed = probe_peak(&session->strategy);
        if (probed > peak) peak = probed;
        const double rate = time_pass(session, 1 + passes.size / sizeof rate);
        whole = ls_buffer_append(&passes, &rate, sizeof rate);
    } while (whole && ls_now() < end);

    json_t *report = NULL;
    if (whole) {
        const double *rates = passes.data;
        const size_t count = passes.size / sizeof *rates;
        qsort(passes.data, count, sizeof *rates, fastest_first);
        report = json_pack("{ss sf sf sI sf sf ss sI}", "workload", workload, "examples_per_second",
                           rates[0], "median_examples_per_second", rates[count / 2], "passes",
                           (json_int_t)count, "gflops",
                           rates[0] * operations_per_example(session->network.graph) / 1e9,
                           "peak_gflops", peak / 1e9, "isa", session->strategy.kernels->isa,
                           "threads", (json_int_t)ls_pool_threads(session->strategy.pool));
    }
    ls_buffer_release(&passes);
    return report;
}

ls_status ls_bench_run(const char *workload, const ls_settings *settings, ls_report **out,
                       ls_error *err)
{
    if (out) *out = NULL;
    if (!workload) return ls_fail_null(err, "the workload");
    const ls_float_mode callers = ls_float_mode_enter();
    ls_settings *job = NULL;
    ls_session session = {0};
    ls_data *data = ls_data_create();
    ls_status status = data ? ls_settings_copy(settings, &job, err) : ls_fail_memory(err);
    if (status == LS_OK) status = ls_workload_prepare(workload, job, data, err);
    if (status == LS_OK) status = ls_session_open(job, data, NULL, NULL, &session, err);
    ls_data_destroy(data);
    if (status == LS_OK)
        status = ls_report_give(measure(&session, workload, ls_settings_float(job, "seconds")), out,
                                err);
    ls_session_release(&session);
    ls_settings_destroy(job);
    ls_float_mode_leave(&callers);
    return status;
}
