#include "score/score.h"

#include "base/checksum.h"
#include "distribute/runtime/loop.h"

typedef struct scoring {
    ls_scores *scores;
    size_t rows_done;
} scoring;

static ls_status keep_outputs(void *context, const ls_batch *batch, ls_error *err)
{
    (void)err;
    scoring *job = context;
    const ls_scores *scores = job->scores;
    for (size_t i = 0; i < scores->count; i++)
        memcpy(scores->outputs[i] + job->rows_done * scores->widths[i], batch->outputs[i],
               batch->row_count * scores->widths[i] * sizeof(float));
    job->rows_done += batch->row_count;
    return LS_OK;
}

ls_status ls_scores_make_room(const ls_network *network, size_t rows, ls_scores *scores,
                              ls_error *err)
{
    scores->count = network->output_count;
    scores->own_losses = network->losses != NULL;
    for (size_t i = 0; i < scores->count; i++) {
        scores->widths[i] = network->outputs[i]->columns;
        scores->outputs[i] = LS_NEW(&scores->arena, float, rows * scores->widths[i]);
        if (i >= LS_FIRST_NAMED && network->output_names[i])
            scores->names[i] = ls_arena_format(&scores->arena, "%s", network->output_names[i]);
    }
    return ls_arena_check(&scores->arena, err);
}

static ls_range share_of(const ls_exec_context *exec, size_t rows, size_t worker)
{
    return ls_share(rows, exec->placement->worker_count, worker);
}

static ls_status run(ls_scorer scorer, const ls_network *network, const ls_examples *examples,
                     ls_scores *scores, ls_error *err)
{
    const ls_range own = share_of(scorer.exec, examples->rows, scorer.exec->placement->worker);
    if (own.count == 0) return LS_OK;
    /* No op here mixes rows, so the batch size is free to suit the threads. */
    const ls_exec_context *exec = scorer.exec;
    const size_t threads =
        exec->accelerator ? exec->accelerator->layout.replicas
                          : ls_pool_threads(exec->pool) * ls_max(exec->placement->remote_count, 1);
    const ls_row_order order = {.rows = {.list = NULL, .count = own.count, .first = own.first},
                                .batch_size = LS_SCORED_ROWS_PER_THREAD * threads};
    const ls_program program = {.graph = network->graph,
                                .outputs = network->outputs,
                                .output_count = network->output_count,
                                .weights = scorer.weights,
                                .serving = true};
    const uint64_t steps = ls_epoch_steps(&order);
    ls_loop *loop = NULL;
    ls_status status = ls_loop_create(
        scorer.exec, program, (ls_loop_ends){.examples = examples, .order = &order}, &loop, err);
    if (status == LS_OK)
        status = ls_loop_run(loop, (ls_step_range){.first = 0, .end = steps, .horizon = steps},
                             keep_outputs, &(scoring){scores, own.first}, err);
    ls_loop_destroy(loop);
    return status;
}

typedef struct hashing {
    ls_checksum checksum;
    size_t record_size;
} hashing;

static void hash_records(void *context, const char *records, size_t count)
{
    hashing *in = context;
    ls_checksum_add(&in->checksum, records, count * in->record_size);
}

static ls_status agree_on_rows(ls_comm *comm, ls_mode mode, const ls_examples *examples,
                               ls_error *err)
{
    hashing in = {.record_size = examples->record_size};
    ls_checksum_start(&in.checksum);
    LS_TRY(ls_examples_visit(examples, hash_records, &in, err));
    return ls_comm_agree(
        comm,
        json_pack("{ss sI ss}", "the call", mode == LS_PREDICT ? "predict" : "evaluate",
                  "the count of rows to score", (json_int_t)examples->rows,
                  "the hash of the rows to score", ls_checksum_finish(&in.checksum).hex),
        err);
}

static ls_status exchange_scores(const ls_exec_context *exec, size_t rows, const ls_scores *scores,
                                 ls_error *err)
{
    ls_writer message = {0};
    size_t most = 0;
    const ls_range own = share_of(exec, rows, exec->placement->worker);
    for (size_t i = 0; i < scores->count; i++) {
        ls_write_bytes(&message, scores->outputs[i] + own.first * scores->widths[i],
                       own.count * scores->widths[i] * sizeof(float));
        most += share_of(exec, rows, 0).count * scores->widths[i] * sizeof(float);
    }
    ls_rank_messages received;
    ls_status status = ls_comm_all_gather_bytes(exec->comm, &message, most, &received, err);
    for (size_t worker = 0; status == LS_OK && worker < received.count; worker++) {
        const ls_range theirs = share_of(exec, rows, worker);
        ls_reader reader = ls_reader_of(&received.by_rank[worker]);
        for (size_t i = 0; i < scores->count; i++) {
            const size_t size = theirs.count * scores->widths[i] * sizeof(float);
            const void *values = ls_read_bytes(&reader, size, 1);
            if (values) memcpy(scores->outputs[i] + theirs.first * scores->widths[i], values, size);
        }
        status = ls_reader_finish(&reader, ls_comm_name(exec->comm, worker), err);
    }
    ls_rank_messages_release(&received);
    return status;
}

ls_status ls_scores_check_finite(const ls_scores *scores, size_t rows, ls_error *err)
{
    const size_t width = scores->widths[LS_LOGITS];
    for (size_t i = 0; i < rows * width; i++)
        if (!isfinite(scores->outputs[LS_LOGITS][i]))
            return ls_fail(err, LS_DIVERGED,
                           "the model's output for row %zu (from 0) is not finite, as its numbers "
                           "or the weights are too large",
                           i / width);
    return LS_OK;
}

ls_status ls_score(ls_scorer scorer, ls_mode mode, const ls_examples *examples, ls_scores *scores,
                   ls_error *err)
{
    const size_t rows = examples->rows;
    *scores = (ls_scores){0};
    ls_comm *comm = scorer.exec->comm;
    if (comm) LS_TRY(agree_on_rows(comm, mode, examples, err));
    ls_network network;
    ls_status status = ls_network_build(scorer.spec, mode, examples, &network, err);
    if (status == LS_OK) status = ls_scores_make_room(&network, rows, scores, err);
    if (status == LS_OK) status = run(scorer, &network, examples, scores, err);
    ls_graph_destroy(network.graph);
    if (status == LS_OK && comm) status = exchange_scores(scorer.exec, rows, scores, err);
    return status == LS_OK ? ls_scores_check_finite(scores, rows, err) : status;
}
