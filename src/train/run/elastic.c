/* A run that outlives its workers, as one group after another takes it on.
 *
 * The first group opens the run together, as any job's workers do. When a group ends, each worker
 * unwinds to here with its rows and its weights. The next group catches up with the chief, and
 * proceeds as a run does that resumes. */
#include <inttypes.h>
#include <sys/stat.h>

#include "data/load/data.h"
#include "graph/describe.h"
#include "train/run/run.h"

bool ls_run_can_regroup(const ls_run *run, ls_status failure)
{
    if (!ls_is_elastic(&run->estimator->placement) || failure == LS_OK || failure == LS_DIVERGED ||
        failure == LS_INTERRUPTED)
        return false;
    if (run->groups.agreed) return true;
    const ls_status cause = ls_cluster_context_check_group(run->session.cluster_ctx, NULL);
    /* A mistake in the job would fail the next group too. The chief tells the others of it. */
    return ls_run_is_chief(run) ? cause == LS_IO_ERROR : cause != LS_OK;
}

/* `why` becomes the root cause of the group's failure, or holds LS_OK if it had none. */
static void leave_group(ls_run *run, ls_error *why)
{
    ls_cluster_context *cluster_ctx = run->session.cluster_ctx;
    if (run->groups.agreed) *why = (ls_error){0};
    if (why->status != LS_OK) (void)ls_cluster_context_check_group(cluster_ctx, why);
    /* What went wrong on this worker alone is only the loss of a worker to the chief. */
    if (why->status != LS_OK) why->status = LS_IO_ERROR;
    run->groups.agreed = false;
    ls_session_unbind(&run->session);
    ls_cluster_context_leave_group(cluster_ctx, why);
}

static ls_status enter_group(ls_run *run, ls_comm *comm, ls_error *err)
{
    const ls_placement *whole = &run->estimator->placement;
    if (whole->shards_tables) {
        ls_weights_destroy(run->state.weights);
        run->state.weights = NULL;
    }
    return ls_cluster_context_enter_group(run->session.cluster_ctx, whole, comm, err);
}

/* What a worker must have in common with the chief. Those of its graph and rows are left out until
 * they are open. */
static json_t *list_facts(const ls_run *run, const ls_data *validation)
{
    const ls_placement *placement = &run->estimator->placement;
    json_t *shared = ls_job_shared_values(run->estimator->options);
    json_t *facts = ls_cluster_facts(placement, shared, "train");
    json_decref(shared);
    if (json_object_update_new(facts, ls_run_use_of_data(run, validation)) == 0)
        return ls_json_put(facts, "the count of workers", ls_json_count(placement->worker_count));
    json_decref(facts);
    return NULL;
}

static json_t *list_facts_of_state(const ls_run *run)
{
    return ls_fingerprint_facts(json_pack("{so}", "the hash of the model's graph",
                                          ls_graph_digest(run->state.network.graph)),
                                "--eval", run->eval.fingerprint);
}

static ls_status proceed(ls_run *run, json_t **out, ls_error *err)
{
    const ls_status status = ls_run_proceed(run, out, err);
    if (status == LS_OK) return LS_OK;
    json_decref(*out);
    *out = NULL;
    return status;
}

static void announce_group(const ls_run *run)
{
    ls_estimator_emit(run->estimator,
                      ls_json_put(ls_run_event(run, "regrouped"), "workers",
                                  ls_json_count(run->session.exec.placement->worker_count)));
}

/* The chief. */

static json_t *brief(const ls_run *run, const ls_data *validation)
{
    const ls_refit *refit = &run->refit;
    json_t *briefing =
        json_pack("{so ss* sO* sO*}", "facts", list_facts(run, validation), "refit_of", refit->of,
                  "imposed", refit->imposed, "heads", refit->heads);
    if (!run->job) return briefing;
    briefing = ls_json_put(briefing, "description", ls_run_describe(run));
    return ls_json_put(briefing, "state", list_facts_of_state(run));
}

static ls_status refuse_pipes(const ls_buffer *list, ls_error *err)
{
    const char *const *paths = list->data;
    for (size_t i = 0; i < list->size / sizeof *paths; i++) {
        struct stat facts;
        const bool is_input = strcmp(paths[i], "-") == 0;
        if (is_input || (stat(paths[i], &facts) == 0 && S_ISFIFO(facts.st_mode)))
            return ls_refuse(err,
                             "under --min-workers the rows may be read again, which {file:%s} does "
                             "not allow; put them in a file",
                             is_input ? "standard input" : paths[i]);
    }
    return LS_OK;
}

