/* How a call reports failure. The library never prints, exits or aborts on a caller's mistake. */
#ifndef LOCKSTEP_STATUS_H
#define LOCKSTEP_STATUS_H

#include <stdbool.h>
#include <stddef.h>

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
    LS_INTERRUPTED = 9, /* stopped on request; any model directory has all the progress */
    LS_UNSUPPORTED = 10 /* this build or machine cannot do it */
} ls_status;

/* Filled by a call that fails. Every function accepts NULL in its place. Nothing to free. The bytes
 * after the message's NUL hold its fields, so copy the whole struct. */
typedef struct ls_error {
    ls_status status;
    char message[1020]; /* one line that names the cause and the place */
} ls_error;

/* What a message may name. Later releases may reword messages, and add fields. */
typedef enum ls_error_field {
    LS_ERROR_OPTION = 0, /* a setting's name, such as batch_size; no_NAME turns a flag off */
    LS_ERROR_FILE = 1,
    LS_ERROR_LINE = 2,   /* of that file, from 1 */
    LS_ERROR_ROW = 3,    /* where there are no lines: from 1 in a file, and from 0 in memory */
    LS_ERROR_COLUMN = 4, /* the name of a column of the data */
    LS_ERROR_ITEM = 5,   /* a place in the option's list, from 1 */
    LS_ERROR_VALUE = 6,  /* any other word that it quotes */
    LS_ERROR_PEER = 7,   /* another task */
    LS_ERROR_ADVICE = 8  /* what to do, which ends the message */
} ls_error_field;

/* Copies the first such field into `text`, cut to fit with its NUL; `text` may be NULL if `size` is
 * 0. False if there is none, as in a message that the caller wrote. */
LS_API bool ls_error_get(const ls_error *err, ls_error_field field, char *text, size_t size);

/* Gives the text that stands for a setting, or NULL to leave it. The text is copied at once. */
typedef const char *ls_option_speller(void *context, const char *name);

/* Messages spell options as the command does, such as --batch-size. This rewrites each of them,
 * for a program whose users know them by other names. */
LS_API void ls_error_spell_options(ls_error *err, ls_option_speller *spell, void *context);

#endif
