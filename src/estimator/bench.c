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

static double probe_peak(const ls_site *site)
{
    probe all = {site->kernels, 0};
    const double start = ls_now();
    ls_pool_run(site->pool, burn, &all);
    return (double)atomic_load(&all.operations) / (ls_now() - start);
}

static ls_status time_pass(const ls_session *session, uint64_t pass, double *rate, ls_error *err)
{
    const uint64_t end = (pass + 1) * LS_WORKLOAD_BATCHES;
    ls_pace pace = session->site.placement->pace;
    if (pace.seconds > 0) pace.steps = LS_WORKLOAD_BATCHES;
    const double start = ls_now();
    for (uint64_t step = pass * LS_WORKLOAD_BATCHES; step < end; step += pace.steps)
        LS_TRY(ls_loop_run(session->loop, (ls_span){step, ls_min(step + pace.steps, end), end},
                           NULL, NULL, err));
    *rate = (double)session->rows.order.rows.count / (ls_now() - start);
    return LS_OK;
}

static int fastest_first(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left < right) - (left > right);
}

static ls_status time_passes(const ls_session *session, ls_buffer *rates, double *peak,
                             ls_error *err)
{
    double rate = 0;
    LS_TRY(time_pass(session, 0, &rate, err)); /* brings every page in */
    const double end = ls_now() + ls_settings_float(session->spec.settings, "seconds");
    do {
        *peak = fmax(*peak, probe_peak(&session->site));
        LS_TRY(time_pass(session, 1 + rates->size / sizeof rate, &rate, err));
        if (!ls_buffer_append(rates, &rate, sizeof rate)) return ls_fail_memory(err);
    } while (ls_now() < end);
    return LS_OK;
}

static ls_status measure(const ls_session *session, const char *workload, ls_report **out,
                         ls_error *err)
{
    ls_buffer passes = {0};
    double peak = 0;
    ls_status status = time_passes(session, &passes, &peak, err);
    if (status == LS_OK) {
        const double *rates = passes.data;
        const size_t count = passes.size / sizeof *rates;
        qsort(passes.data, count, sizeof *rates, fastest_first);
        json_t *report =
            json_pack("{ss sf sf sI sf sf}", "workload", workload, "examples_per_second", rates[0],
                      "median_examples_per_second", rates[count / 2], "passes", (json_int_t)count,
                      "gflops", rates[0] * operations_per_example(session->network.graph) / 1e9,
                      "peak_gflops", peak / 1e9);
        if (json_object_update_new(report, ls_site_describe(&session->site)) == 0)
            status = ls_report_give(json_incref(report), out, err);
        else
            status = ls_fail_memory(err);
        json_decref(report);
    }
    ls_buffer_release(&passes);
    return status;
}

ls_status ls_bench_run(const char *workload, const ls_settings *settings, ls_report **out,
                       ls_error *err)
{
    if (out) *out = NULL;
    if (!workload) return ls_fail_null(err, "the workload");
    const ls_float_mode callers = ls_float_mode_enter();
    ls_settings *job = NULL;
    ls_placement placement = {0};
    ls_session session = {0};
    ls_data *data = ls_data_create();
    ls_status status = data ? ls_settings_copy(settings, &job, err) : ls_fail_memory(err);
    if (status == LS_OK) status = ls_workload_prepare(workload, job, data, err);
    if (status == LS_OK) status = ls_placement_resolve(job, &placement, err);
    if (status == LS_OK)
        status = ls_session_open(&(ls_session_request){job, &placement, data}, &session, err);
    ls_data_destroy(data);
    if (status == LS_OK) status = measure(&session, workload, out, err);
    ls_session_release(&session);
    ls_placement_release(&placement);
    ls_settings_destroy(job);
    ls_float_mode_leave(&callers);
    return status;
}
