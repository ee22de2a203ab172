#include "base/progress_hook.h"

#include "base/math/float_mode.h"

ls_status ls_tell_progress(ls_progress_hook hook, ls_stage stage, uint64_t rows, uint64_t total,
                           ls_error *err)
{
    if (!hook.hear) return LS_OK;
    const ls_float_mode ours = ls_float_mode_enter();
    const bool goes_on = hook.hear(hook.context, stage, rows, total);
    ls_float_mode_leave(&ours);
    return goes_on ? LS_OK : ls_fail(err, LS_INTERRUPTED, "cancelled on request");
}
