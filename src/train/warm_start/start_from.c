#include "train/warm_start/start_from.h"

#include "job/job.h"
#include "job/optimizer_settings.h"
#include "model/thresholds.h"
#include "train/init_source.h"
#include "train/warm_start/ftrl_state.h"

static bool continues(const ls_session_request *request)
{
    return request->checkpoint && ls_takes_new_rows(request->checkpoint->description);
}

ls_status ls_start_adjust_job(const ls_session_request *request, ls_session *session, ls_error *err)
{
    if (!continues(request)) return LS_OK;
    ls_optimizer_restart_schedules(request->given, session->spec.settings, session->first_step,
                                   ls_session_last_step(session));
    LS_TRY(ls_settings_check(session->spec.settings, err));
    return ls_replace_thresholds(&session->spec, ls_settings_value(request->given, "thresholds"),
                                 err);
}

/* `old` is the job that left the state, or NULL if the state is fresh. */
static ls_status keep_weights(const ls_session *session, const ls_settings *old, ls_error *err)
{
    ls_tower towers[2];
    for (size_t i = 0, count = ls_towers_of(session->spec.settings, towers); i < count; i++)
        if (!old || !ls_ftrl_terms_agree(towers[i], (ls_tower){.job = old,
                                                               .plain = towers[i].plain,
                                                               .linear = towers[i].linear}))
            LS_TRY(ls_ftrl_keep_weights(towers[i], session->weights, err));
    return LS_OK;
}

ls_status ls_start_adjust_state(const ls_session_request *request, const ls_session *session,
                                ls_error *err)
{
    if (request->warm_model && !ls_settings_given(session->spec.settings, "compat"))
        LS_TRY(keep_weights(session, NULL, err));
    if (!continues(request)) return LS_OK;
    ls_settings *old = ls_settings_create();
    ls_status status =
        old ? ls_job_adopt(old, request->checkpoint->description, err) : ls_fail_memory(err);
    if (status == LS_OK) status = keep_weights(session, old, err);
    ls_settings_destroy(old);
    return status;
}

bool ls_start_loses_weights(const ls_session *session)
{
    if (!ls_settings_given(session->spec.settings, "compat")) return false;
    ls_tower towers[2];
    const size_t count = ls_towers_of(session->spec.settings, towers);
    for (size_t i = 0; i < json_array_size(session->warm_start); i++) {
        const json_t *entry = json_array_get(session->warm_start, i);
        if (json_integer_value(json_object_get(entry, "loaded")) == 0) continue;
        const ls_variable_buffer *buffer =
            ls_weights_find(session->weights, ls_json_text(entry, "name"));
        for (size_t tower = 0; buffer && tower < count; tower++)
            if (ls_ftrl_trains(towers[tower], buffer->variable)) return true;
    }
    return false;
}
