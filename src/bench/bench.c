#include "lockstep/bench.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/math/float_mode.h"
#include "base/os/clock.h"
#include "bench/workloads.h"
#include "distribute/ps/server.h"
#include "train/roles/async_worker.h"
#include "train/session.h"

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
    ls_cluster_context *cluster_ctx = request.cluster_ctx;
    ls_data *data = ls_data_create();
    request.data = data;
    ls_status status =
        data ? ls_workload_prepare(workload, data, &request.imposed, err) : ls_fail_memory(err);
    if (status == LS_OK)
        status = ls_cluster_context_open(placement,
                                         ls_json_put(ls_job_shared_values(request.options),
                                                     "the workload", json_string(workload)),
                                         "bench", false, cluster_ctx, err);
    const bool follows = ls_is_async_worker(cluster_ctx->placement);
    json_t *report = NULL;
    if (status == LS_OK)
        status = follows ? ls_train_as_async_worker(request, NULL, &report, err)
                         : ls_train_state_open(&request, state, err);
    ls_data_destroy(data);
    json_decref(request.imposed);
    LS_TRY(status);
    if (follows) return ls_report_give(report, out, err);
    LS_TRY(ls_session_bind(session, state, false, err));
    LS_TRY(ls_session_admit_workers(session, json_null(), err));
    return measure(session, workload, out, err);
}

static ls_status serve(const ls_placement *placement, ls_report **out, ls_error *err)
{
    LS_TRY(ls_server_run(placement, NULL, NULL, NULL, err));
    return ls_report_give(json_object(), out, err);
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
        why.status = ls_is_server(&placement)
                         ? serve(&placement, out, &why)
                         : run(workload, request, &placement, &state, &session, out, &why);
    ls_cluster_context_dismiss_workers(&cluster_ctx, out ? (json_t *)*out : NULL, &why);
    ls_session_unbind(&session);
    ls_train_state_release(&state);
    ls_cluster_context_close(&cluster_ctx, &why);
    ls_placement_release(&placement);
    ls_job_destroy(options);
    ls_float_mode_leave(&callers);
    return ls_error_pass(err, &why);
}
