/* Brings a new group of workers to where the chief is.
 *
 * A step writes its weights only after its last exchange, so a failure leaves each worker with
 * whole weights, though perhaps a step apart from the chief's. Only the chief's count. */
#include "model/calibration.h"
#include "store/checkpoint.h"
#include "train/run/run.h"

/* From a checkpoint's description, or from that of describe_standing. */
static ls_status take_progress(ls_run *run, const json_t *description, ls_error *err)
{
    ls_progress_release(&run->progress);
    LS_TRY(ls_progress_parse(description, &run->progress, err));
    run->saved.validation_due = json_is_true(json_object_get(description, "validation_due"));
    return ls_copy_calibration(&run->state.spec.heads, json_object_get(description, "heads"), err);
}

static json_t *describe_standing(const ls_run *run)
{
    return ls_progress_describe(
        &run->progress, json_pack("{s{} sO sb}", "data", "heads", run->state.spec.heads.description,
                                  "validation_due", run->saved.validation_due));
}

static ls_status restore(ls_run *run, const ls_tensor_file *checkpoint, ls_error *err)
{
    LS_TRY(ls_train_state_new_weights(&run->state, run->session.cluster_ctx, err));
    LS_TRY(ls_checkpoint_restore(checkpoint, false, run->state.weights, err));
    LS_TRY(take_progress(run, checkpoint->description, err));
    run->saved.step = run->progress.step;
    return LS_OK;
}

static ls_status go_back(ls_run *run, ls_error *err)
{
    ls_tensor_file *file = NULL;
    ls_status status = LS_OK;
    if (ls_run_is_chief(run))
        status =
            ls_model_dir_resume(&run->model_dir, ls_estimator_warn, run->estimator, &file, err);
    if (status == LS_OK) status = ls_session_share_file(&run->session, &file, err);
    if (status == LS_OK)
        status = file ? restore(run, file, err)
                      : ls_fail(err, LS_NOT_FOUND, "{file:%s} has no checkpoint to go back to",
                                run->directory);
    ls_tensor_file_close(file);
    return status;
}

static ls_status broadcast_block(void *comm, const ls_variable_block *block, ls_error *err)
{
    if (ls_comm_is_leader(comm)) LS_TRY(ls_variable_block_get(block, err));
    LS_TRY(ls_comm_broadcast(comm, 0, block->values, block->count * sizeof(float), err));
    return ls_comm_is_leader(comm) ? LS_OK : ls_variable_block_put(block, err);
}

static ls_status broadcast_weights(ls_comm *comm, const ls_weights *weights, ls_error *err)
{
    for (const ls_variable_buffer *each = weights->variables;
         each < weights->variables + weights->count; each++)
        for (size_t part = 0; part < each->variable->part_count; part++)
            LS_TRY(ls_visit_blocks(each, part, (ls_range){0, each->variable->rows}, broadcast_block,
                                   comm, err));
    return LS_OK;
}

static ls_status is_any_stale(ls_comm *comm, bool stale, bool *any, ls_error *err)
{
    ls_writer own = {0};
    ls_write_word(&own, stale);
    ls_rank_messages received;
    const ls_status status = ls_comm_all_gather_bytes(comm, &own, sizeof(uint64_t), &received, err);
    for (size_t rank = 0; status == LS_OK && rank < received.count; rank++) {
        ls_reader reader = ls_reader_of(&received.by_rank[rank]);
        *any |= ls_read_word(&reader, 1) != 0;
    }
    ls_rank_messages_release(&received);
    return status;
}

/* No weights move if all were in the last group, and it ended at one step for all. */
static ls_status copy_chief(ls_run *run, bool was_in_last_group, ls_error *err)
{
    ls_comm *comm = run->session.cluster_ctx->comm;
    const bool leads = ls_run_is_chief(run);
    const uint64_t step = run->progress.step;
    json_t *standing = leads ? describe_standing(run) : NULL;
    if (leads && !standing) return ls_fail_memory(err);
    ls_status status = ls_session_share(&run->session, &standing, err);
    if (status == LS_OK && !leads) status = take_progress(run, standing, err);
    json_decref(standing);
    LS_TRY(status);
    const bool stale = !was_in_last_group || !run->state.weights || run->eval.went_back ||
                       step != run->progress.step;
    if (!run->state.weights)
        LS_TRY(ls_train_state_new_weights(&run->state, run->session.cluster_ctx, err));
    bool any = false;
    LS_TRY(is_any_stale(comm, stale, &any, err));
    return any ? broadcast_weights(comm, run->state.weights, err) : LS_OK;
}

/* As when a run resumes, the records lose what lies ahead, and the export may be behind. */
static ls_status rewind_records(ls_run *run, ls_error *err)
{
    ls_tensorboard_close(&run->tensorboard);
    ls_tensorboard_open(&run->tensorboard, &run->model_dir, &run->session, run->progress.step,
                        ls_estimator_warn, run->estimator);
    return ls_run_export_validated(run, err);
}

ls_status ls_run_catch_up(ls_run *run, ls_error *err)
{
    ls_comm *comm = run->session.cluster_ctx->comm;
    const uint64_t last_group = run->groups.count;
    if (ls_run_is_chief(run)) run->groups.count++;
    struct {
        uint64_t group, goes_back;
        ls_timetable timetable;
    } chiefs = {run->groups.count, ls_run_must_go_back(run), run->timetable};
    if (comm) LS_TRY(ls_comm_broadcast(comm, 0, &chiefs, sizeof chiefs, err));
    run->timetable = chiefs.timetable;
    LS_TRY(chiefs.goes_back ? go_back(run, err)
                            : copy_chief(run, last_group + 1 == chiefs.group, err));
    run->eval.went_back = false;
    run->groups = (ls_regrouping){.count = chiefs.group, .first_step = run->progress.step};
    LS_TRY(ls_train_state_take_weights(&run->state, err));
    LS_TRY(ls_session_bind(&run->session, &run->state, false, err));
    return chiefs.goes_back && ls_run_is_chief(run) ? rewind_records(run, err) : LS_OK;
}
