/* How a call reports failure. The library never prints, exits or aborts on a caller's mistake. */
#ifndef LOCKSTEP_STATUS_H
#define LOCKSTEP_STATUS_H

#ifdef __cplusplus
#define LS_API extern "C" __attribute__((visibility("default")))
#else
#define LS_API extern __attribute__((visibility("default")))
#endif

/* Later releases may add values: treat any but LS_OK as a failure. */
typedef enum ls_status {
    LS_OK = 0,
    LS_INVALID_ARGUMENT = 1, /* a setting or an argument is wrong */
    LS_NOT_FOUND = 2,        /* a file, checkpoint or variable does not exist */
    LS_BAD_DATA = 3,         /* rows cannot be read or used */
    LS_IO_ERROR = 4,         /* the system refused a read or a write */
    LS_DAMAGED = 5,          /* a checkpoint is truncated, altered or not ours */
    LS_CONFLICT = 6,         /* the model directory holds another job, or is in use */
    LS_DIVERGED = 7,         /* the loss or the weights blew up */
    LS_OUT_OF_MEMORY = 8,
    LS_INTERRUPTED = 9, /* stopped on request, with all progress saved */
    LS_UNSUPPORTED = 10 /* this build or machine cannot do it */
} ls_status;

/* Filled by a call that fails. Every function accepts NULL in its place. Nothing to free. */
typedef struct ls_error {
    ls_status status;
    char message[1020]; /* one line that names the cause and the place */
} ls_error;

#endif
