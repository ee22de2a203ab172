/* Writes errors. A format is printf's, and also marks the message's fields:
 *
 *     --name, --%s    an option; a setting's name will do, as its underscores become dashes
 *     {file:%s}       a file; likewise line, row, column, item and peer
 *     '%s'            a value, unless the quotes hold one of those
 *     ; give ...      advice, from the first semicolon to the end
 *     {text:--list}   nothing, though it looks like one of these
 *
 * Only the format has marks, so users' text is never taken for one. So too a field that is passed
 * through %s is lost: put options in the format, and add a cause with ls_error_append_cause. */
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

/* Adds another error's message to the end, with its fields. */
void ls_error_append_cause(ls_error *err, const ls_error *cause);

void ls_error_drop_advice(ls_error *err);

/* A field, and the bytes of the message that show it. */
typedef struct ls_error_mark {
    ls_error_field field;
    size_t start, length;
} ls_error_mark;

/* Gives the marks in the order of the message, and false after the last. */
bool ls_error_mark_at(const ls_error *err, size_t index, ls_error_mark *out);

/* As ls_error_get, for that mark. */
void ls_error_read_mark(const ls_error *err, ls_error_mark mark, char *text, size_t size);

/* A copy with no stray bytes and no bad marks, for an error that goes to a peer or came from one.
 */
ls_error ls_error_clean_copy(const ls_error *err);

/* Passes on the failure of a user's function, which may have left `cause` empty. */
ls_status ls_error_from_user(ls_error *err, ls_status status, const ls_error *cause);

/* Copies a kept error, unless it holds LS_OK, and returns its status. */
static inline ls_status ls_error_pass(ls_error *err, const ls_error *kept)
{
    if (err && kept->status != LS_OK) *err = *kept;
    return kept->status;
}

/* A macro, so that static analysis sees which status comes back. */
#define ls_fail(err, status, ...) (ls_error_set(err, status, __VA_ARGS__), (ls_status)(status))
#define ls_refuse(err, ...) ls_fail(err, LS_INVALID_ARGUMENT, __VA_ARGS__)
#define ls_fail_memory(err) ls_fail(err, LS_OUT_OF_MEMORY, "out of memory")
#define ls_fail_null(err, what) ls_fail(err, LS_INVALID_ARGUMENT, "%s: %s is NULL", __func__, what)

/* Returns a failure to the caller. Only for functions that have nothing to release. */
#define LS_TRY(call)                      \
    do {                                  \
        const ls_status tried = (call);   \
        if (tried != LS_OK) return tried; \
    } while (0)

#endif