/* Or a refit would fail, or wait for ever, when the training is done. */
static ls_status check_rereadable(const ls_data *data, ls_error *err)
{
    if (!data) return LS_OK;
    LS_TRY(refuse_pipes(&data->paths, err));
    return refuse_pipes(&data->label_paths, err);
}

/* Sharded tables need a checkpoint to go back to from the first step on. */
static ls_status open_together(ls_run *run, const ls_data *data, const ls_data *validation,
                               ls_error *err)
{
    LS_TRY(check_rereadable(data, err));
    LS_TRY(check_rereadable(validation, err));
    LS_TRY(check_rereadable(run->estimator->eval_data, err));
    LS_TRY(ls_run_start(run, data, validation, err));
    run->groups.first_step = run->progress.step;
    if (!ls_run_must_go_back(run) || run->saved.step != LS_NEVER) return LS_OK;
    LS_TRY(ls_run_write_checkpoint(run, err));
    run->saved.step = run->progress.step;
    return LS_OK;
}

/* A group that fails at this leaves nothing for the next. */
static ls_status open_run(ls_run *run, const ls_data *data, const ls_data *validation,
                          ls_error *why)
{
    ls_roster *roster = run->session.cluster_ctx->roster;
    for (;; leave_group(run, why)) {
        ls_comm *comm = NULL;
        ls_run_reset(run);
        LS_TRY(ls_roster_begin_run(roster, brief(run, validation), why));
        LS_TRY(
            ls_roster_form_group(roster, run->estimator->placement.min_workers, *why, &comm, why));
        why->status = enter_group(run, comm, why);
        if (why->status == LS_OK) why->status = open_together(run, data, validation, why);
        if (why->status == LS_OK) return ls_roster_publish_run(roster, brief(run, validation), why);
        if (!ls_run_can_regroup(run, why->status)) return why->status;
    }
}

/* With no group, the chief saves what it holds whole. */
static ls_status save_and_fail(ls_run *run, ls_status status, ls_error *err)
{
    if (!ls_run_must_go_back(run) && enter_group(run, NULL, NULL) == LS_OK &&
        ls_session_bind(&run->session, &run->state, false, NULL) == LS_OK) {
        if (status == LS_INTERRUPTED) return ls_run_stop(run, NULL, err);
        if (ls_progress_own_steps(&run->progress) > 0) (void)ls_run_save(run, NULL);
    }
    if (run->saved.step != LS_NEVER)
        ls_error_append(err, "; step %" PRIu64 " is saved", run->saved.step);
    return status;
}

/* A model that needs no more steps is not given up for want of workers to score it. */
static size_t workers_needed(const ls_run *run)
{
    const ls_placement *placement = &run->estimator->placement;
    const bool trained =
        run->progress.step >= run->timetable.last_step || ls_run_is_out_of_patience(run);
    return trained && !placement->shards_tables ? 1 : placement->min_workers;
}

ls_status ls_run_lead_groups(ls_run *run, const ls_data *data, const ls_data *validation,
                             json_t **out, ls_error *err)
{
    ls_error why = {0};
    if ((why.status = open_run(run, data, validation, &why)) != LS_OK)
        return ls_error_pass(err, &why);
    why.status = proceed(run, out, &why);
    while (ls_run_can_regroup(run, why.status)) {
        ls_comm *comm = NULL;
        leave_group(run, &why);
        const ls_status formed = ls_roster_form_group(run->session.cluster_ctx->roster,
                                                      workers_needed(run), why, &comm, err);
        if (formed != LS_OK) return save_and_fail(run, formed, err);
        why.status = enter_group(run, comm, &why);
        if (why.status == LS_OK) why.status = ls_run_catch_up(run, &why);
        if (why.status == LS_OK) announce_group(run);
        if (why.status == LS_OK) why.status = proceed(run, out, &why);
    }
    if (why.status == LS_OK) leave_group(run, &why);
    return ls_error_pass(err, &why);
}

/* Any other worker. It takes a refit as it would any new run. */

