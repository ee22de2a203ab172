/* The caller's function that hears of a long call's progress, and may cancel it. */
#ifndef LS_BASE_PROGRESS_HOOK_H
#define LS_BASE_PROGRESS_HOOK_H

#include "base/error.h"
#include "lockstep/data.h"

/* {0} hears nothing. */
typedef struct ls_progress_hook {
    ls_progress_fn *hear;
    void *context;
} ls_progress_hook;

/* Gives LS_INTERRUPTED if the call is cancelled. */
ls_status ls_tell_progress(ls_progress_hook hook, ls_stage stage, uint64_t rows, uint64_t total,
                           ls_error *err);

#endif
