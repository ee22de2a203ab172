#include "score/score.h"

#include "base/checksum.h"

static ls_range share_of(const ls_exec_context *exec, size_t rows, size_t worker)
{
    return ls_share(rows, exec->placement->worker_count, worker);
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

static ls_status check_finite(const ls_scores *scores, size_t rows, ls_error *err)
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
    const ls_range own = share_of(scorer.exec, rows, scorer.exec->placement->worker);
    LS_TRY(ls_score_rows(scorer, mode, examples, own, scores, err));
    if (comm) LS_TRY(exchange_scores(scorer.exec, rows, scores, err));
    return check_finite(scores, rows, err);
}
