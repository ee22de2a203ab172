#include "estimator/origin.h"

#include "comm/talk.h"
#include "estimator/export.h"

static ls_status open_model(const ls_settings *given, const char *setting, ls_tensor_file **out,
                            ls_error *err)
{
    const ls_status status = ls_open_model_file(ls_settings_text(given, setting), out, err);
    if (status != LS_OK) ls_error_prefix(err, "%s", ls_option_for(setting).text);
    return status;
}

static ls_status open_continued(const ls_settings *given, ls_tensor_file **out, ls_error *err)
{
    LS_TRY(open_model(given, "continue_from", out, err));
    json_t *description = (*out)->description;
    if (ls_is_export(description) || ls_json_text_is(description, "model", "variables"))
        return ls_fail(err, LS_CONFLICT,
                       "--continue-from: %s holds weights, and no run to continue; name a model "
                       "directory or a checkpoint, or use --warm-start",
                       (*out)->path);
    (void)json_object_del(description, "data");
    return LS_OK;
}

static ls_status find(const ls_settings *given, ls_warner *warn, void *context, ls_origin *origin,
                      ls_error *err)
{
    const char *directory = ls_settings_text(given, "model_dir");
    const bool continues = ls_settings_given(given, "continue_from");
    LS_TRY(ls_model_dir_resume(directory, warn, context, &origin->checkpoint, err));
    origin->elsewhere = !origin->checkpoint;
    if (origin->checkpoint) {
        if (!continues || ls_was_continued(origin->checkpoint->description)) return LS_OK;
        return ls_fail(err, LS_CONFLICT,
                       "%s holds a model that did not start with --continue-from; use a new "
                       "--model-dir",
                       directory);
    }
    if (continues) return open_continued(given, &origin->checkpoint, err);
    if (!ls_settings_given(given, "warm_start")) return LS_OK;
    return open_model(given, "warm_start", &origin->warm_model, err);
}

ls_status ls_origin_open(const ls_settings *given, ls_team *team, ls_warner *warn, void *context,
                         ls_origin *origin, ls_error *err)
{
    if (ls_team_leads(team)) LS_TRY(find(given, warn, context, origin, err));
    LS_TRY(ls_tensor_file_share(team, &origin->checkpoint, err));
    return ls_tensor_file_share(team, &origin->warm_model, err);
}

void ls_origin_release(ls_origin *origin)
{
    ls_tensor_file_close(origin->checkpoint);
    ls_tensor_file_close(origin->warm_model);
    *origin = (ls_origin){0};
}
