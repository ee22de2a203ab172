/* How long to wait for a server or a command. */
#ifndef LS_REMOTE_HTTP_PATIENCE_H
#define LS_REMOTE_HTTP_PATIENCE_H

#include <stdatomic.h>

#include "base/error.h"

/* Once `asked` is set, a request that gets nowhere for so many seconds is given up. {0} is never in
 * a hurry. */
typedef struct ls_haste {
    const atomic_bool *asked;
    double seconds;
} ls_haste;

static inline bool ls_haste_ends_wait(ls_haste haste, double waited)
{
    return haste.asked && atomic_load(haste.asked) && waited >= haste.seconds;
}

/* The seconds for which a request may keep failing: LOCKSTEP_STORAGE_TIMEOUT, or its default. */
ls_status ls_read_patience(double *seconds, ls_error *err);

#endif
