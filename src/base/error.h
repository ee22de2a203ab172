#ifndef LS_BASE_ERROR_H
#define LS_BASE_ERROR_H

#include <stdarg.h>

#include "lockstep/status.h"

#define LS_PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))

void ls_error_set(ls_error *err, ls_status status, const char *format, ...) LS_PRINTF(3, 4);
void ls_error_vset(ls_error *err, ls_status status, const char *format, va_list values)
    LS_PRINTF(3, 0);

/* Puts "context: " before the message. */
void ls_error_prefix(ls_error *err, const char *format, ...) LS_PRINTF(2, 3);

/* Adds to the end of the message. */
void ls_error_append(ls_error *err, const char *format, ...) LS_PRINTF(2, 3);

/* Passes on the failure of a user's function, which may have left `cause` empty. */
ls_status ls_error_from_user(ls_error *err, ls_status status, ls_error *cause);

/* Copies a kept error, unless it holds LS_OK, and returns its status. */
static inline ls_status ls_error_pass(ls_error *err, const ls_error *kept)
{
    if (err && kept->status != LS_OK) *err = *kept;
    return kept->status;
}

/* A macro, so that static analysis sees which status comes back. */
#define ls_fail(err, status, ...) (ls_error_set(err, status, __VA_ARGS__), (ls_status)(status))
#define ls_fail_memory(err) ls_fail(err, LS_OUT_OF_MEMORY, "out of memory")
#define ls_fail_null(err, what) ls_fail(err, LS_INVALID_ARGUMENT, "%s: %s is NULL", __func__, what)

/* Returns a failure to the caller. Only for functions that have nothing to release. */
#define LS_TRY(call)                      \
    do {                                  \
        const ls_status tried = (call);   \
        if (tried != LS_OK) return tried; \
    } while (0)

#endif
