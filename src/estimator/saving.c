/* A run's checkpoints. */
#include <inttypes.h>

#include "base/clock.h"

#include "estimator/run.h"

#include "store/checkpoint.h"
#include "store/model_dir.h"

static json_t *describe(const ls_run *run)
{
    const ls_session *session = &run->session;
    const ls_spec *spec = &session->spec;
    json_t *description = ls_json_put(ls_spec_describe(spec), "given", json_incref(run->given));
    description = ls_json_put(description, "data", json_incref(session->rows.fingerprints));
    ls_digest digest;
    if (spec->own.build) {
        description = ls_json_put(description, "variables", ls_weights_describe(session->weights));
        description = ls_json_put(description, "weights_digest",
                                  ls_weights_digest(session->weights, &digest, NULL) == LS_OK
                                      ? json_string(digest.hex)
                                      : NULL);
    }
    return ls_progress_describe(&run->progress, description);
}

static ls_status write_file(const ls_run *run, const char *path, ls_error *err)
{
    LS_TRY(ls_site_fetch_all(&run->session.site, run->session.weights, err));
    json_t *description = describe(run);
    const ls_status status = description
                                 ? ls_checkpoint_write(path, description, run->session.weights, err)
                                 : ls_fail_memory(err);
    json_decref(description);
    if (status == LS_DIVERGED) return ls_run_diverged(run, run->progress.step, err);
    if (status != LS_OK && run->saved_step != LS_NEVER)
        ls_error_append(err, "; the checkpoint of step %" PRIu64 " is intact", run->saved_step);
    return status;
}

ls_status ls_run_save_again(ls_run *run, ls_error *err)
{
    if (!ls_team_leads(run->presence.team)) return LS_OK;
    const uint64_t step = run->progress.step;
    LS_TRY(write_file(run, ls_checkpoint_path(run->directory, step).text, err));
    run->saved_step = step;
    run->saved_at = ls_now();
    ls_relay_offer(run->relay, run->directory, step, false);
    ls_estimator_emit(run->estimator, ls_run_event(run, "checkpoint"));
    const int64_t keep = ls_settings_int(run->session.spec.settings, "keep_checkpoints");
    return ls_model_dir_prune(run->directory, (size_t)keep, err);
}

ls_status ls_run_save(ls_run *run, ls_error *err)
{
    return run->saved_step == run->progress.step ? LS_OK : ls_run_save_again(run, err);
}