typedef struct follower {
    ls_run *run;
    const ls_data *data, *validation;
    uint64_t held_run; /* or 0 */
    bool is_new;       /* it has opened that alone, and been in no group since */
    json_t *briefing;  /* the run borrows from these two */
    const ls_job *options;
} follower;

static void forget_run(follower *self)
{
    ls_run *run = self->run;
    ls_run_reset(run);
    run->options = run->estimator->options;
    run->refit = (ls_refit){0};
    ls_job_destroy(self->options);
    json_decref(self->briefing);
    *self = (follower){.run = run, .data = self->data, .validation = self->validation};
}

/* Takes our facts over. */
static ls_status compare(const follower *self, json_t *ours, const char *key, ls_error *err)
{
    const ls_cluster *cluster = &self->run->estimator->placement.cluster;
    const ls_status status =
        ours ? ls_facts_agree(ours, cluster->self->name, json_object_get(self->briefing, key),
                              cluster->trainers->name, err)
             : ls_fail_memory(err);
    json_decref(ours);
    return status;
}

static ls_status open_alone(follower *self, json_t *description, const ls_data *validation,
                            ls_error *err)
{
    const ls_status status =
        ls_run_open_described(self->run, description, self->data, validation, err);
    if (status == LS_CONFLICT) ls_explain_other_run(err);
    LS_TRY(status);
    self->is_new = true;
    return compare(self, list_facts_of_state(self->run), "state", err);
}

static ls_status open_briefed(follower *self, ls_error *err)
{
    ls_run *run = self->run;
    json_t *briefing = self->briefing, *description = json_object_get(briefing, "description");
    run->refit = (ls_refit){.of = ls_json_text(briefing, "refit_of"),
                            .imposed = json_object_get(briefing, "imposed"),
                            .heads = json_object_get(briefing, "heads")};
    const ls_data *validation = run->refit.of ? NULL : self->validation;
    LS_TRY(compare(self, list_facts(run, validation), "facts", err));
    const ls_job_inputs inputs = {.settings = run->estimator->settings,
                                  .imposed = run->refit.imposed};
    LS_TRY(ls_job_resolve(&inputs, &self->options, err));
    run->options = self->options;
    return description ? open_alone(self, description, validation, err)
                       : ls_run_start(run, self->data, validation, err);
}

static ls_status catch_up(follower *self, ls_error *err)
{
    ls_run *run = self->run;
    LS_TRY(ls_run_catch_up(run, err));
    if (self->is_new) {
        ls_estimator_emit(run->estimator,
                          json_pack("{ss ss}", "event", "joined", "chief",
                                    run->estimator->placement.cluster.trainers->name));
        ls_run_announce(run);
        run->announced = true;
    }
    self->is_new = false;
    announce_group(run);
    return LS_OK;
}

static ls_status obey(follower *self, ls_summons summons, ls_error *err)
{
    ls_run *run = self->run;
    if (summons.briefing) {
        forget_run(self);
        self->briefing = summons.briefing;
    }
    if (summons.comm) LS_TRY(enter_group(run, summons.comm, err));
    if (!summons.briefing && (!summons.comm || summons.run != self->held_run))
        return ls_fail_malformed(err, "the chief");
    LS_TRY(summons.briefing ? open_briefed(self, err) : catch_up(self, err));
    self->held_run = summons.run;
    json_t *report = NULL;
    if (summons.comm) LS_TRY(proceed(run, &report, err));
    json_decref(report);
    return LS_OK;
}

ls_status ls_run_follow_groups(ls_run *run, const ls_data *data, const ls_data *validation,
                               json_t **out, ls_error *err)
{
    follower self = {.run = run, .data = data, .validation = validation};
    ls_error why = {0};
    for (;;) {
        ls_summons summons;
        why.status = ls_membership_await(&run->session.cluster_ctx->membership, self.held_run,
                                         &summons, &why);
        *out = summons.report;
        if (why.status != LS_OK || *out) break;
        why.status = obey(&self, summons, &why);
        if (why.status != LS_OK && !ls_run_can_regroup(run, why.status)) break;
        leave_group(run, &why);
    }
    /* The others may have the memory that this one lacks. */
    ls_error told = why;
    if (why.status == LS_OUT_OF_MEMORY) leave_group(run, &told);
    const uint64_t step = run->progress.step;
    forget_run(&self);
    run->progress.step = step; /* for the last event */
    return ls_error_pass(err, &why);
}
