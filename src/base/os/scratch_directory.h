/* A private directory under TMPDIR. One that a killed process leaves is removed by the next. */
#ifndef LS_BASE_OS_SCRATCH_DIRECTORY_H
#define LS_BASE_OS_SCRATCH_DIRECTORY_H

#include <limits.h>

#include "lockstep/status.h"

/* Starts as {0}. */
typedef struct ls_scratch_directory {
    char path[PATH_MAX]; /* empty unless it is open */
    int descriptor;
    int holder; /* of its parent, whose lock says that it is in use */
} ls_scratch_directory;

/* Close it after a failure too. */
ls_status ls_scratch_directory_open(ls_scratch_directory *scratch, ls_error *err);

/* Removes it with all that it holds. */
void ls_scratch_directory_close(ls_scratch_directory *scratch);

#endif
